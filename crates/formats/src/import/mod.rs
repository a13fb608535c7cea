//! Turns the plans of other workflows into contracts. Prose is never taken for a command.

mod ade;
mod checklist;
mod gan;
mod plan;
mod ralph;
mod speckit;
mod speckit_order;
mod sprint;
#[cfg(test)]
mod tests;
mod validation;

use vouchsafe_core::{
    contract::{Check, Contract, Criterion},
    text::slug,
};

use self::plan::Plan;
use crate::{
    contract::{self, Reading, criteria, front_matter},
    error::ReadError,
    limits::check_count,
    outline::{self, Block, Kind},
    text,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Import {
    /// This says what the file was taken for, such as "a GAN plan".
    pub format: &'static str,
    /// These are in the plan's order.
    pub contracts: Vec<Imported>,
    /// These say what was added, left out or kept only as context. Their lines are those of the imported file.
    pub notes: Vec<ReadError>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Imported {
    pub file_name: String,
    pub text: String,
    /// This is `text` as a run will read it.
    pub reading: Reading,
    pub blocking_questions: Vec<ReadError>,
}

/// `name` is the file's, without its ending. Each of `checks` becomes a criterion of every contract.
pub fn import(text: &str, name: &str, checks: &[String]) -> Result<Import, ReadError> {
    let text = text::as_meant(text);
    let mut notes = Vec::new();
    let is_json = ["{", "//", "/*"].iter().any(|opening| text.trim_start().starts_with(opening));
    let (format, mut contracts) = if is_json {
        ("a Ralph PRD", ralph::read(&text, &mut notes)?)
    } else {
        read_markdown(&text, name, &mut notes)?
    };
    check_count("tasks", contracts.len())?;
    for contract in &mut contracts {
        check_count("criteria", contract.criteria.len())?;
        take_file_names_for_prose(contract);
        add_checks(contract, checks, &mut notes);
        assign_ids(contract);
    }
    let width = contracts.len().to_string().len().max(2);
    let finish = |(index, contract): (usize, &Contract)| {
        let stem =
            [contract.title.as_str(), name, "task"].map(slug).into_iter().find(|stem| !stem.is_empty());
        let order = if contracts.len() > 1 { format!("{:0width$}-", index + 1) } else { String::new() };
        written(contract, format!("{order}{}.md", stem.unwrap_or_default()))
    };
    let contracts = contracts.iter().enumerate().map(finish).collect::<Result<_, _>>()?;
    Ok(Import { format, contracts, notes })
}

fn read_markdown(
    text: &str,
    name: &str,
    notes: &mut Vec<ReadError>,
) -> Result<(&'static str, Vec<Contract>), ReadError> {
    let (yaml, body) = front_matter::split(text)?;
    let mut blocks = outline::parse(&body)?;
    let commands = validation::take(&mut blocks, notes);
    let title = blocks.iter().find(|block| block.kind == Kind::Heading(1));
    let name = title.map_or(name.to_owned(), Block::unwrapped);
    let plan = Plan { blocks: &blocks, lines: body.lines().collect(), name };
    let (format, mut contracts) = if gan::fits(&plan) {
        ("a GAN plan", vec![gan::read(&plan, notes)?])
    } else if speckit::fits(&plan) {
        ("Spec Kit tasks", speckit::read(&plan, notes)?)
    } else if let Some(contracts) = ade::read(&plan, &yaml, notes)? {
        ("an ADE plan", contracts)
    } else {
        let keys = own_keys(text, notes);
        match sprint::read(&plan, &keys, notes)? {
            Some(contracts) => ("a sprint contract", contracts),
            None => ("a checklist", vec![checklist::read(&plan, keys, notes)?]),
        }
    };
    validation::add(&commands, &mut contracts)?;
    Ok((format, contracts))
}

/// Reads the front matter, if it is a contract's.
fn own_keys(text: &str, notes: &mut Vec<ReadError>) -> Contract {
    let mut contract = Contract::default();
    let Err(error) = front_matter::read(text, &mut contract) else {
        let names = std::mem::take(&mut contract.pass_env).join(", ");
        if !names.is_empty() {
            let note =
                ReadError::new("`pass_env` is left out, since only a person can give a check a secret");
            notes
                .push(note.with_hint(format!("if you agree, add `pass_env: [{names}]` to the new contract")));
        }
        return contract;
    };
    let message = format!("the front matter is left out: {}", error.message);
    notes.push(ReadError { message, hint: None, ..error });
    Contract::default()
}

/// In a plan, a lone code span such as `README.md` names work to do, and is no command.
fn take_file_names_for_prose(contract: &mut Contract) {
    for criterion in &mut contract.criteria {
        let is_file_name = |check: &mut Check| {
            let is_plain =
                !check.command.contains(char::is_whitespace) && !check.command.starts_with(['.', '/']);
            is_plain
                && check.command.rsplit_once('.').is_some_and(|(_, ending)| ending != "sh")
                && criterion.text.trim().ends_with('`')
        };
        if criterion.check.take_if(is_file_name).is_some() {
            criterion.text = format!("The work covers {}.", criterion.text.trim());
        }
    }
}

fn add_checks(contract: &mut Contract, checks: &[String], notes: &mut Vec<ReadError>) {
    for command in checks {
        if !contract.checks().any(|(_, check)| check.command == *command) {
            contract.criteria.push(Criterion::command("", command));
        }
    }
    if contract.applicable_scenarios().next().is_some() && contract.checks().next().is_none() {
        contract.criteria.push(Criterion::command("", "npx playwright test"));
        let note =
            ReadError::new("the plan names no command for its scenarios, so `npx playwright test` was added");
        notes.push(note.with_hint("pass --check COMMAND to use another"));
    }
}

/// An ID that the plan retired, and that its context still shows, is not given out again.
fn assign_ids(contract: &mut Contract) {
    let retired = contract.context.lines().map(|line| criteria::split_id(line.trim_start_matches("- ")).0);
    let free =
        criteria::free_ids("A", contract.criteria.iter().map(|it| it.id.clone()).chain(retired).collect());
    for (criterion, id) in contract.criteria.iter_mut().filter(|criterion| criterion.id.is_empty()).zip(free)
    {
        criterion.id = id;
    }
}

/// Reads back what it writes, so that nothing can be lost on the way unnoticed.
fn written(contract: &Contract, file_name: String) -> Result<Imported, ReadError> {
    contract::validate(contract)?;
    let text = contract::write(contract);
    let cannot = |why: String| {
        ReadError::new(format!("`{}` cannot be written as a contract: {why}", contract.title))
            .with_hint("reword that part of the plan, or let the planner read it: vouchsafe plan --from FILE")
    };
    let (reading, blocking_questions) = contract::read_draft(&text).map_err(|error| cannot(error.message))?;
    let essence = |contract: &Contract| {
        let criteria: Vec<_> = contract.criteria.iter().map(|it| (it.id.clone(), it.check.clone())).collect();
        (criteria, contract.scenarios.len(), contract.authorized.clone(), contract.forbidden.clone())
    };
    if essence(contract) != essence(&reading.contract) {
        return Err(cannot("some of its prose would be read as rules".into()));
    }
    Ok(Imported { file_name, text, reading, blocking_questions })
}
