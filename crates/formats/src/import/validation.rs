//! Takes the commands that a plan lists under a heading such as "Validation Commands".

use vouchsafe_core::{
    contract::{Check, Contract, Criterion},
    pattern, shell,
};

use super::plan::is_numbered;
use crate::{
    contract::{criteria::command_in, is_label},
    error::ReadError,
    limits::check_count,
    outline::{Block, Kind, code_spans, labelled, plain_name},
};

pub struct Listed {
    check: Check,
    /// The lines of the sprint or phase that it stands in. With none, it is for the whole plan.
    part: Option<std::ops::Range<u32>>,
}

/// Removes the blocks that it reads. What else stands in such a section is kept as context.
pub fn take(blocks: &mut Vec<Block>, notes: &mut Vec<ReadError>) -> Vec<Listed> {
    let (mut listed, mut section, mut part) = (Vec::new(), None, None);
    let level_of = |block: &Block| match block.kind {
        Kind::Heading(level) => Some(level),
        _ => None,
    };
    let headings: Vec<_> = blocks.iter().filter_map(|block| Some((level_of(block)?, block.line))).collect();
    blocks.retain(|block| {
        let name = plain_name(&block.text);
        let is_title = pattern!(r"^(validation|verification|test|check) commands?\b").is_match(&name);
        if let Some(level) = level_of(block) {
            part.take_if(|(own, _)| *own >= level);
            let is_part = ["sprint", "phase", "feature", "task"].iter().any(|word| is_numbered(&name, word));
            if is_part && part.is_none() {
                let next = headings.iter().find(|(own, line)| *own <= level && *line > block.line);
                part = Some((level, block.line..next.map_or(u32::MAX, |(_, line)| *line)));
            }
            // Plans put their tasks straight below this section, under deeper headings.
            section.take_if(|own| *own >= level || is_part);
            section = section.or(is_title.then_some(level));
            return true;
        }
        if block.kind == Kind::Paragraph && is_label(&block.text) {
            section = section.filter(|own| *own < u8::MAX).or(is_title.then_some(u8::MAX));
        }
        if section.is_none() {
            return true;
        }
        let checks = commands_of(block);
        let is_code = matches!(block.kind, Kind::Code { .. });
        if checks.is_empty() && (is_code || block.is_item() && !block.is_checkbox()) {
            let note = ReadError::new("this is not taken as a validation command, so it is not run");
            notes.push(note.at(block.line).with_hint("write it as a list item: - `the command`"));
        }
        let is_kept = checks.is_empty();
        let part = part.as_ref().map(|(_, lines)| lines.clone());
        listed.extend(checks.into_iter().map(|check| Listed { check, part: part.clone() }));
        is_kept
    });
    listed
}

fn commands_of(block: &Block) -> Vec<Check> {
    let plain = |command: &str| Check { command: command.to_owned(), ..Check::default() };
    match &block.kind {
        Kind::Code { language }
            if matches!(language.as_str(), "" | "sh" | "bash" | "shell" | "zsh" | "console") =>
        {
            let has_prompts = block.text.lines().any(|line| line.starts_with("$ "));
            let lines = block
                .text
                .lines()
                .filter_map(|line| if has_prompts { line.strip_prefix("$ ") } else { Some(line) });
            let lines: Vec<_> =
                lines.map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
            let stands_alone = |line: &&str| {
                let steers = |call: &shell::Call| {
                    !call.keywords.is_empty()
                        || call.program().is_none_or(|it| ["cd", "export", "source", "."].contains(&it))
                };
                !line.ends_with(['\\', '&', '|'])
                    && !line.contains("<<")
                    && !shell::calls(line).iter().any(steers)
            };
            if lines.iter().all(stands_alone) || lines.len() == 1 {
                lines.into_iter().map(plain).collect()
            } else {
                // Its lines depend on one another, so they run as one script.
                vec![plain(&format!(
                    "set -e\n{}",
                    if has_prompts { lines.join("\n") } else { block.text.clone() }
                ))]
            }
        }
        Kind::Item { .. } if block.children.is_empty() => {
            let text = block.unwrapped();
            let text = labelled(&text).map_or(text.as_str(), |(_, rest)| rest);
            // A remark may follow, as in "`make test` - unit tests".
            let before_remark = pattern!(r"^`[^`]+`\s*(?:[-–—:#]\s|\()").is_match(text);
            let remarked = code_spans(text).first().filter(|_| before_remark).map(|command| plain(command));
            command_in(text).or(remarked).into_iter().collect()
        }
        Kind::Item { .. } | Kind::Aside => {
            let own = Block { children: Vec::new(), ..block.clone() };
            let own = if block.is_item() { commands_of(&own) } else { Vec::new() };
            own.into_iter().chain(block.children.iter().flat_map(commands_of)).collect()
        }
        Kind::Row(cells) => cells.iter().find_map(|cell| command_in(cell)).into_iter().collect(),
        Kind::Paragraph => block.text.lines().map(command_in).collect::<Option<_>>().unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// Adds each command to the contracts of its sprint or phase, or else to all of them.
pub fn add(listed: &[Listed], contracts: &mut [Contract]) -> Result<(), ReadError> {
    check_count("validation commands", listed.len())?;
    for Listed { check, part } in listed {
        let is_own = |contract: &Contract| {
            let mut lines = contract.criteria.iter().filter_map(|criterion| criterion.line);
            part.as_ref().is_some_and(|part| lines.any(|line| part.contains(&line)))
        };
        let has_owner = contracts.iter().any(is_own);
        for contract in contracts.iter_mut().filter(|contract| !has_owner || is_own(contract)) {
            if !contract.checks().any(|(_, own)| own.command == check.command) {
                let mut criterion =
                    Criterion { check: Some(check.clone()), ..Criterion::command("", &check.command) };
                if check.command.contains('\n') || check.expected_exit != 0 {
                    criterion.text = "The plan's validation holds.".into();
                }
                contract.criteria.push(criterion);
            }
        }
    }
    Ok(())
}
