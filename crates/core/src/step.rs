//! The next step, as a pure function of state. Every stop rule is here.

use std::collections::BTreeSet;

use crate::{
    case::Case,
    finding::{Effect, Finding},
    run::Outcome,
    span::millis,
    state::{Cycle, RunState, failing_tests},
    verdict::{Gate, StopReason, Verdict},
};

/// A test that still fails after this many corrections named it stops the run.
pub const CORRECTIONS_PER_TEST: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Prepare,
    Generate {
        cycle: u32,
    },
    Snapshot,
    /// Run the checks on the base, or wait for those that began beside a turn.
    Baseline,
    /// Run layers 1 to 3.
    Check,
    /// Run layer 4.
    Review,
    /// End all work, because the baseline shows that the machine lacks something.
    Halt(Vec<Finding>),
    /// Deliver the branch, if it passed, and record the outcome.
    Finish(Outcome),
    /// Write the receipt and the report, and tell the notifiers.
    Conclude,
    Done,
}

pub fn next_step(state: &RunState) -> Step {
    if state.outcome.is_some() {
        return if state.concluded { Step::Done } else { Step::Conclude };
    }
    if let Some((reason, _)) = &state.halt {
        return finish(state, *reason);
    }
    let obstacles = baseline_obstacles(state);
    if !obstacles.is_empty() {
        return Step::Halt(obstacles);
    }
    match unhalted_step(state) {
        step @ Step::Finish(_) => step,
        _ if !state.prepared => Step::Prepare,
        step => step,
    }
}

fn baseline_obstacles(state: &RunState) -> Vec<Finding> {
    // Existing work may be what fixes the base, and judging it costs nothing.
    if state.spec.is_verify() {
        return Vec::new();
    }
    let findings = state.baseline.iter().flat_map(|baseline| &baseline.findings);
    findings.filter(|finding| finding.effect == Effect::Unavailable).cloned().collect()
}

fn unhalted_step(state: &RunState) -> Step {
    if let Some(cycle) = state.cycles.last() {
        if cycle.snapshot.is_none() || cycle.is_snapshot_stale {
            return Step::Snapshot;
        }
        let Some(case) = state.case(cycle) else {
            return if state.baseline.is_some() { Step::Check } else { Step::Baseline };
        };
        if case.awaits_review() || (cycle.overruled_after.is_some() && case.review.is_none()) {
            return if is_money_spent(state) { finish(state, StopReason::Cost) } else { Step::Review };
        }
        if !state.interventions.owes_turn {
            match (cycle.overruled_after, stop_after(state, cycle, &case)) {
                (Some(_), _) | (None, Some(StopReason::Passed)) if has_message_for_turn(state) => {}
                (Some(reason), _) => return after_overruling(state, &case, reason),
                (None, Some(reason)) => return finish(state, reason),
                (None, None) => {}
            }
        }
    }
    match spent_budget(state) {
        Some(reason) => finish(state, reason),
        None => Step::Generate { cycle: state.cycle_number() + 1 },
    }
}

/// Work is not done while a person's message is unread. An agent's message gets a turn only if there is room for one.
fn has_message_for_turn(state: &RunState) -> bool {
    let has_room = state.cycle_number() < state.cycles_allowed() && spent_budget(state).is_none();
    !state.spec.is_verify()
        && state.interventions.unheard().iter().any(|message| !message.from_agent || has_room)
}

/// The person has ruled on layers 1 to 3, so the review alone decides whether the work is accepted.
fn after_overruling(state: &RunState, case: &Case, earlier_reason: StopReason) -> Step {
    match case.verdict_of_review() {
        Verdict::Pass => Step::Finish(Outcome { overruled: true, ..outcome(state, earlier_reason) }),
        Verdict::Blocked => finish(state, StopReason::MissingEvidence),
        Verdict::NeedsAttention | Verdict::NeedsRemediation => finish(state, StopReason::Rejected),
    }
}

/// Which of the run's own limits on money and time is reached.
pub fn spent_budget(state: &RunState) -> Option<StopReason> {
    let is_late = state.spec.limits.max_time.is_some_and(|limit| state.active_ms >= millis(limit.0));
    if is_money_spent(state) { Some(StopReason::Cost) } else { is_late.then_some(StopReason::Time) }
}

fn is_money_spent(state: &RunState) -> bool {
    state.usage().reaches(state.spec.limits.max_cost, state.spec.limits.max_tokens)
}

fn stop_after(state: &RunState, cycle: &Cycle, case: &Case) -> Option<StopReason> {
    let verdict = case.judge().verdict;
    let has = |effect| case.findings().iter().any(|finding| finding.effect == effect);
    let is_news = state.cycles.len() > state.cycles_acknowledged;
    let previous = if is_news { state.cases().nth_back(1) } else { None };
    let same_tree =
        |other: &Cycle| other.snapshot.as_ref().map(|s| &s.tree) == cycle.snapshot.as_ref().map(|s| &s.tree);
    let open = |case: &Case| finding_ids(case, |effect| effect != Effect::Note);
    let missing = |case: &Case| finding_ids(case, Effect::lacks_evidence);

    Some(if verdict == Verdict::Pass {
        StopReason::Passed
    } else if case.gave_up && is_news {
        StopReason::GaveUp
    } else if has(Effect::Pauses) && (is_news || verdict == Verdict::Blocked) {
        StopReason::NeedsDecision
    } else if is_news && !state.interventions.overrulings.is_empty() && state.objections().is_empty() {
        // The person ruled on another commit, so only they can accept this one.
        StopReason::NeedsDecision
    } else if verdict == Verdict::Blocked && !case.gave_up {
        if has(Effect::Unavailable) { StopReason::Environment } else { StopReason::MissingEvidence }
    } else if state.spec.is_verify() {
        StopReason::Rejected
    } else if previous.is_some_and(|(earlier, before)| same_tree(earlier) && open(&before) == open(case)) {
        StopReason::NoProgress
    } else if cycle.number >= state.cycles_allowed() {
        StopReason::Cycles
    } else if outlasted_corrections(state, case) {
        StopReason::SameFailure
    } else if previous.is_some_and(|(_, before)| !missing(&before).is_disjoint(&missing(case))) {
        StopReason::MissingEvidence
    } else {
        return None;
    })
}

fn finding_ids(case: &Case, wanted: impl Fn(Effect) -> bool) -> BTreeSet<String> {
    case.findings()
        .into_iter()
        .filter(|finding| wanted(finding.effect))
        .map(|finding| finding.id.to_string())
        .collect()
}

fn outlasted_corrections(state: &RunState, case: &Case) -> bool {
    let corrections = state.counters().corrections;
    let allowed = CORRECTIONS_PER_TEST.saturating_add(state.cycles_added);
    failing_tests(case).into_iter().any(|test| corrections.get(test).is_some_and(|named| *named >= allowed))
}

fn finish(state: &RunState, stop_reason: StopReason) -> Step {
    Step::Finish(outcome(state, stop_reason))
}

fn outcome(state: &RunState, stop_reason: StopReason) -> Outcome {
    let latest = state.cases().next_back();
    let judged = latest.map(|(_, case)| case.judge());
    let (verdict, gate) = match (stop_reason, judged) {
        (StopReason::User, _) => (None, Gate::Incomplete),
        // The last verdict led to a correction that could not be carried out, so the matter is open.
        (StopReason::Environment, _) if state.halt.is_some() => (Some(Verdict::Blocked), Gate::Incomplete),
        (_, Some(judged)) if judged.verdict != Verdict::Pass || stop_reason == StopReason::Passed => {
            (Some(judged.verdict), judged.gate)
        }
        _ => (Some(Verdict::Blocked), Gate::Incomplete),
    };
    let commit =
        latest.and_then(|(cycle, _)| cycle.snapshot.as_ref()).map(|snapshot| snapshot.commit.clone());
    Outcome { verdict, gate, stop_reason, commit, branch: None, overruled: false }
}
