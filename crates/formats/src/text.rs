//! Turns users' files, as people really save them, into plain text with line feeds.

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::encoding::{self, Decoded};

use crate::{error::ReadError, pattern};

/// No file that a person writes for us is larger.
pub const MAX_BYTES: usize = 2 * 1024 * 1024;

/// Reads a file that a person wrote, with any kind of line end. Whatever is not text is refused at its line.
pub fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    if bytes.len() > MAX_BYTES {
        return Err(ReadError::new(format!("the file is larger than {} MiB", MAX_BYTES >> 20))
            .with_hint("check that this is the right file, or split it"));
    }
    let Decoded { text, had_errors } = encoding::decode(bytes);
    let has_nul = text.contains('\0');
    // A NUL means nothing in text. Other control characters beside it show that this is not text.
    let text = normalize(&text.replace('\0', ""));
    let is_unreadable = |c: char| {
        (had_errors && c == char::REPLACEMENT_CHARACTER) || (has_nul && c.is_control() && !"\n\t".contains(c))
    };
    match text.find(is_unreadable) {
        None => Ok(text),
        Some(offset) => Err(ReadError::new("the file is not UTF-8 text")
            .at(line_of(&text, offset))
            .with_hint("save it as UTF-8 text")),
    }
}

/// Turns every line end into a line feed.
pub fn normalize(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Does what [`normalize`] does, and drops what pasting from a terminal or a chat brings along: colours, and a
/// fence around the whole. Lines keep their numbers.
pub fn as_meant(text: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));
    static FENCED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?is)\A(\s*)`{3,}(?:markdown|md|json|toml)[ \t]*(\n.*\n)`{3,}\s*\z"));
    FENCED.replace(&COLOUR.replace_all(&normalize(text), ""), "$1$2").into_owned()
}

/// Web pages and word processors put these where a space is meant.
pub const NO_BREAK_SPACES: [char; 2] = ['\u{a0}', '\u{202f}'];

/// Whether it holds nothing but comments.
pub(crate) fn is_blank_yaml(yaml: &str) -> bool {
    yaml.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}

/// Returns the line, counted from 1, that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> u32 {
    let line_feeds = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    u32::try_from(line_feeds + 1).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let windows = "\u{feff}# счёт\r\nb\r\n";
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [windows.as_bytes(), &little, &big, "# счёт\rb\r".as_bytes()] {
            assert_eq!(decode(bytes).unwrap(), "# счёт\nb\n");
        }
        // Without its mark, UTF-16 reads if it is ASCII, and is refused if it is not.
        assert_eq!(decode(b"a\0\r\0\n\0b\0").unwrap(), "a\nb");
        assert!(decode(&little[2..]).is_err());
    }

    #[test]
    fn what_pasting_brings_along_is_dropped() {
        assert_eq!(as_meant("```markdown\r\n\x1b[1m# T\x1b[0m\n```\nx\n```\n```\n"), "\n# T\n```\nx\n```\n");
        assert_eq!(as_meant("```sh\nmake\n```\n"), "```sh\nmake\n```\n");
    }

    #[test]
    fn what_is_not_text_is_refused_at_its_line() {
        assert_eq!(decode(b"a\ncaf\xe9\n").unwrap_err().line, Some(2));
        assert_eq!(decode(b"ab\n\n\0\x01").unwrap_err().line, Some(3));
        assert!(decode(&vec![b'a'; MAX_BYTES + 1]).unwrap_err().message.contains("2 MiB"));
    }
}
