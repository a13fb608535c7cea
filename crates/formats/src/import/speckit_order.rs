//! Reads the dependencies that Spec Kit's `tasks.md` states in prose, between stories, phases and tasks.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{contract::Contract, pattern};

use super::plan::{Part, Plan, is_numbered, parts};
use crate::{
    error::ReadError,
    outline::{Block, Kind},
};

/// The names by which the file refers to one phase, such as `story 2`, `phase 4` and `task 12`.
pub struct Phase {
    names: BTreeSet<String>,
    /// Its prose and tasks, any of which may say what it needs.
    texts: Vec<(u32, String)>,
}

impl Phase {
    pub fn of(part: &Part, contract: &Contract) -> Self {
        let mut names: BTreeSet<_> = names_in(&part.title()).into_iter().collect();
        if !names.iter().any(|name| name.starts_with("story")) {
            // The heading names no story, but its tasks are tagged with one.
            let tags = contract.criteria.iter().filter_map(|task| pattern!(r"\[US\d+\]").find(&task.text));
            names.extend(tags.take(1).flat_map(|tag| names_in(tag.as_str())));
        }
        names.extend(contract.criteria.iter().flat_map(|task| names_in(&task.id)));
        let blocks = part.blocks.iter().flat_map(Block::walk);
        Self { names, texts: blocks.map(|block| (block.line, block.unwrapped())).collect() }
    }
}

/// Adds to each contract the dependencies that are stated for it. `phases` are in the order of `contracts`.
pub fn add_stated(plan: &Plan, phases: &[Phase], contracts: &mut [Contract], notes: &mut Vec<ReadError>) {
    let mut owners = BTreeMap::new();
    for (at, phase) in phases.iter().enumerate() {
        for name in &phase.names {
            owners.entry(name.as_str()).or_insert(at);
        }
    }
    let phases_in = |text: &str| {
        names_in(text).iter().filter_map(|name| owners.get(name.as_str()).copied()).collect::<Vec<_>>()
    };
    // Each is a line of the file, a phase, and a phase that it needs.
    let mut stated: Vec<(u32, usize, usize)> = Vec::new();
    for (at, phase) in phases.iter().enumerate() {
        for (line, text) in &phase.texts {
            let needed = clauses(text, true).into_iter().flat_map(|(_, object)| phases_in(object));
            stated.extend(needed.filter(|needed| *needed < at).map(|needed| (*line, at, needed)));
        }
    }
    for (line, text) in dependency_lines(plan) {
        let label = phases_in(text.split_once(':').map_or("", |(label, _)| label));
        for (before, object) in clauses(&text, false) {
            // In "US2: extends US1, so depends on US1", the label is the subject.
            let subject = Some(phases_in(before)).filter(|own| !own.is_empty() && label.is_empty());
            for at in subject.unwrap_or_else(|| label.clone()) {
                stated.extend(phases_in(object).into_iter().map(|needed| (line, at, needed)));
            }
        }
        let steps: Vec<_> = pattern!("→|->|⟶|──?[>►▶]").split(&text).map(phases_in).collect();
        for pair in steps.windows(2).filter(|_| !pattern!(r"(?i)\bor\b|parallel").is_match(&text)) {
            stated.extend(pair[1].iter().flat_map(|at| pair[0].iter().map(|needed| (line, *at, *needed))));
        }
    }
    // If two statements make a circle, the one that agrees with the file's order is kept.
    stated.sort_by_key(|(_, at, needed)| (needed > at, *at, *needed));
    stated.dedup_by_key(|(_, at, needed)| (*at, *needed));
    for (line, at, needed) in stated {
        let id = contracts[needed].id.clone().unwrap_or_default();
        if at == needed || contracts[at].depends_on.contains(&id) {
            continue;
        }
        if builds_on(contracts, needed, at) {
            let (own, other) = (&contracts[at].title, &contracts[needed].title);
            let note =
                format!("the dependency of `{own}` on `{other}` is left out, as it would make a circle");
            notes.push(ReadError::new(note).at(line).with_hint("set `depends_on` in their contracts"));
        } else {
            contracts[at].depends_on.push(id);
        }
    }
}

fn builds_on(contracts: &[Contract], from: usize, wanted: usize) -> bool {
    let (mut open, mut seen) = (vec![from], BTreeSet::new());
    while let Some(at) = open.pop() {
        if seen.insert(at) {
            let position = |id: &String| contracts.iter().position(|other| other.id.as_ref() == Some(id));
            open.extend(contracts[at].depends_on.iter().filter_map(position));
        }
    }
    seen.contains(&wanted)
}

/// The statements under each heading about dependencies or order, but for those on what may run in parallel.
fn dependency_lines(plan: &Plan) -> Vec<(u32, String)> {
    let (mut lines, mut open) = (Vec::new(), None);
    for part in parts(plan.blocks, |block| matches!(block.kind, Kind::Heading(_))) {
        let Some(Kind::Heading(level)) = part.heading.map(|heading| &heading.kind) else { continue };
        let name = part.name();
        let is_about_order = pattern!(r"dependenc|(execution|completion|story) order").is_match(&name);
        open = open
            .filter(|own| *own < *level)
            .or((is_about_order && !is_numbered(&name, "phase")).then_some(*level));
        for block in
            part.blocks.iter().flat_map(Block::walk).filter(|_| open.is_some() && !name.contains("parallel"))
        {
            match &block.kind {
                Kind::Code { .. } | Kind::Paragraph => {
                    lines.extend(block.text.lines().map(|it| (block.line, it.to_owned())))
                }
                // The second column of such a table says what the first depends on.
                Kind::Row(cells) if cells.len() > 1 => {
                    lines.push((block.line, format!("{}: depends on {}", cells[0], cells[1])));
                }
                _ => lines.push((block.line, block.unwrapped())),
            }
        }
    }
    lines
}

/// Each statement that something is needed: the words before its verb, and those after it. Among tasks, only the
/// plainest verbs count, since "after" and "extends" there describe the work.
fn clauses(text: &str, is_among_tasks: bool) -> Vec<(&str, &str)> {
    let verb = if is_among_tasks {
        pattern!(r"(?i)\b(?:depends?(?: up)? ?on|dependenc(?:y|ies)\W*:|prerequisites?\W*:|blocked by)")
    } else {
        pattern!(
            r"(?i)\b(?:depend(?:s|ent|ency)?(?: up)? ?on|requires?|needs?|after|builds? on|extends|blocked by|follows)\b|←"
        )
    };
    // What follows one of these is no longer what is needed.
    let turn = pattern!(r"(?i)\b(?:but|not|no|parallel|independent\w*|blocks|before|may|optional\w*)\b");
    let denial = pattern!(r"(?i)\b(?:not?|without|never|may|might|optional\w*)\b|n't");
    let mut found = Vec::new();
    for sentence in pattern!(r"[.;](?:\s|$)|\s[-–—]+\s").split(text) {
        let Some(verb) = verb.find(sentence) else { continue };
        let (before, after) = (&sentence[..verb.start()], &sentence[verb.end()..]);
        if !denial.is_match(before.rsplit([':', ',', '(']).next().unwrap_or_default()) {
            found.push((before, turn.split(after).next().unwrap_or_default()));
        }
    }
    found
}

/// "User Stories 1 & 2, after T007" gives `story 1`, `story 2` and `task 7`.
fn names_in(text: &str) -> Vec<String> {
    let reference = pattern!(
        r"\b(?:(?i:(us|stor(?:y|ies))|(phases?))[ -]?|T)(\d+(?:\s*(?:,|&|/|\+|and|, and|[-–]|to)\s*\d+\b)*)"
    );
    let mut names = Vec::new();
    for found in reference.captures_iter(text) {
        let kind = match (found.get(1), found.get(2)) {
            (Some(_), _) => "story",
            (_, Some(_)) => "phase",
            _ => "task",
        };
        for range in pattern!(r"(\d+)(?:\s*(?:[-–]|to)\s*(\d+))?").captures_iter(&found[3]) {
            let number = |at: usize| range.get(at).and_then(|digits| digits.as_str().parse::<u16>().ok());
            let Some(first) = number(1) else { continue };
            names.extend(
                (first..=number(2).unwrap_or(first)).take(100).map(|number| format!("{kind} {number}")),
            );
        }
    }
    names
}
