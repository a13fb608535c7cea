//! A report's file as a stream of UTF-8, whatever it was saved in, with no piece too long to hold.

use std::{
    io::{self, BufRead, BufReader, Read},
    iter::{self, Peekable},
};

/// Of one text, comment or attribute. Tests' output can make these as long as it likes.
const MAX_PIECE_CHARS: usize = 64 << 10;
const MAX_TAG_CHARS: usize = 16 * MAX_PIECE_CHARS;

/// UTF-16 if a byte order mark says so. Otherwise UTF-8, with stray bytes taken for Latin-1.
pub fn decoded<'a>(input: impl BufRead + 'a) -> impl BufRead + 'a {
    encoded(chars(input))
}

/// Like [`decoded`], with the long pieces of an XML document cut short. It ends at a tag that never does.
pub(super) fn clipped_xml<'a>(input: impl BufRead + 'a) -> impl BufRead + 'a {
    let mut clipper = Clipper::default();
    encoded(chars(input).map_while(move |c| clipper.take(c)).flatten())
}

fn chars<'a>(mut input: impl BufRead + 'a) -> Box<dyn Iterator<Item = char> + 'a> {
    let unit: Option<fn([u8; 2]) -> u16> = match input.fill_buf() {
        Ok([0xFF, 0xFE, ..]) => Some(u16::from_le_bytes),
        Ok([0xFE, 0xFF, ..]) => Some(u16::from_be_bytes),
        _ => None,
    };
    let mut bytes = input.bytes().map_while(Result::ok).peekable();
    let Some(unit) = unit else { return Box::new(iter::from_fn(move || next_char(&mut bytes))) };
    let units = iter::from_fn(move || Some(unit([bytes.next()?, bytes.next()?])));
    Box::new(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)))
}

fn next_char(bytes: &mut Peekable<impl Iterator<Item = u8>>) -> Option<char> {
    let first = bytes.next()?;
    if first.is_ascii() {
        return Some(first.into());
    }
    let (mut sequence, length) = ([first, 0, 0, 0], (first.leading_ones() as usize).min(4));
    for place in &mut sequence[1..length] {
        *place = bytes.next_if(|byte| byte.leading_ones() == 1).unwrap_or_default();
    }
    str::from_utf8(&sequence[..length]).map_or(Some(first.into()), |text| text.chars().next())
}

fn encoded(chars: impl Iterator<Item = char>) -> impl BufRead {
    struct Bytes<I>(I);
    impl<I: Iterator<Item = u8>> Read for Bytes<I> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            Ok(buffer.iter_mut().zip(&mut self.0).map(|(place, byte)| *place = byte).count())
        }
    }
    BufReader::new(Bytes(chars.flat_map(|c| {
        let mut bytes = [0; 4];
        let length = c.encode_utf8(&mut bytes).len();
        bytes.into_iter().take(length)
    })))
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Text,
    Tag,
    Quoted(char),
    /// CDATA or a comment, which ends at `>` after two of this character.
    Section(char),
}

#[derive(Default)]
struct Clipper {
    place: Place,
    /// The start of the latest tag.
    opening: String,
    piece: usize,
    tag: usize,
    recent: [char; 2],
}

impl Clipper {
    /// What to pass on for `c`, or `None` to give up.
    fn take(&mut self, c: char) -> Option<impl Iterator<Item = char> + use<>> {
        let (before, is_cut) = (self.place, self.piece >= MAX_PIECE_CHARS);
        self.place = match (before, c) {
            (Place::Text, '<') => {
                (self.opening, self.tag) = (String::new(), 0);
                Place::Tag
            }
            (Place::Tag, '>') => Place::Text,
            (Place::Tag, '"' | '\'') => Place::Quoted(c),
            (Place::Tag, _) if self.opening.len() < "![CDATA[".len() => {
                self.opening.push(c);
                match self.opening.as_str() {
                    "![CDATA[" => Place::Section(']'),
                    "!--" => Place::Section('-'),
                    _ => Place::Tag,
                }
            }
            (Place::Quoted(quote), _) if c == quote => Place::Tag,
            (Place::Section(end), '>') if self.recent == [end; 2] => Place::Text,
            (place, _) => place,
        };
        let has_moved = self.place != before;
        let (again, count) = match before {
            Place::Section(end) if has_moved && is_cut => (end, 2),
            _ => (c, 0),
        };
        let is_kept = has_moved || !is_cut || before == Place::Tag;
        self.piece = if has_moved { 0 } else { self.piece + 1 };
        self.recent = [self.recent[1], c];
        self.tag += usize::from(is_kept && matches!(before, Place::Tag | Place::Quoted(_)));
        (self.tag <= MAX_TAG_CHARS).then(|| iter::repeat_n(again, count).chain(is_kept.then_some(c)))
    }
}
