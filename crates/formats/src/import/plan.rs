//! Holds what the readers of all kinds of plan share.

use vouchsafe_core::contract::{Contract, Criterion};

use crate::{
    contract::{Reading, criteria},
    error::ReadError,
    outline::{self, Block, Kind, plain_name},
};

/// A Markdown plan, without its front matter.
pub struct Plan<'a> {
    pub blocks: &'a [Block],
    pub lines: Vec<&'a str>,
    /// This is the title, or else the file's name.
    pub name: String,
}

/// A heading and what stands under it. The first part of a file may have no heading.
pub struct Part<'a> {
    pub heading: Option<&'a Block>,
    pub blocks: &'a [Block],
}

pub fn parts(blocks: &[Block], opens: impl Fn(&Block) -> bool) -> Vec<Part<'_>> {
    let groups = blocks.chunk_by(|_, next| !opens(next));
    let part = |group| match <[Block]>::split_first(group) {
        Some((heading, blocks)) if opens(heading) => Part { heading: Some(heading), blocks },
        _ => Part { heading: None, blocks: group },
    };
    groups.map(part).collect()
}

impl Part<'_> {
    pub fn title(&self) -> String {
        self.heading
            .map_or(String::new(), |heading| heading.unwrapped().trim_matches(['*', ':', ' ']).to_owned())
    }

    pub fn name(&self) -> String {
        plain_name(&self.title())
    }
}

impl Plan<'_> {
    /// Returns the blocks as text that holds no heading, and so cannot open a section of the contract.
    pub fn prose<'b>(&self, blocks: impl IntoIterator<Item = &'b Block>) -> String {
        let blocks: Vec<_> = blocks.into_iter().collect();
        let text_of = |group: &[&Block]| match group[0].kind {
            Kind::Heading(_) => format!("_{}_", group[0].unwrapped()),
            _ => outline::source_of(group, &self.lines),
        };
        let is_heading = |block: &Block| matches!(block.kind, Kind::Heading(_));
        blocks.chunk_by(|a, b| !is_heading(a) && !is_heading(b)).map(text_of).collect::<Vec<_>>().join("\n\n")
    }
}

pub fn add_section(context: &mut String, heading: &str, body: &str) {
    if !body.trim().is_empty() && !body.trim_matches(['-', ' ', '.', '\n']).eq_ignore_ascii_case("none") {
        let gap = if context.is_empty() { "" } else { "\n\n" };
        *context += &format!("{gap}## {heading}\n{}", body.trim());
    }
}

/// Reads list items as criteria, just as a contract's own are read.
pub fn criteria_of<'b>(items: impl IntoIterator<Item = &'b Block>) -> Result<Vec<Criterion>, ReadError> {
    let mut reading = Reading::default();
    items.into_iter().try_for_each(|item| criteria::read_item(item, &mut reading))?;
    Ok(reading.contract.criteria)
}

/// Whether `name` is `word` and a number, as in "phase 2".
pub fn is_numbered(name: &str, word: &str) -> bool {
    name.strip_prefix(word).is_some_and(|rest| rest.trim_start().starts_with(char::is_numeric))
}

/// Each contract starts from the accepted work of the one before it.
pub fn chain(contracts: &mut [Contract]) {
    for index in 1..contracts.len() {
        contracts[index].depends_on = contracts[index - 1].id.iter().cloned().collect();
    }
}
