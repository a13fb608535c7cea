//! Reads Spec Kit's `tasks.md` as one contract for each phase, with its tasks as criteria.

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::{
    contract::{Contract, Criterion},
    text::{count, slug},
};

use super::{
    plan::{Part, Plan, add_section, criteria_of, parts},
    speckit_order::{self, Phase},
};
use crate::{
    error::ReadError,
    outline::{Block, Kind, labelled},
    pattern,
};

static TASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[*_\[]*(T(?:[0-9]{2,}[a-z]?|XXX))\b[*_\]:.]*\s*"));

fn is_task(block: &Block) -> bool {
    block.is_checkbox() && TASK.is_match(&block.text)
}

pub fn fits(plan: &Plan) -> bool {
    plan.blocks.iter().any(is_task)
}

pub fn read(plan: &Plan, notes: &mut Vec<ReadError>) -> Result<Vec<Contract>, ReadError> {
    let feature =
        labelled(&plan.name).filter(|(label, _)| label.ends_with("tasks")).map_or(&*plan.name, |it| it.1);
    let mut contracts: Vec<Contract> = Vec::new();
    let mut phases = Vec::new();
    // Stories build on the last phase that is no story; any other phase builds on all before it.
    let (mut foundation, mut stories): (Vec<String>, Vec<String>) = Default::default();
    // What stands under the title names the specification that the tasks come from.
    let under_title = plan.blocks.iter().skip_while(|block| block.kind == Kind::Heading(1));
    let opening = plan.prose(under_title.take_while(|block| block.kind == Kind::Paragraph));
    for part in parts(plan.blocks, |block| matches!(block.kind, Kind::Heading(1 | 2))) {
        if !part.blocks.iter().flat_map(Block::walk).any(is_task) {
            let boxes: Vec<_> =
                part.blocks.iter().flat_map(Block::walk).filter(|it| it.is_checkbox()).collect();
            let left_out = |first: &&Block| {
                let boxes = count(boxes.len(), "checklist item");
                ReadError::new(format!("left out: {boxes} under `{}`, which has no task", part.title()))
                    .at(first.line)
            };
            notes.extend(boxes.first().map(left_out));
            continue;
        }
        let id =
            format!("{}-phase-{}", slug(feature), contracts.len() + 1).trim_start_matches('-').to_owned();
        crate::limits::check_count("phases", contracts.len() + 1)?;
        let mut contract = phase(plan, &part, feature)?;
        if part.heading.is_some_and(|heading| heading.kind == Kind::Heading(2)) {
            add_section(&mut contract.context, "Part of", &opening);
        }
        if is_story(&part) {
            contract.depends_on.clone_from(&foundation);
            stories.push(id.clone());
        } else {
            let before = std::mem::replace(&mut foundation, vec![id.clone()]);
            contract.depends_on = if stories.is_empty() { before } else { std::mem::take(&mut stories) };
        }
        phases.push(Phase::of(&part, &contract));
        contracts.push(Contract { id: Some(id), ..contract });
    }
    speckit_order::add_stated(plan, &phases, &mut contracts, notes);
    Ok(contracts)
}

fn is_story(part: &Part) -> bool {
    part.title().to_lowercase().contains("user story")
        || part.blocks.iter().any(|block| block.text.contains("[US"))
}

fn phase(plan: &Plan, part: &Part, feature: &str) -> Result<Contract, ReadError> {
    let holds_box = |block: &&Block| block.walk().into_iter().any(Block::is_checkbox);
    let mut criteria = criteria_of(part.blocks.iter().filter(|block| block.is_item()).filter(holds_box))?;
    for criterion in criteria.iter_mut().filter(|criterion| criterion.id.is_empty()) {
        if let Some(found) = TASK.captures(&criterion.text).filter(|found| &found[1] != "TXXX") {
            let (id, text) = (found[1].to_owned(), criterion.text[found.get_match().end()..].to_owned());
            (criterion.id, criterion.text) = (id, text);
        }
    }
    let done = criteria.iter().all(|criterion| criterion.ticked);
    let mut objective =
        format!("Carry out the tasks of this phase of {feature}, in order. Ticked ones are done.");
    let mut prose = Vec::new();
    for block in part.blocks.iter().filter(|block| !(block.is_item() && holds_box(block))) {
        match labelled(&block.text) {
            Some((label, text)) if matches!(label.as_str(), "purpose" | "goal") => {
                objective = format!("{text}\n\n{objective}");
            }
            Some((label, text))
                if label == "independent test" || label == "definition of done" && !text.is_empty() =>
            {
                criteria.push(Criterion { text: block.unwrapped(), ticked: done, ..Criterion::default() });
            }
            _ if matches!(block.kind, Kind::Heading(_)) => {}
            _ => prose.push(block),
        }
    }
    let mut context = String::new();
    add_section(&mut context, "Notes", &plan.prose(prose));
    let title = Some(part.title()).filter(|title| !title.is_empty()).unwrap_or_else(|| feature.to_owned());
    Ok(Contract { title, objective, context, criteria, done, ..Contract::default() })
}
