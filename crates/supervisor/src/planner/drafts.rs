//! Reads a planner's reply as contracts, and finds all that is wrong with them without running anything.

use serde_json::json;
use vouchsafe_checks::semantic;
use vouchsafe_core::{
    contract::Contract,
    frozen::FrozenInputs,
    text::{code_span, slug},
    web::start_order,
};
use vouchsafe_formats::{contract, draft, error::ReadError};

use super::request::{Draft, PlanRequest, Required};

const MAX_CONTRACTS: usize = 30;

pub fn read(reply: &str, request: &PlanRequest) -> Result<Vec<Draft>, Vec<String>> {
    let texts = draft::contracts(reply);
    let most = if request.revising.is_some() { 1 } else { MAX_CONTRACTS };
    if !(1..=most).contains(&texts.len()) {
        let wanted = if most == 1 { "one".to_owned() } else { format!("1 to {most}") };
        return Err(vec![format!("The reply holds {} contracts, and must hold {wanted}.", texts.len())]);
    }
    let (mut drafts, mut problems) = (Vec::<Draft>::new(), Vec::new());
    for (number, text) in (1..).zip(&texts) {
        let own = match read_one(text, request) {
            Err(error) => vec![described(text, &error)],
            Ok(draft) => {
                let own = problems_of(&draft, &drafts, request);
                drafts.push(draft);
                own
            }
        };
        let place = if texts.len() > 1 { format!("Contract {number}: ") } else { String::new() };
        problems.extend(own.iter().map(|problem| format!("{place}{problem}")));
    }
    if problems.is_empty() { Ok(drafts) } else { Err(problems) }
}

fn described(text: &str, error: &ReadError) -> String {
    let line = error.line.and_then(|line| text.lines().nth((line as usize).checked_sub(1)?));
    let place = line.map(|line| format!(", at {}", code_span(line.trim()))).unwrap_or_default();
    format!(
        "{}{place}{}",
        error.message,
        error.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default()
    )
}

/// The id, the revision and the budget are ours to set. Only the user can say that a task is done, or give a
/// check a secret, so a revision keeps at most the `pass_env` that the user wrote.
fn read_one(text: &str, request: &PlanRequest) -> Result<Draft, ReadError> {
    let own = contract::read_draft(text)?.0.contract;
    let (id, revision, max_cycles) = match request.revising.as_ref().map(|revising| &revising.contract) {
        Some(old) => (old.id.clone(), old.revision.unwrap_or(1).saturating_add(1), old.max_cycles),
        None => (own.id.or_else(|| Some(slug(&own.title)).filter(|id| !id.is_empty())), 1, None),
    };
    let granted = request.revising.as_ref().map_or(&[][..], |revising| &revising.contract.pass_env);
    let (pass_env, refused_variables): (Vec<_>, Vec<_>) =
        own.pass_env.into_iter().partition(|name| granted.contains(name));
    let mut text = text.to_owned();
    for (key, value) in [
        ("pass_env", if pass_env.is_empty() { json!(null) } else { json!(pass_env) }),
        ("done", json!(null)),
        ("max_cycles", json!(max_cycles)),
        ("revision", json!(revision)),
        ("id", json!(id)),
    ] {
        text = contract::with_key(&text, key, &value)?;
    }
    let (reading, blocking_questions) = contract::read_draft(&text)?;
    // YAML has other ways to write a key, which `with_key` does not replace.
    let written = &reading.contract;
    if written.pass_env != pass_env || written.done || written.max_cycles != max_cycles {
        return Err(ReadError::new("only the user sets `pass_env`, `done` and `max_cycles`")
            .with_hint("leave them out"));
    }
    Ok(Draft { text, reading, blocking_questions, refused_variables })
}

fn problems_of(draft: &Draft, earlier: &[Draft], request: &PlanRequest) -> Vec<String> {
    let contract = &draft.reading.contract;
    let mut frozen = FrozenInputs { contract: contract.clone(), ..request.frozen.clone() };
    let mut problems = unmet(&request.required, contract);
    problems
        .extend(semantic::bind(&mut frozen, request.repo.root()).err().map(|error| described("", &error)));
    problems.extend(start_order(&frozen.services()).err().map(|error| error.to_string()));
    // Held-out files are read outside the sandbox, so naming one is as good as granting a secret.
    let named_before = request.revising.as_ref().map(|revising| held_out_files(&revising.contract));
    for file in held_out_files(contract) {
        if !named_before.as_ref().is_some_and(|named| named.contains(&file)) {
            problems.push(format!("it holds out {}, and only the user can name such files", code_span(file)));
        }
    }
    match &request.revising {
        Some(revising) => problems.extend(renumbered(&revising.contract, contract)),
        None => {
            let is_earlier =
                |id: &String| earlier.iter().any(|draft| draft.reading.contract.id.as_ref() == Some(id));
            problems.extend(
                contract.id.iter().filter(|id| is_earlier(id)).map(|id| format!("the id {id} is used twice")),
            );
            let unknown = contract.depends_on.iter().filter(|id| !is_earlier(id));
            problems.extend(
                unknown.map(|id| format!("it depends on {id}, which is not the id of an earlier contract")),
            );
        }
    }
    problems
}

fn held_out_files(contract: &Contract) -> Vec<&String> {
    contract.all_checks().flat_map(|(_, check)| check.held_out.iter().flatten()).collect()
}

fn unmet(required: &Required, contract: &Contract) -> Vec<String> {
    let lacks = |command: &&String| !contract.all_checks().any(|(_, check)| check.command == **command);
    let commands =
        required.checks.iter().filter(lacks).map(|command| format!("the criterion {}", code_span(command)));
    let is_wider = contract.authorized.is_empty()
        || contract.authorized.iter().any(|path| !required.allow.contains(path));
    let others = [
        (
            !required.allow.is_empty() && is_wider,
            format!("that only {} be authorized", required.allow.join(", ")),
        ),
        (
            required.deliverable.is_some() && contract.deliverable != required.deliverable,
            "another deliverable".to_owned(),
        ),
        (required.no_review && contract.wants_review(), "`rubrics: []`".to_owned()),
    ];
    let others = others.into_iter().filter(|(is_unmet, _)| *is_unmet).map(|(_, what)| what);
    commands.chain(others).map(|what| format!("the user requires {what}")).collect()
}

fn renumbered(old: &Contract, new: &Contract) -> Vec<String> {
    let named = |contract: &Contract| -> Vec<(String, String)> {
        let criteria = contract.criteria.iter().map(|it| (it.id.clone(), it.text.clone()));
        criteria.chain(contract.scenarios.iter().map(|it| (it.id.clone(), it.title.clone()))).collect()
    };
    let (old, new) = (named(old), named(new));
    let moved = new.iter().filter(|row| !old.contains(row)).filter_map(|(id, text)| {
        let (was, _) = old.iter().find(|(_, before)| before == text)?;
        Some(format!("{id} was {was}, and must keep that ID"))
    });
    moved.collect()
}
