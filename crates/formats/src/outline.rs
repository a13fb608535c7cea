//! Reads the block structure of a Markdown file. Inline text is kept as written, so that globs and commands
//! survive.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

use crate::{error::ReadError, limits, pattern};

const MAX_NESTING: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Heading(u8),
    Paragraph,
    /// `ticked` is `None` without a checkbox. The item's first paragraph is its text.
    Item {
        ticked: Option<bool>,
    },
    Code {
        language: String,
    },
    /// This holds the cells of a table row other than the header.
    Row(Vec<String>),
    /// This is a quotation, a table, or HTML other than a comment.
    Aside,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub kind: Kind,
    /// Lines are counted from 1.
    pub line: u32,
    pub last_line: u32,
    pub text: String,
    pub children: Vec<Block>,
}

impl Block {
    pub fn is_item(&self) -> bool {
        matches!(self.kind, Kind::Item { .. })
    }

    pub fn is_checkbox(&self) -> bool {
        matches!(self.kind, Kind::Item { ticked: Some(_) })
    }

    pub fn is_ticked(&self) -> bool {
        self.kind == Kind::Item { ticked: Some(true) }
    }

    /// Returns the text with its wrapped lines joined.
    pub fn unwrapped(&self) -> String {
        self.text.replace('\n', " ")
    }

    /// Returns this block and all that it holds, in order.
    pub fn walk(&self) -> Vec<&Block> {
        std::iter::once(self).chain(self.children.iter().flat_map(Block::walk)).collect()
    }

    /// Returns the block as it stands among the file's `lines`.
    pub fn source(&self, lines: &[&str]) -> String {
        let own = lines.get(self.line as usize - 1..self.last_line as usize).unwrap_or_default();
        own.join("\n")
    }
}

/// `text` has line feeds only. Comments and rules are left out.
pub fn parse(text: &str) -> Result<Vec<Block>, ReadError> {
    limits::check_lines(text)?;
    parse_within(&with_standard_markers(text), 0, 0)
}

/// Returns the sources of `blocks`, with blank lines where the file has them.
pub fn source_of(blocks: &[&Block], lines: &[&str]) -> String {
    let mut text = String::new();
    let mut last_line = 0;
    for block in blocks {
        if !text.is_empty() {
            text.push_str(if block.line == last_line + 1 { "\n" } else { "\n\n" });
        }
        text.push_str(&block.source(lines));
        last_line = block.last_line;
    }
    text
}

/// If `text` opens with a code span, this returns its content and what follows it.
pub fn leading_code_span(text: &str) -> Option<(String, &str)> {
    if !text.starts_with('`') {
        return None;
    }
    let ticks = text.len() - text.trim_start_matches('`').len();
    let mut offset = ticks;
    loop {
        let start = offset + text[offset..].find('`')?;
        offset = text.len() - text[start..].trim_start_matches('`').len();
        if offset - start == ticks {
            return Some((text[ticks..start].replace('\n', " ").trim().to_owned(), &text[offset..]));
        }
    }
}

pub fn code_spans(mut text: &str) -> Vec<String> {
    let mut spans = Vec::new();
    while let Some((span, rest)) = text.find('`').and_then(|start| leading_code_span(&text[start..])) {
        spans.push(span);
        text = rest;
    }
    spans
}

/// Reduces a heading or label to lower-case words, without numbering, emphasis, emoji or a closing remark.
pub fn plain_name(text: &str) -> String {
    let name = text.split(['(', '（']).next().unwrap_or(text).to_lowercase().replace('&', " and ");
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.skip_while(|word| word.chars().all(|c| c.is_ascii_digit())).collect::<Vec<_>>().join(" ")
}

/// Splits `Label: value`, however the label is emphasised. The label comes back as a [`plain_name`].
pub fn labelled(text: &str) -> Option<(String, &str)> {
    // This matches `**Label:**`, `__Label:__` and `Label:`.
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:\*\*([^:：`\n]{1,60})[:：]\*\*|__([^:：`\n]{1,60})[:：]__|([^:：`\n]{1,60})[:：])")
    });
    let found = LABEL.captures(text)?;
    let label = found.iter().skip(1).flatten().next()?;
    Some((plain_name(label.as_str()), text[found.get_match().end()..].trim()))
}

/// Rewrites the bullets, checkboxes and headings that word processors and hurried people produce.
fn with_standard_markers(text: &str) -> String {
    static REWRITES: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
        [
            (pattern(r"^(\s*)[•◦▪▫‣⁃∙·●○■–—−・\u{f0b7}]\s*([^\s–—−])"), "$1- $2"),
            (pattern(r"^(\s*)(?:[-*+]\s*)?[☐□⬜]\s*"), "$1- [ ] "),
            (pattern(r"^(\s*)(?:[-*+]\s*)?[☑☒✅]\u{fe0f}?\s*"), "$1- [x] "),
            (pattern(r"^(\s*)[-*+]?(\[[ xX/~>-]?\]\s)"), "$1- $2"),
            (pattern(r"^(\s*)([-*+]|\d+[.)])\u{3000}+"), "$1$2 "),
            (pattern(r"^(#{2,6})\u{3000}*([^#\s])"), "$1 $2"),
        ]
    });
    let mut fence: Option<&str> = None;
    let mut rewritten = String::with_capacity(text.len());
    for line in text.lines() {
        let content = line.trim();
        let marks = &content[..content.len() - content.trim_start_matches(['`', '~']).len()];
        let mut line = line.to_owned();
        match fence {
            Some(open) if marks == content && marks.starts_with(open) => fence = None,
            Some(_) => {}
            None if marks.len() >= 3 && !content[marks.len()..].contains('`') => fence = Some(marks),
            None => {
                line = with_plain_spaces(&line);
                let indent = line.len() - line.trim_start().len();
                line = line[..indent].replace('\u{3000}', " ") + &line[indent..];
                for (from, to) in REWRITES.iter() {
                    line = from.replace(&line, *to).into_owned();
                }
            }
        }
        rewritten.push_str(&line);
        rewritten.push('\n');
    }
    rewritten
}

/// A code span is left as it is, since a command may mean its no-break space.
fn with_plain_spaces(line: &str) -> String {
    let plain = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace(crate::text::NO_BREAK_SPACES, " "),
        _ => part.to_owned(),
    };
    line.split('`').enumerate().map(plain).collect::<Vec<_>>().join("`")
}

struct Reader<'a> {
    text: &'a str,
    events: std::iter::Peekable<pulldown_cmark::OffsetIter<'a>>,
    line_starts: Vec<usize>,
    lines_before: u32,
}

fn parse_within(text: &str, lines_before: u32, depth: usize) -> Result<Vec<Block>, ReadError> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter().peekable();
    Reader { text, events, line_starts, lines_before }.blocks(depth)
}

impl Reader<'_> {
    /// Reads to the end of the open container.
    fn blocks(&mut self, depth: usize) -> Result<Vec<Block>, ReadError> {
        let mut blocks = Vec::new();
        while let Some((event, range)) = self.events.next() {
            let mut block = self.block(Kind::Paragraph, &range);
            if depth > MAX_NESTING {
                return Err(ReadError::new(format!("lists are nested more than {MAX_NESTING} deep"))
                    .at(block.line)
                    .with_hint("flatten the list"));
            }
            match event {
                Event::End(_) => break,
                Event::Rule => continue,
                Event::Start(Tag::List(_)) => {
                    blocks.extend(self.blocks(depth)?);
                    continue;
                }
                Event::Start(Tag::Item) => {
                    block.children = self.blocks(depth + 1)?;
                    if block.children.first().is_some_and(|first| first.kind == Kind::Paragraph) {
                        block.text = block.children.remove(0).text;
                    }
                    block.kind = Kind::Item { ticked: take_checkbox(&mut block.text) };
                }
                Event::Start(Tag::BlockQuote(_) | Tag::Table(_)) => {
                    block.kind = Kind::Aside;
                    block.children = self.blocks(depth + 1)?;
                }
                Event::Start(Tag::TableHead) => {
                    self.cells();
                    continue;
                }
                Event::Start(Tag::TableRow) => block.kind = Kind::Row(self.cells()),
                Event::Start(Tag::HtmlBlock) => {
                    self.literal();
                    let html = self.text[range].trim();
                    if html.starts_with("<!--") && !html.contains("-->") {
                        return Err(ReadError::new(
                            "this comment is never closed, and hides the rest of the file",
                        )
                        .at(block.line)
                        .with_hint("close it with -->"));
                    }
                    block.text = without_comments(html);
                    block.kind = Kind::Aside;
                    if block.text.is_empty() {
                        continue;
                    }
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    block.kind = Kind::Code { language: language.to_lowercase() };
                    block.text = self.literal().trim_end().to_owned();
                }
                // People indent whole lists, and rarely mean code by it.
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    blocks.extend(parse_within(&self.literal(), block.line - 1, depth + 1)?);
                    continue;
                }
                Event::Start(Tag::Heading { level, .. }) => {
                    block.kind = Kind::Heading(level as u8);
                    block.text = self.inline(None).0;
                    self.events.next();
                }
                Event::Start(Tag::Paragraph) => {
                    block.text = self.inline(None).0;
                    self.events.next();
                }
                // The text of an item in a tight list has no paragraph around it.
                event => {
                    let (text, range) = self.inline(Some((matches!(event, Event::Start(_)), range)));
                    block = Block { text, ..self.block(Kind::Paragraph, &range) };
                }
            }
            blocks.push(block);
        }
        Ok(blocks)
    }

    fn block(&self, kind: Kind, range: &Range<usize>) -> Block {
        let line = |at| self.lines_before + self.line_starts.partition_point(|start| *start <= at) as u32;
        let source = &self.text[range.clone()];
        let start = range.end - source.trim_start().len();
        let end = (range.start + source.trim_end().len()).saturating_sub(1).max(start);
        Block { kind, line: line(start), last_line: line(end), text: String::new(), children: Vec::new() }
    }

    /// Takes inline events up to the next block boundary. `taken` is one already read, and whether it opened a tag.
    fn inline(&mut self, taken: Option<(bool, Range<usize>)>) -> (String, Range<usize>) {
        let mut open = usize::from(taken.as_ref().is_some_and(|(opened, _)| *opened));
        let mut whole = taken.map(|(_, range)| range);
        while let Some((event, range)) = self.events.peek() {
            match event {
                Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. }) => open += 1,
                Event::End(_) if open > 0 => open -= 1,
                Event::Start(_) | Event::End(_) | Event::Rule => break,
                _ => {}
            }
            whole = Some(whole.map_or(range.clone(), |whole| whole.start..whole.end.max(range.end)));
            self.events.next();
        }
        let mut range = whole.unwrap_or_default();
        range.start -= usize::from(self.text[..range.start].ends_with('\\'));
        let lines: Vec<_> = self.text[range.clone()].lines().map(str::trim).collect();
        (without_comments(&lines.join("\n")), range)
    }

    fn cells(&mut self) -> Vec<String> {
        let mut cells = Vec::new();
        while let Some((Event::Start(Tag::TableCell), _)) = self.events.next() {
            cells.push(self.inline(None).0.replace("\\|", "|"));
            self.events.next();
        }
        cells
    }

    fn literal(&mut self) -> String {
        let mut literal = String::new();
        while let Some((Event::Text(text) | Event::Html(text), _)) = self.events.next() {
            literal.push_str(&text);
        }
        literal
    }
}

fn without_comments(text: &str) -> String {
    static SPAN_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)(`[^`]*`)|<!--.*?-->"));
    SPAN_OR_COMMENT.replace_all(text, "$1").trim().to_owned()
}

fn take_checkbox(text: &mut String) -> Option<bool> {
    // Any other mark, such as `/`, `>`, an hourglass or `WIP`, is for work that is not done. A letter or a digit is
    // a tag, as in `[P]` and `[1]`.
    static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^\\?\[\s*((?i:[xх]|o|wip|in[ -]progress|doing)?|[^\w\s\]\\`]{1,2}\u{fe0f}?|_)",
            r"\s*\\?\](\s+|$|[^(])",
        ))
    });
    let found = CHECKBOX.captures(text)?;
    let ticked = found[1].starts_with(['x', 'X', 'х', 'Х', '✓', '✔', '✅', '☑']);
    *text = text[found.get(2)?.start()..].trim_start().to_owned();
    Some(ticked)
}
