//! Decoding JSON's escapes in text that need not be JSON, such as an error message that quotes a reply.

use std::ops::Range;

use memchr::memchr;

/// Text with its escapes decoded. A backslash that starts none is kept.
pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// Where each escape ends, here and in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// None if there is no backslash.
    pub fn of(original: &[u8]) -> Option<Self> {
        memchr(b'\\', original)?;
        let (mut bytes, mut ends, mut rest) = (Vec::with_capacity(original.len()), Vec::new(), original);
        while let Some(at) = memchr(b'\\', rest) {
            bytes.extend_from_slice(&rest[..at]);
            let (character, length) = escape(&rest[at..]).unwrap_or(('\\', 1));
            bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            rest = &rest[at + length..];
            ends.push((bytes.len(), original.len() - rest.len()));
        }
        bytes.extend_from_slice(rest);
        Some(Self { bytes, ends })
    }

    /// Where a part of this text lies in the original.
    pub fn in_original(&self, part: Range<usize>) -> Range<usize> {
        let locate = |at: usize| {
            let before = &self.ends[..self.ends.partition_point(|&(end, _)| end <= at)];
            before.last().map_or(at, |(end, original)| original + (at - end))
        };
        locate(part.start)..locate(part.end)
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let character = match *text.get(1)? {
        b'u' => {
            let character = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
            return Some((character, 6 * character.len_utf16()));
        }
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        itself @ (b'"' | b'/' | b'\\') => itself.into(),
        _ => return None,
    };
    Some((character, 2))
}
