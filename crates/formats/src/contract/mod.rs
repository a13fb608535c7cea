//! Contracts in Markdown. Whatever looks like a criterion or a path rule is read, refused or warned of.

mod criteria;
mod front_matter;
mod paths;
mod sections;
#[cfg(test)]
mod tests;
mod validate;

use vouchsafe_core::{contract::Contract, text::one_line};

use self::sections::Topic;
pub use self::validate::validate;
use crate::{
    error::ReadError,
    outline::{self, Block},
    text,
};

/// The newest version of the format.
pub const VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub contract: Contract,
    pub warnings: Vec<ReadError>,
}

pub fn read(text: &str) -> Result<Reading, ReadError> {
    let mut reading = Reading::default();
    let text = text::normalize(text);
    let body = front_matter::read(&text, &mut reading.contract)?;
    let last_line = read_body(&body, &mut reading)?;
    validate(&reading.contract)
        .map_err(|error| ReadError { line: error.line.or(Some(last_line)), ..error })?;
    reading.warnings.extend(validate::warnings(&reading.contract));
    reading.warnings.sort_by_key(|warning| warning.line);
    Ok(reading)
}

/// Returns the line to blame when the criteria as a whole fall short.
fn read_body(body: &str, reading: &mut Reading) -> Result<u32, ReadError> {
    let lines: Vec<&str> = body.lines().collect();
    let blocks = outline::parse(body)?;
    let (title, sections) = sections::split(&blocks)?;
    let (mut objective, mut context, mut opening) = (Vec::new(), Vec::new(), Vec::new());
    let mut criteria_line = None;
    for section in &sections {
        let mut prose: Vec<&Block> = Vec::new();
        match section.topic {
            Topic::Criteria => {
                criteria_line = criteria_line.or(section.heading.map(|heading| heading.line));
                prose = criteria::read(&section.blocks, reading)?;
            }
            Topic::Paths(rule) => prose = paths::read(rule, section, reading)?,
            Topic::Opening | Topic::Objective | Topic::Scope | Topic::Other => {
                for block in &section.blocks {
                    if !paths::read_labelled(block, section.topic == Topic::Scope, reading)? {
                        prose.push(block);
                    }
                }
                reading.warnings.extend(criteria::stray(&prose));
            }
        }
        match section.topic {
            Topic::Opening => opening.extend(prose),
            Topic::Objective => objective.extend(prose),
            _ if prose.is_empty() => {}
            _ => context.extend(section.heading.into_iter().chain(prose)),
        }
    }
    if objective.is_empty() {
        objective = opening;
    } else {
        context.splice(..0, opening);
    }

    let contract = &mut reading.contract;
    criteria::assign_ids(&mut contract.criteria);
    contract.objective = outline::source_of(&objective, &lines);
    contract.context = outline::source_of(&context, &lines);
    let first_words = || {
        let first_criterion = contract.criteria.first().map(|criterion| criterion.text.as_str());
        one_line(objective.first().map(|block| block.text.as_str()).or(first_criterion).unwrap_or(""), 72)
    };
    contract.title = title.unwrap_or_else(first_words);
    let first_stray = reading.warnings.first().and_then(|warning| warning.line);
    Ok(criteria_line.or(first_stray).unwrap_or(lines.len().max(1) as u32))
}
