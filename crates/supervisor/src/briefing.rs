//! Writes what the generator is told: the brief, and after a rejection the correction.

use serde_json::{Value, json};
use vouchsafe_checks::semantic::standards::{self, Convention};
use vouchsafe_core::{
    contract::Criterion,
    finding::Finding,
    frozen::FrozenInputs,
    intervention::Message,
    span::{elapsed, millis},
    state::RunState,
    text::{count, one_line},
    verdict::Verdict,
    web::Service,
};
use vouchsafe_formats::template;
use vouchsafe_host::{
    error::{HostError, Result},
    project_secrets::secrets_of,
};

use crate::driver::allowance;

/// More findings would bury the first, which matters most. The rest are counted.
const MAX_FINDINGS: usize = 25;
const MAX_NAMED_TESTS: usize = 10;

pub(crate) struct Briefing {
    /// This is for an agent with no memory. The brief comes first and never changes, so that providers' caches hit.
    pub whole: String,
    /// This is for a session that has seen the brief already.
    pub sequel: Option<String>,
}

impl Briefing {
    pub fn write(frozen: &FrozenInputs, state: &RunState, conventions: &[Convention]) -> Result<Self> {
        let render = |name: &str, values: Value| render_prompt(frozen, name, &values);
        let brief = standards::with_rules(render("brief", brief_values(frozen, state, conventions))?, frozen);
        let correction = correction_values(state).map(|values| render("correction", values));
        let interruption = state.turn_unfinished.then(|| render("continue", json!({})));
        let is_users = state.cycles.last().is_some_and(|cycle| cycle.turn.is_none());
        let edited = is_users.then(|| render("edited", json!({})));
        let news = edited.into_iter().chain(correction).chain(interruption).collect::<Result<Vec<_>>>()?;
        let quote = |messages: &[Message]| {
            (!messages.is_empty()).then(|| render("messages", json!({ "messages": messages }))).transpose()
        };
        let (all, unheard) = (quote(&state.interventions.messages)?, quote(state.interventions.unheard())?);
        let correction = (!news.is_empty()).then(|| format!("# Correction\n\n{}", news.join("\n\n")));
        let is_revised = state.interventions.has_unread_revision;
        let revised = is_revised.then(|| render("revised", json!({ "brief": brief }))).transpose()?;
        let whole = [brief].into_iter().chain(correction).chain(all).collect::<Vec<_>>().join("\n\n") + "\n";
        let sequel = revised
            .into_iter()
            .chain(news)
            .chain(unheard)
            .reduce(|above, below| format!("{above}\n\n{below}"));
        Ok(Self { whole, sequel })
    }
}

pub(crate) fn render_prompt(frozen: &FrozenInputs, name: &str, values: &Value) -> Result<String> {
    template::render(&frozen.assets, &format!("prompts/{name}.md"), values)
        .map_err(|error| HostError::refused(error.message, error.hint.unwrap_or_default()))
}

/// The generator reads the contract as the user wrote it. The config's services are not the task's own words.
fn brief_values(frozen: &FrozenInputs, state: &RunState, conventions: &[Convention]) -> Value {
    let spec = &state.spec;
    let own_file = spec.contract_path.iter().filter(|path| !path.starts_with('/')).map(String::as_str);
    let forbidden: Vec<_> =
        spec.contract.forbidden.iter().map(String::as_str).chain([".vouchsafe/"]).chain(own_file).collect();
    let mut services = frozen.settings.services.clone();
    if !services.is_empty() {
        let secrets = secrets_of(&spec.repository, frozen);
        for Service { command, ready_command, ready_http, .. } in services.values_mut() {
            secrets.mask(command);
            secrets.mask(ready_command);
            secrets.mask(ready_http);
        }
    }
    services.extend(frozen.contract.services.clone());
    let attempts =
        (spec.limits.max_cycles + spec.carried.cycles_added).saturating_sub(spec.carried.cycles_spent);
    json!({
        "rules": frozen.rules,
        "conventions": conventions,
        "rubric_rows": standards::rubric_rows(frozen),
        "is_reviewed": frozen.contract.wants_review(),
        "needs_test": frozen.contract.require_failing_test != Some(false),
        "contract": frozen.contract.as_told(),
        "services": services,
        "forbidden": forbidden,
        "attempts": count(attempts as usize, "attempt"),
        "failing_on_base": failing_on_base(frozen, state),
    })
}

/// Held-out checks are not among them.
fn failing_on_base(frozen: &FrozenInputs, state: &RunState) -> Vec<Value> {
    let describe = |(criterion, _): (&Criterion, _)| {
        let run = state.baseline.as_ref()?.of(&criterion.id)?;
        let failures = run.tests.iter().flat_map(|tests| &tests.failures);
        let named: Vec<_> = failures.take(MAX_NAMED_TESTS).map(|test| one_line(test, 200)).collect();
        let more = run.tests.as_ref().map_or(0, |tests| tests.failed.saturating_sub(named.len() as u64));
        (!run.passed || !named.is_empty()).then(|| {
            json!({ "id": run.id, "command": run.command, "exit": run.exit.to_string(), "tests": named, "more": more })
        })
    };
    frozen.contract.checks().filter_map(describe).collect()
}

fn correction_values(state: &RunState) -> Option<Value> {
    let (cycle, case) = state.cases().next_back()?;
    // What we could not find out is not the generator's to fix.
    let defects: Vec<_> =
        state.objections().into_iter().filter(|finding| finding.effect.is_defect()).collect();
    let describe = |finding: &&Finding| {
        let Finding { layer, subject, message, detail, action, .. } = finding;
        json!({ "number": layer.number(), "layer": layer, "subject": subject, "message": message, "detail": detail, "action": action })
    };
    Some(json!({
        "findings": defects.iter().take(MAX_FINDINGS).map(describe).collect::<Vec<_>>(),
        "passed": case.judge().verdict == Verdict::Pass,
        "more": defects.len().saturating_sub(MAX_FINDINGS),
        "ignored": cycle.snapshot.as_ref().map(|snapshot| &snapshot.ignored),
        "budget": budget_left(state),
    }))
}

fn budget_left(state: &RunState) -> String {
    let (allowed, left) = (state.cycles_allowed(), allowance(state));
    let cycles =
        format!("{} of {allowed} cycles, this one included", allowed.saturating_sub(state.cycle_number()));
    let others = [
        left.time.map(|time| elapsed(millis(time))),
        left.cost_usd.map(|cost| format!("${cost:.2}")),
        left.tokens.map(|tokens| format!("{tokens} tokens")),
    ];
    [cycles].into_iter().chain(others.into_iter().flatten()).collect::<Vec<_>>().join("; ")
}
