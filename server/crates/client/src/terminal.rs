//! Prints text that servers, models and callers wrote, without letting it drive the terminal.

use std::io::{self, Write};

use crate::error::{Error, Result};

/// `text` on one line, with whatever could move the cursor, reorder text or hide it escaped.
///
/// Escapes are written as JSON writes them, so a JSON document keeps its meaning.
pub fn printable(text: &str) -> String {
    escape(text, &[])
}

/// Like [`printable`], but keeps line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

// `str::escape_debug` would also escape quotes, backslashes and the ideographic space.
fn escape(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if kept.contains(&character) || !(character.is_control() || is_misleading(character)) {
            escaped.push(character);
        } else if character == '\n' {
            escaped.push_str("\\n");
        } else {
            let mut units = [0; 2];
            let units = character.encode_utf16(&mut units).iter();
            escaped.extend(units.map(|unit| format!("\\u{unit:04x}")));
        }
    }
    escaped
}

/// Line separators, direction overrides, and the invisible tags that models read as letters.
fn is_misleading(character: char) -> bool {
    matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// Writes `text` and a line break to standard output. A reader that left, as `head` does, is no
/// failure.
pub(crate) fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", printable_lines(text)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_terminal_would_obey_is_escaped() {
        assert_eq!(printable("刘静\u{3000}\"a\\b\" 👩‍💻"), "刘静\u{3000}\"a\\b\" 👩‍💻");
        assert_eq!(printable("\x1b[2J\r\n\u{9b}\u{202e}"), r"\u001b[2J\u000d\n\u009b\u202e");
        assert_eq!(printable_lines("a\r\n\tb\rc"), "a\n\tb\\u000dc");
    }

    #[test]
    fn escaped_json_keeps_its_meaning() {
        let value = serde_json::json!({"text": "\x1b\x7f\u{9b}\\\u{202e}\u{e0041}\r\n"});
        let shown = printable_lines(&format!("{value:#}"));
        assert!(shown.is_ascii());
        assert_eq!(serde_json::from_str::<serde_json::Value>(&shown).unwrap(), value);
    }
}
