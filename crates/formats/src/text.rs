//! Users' files as people really save them, turned into plain text with line feeds.

use std::sync::LazyLock;

use regex::Regex;

use crate::{error::ReadError, pattern};

/// No file that a person writes for us is larger.
pub const MAX_BYTES: usize = 2 * 1024 * 1024;

/// Accepts UTF-8 and UTF-16, with or without a byte order mark, and any kind of line end.
pub fn decode(bytes: &[u8]) -> Result<String, ReadError> {
    if bytes.len() > MAX_BYTES {
        return Err(ReadError::new(format!("the file is larger than {} MiB", MAX_BYTES >> 20))
            .with_hint("check that this is the right file, or split it"));
    }
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [1..=0xff, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0, 1..=0xff, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(error) => {
                let before = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
                return Err(not_text("the file is not UTF-8 text").at(line_of(&before, before.len())));
            }
        },
    };
    let text = normalize(&text);
    match text.find('\0') {
        Some(offset) => Err(not_text("the file holds binary data").at(line_of(&text, offset))),
        None => Ok(text),
    }
}

/// Drops a byte order mark, and turns every line end into a line feed.
pub fn normalize(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Like [`normalize`], and drops what pasting from a terminal or a chat brings along: colours, and a fence
/// around the whole. Lines keep their numbers.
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

/// The line, from 1, that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> u32 {
    let line_feeds = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    u32::try_from(line_feeds + 1).unwrap_or(u32::MAX)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, ReadError> {
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().filter(|_| rest.is_empty()).ok_or_else(|| not_text("the file is neither UTF-8 nor UTF-16 text"))
}

fn not_text(message: &str) -> ReadError {
    ReadError::new(message).with_hint("save it as UTF-8 text")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let windows = "\u{feff}# счёт\r\nb\r\n";
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [windows.as_bytes(), &little, &big, &little[2..], &big[2..], "# счёт\rb\r".as_bytes()]
        {
            assert_eq!(decode(bytes).unwrap(), "# счёт\nb\n");
        }
    }

    #[test]
    fn what_pasting_brings_along_is_dropped() {
        assert_eq!(as_meant("```markdown\r\n\x1b[1m# T\x1b[0m\n```\nx\n```\n```\n"), "\n# T\n```\nx\n```\n");
        assert_eq!(as_meant("```sh\nmake\n```\n"), "```sh\nmake\n```\n");
    }

    #[test]
    fn what_is_not_text_is_refused_at_its_line() {
        assert_eq!(decode(b"a\ncaf\xe9\n").unwrap_err().line, Some(2));
        assert_eq!(decode(b"ab\n\n\0").unwrap_err().line, Some(3));
        assert!(decode(&vec![b'a'; MAX_BYTES + 1]).unwrap_err().message.contains("2 MiB"));
    }
}
