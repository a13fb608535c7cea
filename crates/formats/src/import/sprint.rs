//! Reads sprint contracts, which have a section of criteria. A file of several sprints gives a contract for each.

use vouchsafe_core::{
    contract::{Contract, Criterion},
    text::slug,
};

use super::plan::{Part, Plan, add_section, chain, is_numbered, parts};
use crate::{
    contract::{self, Reading},
    error::ReadError,
    outline::{Block, Kind, labelled, plain_name},
};

/// In a sprint contract, a heading that starts with one of these holds criteria too.
const CRITERIA: [&str; 3] = ["verification standard", "invariants", "exit criteria"];

/// Returns `None` if the file has no criteria. `keys` holds its front matter.
pub fn read(
    plan: &Plan,
    keys: &Contract,
    notes: &mut Vec<ReadError>,
) -> Result<Option<Vec<Contract>>, ReadError> {
    let blocks: Vec<Block> = plan.blocks.iter().cloned().map(with_our_heading).collect();
    let blocks = with_labels_as_sections(blocks);
    let mut readings = sprints(plan, &blocks, keys)?;
    if readings.is_empty() {
        readings.push(read_one(plan, &blocks, keys)?);
    }
    if readings[0].contract.criteria.is_empty() {
        return Ok(None);
    }
    notes.extend(readings.iter_mut().flat_map(|reading| reading.warnings.drain(..)));
    let mut contracts: Vec<_> = readings.into_iter().map(|reading| reading.contract).collect();
    chain(&mut contracts);
    Ok(Some(contracts))
}

fn with_our_heading(block: Block) -> Block {
    let holds_criteria = matches!(block.kind, Kind::Heading(2..))
        && CRITERIA.iter().any(|start| plain_name(&block.text).starts_with(start));
    if holds_criteria { Block { text: "Acceptance criteria".into(), ..block } } else { block }
}

/// Turns `**Definition of done**: …` into a section, which ends the text under its heading.
fn with_labels_as_sections(blocks: Vec<Block>) -> Vec<Block> {
    let mut all = Vec::new();
    for part in parts(&blocks, |block| matches!(block.kind, Kind::Heading(_))) {
        all.extend(part.heading.cloned());
        let mut sections = Vec::new();
        for block in part.blocks {
            // Labelled lines that follow one another are one paragraph.
            let start = block.text.split_inclusive('\n').take_while(|line| stated_criteria(line).is_none());
            let (before, own) = block.text.split_at(start.map(str::len).sum());
            let is_text = block.kind == Kind::Paragraph || block.kind == Kind::Item { ticked: None };
            let text = stated_criteria(own)
                .filter(|text| is_text && !(text.is_empty() && block.children.is_empty()));
            let Some(text) = text else {
                all.push(block.clone());
                continue;
            };
            if !before.is_empty() {
                let last_line = block.line + before.lines().count() as u32 - 1;
                all.push(Block {
                    text: before.trim_end().to_owned(),
                    last_line,
                    children: Vec::new(),
                    ..block.clone()
                });
            }
            let made = |kind, text: &str| Block {
                kind,
                text: text.to_owned(),
                children: Vec::new(),
                ..block.clone()
            };
            sections.push(made(Kind::Heading(6), "Acceptance criteria"));
            sections.extend((!text.is_empty()).then(|| made(Kind::Item { ticked: None }, text)));
            sections.extend(block.children.iter().cloned());
        }
        all.extend(sections);
    }
    all
}

/// What follows a label such as `Definition of done:`.
fn stated_criteria(text: &str) -> Option<&str> {
    const LABELS: [&str; 6] = [
        "definition of done",
        "dod",
        "done when",
        "acceptance criteria",
        "success criteria",
        "exit criteria",
    ];
    labelled(text).filter(|(label, _)| LABELS.contains(&label.as_str())).map(|(_, rest)| rest)
}

fn read_one(plan: &Plan, blocks: &[Block], keys: &Contract) -> Result<Reading, ReadError> {
    let mut reading = Reading { contract: keys.clone(), warnings: Vec::new() };
    contract::read_body(blocks, &plan.lines, &mut reading)?;
    Ok(reading)
}

/// Returns nothing unless several sprints each have criteria. What stands outside them holds for each.
fn sprints(plan: &Plan, blocks: &[Block], keys: &Contract) -> Result<Vec<Reading>, ReadError> {
    let opens_sprint = |block: &Block| is_numbered(&plain_name(&block.text), "sprint");
    let level = blocks.iter().find_map(|block| match block.kind {
        Kind::Heading(level) if opens_sprint(block) => Some(level),
        _ => None,
    });
    let parts = parts(blocks, |block| matches!(block.kind, Kind::Heading(own) if Some(own) <= level));
    let (sprints, others): (Vec<Part>, Vec<Part>) =
        parts.into_iter().partition(|part| part.heading.is_some_and(opens_sprint));
    if sprints.len() < 2 {
        return Ok(Vec::new());
    }
    let shared: Vec<Block> =
        others.iter().flat_map(|part| part.heading.into_iter().chain(part.blocks)).cloned().collect();
    let Reading { contract: shared, warnings } = read_one(plan, &shared, keys)?;
    let mut readings = Vec::new();
    for (number, part) in (1..).zip(&sprints) {
        let title = part.heading.map(|heading| Block { kind: Kind::Heading(1), ..heading.clone() });
        let own: Vec<Block> = title.into_iter().chain(part.blocks.iter().cloned()).collect();
        let mut reading = read_one(plan, &own, keys)?;
        let contract = &mut reading.contract;
        if contract.criteria.is_empty() {
            return Ok(Vec::new());
        }
        contract.id = Some(format!("{}-sprint-{number}", slug(&plan.name)).trim_start_matches('-').into());
        let unnumbered = shared.criteria.iter().cloned().map(|it| Criterion { id: String::new(), ..it });
        contract.criteria.extend(unnumbered);
        contract.authorized.extend(shared.authorized.iter().cloned());
        contract.forbidden.extend(shared.forbidden.iter().cloned());
        add_section(&mut contract.context, "Part of", &shared.objective);
        contract.context = format!("{}\n\n{}", contract.context, shared.context);
        readings.push(reading);
    }
    readings[0].warnings.extend(warnings);
    Ok(readings)
}
