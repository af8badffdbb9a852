//! Measuring JSON text before a tree is built from it. A tree can take a hundred times the memory of its text.

use std::ops::Range;

/// serde_json replaces an object that has this key by the JSON inside the key's string, which no scan has measured.
pub const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// What a value takes in a tree, with the spare capacity of its container.
const VALUE_BYTES: usize = 96;
/// What an object takes besides: one B-tree node.
const OBJECT_BYTES: usize = 640;

/// The measurements of a text. For one that is not JSON, they cover whatever a parser reads before it fails.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shape {
    pub depth: usize,
    /// Scalars, arrays and objects. Keys are not counted.
    pub values: usize,
    pub objects: usize,
    pub has_reserved_key: bool,
}

impl Shape {
    pub fn of(text: &[u8]) -> Self {
        scan(text, |_| {})
    }

    /// An estimate of the memory that the tree takes, apart from the contents of its strings.
    pub fn tree_bytes(&self) -> usize {
        self.values * VALUE_BYTES + self.objects * OBJECT_BYTES
    }
}

/// Measures `text` in one pass, and gives the position of each number to `on_number`.
pub fn scan(text: &[u8], mut on_number: impl FnMut(Range<usize>)) -> Shape {
    let (mut shape, mut depth, mut at) = (Shape::default(), 0_usize, 0);
    let end_of =
        |start: usize, is_part: fn(&u8) -> bool| start + text[start..].iter().take_while(|b| is_part(b)).count();
    while let Some(&byte) = text.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => {
                at = end_of_string(text, at);
                if text[at..].trim_ascii_start().starts_with(b":") {
                    shape.has_reserved_key |= is_reserved(&text[start..at]);
                    continue;
                }
            }
            b'{' | b'[' => {
                depth += 1;
                shape.depth = shape.depth.max(depth);
                shape.objects += usize::from(byte == b'{');
            }
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                continue;
            }
            b'-' | b'0'..=b'9' => {
                at = end_of(at, |byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'));
                on_number(start..at);
            }
            b't' | b'f' | b'n' => at = end_of(at, u8::is_ascii_lowercase),
            _ => continue,
        }
        shape.values += 1;
    }
    shape
}

/// The position after the quote that closes the string whose contents start at `at`.
fn end_of_string(text: &[u8], mut at: usize) -> usize {
    while let Some(offset) = memchr::memchr(b'"', &text[at..]) {
        let backslashes = text[at..at + offset].iter().rev().take_while(|&&byte| byte == b'\\').count();
        at += offset + 1;
        if backslashes % 2 == 0 {
            return at;
        }
    }
    text.len()
}

/// The key is decoded only if it could match, since any of its characters may be escaped.
fn is_reserved(quoted: &[u8]) -> bool {
    matches!(quoted.get(1), Some(b'$' | b'\\'))
        && quoted.len() > RESERVED_KEY.len()
        && serde_json::from_slice::<String>(quoted).is_ok_and(|key| key == RESERVED_KEY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_the_contents_of_strings_are_not_values() {
        let text = br#"{"a\\" : [true, null, -1.5e3, "[{\"1\":2"], "b": {}}"#;
        let mut numbers = Vec::new();
        let shape = scan(text, |at| numbers.push(&text[at]));
        assert_eq!(shape, Shape { depth: 2, values: 7, objects: 2, has_reserved_key: false });
        assert_eq!(numbers, [b"-1.5e3"]);
        (0..text.len()).for_each(|cut| _ = (Shape::of(&text[..cut]), Shape::of(&text[cut..])));
    }

    #[test]
    fn the_reserved_key_is_found_however_it_is_spelt() {
        assert!(Shape::of(br#"{"\u0024serde_json::private::Raw\u0056alue": "1"}"#).has_reserved_key);
        assert!(!Shape::of(br#"["$serde_json::private::RawValue"]"#).has_reserved_key);
    }
}
