//! Reads ADE plans. A small or medium one is one contract; a large one has one for each feature.

use serde_json::{Map, Value};
use vouchsafe_core::{contract::Contract, text::slug};

use super::plan::{Part, Plan, add_section, chain, criteria_of, is_numbered, parts};
use crate::{
    contract::front_matter,
    error::ReadError,
    outline::{Block, Kind, labelled, plain_name},
};

type Keys = Map<String, Value>;

const CRITERIA: &[&str] = &["done when", "acceptance criteria", "success criteria"];

fn keys(yaml: &str) -> Option<Keys> {
    front_matter::parse(yaml).ok().filter(|keys| keys.contains_key("project") && keys.contains_key("scope"))
}

/// Returns `None` if this is no ADE plan. A file may hold several plans if their front matter is in code blocks.
pub fn read(plan: &Plan, yaml: &str, notes: &mut Vec<ReadError>) -> Result<Option<Vec<Contract>>, ReadError> {
    if let Some(keys) = keys(yaml) {
        return one_plan(plan, plan.blocks, &keys, notes).map(Some);
    }
    let embedded = |block: &Block| match block.kind {
        Kind::Code { .. } => keys(&front_matter::split(&block.text).ok()?.0),
        _ => None,
    };
    let mut contracts = Vec::new();
    for part in parts(plan.blocks, |block| embedded(block).is_some()) {
        if let Some(keys) = part.heading.and_then(embedded) {
            contracts.extend(one_plan(plan, part.blocks, &keys, notes)?);
        }
    }
    Ok(Some(contracts).filter(|contracts| !contracts.is_empty()))
}

/// Sections are headings, or bold labels with or without text after them.
fn opens_section(block: &Block) -> bool {
    const LABELS: &[&str] = &["goal", "what to change", "deliverables", "user stories", "completion summary"];
    let name = plain_name(block.text.split([':', '\n']).next().unwrap_or(""));
    let is_known = [LABELS, CRITERIA].concat().contains(&name.as_str())
        || is_numbered(&name, "phase")
        || is_numbered(&name, "feature");
    matches!(block.kind, Kind::Heading(_))
        || (block.kind == Kind::Paragraph && block.text.starts_with("**") && is_known)
}

/// Returns the section's name, and any text that follows a bold label.
fn name_and_lead(part: &Part) -> (String, String) {
    let label =
        part.heading.filter(|heading| heading.kind == Kind::Paragraph).and_then(|it| labelled(&it.text));
    match label {
        Some((name, lead)) => (name, lead.to_owned()),
        None => (part.name(), String::new()),
    }
}

fn one_plan(
    plan: &Plan,
    blocks: &[Block],
    keys: &Keys,
    notes: &mut Vec<ReadError>,
) -> Result<Vec<Contract>, ReadError> {
    let key =
        |name: &str| keys.get(name).and_then(|value| front_matter::text(value).ok()).unwrap_or_default();
    let (project, status) = (key("project"), key("status").to_lowercase());
    let done = matches!(status.as_str(), "completed" | "archived");
    let mut whole =
        Contract { id: Some(slug(&project)), title: project.clone(), done, ..Contract::default() };
    add_section(&mut whole.context, "Ticket", &key("ticket"));
    let (mut features, mut stories) = (Vec::new(), Vec::new());
    for part in parts(blocks, opens_section) {
        let (name, lead) = name_and_lead(&part);
        let items = part.blocks.iter().filter(|block| block.is_item());
        let with_lead = |prose: String| format!("{lead}\n\n{prose}").trim().to_owned();
        let other_prose = plan.prose(part.blocks.iter().filter(|block| !block.is_item()));
        if name == "goal" {
            whole.objective = with_lead(plan.prose(part.blocks));
        } else if CRITERIA.contains(&name.as_str()) {
            whole.criteria.extend(criteria_of(items)?);
            let sentence = with_lead(other_prose).replace('\n', " ");
            let line = part.heading.map_or(1, |heading| heading.line);
            whole.criteria.extend(
                (!sentence.is_empty()).then(|| crate::contract::criteria::criterion(&sentence, line)),
            );
        } else if (is_numbered(&name, "feature") || is_numbered(&name, "phase"))
            && items.clone().next().is_some()
        {
            let title = part.title().replace("**", "");
            let id = Some(format!("{}-{}", slug(&project), slug(title.split(':').next().unwrap_or(""))));
            let criteria = criteria_of(items)?;
            features.push(Contract {
                id,
                title,
                done,
                objective: other_prose,
                criteria,
                ..Contract::default()
            });
        } else {
            stories.extend(items.filter(|_| matches!(name.as_str(), "deliverables" | "user stories")));
            let title = part.title();
            let heading = title.split(":*").next().filter(|title| !title.is_empty()).unwrap_or("Notes");
            add_section(
                &mut whole.context,
                heading.split("**").next().unwrap_or(heading),
                &with_lead(plan.prose(part.blocks)),
            );
        }
    }
    if status == "draft" {
        notes
            .push(ReadError::new(format!("`{project}` is still a draft; running its contracts approves it")));
    }
    if features.is_empty() {
        if whole.criteria.is_empty() {
            whole.criteria = criteria_of(stories)?;
        }
        return Ok(vec![whole]);
    }
    for feature in &mut features {
        feature.objective =
            format!("Build this feature of {project}.\n\n{}", feature.objective).trim().to_owned();
        add_section(&mut feature.context, "Part of", &whole.objective);
        feature.context = format!("{}\n\n{}", feature.context, whole.context);
    }
    if let Some(last) = features.last_mut().filter(|_| !whole.criteria.is_empty()) {
        notes.push(ReadError::new(format!(
            "the success criteria of `{project}` are checked with its last feature"
        )));
        last.criteria.extend(whole.criteria);
    }
    chain(&mut features);
    Ok(features)
}
