//! Reads acceptance criteria, with their IDs, and decides which of them are commands.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::{
    contract::{Check, Criterion},
    web::Proof,
};

use super::{
    counting::{self, flag, values},
    reading::Reading,
    sections::is_label,
};
use crate::{
    error::ReadError,
    outline::{Block, Kind, labelled, leading_code_span},
    pattern, suggest,
};

/// Stores the value of a nested `name: value` item, or says what it should have been.
type Setter = fn(&mut Check, &str) -> Result<(), String>;

/// To add an option, add a line. The writer reads the field of the same name.
pub const OPTIONS: &[(&str, Setter)] = &[
    ("no_new_failures", |check, value| flag(value).map(|on| check.no_new_failures = on)),
    ("required_tests", |check, value| values(value).map(|tests| check.required_tests.extend(tests))),
    ("test_report", counting::test_report),
    ("held_out", counting::held_out),
];

/// Returns the blocks that are not criteria.
pub fn read<'a>(blocks: &[&'a Block], reading: &mut Reading) -> Result<Vec<&'a Block>, ReadError> {
    let has_list = blocks.iter().any(|block| block.is_item() || !block.children.is_empty());
    let mut prose = Vec::new();
    let mut blocks = blocks.iter().copied().peekable();
    while let Some(block) = blocks.next() {
        let criteria = &mut reading.contract.criteria;
        match &block.kind {
            Kind::Item { .. } => read_item(block, reading)?,
            Kind::Paragraph if block.text.lines().all(stands_alone) => {
                criteria
                    .extend(block.text.lines().zip(block.line..).map(|(text, line)| criterion(text, line)));
            }
            Kind::Heading(_) if !split_id(&block.text).0.is_empty() => {
                let body =
                    std::iter::from_fn(|| blocks.next_if(|next| !matches!(next.kind, Kind::Heading(_))));
                read_item(&Block { children: body.cloned().collect(), ..block.clone() }, reading)?;
            }
            Kind::Heading(_) => {}
            Kind::Paragraph if is_label(&block.text) => {}
            Kind::Paragraph if !has_list => criteria.push(criterion(&block.unwrapped(), block.line)),
            Kind::Aside if block.children.iter().any(|child| matches!(child.kind, Kind::Row(_))) => {
                criteria.extend(block.children.iter().filter_map(table_row));
            }
            Kind::Code { language }
                if matches!(language.as_str(), "" | "sh" | "bash" | "shell" | "console") =>
            {
                return Err(ReadError::new("a code block among the criteria would not be run")
                    .at(block.line)
                    .with_hint("write each command as a list item: - [ ] `the command`"));
            }
            _ => {
                let warning = ReadError::new("this is not a list item, so it is context and not a criterion");
                reading
                    .warnings
                    .push(warning.at(block.line).with_hint("start it with `- [ ]` to have it checked"));
                prose.push(block);
            }
        }
    }
    Ok(prose)
}

/// Returns a warning if `blocks`, which lie outside the criteria, hold something that looks like one.
pub fn stray(blocks: &[&Block]) -> Option<ReadError> {
    let is_criterion = |block: &&Block| {
        let says_passes = || command_in(&block.text).is_some() && !block.text.ends_with('`');
        block.is_checkbox() || (block.is_item() && says_passes())
    };
    let first = blocks.iter().flat_map(|block| block.walk()).find(is_criterion)?;
    let warning = ReadError::new("this list is outside `## Acceptance criteria`, so nothing checks it");
    Some(warning.at(first.line).with_hint("move it there if it must hold"))
}

pub fn free_ids(prefix: &str, taken: BTreeSet<String>) -> impl Iterator<Item = String> {
    (1..).map(move |number| format!("{prefix}{number}")).filter(move |id| !taken.contains(id))
}

/// Gives each criterion without an ID the lowest free one.
pub fn assign_ids(prefix: &str, criteria: &mut [Criterion]) {
    let free = free_ids(prefix, criteria.iter().map(|criterion| criterion.id.clone()).collect());
    for (criterion, id) in criteria.iter_mut().filter(|criterion| criterion.id.is_empty()).zip(free) {
        criterion.id = id;
    }
}

pub fn criterion(text: &str, line: u32) -> Criterion {
    let (id, text) = split_id(text);
    // Sprint contracts open each criterion with its layer, as in `**Layer 1 (deterministic):**`.
    static LAYER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?i)\W*layer [1-4](?: \([^)]*\))?[*_]*:[*_]*\s*"));
    let check = command_in(&LAYER.replace(text, ""));
    Criterion { id, text: text.to_owned(), line: Some(line), check, ..Criterion::default() }
}

fn stands_alone(line: &str) -> bool {
    let criterion = criterion(line, 0);
    !criterion.id.is_empty() || criterion.check.is_some()
}

fn table_row(row: &Block) -> Option<Criterion> {
    let Kind::Row(cells) = &row.kind else { return None };
    let mut cells: Vec<&str> = cells.iter().map(String::as_str).filter(|cell| !cell.is_empty()).collect();
    // An ID starts with a letter, so the row numbered 2.3 is A2.3.
    let is_outline_number =
        |cell: &str| cell.contains('.') && cell.split('.').all(|it| it.parse::<u16>().is_ok());
    let first = format!("{}{}: .", if is_outline_number(cells.first()?) { "A" } else { "" }, cells[0]);
    let (id, rest) = split_id(&first);
    let has_id = rest == ".";
    if has_id || cells[0].chars().all(|c| c.is_ascii_digit() || c == '.') {
        cells.remove(0);
    }
    let text = cells.join(" — ");
    Some(Criterion { id: if has_id { id } else { String::new() }, ..criterion(&text, row.line) })
}

pub fn read_item(item: &Block, reading: &mut Reading) -> Result<(), ReadError> {
    let mut own = Criterion { ticked: item.is_ticked(), ..criterion(&item.unwrapped(), item.line) };
    let mut options = Vec::new();
    let mut nested_criteria = Vec::new();
    for child in &item.children {
        let text = child.unwrapped();
        let (name, value) =
            labelled(&text).map_or((String::new(), ""), |(n, v)| (n.replace([' ', '-'], "_"), v));
        let refuse = |error: ReadError| Err(error.at(child.line));
        if name == "run" {
            if own.check.is_some() {
                let hint = "join the commands with &&, or give each a criterion of its own";
                return refuse(ReadError::new("this criterion already has a command").with_hint(hint));
            }
            own.check = Some(run_item(value, child).map_err(|error| error.at(child.line))?);
        } else if let Some(proof) = proof_in(value).filter(|_| name == "evidence") {
            own.evidence = Some(proof);
        } else if let Some((_, set)) = OPTIONS.iter().find(|(known, _)| *known == name) {
            options.push((name, set, value.to_owned(), child.line));
        } else if let Some(error) = misspelt_option(&name) {
            return refuse(error);
        } else if child.is_checkbox() {
            nested_criteria.push(child);
        } else {
            reading
                .warnings
                .extend(shortened_option(&name).filter(|_| own.check.is_some()).map(|it| it.at(child.line)));
            own.text.extend(child.walk().into_iter().filter_map(detail));
        }
    }
    for (name, set, value, line) in options {
        let outcome = own.check.as_mut().ok_or("it applies only to a command; add a `run:` item".to_owned());
        let outcome = outcome.and_then(|check| set(check, &value));
        outcome.map_err(|problem| ReadError::new(format!("`{name}`: {problem}")).at(line))?;
    }
    let only_groups = own.check.is_none() && !nested_criteria.is_empty() && is_label(&own.text);
    if !only_groups {
        reading.contract.criteria.push(own);
    }
    nested_criteria.into_iter().try_for_each(|child| read_item(child, reading))
}

fn proof_in(value: &str) -> Option<Proof> {
    serde_json::from_value(value.trim_matches(['`', '.']).to_lowercase().into()).ok()
}

fn detail(block: &Block) -> Option<String> {
    match &block.kind {
        Kind::Code { .. } => Some(format!("\n{}", vouchsafe_core::text::fenced(&block.text))),
        Kind::Row(cells) => Some(format!("\n- {}", cells.join(" — "))),
        _ => (!block.text.is_empty()).then(|| format!("\n- {}", block.unwrapped())),
    }
}

fn misspelt_option(name: &str) -> Option<ReadError> {
    if matches!(name, "command" | "cmd" | "runs") {
        return Some(ReadError::new(format!("unknown option `{name}`")).with_hint("did you mean `run`?"));
    }
    let known: Vec<&str> = OPTIONS.iter().map(|(known, _)| *known).chain(["run"]).collect();
    let is_near = |known: &&str| strsim::damerau_levenshtein(known, name) <= 1 + known.len() / 8;
    known.iter().any(is_near).then(|| suggest::unknown("option", name, &known))
}

/// A word such as `report` may be meant as prose, so it only draws a warning.
fn shortened_option(name: &str) -> Option<ReadError> {
    let word = if matches!(name, "junit" | "tap") { "report" } else { name };
    let (option, _) = OPTIONS.iter().find(|(known, _)| known.split('_').any(|part| part == word))?;
    let warning = ReadError::new(format!("`{name}` is no option, so this item is only text"));
    Some(warning.with_hint(format!("did you mean `{option}`?")))
}

/// The command is the value, with or without backticks, or a code block below it.
fn run_item(value: &str, item: &Block) -> Result<Check, ReadError> {
    let plain = |command: &str| Check { command: command.to_owned(), ..Check::default() };
    match item.children.as_slice() {
        [] if value.starts_with('`') => command_in(value),
        [] if !value.is_empty() => Some(plain(value)),
        [Block { kind: Kind::Code { .. }, text, .. }] if value.is_empty() => Some(plain(text)),
        _ => None,
    }
    .ok_or_else(|| {
        ReadError::new("`run:` takes one command")
            .with_hint("write run: `the command`, or run: `the command` exits 1")
    })
}

/// A command is one code span, alone or followed by "passes", "succeeds" or "exits N".
pub fn command_in(text: &str) -> Option<Check> {
    // This matches what follows the span: nothing, `passes.` or `exits with status 2`.
    static OUTCOME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^\s*(?:passes|succeeds|exits\s+(?:with\s+)?(?:(?:code|status)\s+)?`?([0-9]{1,9})`?)?\s*[.;,!]?$",
        )
    });
    let (command, rest) = leading_code_span(text)?;
    let expected_exit = OUTCOME.captures(rest)?.get(1).map_or(Some(0), |code| code.as_str().parse().ok())?;
    Some(Check { command, expected_exit, ..Check::default() })
}

/// Splits off the ID that opens `text`, as in `**SC-2:** It works`. The ID is empty if there is none, as in "S3
/// uploads work" and "UTF-8 BOMs go".
pub fn split_id(text: &str) -> (String, &str) {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?<open>\*\*|__|\[|\()?(?<id>(?<prefix>[A-Z]{1,6}|a|ac)-?[0-9]{1,6}(?:\.[0-9]{1,4})*[a-z]?)",
            r"(?<close>[:.)]?(?:\*\*|__|\]|\))?[:.：]?)(?<gap>\s+[-–—]\s+|\s+)",
        ))
    });
    let Some(found) = ID.captures(text) else { return (String::new(), text) };
    let rest = &text[found.get_match().end()..];
    let prefix = found["prefix"].to_uppercase();
    let is_set_off = !found["close"].is_empty() || !found["gap"].trim().is_empty();
    let is_plain_id = matches!(prefix.as_str(), "A" | "AC")
        || rest.starts_with('`')
        || (prefix.len() <= 2 && !rest.starts_with(char::is_lowercase));
    let is_balanced = found.name("open").is_none() || found["close"].contains(['*', '_', ']', ')']);
    if is_balanced && (is_set_off || is_plain_id) {
        (format!("{prefix}{}", &found["id"][prefix.len()..]), rest)
    } else {
        (String::new(), text)
    }
}
