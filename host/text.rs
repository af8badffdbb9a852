//! Reading and displaying untrusted text.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

/// Letters that draw nothing, which `escape_debug` takes for printable.
const BLANK_LETTERS: [char; 5] = ['\u{115f}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{ffa0}'];

/// Makes text safe to show on one line: control codes, direction marks and invisible characters are escaped, and long
/// runs of padding are replaced by a count.
pub fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            ' ' => match 1 + std::iter::from_fn(|| characters.next_if_eq(&' ')).count() {
                spaces @ ..=3 => shown.extend(std::iter::repeat_n(' ', spaces)),
                spaces => _ = write!(shown, " [{spaces} spaces] "),
            },
            '"' | '\'' | '\\' => shown.push(character),
            _ if BLANK_LETTERS.contains(&character) => shown.extend(character.escape_unicode()),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// Like [`escape`], for a line of a file. It keeps its indentation, unless that could push the line out of sight.
pub fn escape_line(line: &str) -> String {
    const MAX_INDENT: usize = 48;
    let (indent, rest) = line.split_at((line.len() - line.trim_start_matches(' ').len()).min(MAX_INDENT));
    indent.to_owned() + &escape(rest)
}

/// Keeps at most `limit` bytes, and says so if it cut any.
pub fn truncate(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        let end = text.floor_char_boundary(limit);
        let cut = text.len() - end;
        text.truncate(end);
        _ = write!(text, "… [{cut} more bytes]");
    }
    text
}

/// A text file, without the byte order mark that some editors add.
pub fn read_file(path: &Path) -> Result<String, String> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').into()),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            Err(format!("{} is not UTF-8 text; save it as UTF-8", path.display()))
        }
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}

/// A duration in whole seconds: `9m 58s`.
pub fn span(duration: Duration) -> String {
    humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string()
}

/// `1 effect`, `2 effects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spoofing_characters_are_spelt_out() {
        assert_eq!(escape("a\x1b[2K\r\nb\u{202e}c\u{3164}"), r"a\u{1b}[2K\r\nb\u{202e}c\u{3164}");
        assert_eq!(escape(&format!("safe{}prod", " ".repeat(200))), "safe [200 spaces] prod");
        assert_eq!(escape("café \"東京\""), "café \"東京\"");
    }

    #[test]
    fn clipping_is_never_silent() {
        assert_eq!(truncate("añb".into(), 2), "a… [3 more bytes]");
        assert_eq!(truncate("añb".into(), 4), "añb");
    }
}
