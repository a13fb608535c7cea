//! Finds the sections, tables and list items of a Markdown file, and keeps their text as it was written.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};
use vouchsafe_core::text::printable;

use crate::error::ReadError;

pub const MAX_BYTES: usize = 256 << 10;
/// This limits headings and rows of tables together.
const MAX_PARTS: usize = 2000;

pub(super) struct Outline {
    pub text: String,
    pub sections: Vec<Section>,
    pub tables: Vec<Table>,
    items: Vec<Range<usize>>,
    /// These are code blocks and comments, in which nothing is a setting.
    inert: Vec<Range<usize>>,
}

pub(super) struct Section {
    pub level: usize,
    pub title: String,
    /// It runs from the heading to the next one of the same or a higher level.
    pub span: Range<usize>,
    body_start: usize,
}

pub(super) struct Table {
    pub span: Range<usize>,
    /// The titles are spelled as [`key`] spells them.
    pub header: Vec<String>,
    /// Each row comes with its offset.
    pub rows: Vec<(usize, Vec<String>)>,
}

impl Outline {
    pub fn new(source: &str) -> Result<Self, ReadError> {
        if source.len() > MAX_BYTES {
            return Err(ReadError::new(format!("the file is larger than {} KiB", MAX_BYTES >> 10))
                .with_hint("it is sent to the evaluator whole, so shorten or split it"));
        }
        let text =
            printable(&crate::text::normalize(source)).replace(['\u{a0}', '\u{202f}', '\u{3000}'], " ");
        let (mut sections, mut tables) = (Vec::<Section>::new(), Vec::<Table>::new());
        let (mut items, mut inert) = (Vec::<Range<usize>>::new(), Vec::new());
        let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        let front_matter = if text.starts_with("---\n") { options } else { Options::ENABLE_TABLES };
        for (event, span) in Parser::new_ext(&text, front_matter).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { level, .. }) => {
                    let title = text[span.clone()].lines().next().unwrap_or_default();
                    let title = title.trim().trim_matches('#').trim().to_owned();
                    sections.push(Section { level: level as usize, title, body_start: span.end, span });
                }
                Event::Start(Tag::Table(_)) => tables.push(Table::new(&text, span)),
                // Markdown ends a table at an empty line, but the rows after it were meant to count.
                Event::Start(Tag::Paragraph) if text[span.clone()].starts_with('|') => {
                    let follows = |table: &&mut Table| {
                        text.get(table.span.end..span.start).is_some_and(|gap| gap.trim().is_empty())
                    };
                    if let Some(table) = tables.last_mut().filter(follows) {
                        table.span.end = span.end;
                        table.add_rows(lines(&text, span));
                    }
                }
                Event::Start(Tag::Item) if items.last().is_none_or(|last| last.end <= span.start) => {
                    items.push(span);
                }
                Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) => inert.push(span),
                _ => {}
            }
        }
        if sections.len() + tables.iter().map(|table| table.rows.len()).sum::<usize>() > MAX_PARTS {
            return Err(ReadError::new(format!(
                "the file has more than {MAX_PARTS} headings and table rows"
            ))
            .with_hint("shorten or split it"));
        }
        let mut ends = [text.len(); 7];
        for section in sections.iter_mut().rev() {
            section.span.end = ends[section.level];
            ends[section.level..].fill(section.span.start);
        }
        Ok(Self { text, sections, tables, items, inert })
    }

    /// Finds the first section whose title starts with `name`, which is spelled as [`key`] spells it.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| key(&section.title).starts_with(name))
    }

    pub fn body(&self, section: &Section) -> &str {
        self.text[section.body_start..section.span.end].trim().trim_end_matches("\n---").trim_end()
    }

    pub fn body_of(&self, name: &str) -> String {
        self.section(name).map(|section| self.body(section).to_owned()).unwrap_or_default()
    }

    pub fn children<'a>(&'a self, parent: &'a Section) -> Vec<&'a Section> {
        let inside = || self.sections.iter().filter(|section| parent.body().contains(&section.span.start));
        let level = inside().map(|section| section.level).min();
        inside().filter(|section| Some(section.level) == level).collect()
    }

    /// Returns the section's list items, without their markers.
    pub fn items(&self, section: &Section) -> Vec<String> {
        let listed = self.items.iter().filter(|item| section.span.contains(&item.start));
        let listed =
            listed.filter_map(|item| Some(self.text[item.clone()].trim().split_once(char::is_whitespace)?.1));
        // Bullets that a word processor typed are not Markdown lists.
        let typed =
            self.body(section).lines().filter_map(|line| line.trim().strip_prefix(['•', '◦', '‣', '–', '·']));
        let unticked = listed.chain(typed).map(|item| item.trim().trim_start_matches("[ ]"));
        unticked.map(|item| item.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    /// Returns the lines of `span` that are neither code nor comment, each with its offset.
    pub fn prose_lines(&self, span: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
        lines(&self.text, span).filter(|(at, _)| {
            let next = self.inert.partition_point(|block| block.end <= *at);
            self.inert.get(next).is_none_or(|block| !block.contains(at))
        })
    }

    /// Returns the whole text except `spans`.
    pub fn without(&self, spans: &[Range<usize>]) -> String {
        let kept = lines(&self.text, 0..self.text.len())
            .filter(|(at, line)| line.trim() != "---" && !spans.iter().any(|span| span.contains(at)));
        let mut kept: Vec<_> = kept.map(|(_, line)| line.trim_end()).collect();
        kept.dedup_by(|line, previous| line.is_empty() && previous.is_empty());
        kept.join("\n").trim().to_owned()
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> ReadError {
        ReadError::new(message).at(crate::text::line_of(&self.text, offset))
    }
}

impl Section {
    pub fn body(&self) -> Range<usize> {
        self.body_start..self.span.end
    }
}

impl Table {
    fn new(text: &str, span: Range<usize>) -> Self {
        let mut lines = lines(text, span.clone());
        let header = lines.next().map(|(_, line)| cells(line)).unwrap_or_default();
        let header =
            header.iter().map(|cell| if cell == "#" { "id".to_owned() } else { key(cell) }).collect();
        let mut table = Self { span, header, rows: Vec::new() };
        table.add_rows(lines.skip(1));
        table
    }

    fn add_rows<'a>(&mut self, lines: impl Iterator<Item = (usize, &'a str)>) {
        let rows = lines.map(|(at, line)| (at, cells(line)));
        self.rows.extend(rows.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty())));
    }

    pub fn column(&self, names: &[&str]) -> Option<usize> {
        self.header.iter().position(|title| names.iter().any(|name| title.starts_with(name)))
    }
}

/// Returns a title in lower case, without its number, emphasis or punctuation.
pub(super) fn key(title: &str) -> String {
    let title = title.to_lowercase();
    let words = title.trim_start_matches(|c: char| !c.is_alphabetic()).split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Returns `text` without the emphasis or code marks around it.
pub(super) fn plain(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '*' | '_' | '`'))
}

fn lines(text: &str, span: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    text[span.clone()].split_inclusive('\n').scan(span.start, |at, line| {
        *at += line.len();
        Some((*at - line.len(), line.trim_end_matches('\n')))
    })
}

/// `\|` stays as written: in one cell it is a shell's pipe, and in the next it is grep's alternation.
fn cells(line: &str) -> Vec<String> {
    let line = line.trim();
    let mut cells = vec![String::new()];
    let ticks_pair_up = line.matches('`').count().is_multiple_of(2);
    let (mut escaped, mut in_code) = (false, false);
    for c in line.strip_prefix('|').unwrap_or(line).chars() {
        in_code ^= c == '`' && ticks_pair_up;
        match cells.last_mut() {
            Some(cell) if c != '|' || escaped || in_code => cell.push(c),
            _ => cells.push(String::new()),
        }
        escaped = c == '\\';
    }
    cells.pop_if(|last| last.is_empty());
    cells.iter().map(|cell| cell.trim().to_owned()).collect()
}
