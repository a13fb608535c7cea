//! Walks through a report in XML, whatever its dialect.

use std::io::BufRead;

use quick_xml::{
    Reader,
    escape::unescape,
    events::{BytesStart, Event},
};

use super::text::clipped_xml;

const MAX_DEPTH: usize = 200;
const MAX_TEXT_BYTES: usize = 64 << 10;

/// Names are without their namespace.
pub(super) enum Piece<'a> {
    Start(&'a str, Attributes<'a>),
    End(&'a str),
    /// An element's text may come in several pieces.
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub(super) struct Attributes<'a>(&'a BytesStart<'a>);

impl Attributes<'_> {
    /// An empty value counts as none.
    pub fn get(self, name: &str) -> Option<String> {
        let found = self.0.try_get_attribute(name).ok()??;
        Some(unescaped(&found.value)).filter(|value| !value.is_empty())
    }
}

fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

/// Adds a piece to a text, unless that is long enough.
pub(super) fn gather(text: &mut String, piece: &str) {
    if text.len() < MAX_TEXT_BYTES {
        text.push_str(piece);
    }
}

/// The error continues a sentence that starts with the runner's name.
pub(super) fn walk(input: impl BufRead, mut visit: impl FnMut(Piece)) -> Result<(), String> {
    let mut reader = Reader::from_reader(clipped_xml(input));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let (mut buffer, mut depth) = (Vec::new(), 0);
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        match event.map_err(|error| format!("report is cut off or damaged: {error}"))? {
            Event::Start(_) if depth == MAX_DEPTH => {
                return Err(format!("report nests deeper than {MAX_DEPTH}"));
            }
            Event::Start(element) => {
                depth += 1;
                visit(Piece::Start(element.local_name().as_ref(), Attributes(&element)));
            }
            Event::End(element) => {
                depth -= 1;
                visit(Piece::End(element.local_name().as_ref()));
            }
            Event::Text(text) => visit(Piece::Text(&text)),
            Event::GeneralRef(name) => visit(Piece::Text(&unescaped(&format!("&{};", &*name)))),
            Event::CData(text) => visit(Piece::Text(&text)),
            Event::Eof if depth > 0 => return Err("report is cut off".to_owned()),
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}
