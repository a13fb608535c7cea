//! A document holds a report's content, apart from its format.
//!
//! Every string here is untrusted prose, in which only code spans mean anything. Each format escapes the rest.

use schemars::JsonSchema;
use serde::Serialize;
use vouchsafe_core::text::{code_span, one_line, printable};

const MAX_PROSE_CHARS: usize = 2000;

#[derive(Debug, Serialize)]
pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Block {
    Paragraph(String),
    Items(Vec<Item>),
    Verbatim(String),
    Table { head: &'static [&'static str], rows: Vec<Vec<String>> },
    NextSteps(Vec<NextStep>),
}

#[derive(Debug, Default, Serialize)]
pub struct Item {
    /// It is set in bold, before the text.
    pub lead: String,
    pub text: String,
    pub notes: Vec<String>,
    pub verbatim: Option<String>,
}

/// A next step is a command that the user can run, with what it is for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NextStep {
    pub purpose: String,
    pub command: String,
}

#[derive(Debug, PartialEq)]
pub enum Inline {
    Text(String),
    Code(String),
}

impl Block {
    fn is_empty(&self) -> bool {
        match self {
            Self::Paragraph(text) | Self::Verbatim(text) => text.is_empty(),
            Self::Items(items) => items.is_empty(),
            Self::Table { rows, .. } => rows.is_empty(),
            Self::NextSteps(next_steps) => next_steps.is_empty(),
        }
    }
}

impl Section {
    /// Returns `None` when there is nothing to show.
    pub fn new(title: &'static str, blocks: impl IntoIterator<Item = Block>) -> Option<Self> {
        let blocks: Vec<_> = blocks.into_iter().filter(|block| !block.is_empty()).collect();
        (!blocks.is_empty()).then_some(Self { title, blocks })
    }
}

impl Item {
    pub fn new(lead: impl Into<String>, text: impl Into<String>) -> Self {
        Self { lead: lead.into(), text: text.into(), ..Self::default() }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new("", text)
    }
}

/// Returns `text` on one line, without control characters.
pub fn flat(text: &str) -> String {
    one_line(text, MAX_PROSE_CHARS)
}

pub fn code(text: impl ToString) -> String {
    code_span(&flat(&text.to_string()))
}

/// Returns `text` without control characters, and with a line feed for whatever a reader might break a line at.
pub fn verbatim(text: &str) -> String {
    printable(text).replace(['\u{2028}', '\u{2029}'], "\n").trim_end().to_owned()
}

/// Splits prose at its code spans, by CommonMark's rule. A backtick without a partner is text.
pub fn inlines(prose: &str) -> Vec<Inline> {
    let prose = flat(prose);
    let mut runs: Vec<(usize, usize)> = Vec::new();
    for (at, _) in prose.match_indices('`') {
        match runs.last_mut() {
            Some((_, end)) if *end == at => *end += 1,
            _ => runs.push((at, at + 1)),
        }
    }
    let mut inlines = Vec::new();
    let mut done = 0;
    for (index, &(start, end)) in runs.iter().enumerate() {
        let partner = runs[index + 1..].iter().find(|(from, to)| to - from == end - start);
        let Some(&(from, to)) = partner.filter(|_| start >= done) else { continue };
        let content = prose[end..from].trim();
        if !content.is_empty() {
            inlines.push(Inline::Text(prose[done..start].to_owned()));
            inlines.push(Inline::Code(content.to_owned()));
            done = to;
        }
    }
    inlines.push(Inline::Text(prose[done..].to_owned()));
    inlines
}
