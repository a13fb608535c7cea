//! A plain checklist: one contract, with a criterion for each box.

use vouchsafe_core::contract::Contract;

use super::{Plan, add_section, criteria_of};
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
    let is_task = |block: &&Block| block.is_item() && block.walk().into_iter().any(Block::is_checkbox);
    contract.criteria = criteria_of(plan.blocks.iter().filter(is_task))?;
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
    let quoted = rest.iter().flat_map(|block| block.walk()).find(|block| block.is_checkbox());
    notes.extend(
        quoted.map(|block| ReadError::new("a quoted checkbox is kept as context only").at(block.line)),
    );
    contract.done = contract.criteria.iter().all(|criterion| criterion.ticked);
    contract.title.clone_from(&plan.name);
    contract.objective =
        "Complete every item of the checklist. Ticked ones are done, and must stay so.".into();
    contract.context.clear();
    // Quoted, so that path rules, which were read above, are not read from it again.
    let prose: Vec<_> =
        plan.prose(rest).lines().map(|line| format!("> {line}").trim_end().to_owned()).collect();
    add_section(&mut contract.context, "Notes", &prose.join("\n"));
    Ok(contract)
}
