//! Reads and writes contracts in Markdown. Whatever looks like a criterion or a path rule is read, refused or
//! warned of.

mod commands;
mod counting;
pub(crate) mod criteria;
pub(crate) mod front_matter;
pub(crate) mod paths;
mod reading;
mod scenarios;
mod sections;
#[cfg(test)]
mod tests;
mod validate;
mod write;

use vouchsafe_core::text::one_line;

use self::sections::Topic;
pub(crate) use self::sections::is_label;
pub use self::{
    commands::{blind_check, command_warnings},
    front_matter::VERSION,
    reading::Reading,
    validate::validate,
    write::{with_key, write},
};
use crate::{
    error::ReadError,
    limits::check_count,
    outline::{self, Block},
    text,
};

pub fn read(text: &str) -> Result<Reading, ReadError> {
    let (reading, blocking_questions) = read_draft(text)?;
    blocking_questions.into_iter().next().map_or(Ok(reading), Err)
}

/// Tells a contract, even a faulty one, from a task in plain words: it has front matter, or a section of criteria.
pub fn is_meant_as_contract(text: &str) -> bool {
    let text = text::as_meant(text);
    let has_criteria = |blocks: Vec<Block>| {
        sections::split(&blocks).is_ok_and(|(_, all)| all.iter().any(|it| it.topic == Topic::Criteria))
    };
    text.trim_start().starts_with("---\n") || outline::parse(&text).is_ok_and(has_criteria)
}

/// Does what [`read`] does, but returns questions marked `[BLOCKING]` instead of failing on them.
pub fn read_draft(text: &str) -> Result<(Reading, Vec<ReadError>), ReadError> {
    let mut reading = Reading::default();
    let body = front_matter::read(&text::as_meant(text), &mut reading.contract)?;
    let blocks = outline::parse(&body)?;
    let criteria_line = read_body(&blocks, &body.lines().collect::<Vec<_>>(), &mut reading)?;
    let questions = blocking_questions(&blocks);
    if let Err(error) = validate(&reading.contract)
        && (questions.is_empty() || !reading.contract.criteria.is_empty())
    {
        return Err(ReadError { line: error.line.or(Some(criteria_line)), ..error });
    }
    reading.warnings.extend(validate::warnings(&reading.contract));
    reading.warnings.extend(command_warnings(&reading.contract));
    reading.warnings.sort_by_key(|warning| warning.line);
    Ok((reading, questions))
}

fn blocking_questions(blocks: &[Block]) -> Vec<ReadError> {
    let is_blocking = |block: &&Block| {
        let text = block.text.to_uppercase();
        let is_labelled =
            ["BLOCKING:", "(BLOCKING)"].iter().any(|label| text.replace('*', "").starts_with(label));
        block.is_item() && (is_labelled || text.contains("[BLOCKING]") && !text.contains("`[BLOCKING]"))
    };
    let open = blocks.iter().flat_map(Block::walk).filter(is_blocking).map(|block| {
        ReadError::new(format!("a question is still open: {}", one_line(&block.text, 300)))
            .at(block.line)
            .with_hint("write your answer in its place, without the [BLOCKING] mark")
    });
    open.collect()
}

/// Returns the line to blame when the criteria as a whole fall short.
pub(crate) fn read_body(blocks: &[Block], lines: &[&str], reading: &mut Reading) -> Result<u32, ReadError> {
    let (title, sections) = sections::split(blocks)?;
    let mut anti_slop = Reading::default();
    let (mut objective, mut context, mut opening) = (Vec::new(), Vec::new(), Vec::new());
    let mut remarks = Vec::new();
    let mut criteria_line = None;
    for section in &sections {
        let mut prose: Vec<&Block> = Vec::new();
        match section.topic {
            Topic::Criteria => {
                criteria_line = criteria_line.or(section.heading.map(|heading| heading.line));
                prose = criteria::read(&section.blocks, reading)?;
            }
            Topic::AntiSlop => prose = criteria::read(&section.blocks, &mut anti_slop)?,
            Topic::Scenarios => {
                prose = scenarios::read(&section.blocks, lines, &mut reading.contract.scenarios)?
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
            Topic::Criteria | Topic::AntiSlop | Topic::Scenarios | Topic::Paths(_) => remarks.extend(prose),
            _ => context.extend(section.heading.into_iter().chain(prose)),
        }
    }
    context.splice(..0, remarks);
    if objective.is_empty() {
        objective = opening;
    } else {
        context.splice(..0, opening);
    }

    let contract = &mut reading.contract;
    check_count("criteria", contract.criteria.len() + anti_slop.contract.criteria.len())?;
    check_count("scenarios", contract.scenarios.len())?;
    criteria::assign_ids("A", &mut contract.criteria);
    contract.criteria.extend(anti_slop.contract.criteria);
    criteria::assign_ids("AS", &mut contract.criteria);
    reading.warnings.extend(anti_slop.warnings);
    scenarios::assign_ids(&mut contract.scenarios);
    contract.objective = outline::source_of(&objective, lines);
    contract.context = outline::source_of(&context, lines);
    let first_words = || {
        let first_criterion = contract.criteria.first().map(|criterion| criterion.text.as_str());
        one_line(objective.first().map(|block| block.text.as_str()).or(first_criterion).unwrap_or(""), 72)
    };
    contract.title = title.unwrap_or_else(first_words);
    let first_stray = reading.warnings.first().and_then(|warning| warning.line);
    Ok(criteria_line.or(first_stray).unwrap_or(lines.len().max(1) as u32))
}
