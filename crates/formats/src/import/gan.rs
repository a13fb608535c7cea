//! Reads GAN plans, in their three layouts.

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::{
    contract::{Contract, Criterion, Scenario},
    text::slug,
};

use super::plan::{Part, Plan, add_section, parts};
use crate::{
    contract::{self, Reading},
    error::ReadError,
    outline::{Block, Kind, code_spans, labelled, plain_name},
    pattern,
};

pub fn fits(plan: &Plan) -> bool {
    plain_name(&plan.name).starts_with("gan plan")
}

/// Goal, scenarios, criteria and the anti-slop list have a contract's own shape. The rest is read here.
pub fn read(plan: &Plan, notes: &mut Vec<ReadError>) -> Result<Contract, ReadError> {
    let mut reading = Reading::default();
    contract::read_body(plan.blocks, &plan.lines, &mut reading)?;
    let Reading { mut contract, warnings } = reading;
    notes.extend(warnings);
    contract.title = labelled(&plan.name).map_or(plan.name.as_str(), |(_, title)| title).to_owned();
    contract.id = Some(slug(&contract.title));
    let parts = parts(plan.blocks, |block| matches!(block.kind, Kind::Heading(1 | 2)));
    let header = parts.first().map_or(String::new(), |part| plan.prose(part.blocks));
    if !parts.iter().any(|part| part.name() == "goal") {
        contract.objective.clone_from(&contract.title);
    }
    // The header's lines come first in the context, with no heading.
    let sections = contract.context.find("## ").map_or("", |start| &contract.context[start..]);
    contract.context = sections.to_owned();
    read_header(&header, &mut contract);
    for part in &parts {
        match part.name().as_str() {
            "rubric" => read_rubric(part, &mut contract, notes),
            "files to be modified" | "test files to be added" => read_files(part, &mut contract, notes),
            _ => {}
        }
    }
    set_retired_aside(&mut contract, notes);
    contract.scenarios.iter_mut().for_each(|scenario| scenario.persistent |= must_persist(scenario));
    Ok(contract)
}

/// A happy path always has the real backend, even where its text goes on to speak of failures.
fn must_persist(scenario: &Scenario) -> bool {
    static RELOADS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(?:persist|surviv|remain|still).*\b(?:reload|refresh)",
            r"|\b(?:reload|refresh).*\b(?:still|persist|same|remain)",
        ))
    });
    // This matches words such as "mock" and "error state", with which a scenario does without the real backend.
    static NO_BACKEND: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\b(?:inject|mock|stub|intercept|page\.route|error state|empty state|auth-required)")
    });
    let whole = format!("{}\n{}", scenario.title, scenario.text).to_lowercase();
    let has_backend = scenario.title.to_lowercase().contains("happy path") || !NO_BACKEND.is_match(&whole);
    has_backend && RELOADS.is_match(&whole) && !whole.contains("persistence: n/a")
}

fn read_header(header: &str, contract: &mut Contract) {
    static REVISION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:^|[\s/,@(])(?:r|v|rev(?:ision)?\s*)?([0-9]{1,6})\)?\s*$"));
    for (label, value) in header.lines().filter_map(|line| labelled(line.trim_start_matches("- "))) {
        match label.as_str() {
            "revision" | "plan id revision" => {
                let value = value.split(" (supersedes").next().unwrap_or(value);
                let found = REVISION.captures(value);
                contract.revision = found.as_ref().and_then(|found| found[1].parse().ok());
                let id = &value[..found.map_or(value.len(), |found| found.get_match().start())];
                let id = id.trim_matches([' ', '/', '`', ',']);
                if label != "revision" && !id.is_empty() {
                    contract.id = Some(id.to_owned());
                }
            }
            "status" | "plan status" if plain_name(value).starts_with("blocked") => {
                add_section(
                    &mut contract.context,
                    "Open questions",
                    &format!("- [BLOCKING] The plan is {value}"),
                );
            }
            _ => {}
        }
    }
}

fn items<'a>(part: &Part<'a>) -> impl Iterator<Item = &'a Block> {
    part.blocks.iter().flat_map(Block::walk).filter(|block| block.is_item())
}

/// Counts are not taken over: N is worked out again from the rubric's rows.
fn read_rubric(part: &Part, contract: &mut Contract, notes: &mut Vec<ReadError>) {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([\w-]+)\.md\b|\b(ui-quality|functionality)\b"));
    static RULED_OUT: LazyLock<Regex> = LazyLock::new(|| pattern(r"N/A:?\s*(.*?)(?:;\s*extras.*|\)\s*)?$"));
    // This matches each row in `rows 1.2, ui:3.4 and 5.1`.
    static ROW: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:^|[,;]\s*|\band\s+)(?:rows?\s+)?(?:([\w-]+)[: ])?([0-9]+\.[0-9]+)\b[\s:–—(-]*")
    });
    static EXTRA: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(E[0-9]+)\s*(\([^)]*\))?\s*(?:[–—:]|-\s)\s*"));
    let files_in = |text: &str| -> Vec<String> {
        FILE.captures_iter(text)
            .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned()))
            .collect()
    };
    let mut names: Vec<String> = Vec::new();
    for item in items(part) {
        let text = item.unwrapped();
        let (label, value) = labelled(&text).unwrap_or_default();
        if label.starts_with("files") {
            let both = plain_name(value) == "both";
            for name in files_in(if both { "ui-quality functionality" } else { value }) {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
            continue;
        }
        let rubric_in = |text: &str| files_in(text).into_iter().chain(names.first().cloned()).next();
        let mut understood = false;
        for (found, own) in pieces(&EXTRA, &text) {
            let own = own.split(" → N").next().unwrap_or(own);
            if let Some(rubric) = rubric_in(found.get(2).map_or("", |it| it.as_str())) {
                contract.review.extra_rows.insert(format!("{rubric}:{}", &found[1]), own.to_owned());
                understood = true;
            }
        }
        let before_extras = EXTRA.find(value).map_or(value, |found| &value[..found.start()]);
        let ruled_out = RULED_OUT.captures(before_extras).and_then(|found| found.get(1));
        for (found, reason) in pieces(&ROW, ruled_out.map_or("", |it| it.as_str())) {
            if let Some(rubric) = rubric_in(&format!("{} {text}", found.get(1).map_or("", |it| it.as_str())))
            {
                let reason = Some(reason.trim_end_matches(')'))
                    .filter(|it| !it.is_empty())
                    .unwrap_or("ruled out by the plan");
                contract.review.not_applicable.insert(format!("{rubric}:{}", &found[2]), reason.to_owned());
                understood = true;
            }
        }
        let may_change_rows =
            ["adaptations", "extra", "source rows"].iter().any(|start| label.starts_with(start));
        if may_change_rows && !understood && !plain_name(value).starts_with("none") {
            let note =
                ReadError::new("this rubric line is prose, so it is kept as context and changes no row");
            notes.push(note.at(item.line).with_hint("use `extra_rows`, `not_applicable` or `adapted_rows`"));
        }
    }
    contract.rubrics = Some(names).filter(|names| !names.is_empty());
}

/// Returns each match of `marker`, with the text up to the next.
fn pieces<'t>(marker: &Regex, text: &'t str) -> Vec<(regex::Captures<'t>, &'t str)> {
    let starts: Vec<_> =
        marker.find_iter(text).skip(1).map(|found| found.start()).chain([text.len()]).collect();
    let piece = |(found, end): (regex::Captures<'t>, usize)| {
        let own = text[found.get_match().end()..end].trim_matches([' ', ';', ',']);
        (found, own)
    };
    marker.captures_iter(text).zip(starts).map(piece).collect()
}

/// Both lists together are the authorized paths. A test file may name its command after `run:`.
fn read_files(part: &Part, contract: &mut Contract, notes: &mut Vec<ReadError>) {
    for item in items(part) {
        let text = item.unwrapped();
        if let Some((_, command)) = text.split_once("run: ") {
            let bare = command
                .trim()
                .strip_suffix(')')
                .and_then(|it| Some(it.rsplit_once(" (")?.0))
                .unwrap_or(command);
            let command = code_spans(command).into_iter().next().unwrap_or_else(|| bare.trim().to_owned());
            if !contract.checks().any(|(_, check)| check.command == command) {
                contract.criteria.push(Criterion::command("", &command));
            }
        }
        let named = text.split([' ']).next().unwrap_or("").trim_end_matches([':', ',', ';']);
        let is_bare_name = text
            .strip_prefix(named)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(" —") || rest.starts_with(" ("));
        let paths = match code_spans(text.split(" — ").next().unwrap_or("")) {
            _ if matches!(plain_name(named).as_str(), "environment" | "run" | "none") => continue,
            spans if !spans.is_empty() => spans,
            _ if named.contains(['/', '.']) || is_bare_name => {
                let listed = text.split(" — ").next().unwrap_or("").split(", ").skip(1).map(str::trim);
                let more = listed.take_while(|path| path.contains(['/', '.']) && !path.contains([' ', ')']));
                [named].into_iter().chain(more).map(str::to_owned).collect()
            }
            _ => Vec::new(),
        };
        if paths.is_empty() {
            notes.push(ReadError::new("no path was found here, so it authorizes none").at(item.line));
        }
        contract.authorized.extend(paths);
    }
}

fn set_retired_aside(contract: &mut Contract, notes: &mut Vec<ReadError>) {
    let retired =
        contract.criteria.extract_if(.., |criterion| criterion.text.to_lowercase().contains("(retired"));
    let mut list = String::new();
    for Criterion { id, text, line, .. } in retired {
        notes.push(ReadError {
            line,
            ..ReadError::new(format!("{id} is retired, so it is kept as context only"))
        });
        list += &format!("- {id} {text}\n");
    }
    add_section(&mut contract.context, "Retired", &list);
}
