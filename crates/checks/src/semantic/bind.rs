//! Freezes the standing rules, rubrics, guides and plug-ins before the generator starts.

use std::path::Path;

use vouchsafe_core::{
    frozen::{FrozenInputs, RULES_FILE},
    id::digest,
    rubric::{Change, ChangeError, ReviewTerms, Rubric},
};
use vouchsafe_formats::{error::ReadError, rubric::Reading};

use super::{
    choice::{Choice, Chooser},
    library::{Entry, Library, name_of},
    standards,
};

/// Returns lines that show the choice and any warnings.
pub fn bind(frozen: &mut FrozenInputs, repository_root: &Path) -> Result<Vec<String>, ReadError> {
    for name in frozen.contract.review.panel.iter().filter(|_| frozen.contract.wants_review()) {
        vouchsafe_agents::open(name, &frozen.settings)
            .map_err(|error| ReadError::new(format!("`panel`: {error}")).with_hint(error.hint))?;
    }
    frozen.rules = standards::read_rules(repository_root)?;
    let mut lines = bind_rubrics(frozen, repository_root)?;
    if !frozen.rules.is_empty() {
        lines.push(format!("rules ({RULES_FILE}, {})", &digest(&frozen.rules)[..12]));
    }
    lines.extend(crate::plugins::bind(frozen, repository_root)?);
    Ok(lines)
}

/// Freezes only the rubrics and guides.
pub fn bind_rubrics(frozen: &mut FrozenInputs, repository_root: &Path) -> Result<Vec<String>, ReadError> {
    let FrozenInputs { contract, assets, .. } = &*frozen;
    if !contract.wants_review() {
        return Ok(Vec::new());
    }
    let library = Library::load(assets, repository_root);
    let chooser = Chooser::new(contract, &library, assets)?;
    let named = |names: &Vec<String>| names.iter().map(|name| Choice::new(name, "")).collect::<Vec<_>>();
    let mut lines = Vec::new();

    let mut choices = contract.rubrics.as_ref().map_or_else(|| chooser.rubrics(), named);
    if contract.rubrics.is_none() {
        let changed = contract.review.changed_rows().filter_map(|row| row.split_once(':'));
        choices.extend(changed.map(|(name, _)| Choice::new(name, "the contract changes its rows")));
    }
    let mut rubrics = Vec::<Rubric>::new();
    for choice in choices {
        if rubrics.iter().any(|rubric| rubric.name == name_of(&choice.name)) {
            continue;
        }
        let by_path = choice.name.contains('/').then(|| Entry::in_project(repository_root, &choice.name));
        let entry = by_path.as_ref().map_or_else(|| library.find_rubric(&choice.name), Ok)?;
        let Reading { rubric, warnings } = library.read(entry)?;
        lines.push(describe("rubric", entry, &rubric.hash, &choice));
        lines.extend(warnings.iter().map(|warning| format!("warning: rubric {}: {warning}", entry.name)));
        rubrics.push(rubric);
    }
    let is_bound = |row: &&str| rubrics.iter().any(|rubric| row.starts_with(&format!("{}:", rubric.name)));
    if let Some(row) = contract.review.changed_rows().find(|row| !is_bound(row)) {
        return Err(ReadError::new(format!("the contract changes {row}, but does not use that rubric"))
            .with_hint("name the rubric under `rubrics`, and write the row as `rubric:row`"));
    }
    amend(&mut rubrics, &contract.review)?;
    for (rubric, row) in rubrics.iter().flat_map(|rubric| rubric.rows.iter().map(move |row| (rubric, row))) {
        if let Some(Change::Adapted { original }) = &row.change {
            lines.push(format!("row {}: {} (adapted from: {original})", rubric.row_id(row), row.text));
        }
    }

    let mut guides = Vec::new();
    for choice in contract.review.guides.as_ref().map_or_else(|| chooser.guides(), named) {
        let entry = library.find_guide(&choice.name)?;
        let guide = entry.read_guide()?;
        lines.push(describe("guide", entry, &guide.hash, &choice));
        guides.push(guide);
    }
    let broken = library.guides.values().filter_map(|entry| entry.read_guide().err());
    lines.extend(broken.map(|error| format!("warning: a guide is not used: {error}")));

    (frozen.rubrics, frozen.guides) = (rubrics, guides);
    Ok(lines)
}

fn describe(kind: &str, entry: &Entry, hash: &str, choice: &Choice) -> String {
    let why = if choice.why.is_empty() { String::new() } else { format!(", chosen as {}", choice.why) };
    format!("{kind} {} ({}, {}){why}", entry.name, entry.origin(), &hash[..12])
}

/// Applies a contract's changes to rows.
pub fn amend(rubrics: &mut [Rubric], terms: &ReviewTerms) -> Result<(), ReadError> {
    for rubric in rubrics {
        rubric.amend(terms).map_err(|error| {
            let hint = match error {
                ChangeError::NoSuchRow(_) | ChangeError::Taken(_) => {
                    format!("`vouchsafe rubric show {}` lists its rows", rubric.name)
                }
                ChangeError::Twice(_) | ChangeError::Blank(_) => {
                    "fix it in the contract's front matter".to_owned()
                }
            };
            ReadError::new(error.to_string()).with_hint(hint)
        })?;
    }
    Ok(())
}
