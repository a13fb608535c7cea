//! Turns the bytes of a file into text. Nothing else in the project knows about encodings or byte order marks.

use std::{
    borrow::Cow,
    io::{BufRead, BufReader, Read},
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

pub struct Decoded<'a> {
    /// The byte order mark is gone, and U+FFFD stands for each byte that could not be read.
    pub text: Cow<'a, str>,
    pub had_errors: bool,
}

/// Reads UTF-8, or UTF-16 after a byte order mark.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let (text, _, had_errors) = UTF_8.decode(bytes);
    Decoded { text, had_errors }
}

/// Does what [`decode`] does, for a file that is too large to hold. `declared` is the encoding that the file's
/// own format names, such as `ISO-8859-1` in an XML declaration.
pub fn decode_stream<R: Read>(input: R, declared: Option<&[u8]>) -> impl BufRead + use<R> {
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    let encoding = declared.and_then(Encoding::for_label).map_or(UTF_8, Encoding::output_encoding);
    BufReader::new(
        DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding))
            .bom_override(true)
            .strip_bom(true)
            .build(input),
    )
}

/// Whether decoded text is not worth showing: it has a NUL, and a tenth of it is NULs or unreadable bytes.
///
/// No check may skip a file for this, since whoever writes the file decides the answer.
pub fn looks_binary(text: &str) -> bool {
    text.contains('\0')
        && text.matches(['\0', char::REPLACEMENT_CHARACTER]).count() * 10 >= text.chars().count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn streamed(bytes: &[u8], declared: Option<&[u8]>) -> String {
        std::io::read_to_string(decode_stream(bytes, declared)).unwrap()
    }

    #[test]
    fn a_byte_order_mark_chooses_the_encoding_and_is_dropped() {
        let marked = "\u{feff}счёт\r\n";
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [marked.as_bytes(), &marked.as_bytes()[3..], &little, &big] {
            assert_eq!(decode(bytes).text, "счёт\r\n");
            assert_eq!(streamed(bytes, None), "счёт\r\n");
            assert_eq!(streamed(bytes, Some(b"UTF-16")), "счёт\r\n");
        }
    }

    #[test]
    fn other_encodings_must_be_declared() {
        assert!(decode(b"caf\xe9").had_errors);
        assert_eq!(streamed(b"caf\xe9!", None), "caf\u{fffd}!");
        assert_eq!(streamed(b"caf\xe9!", Some(b"ISO-8859-1")), "café!");
    }

    #[test]
    fn a_stray_nul_does_not_make_source_code_binary() {
        assert!(!looks_binary(&decode(b"// note\0\xff\nconst answer = 42;\n").text));
        assert!(looks_binary(&decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").text));
    }
}
