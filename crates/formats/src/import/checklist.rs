//! Reads a plain checklist as one contract, with a criterion for each box.

use std::collections::BTreeSet;

use vouchsafe_core::contract::{Contract, Criterion};

use super::plan::{Part, Plan, add_section, criteria_of, parts};
use crate::{
    contract::{self, Reading},
    error::ReadError,
    outline::{Block, Kind},
};

/// `keys` holds the front matter.
pub fn read(plan: &Plan, keys: Contract, notes: &mut Vec<ReadError>) -> Result<Contract, ReadError> {
    let mut reading = Reading { contract: keys, warnings: Vec::new() };
    contract::read_body(plan.blocks, &plan.lines, &mut reading)?;
    let mut contract = reading.contract;
    let has_box = |block: &&Block| block.is_item() && block.walk().into_iter().any(Block::is_checkbox);
    let mut groups = parts(plan.blocks, |block| matches!(block.kind, Kind::Heading(_)));
    groups.retain(|part| part.blocks.iter().any(|block| has_box(&block)));
    let is_excluded = |part: &mut Part| {
        ["out of scope", "non goals", "non-goals", "not in scope"]
            .iter()
            .any(|name| part.name().starts_with(name))
    };
    for heading in groups.extract_if(.., is_excluded).filter_map(|part| part.heading) {
        notes.push(ReadError::new("the boxes under this heading are kept as context only").at(heading.line));
    }
    let tasks: Vec<_> = groups.iter().flat_map(|part| part.blocks).filter(has_box).collect();
    let task_lines: BTreeSet<_> = tasks.iter().map(|block| block.line).collect();
    let is_task = |block: &&Block| task_lines.contains(&block.line);
    contract.criteria = criteria_of(tasks)?;
    name_namesakes(&mut contract.criteria, &groups);
    if contract.criteria.is_empty() {
        return Err(ReadError::new("no criteria, tasks or checkboxes were found").with_hint(
            "for a free-form file, let the planner draft a contract: vouchsafe plan --from FILE",
        ));
    }
    let rest: Vec<_> = plan
        .blocks
        .iter()
        .filter(|block| !is_task(block) && !matches!(block.kind, Kind::Heading(_)))
        .collect();
    let quoted = rest
        .iter()
        .flat_map(|block| block.walk())
        .find(|block| block.is_checkbox())
        .filter(|_| !rest.iter().any(has_box));
    notes.extend(
        quoted.map(|block| ReadError::new("a quoted checkbox is kept as context only").at(block.line)),
    );
    contract.done = contract.criteria.iter().all(|criterion| criterion.ticked);
    contract.title.clone_from(&plan.name);
    contract.objective =
        "Complete every item of the checklist. Ticked ones are done, and must stay so.".into();
    contract.context.clear();
    // The prose is quoted, so that path rules, which were read above, are not read from it again.
    let prose: Vec<_> =
        plan.prose(rest).lines().map(|line| format!("> {line}").trim_end().to_owned()).collect();
    add_section(&mut contract.context, "Notes", &prose.join("\n"));
    Ok(contract)
}

/// The same words under two headings are two criteria, so each gets its heading.
fn name_namesakes(criteria: &mut [Criterion], groups: &[Part]) {
    let mut seen = BTreeSet::new();
    let repeated: BTreeSet<_> =
        criteria.iter().map(|it| it.text.clone()).filter(|text| !seen.insert(text.clone())).collect();
    for criterion in criteria.iter_mut().filter(|it| it.check.is_none() && repeated.contains(&it.text)) {
        let is_above = |part: &&Part| part.heading.is_some_and(|heading| Some(heading.line) < criterion.line);
        if let Some(part) = groups.iter().rfind(is_above) {
            criterion.text += &format!(" ({})", part.title());
        }
    }
}
