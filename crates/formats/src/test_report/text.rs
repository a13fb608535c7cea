//! Reads a report's file as a stream of UTF-8, with no piece too long to hold.

use std::{
    io::{self, BufRead, BufReader, Read},
    iter,
};

use vouchsafe_core::{encoding::decode_stream, pattern};

/// This limits one text, comment or attribute. Tests' output can make these as long as it likes.
const MAX_PIECE_BYTES: usize = 64 << 10;
const MAX_TAG_BYTES: usize = 16 * MAX_PIECE_BYTES;

/// Decodes a report, in the encoding that its XML declaration names if it has one.
pub fn decoded<'a>(mut input: impl BufRead + 'a) -> impl BufRead + 'a {
    let start = String::from_utf8_lossy(input.fill_buf().unwrap_or_default()).into_owned();
    // This matches `<?xml version="1.0" encoding="ISO-8859-1"?>`.
    let declaration = pattern!(r#"^\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)"#).captures(&start);
    decode_stream(input, declaration.as_ref().map(|found| found[1].as_bytes()))
}

/// Cuts the long pieces of an XML document short. It stops at a tag that never ends.
pub(super) fn clipped_xml<'a>(input: impl BufRead + 'a) -> impl BufRead + 'a {
    struct Bytes<I>(I);
    impl<I: Iterator<Item = u8>> Read for Bytes<I> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            Ok(buffer.iter_mut().zip(&mut self.0).map(|(place, byte)| *place = byte).count())
        }
    }
    let mut clipper = Clipper::default();
    let bytes = decode_stream(input, None).bytes().map_while(Result::ok);
    BufReader::new(Bytes(bytes.map_while(move |byte| clipper.take(byte)).flatten()))
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Text,
    Tag,
    Quoted(u8),
    /// CDATA or a comment, which ends at `>` after two of this character.
    Section(u8),
}

#[derive(Default)]
struct Clipper {
    place: Place,
    /// The start of the latest tag.
    opening: String,
    piece: usize,
    is_cut: bool,
    tag: usize,
    recent: [u8; 2],
}

impl Clipper {
    /// Returns what to pass on for the byte `c`, or `None` to give up.
    fn take(&mut self, c: u8) -> Option<impl Iterator<Item = u8> + use<>> {
        // A piece is cut only between two characters.
        self.is_cut |= self.piece >= MAX_PIECE_BYTES && c.leading_ones() != 1;
        let (before, is_cut) = (self.place, self.is_cut);
        self.place = match (before, c) {
            (Place::Text, b'<') => {
                (self.opening, self.tag) = (String::new(), 0);
                Place::Tag
            }
            (Place::Tag, b'>') => Place::Text,
            (Place::Tag, b'"' | b'\'') => Place::Quoted(c),
            (Place::Tag, _) if self.opening.len() < "![CDATA[".len() => {
                self.opening.push(c.into());
                match self.opening.as_str() {
                    "![CDATA[" => Place::Section(b']'),
                    "!--" => Place::Section(b'-'),
                    _ => Place::Tag,
                }
            }
            (Place::Quoted(quote), _) if c == quote => Place::Tag,
            (Place::Section(end), b'>') if self.recent == [end; 2] => Place::Text,
            (place, _) => place,
        };
        let has_moved = self.place != before;
        let (again, count) = match before {
            Place::Section(end) if has_moved && is_cut => (end, 2),
            _ => (c, 0),
        };
        let is_kept = has_moved || !is_cut || before == Place::Tag;
        self.piece = if has_moved { 0 } else { self.piece + 1 };
        self.is_cut &= !has_moved;
        self.recent = [self.recent[1], c];
        self.tag += usize::from(is_kept && matches!(before, Place::Tag | Place::Quoted(_)));
        (self.tag <= MAX_TAG_BYTES).then(|| iter::repeat_n(again, count).chain(is_kept.then_some(c)))
    }
}
