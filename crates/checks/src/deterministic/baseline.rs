//! The contract's commands on the base, and how far what earlier runs left is trusted for them.

use std::cell::Cell;

use vouchsafe_core::{
    assessment::Baseline,
    command::{CommandRun, Exit},
    contract::Check,
    finding::{Effect, Finding},
    inventory::TestOutcome,
};
use vouchsafe_host::error::Result;

use super::{
    commands::{Order, run_round},
    criterion::{self, Judged},
    execution::Job,
    inventories::{self, inventory_of},
    kept_result::KeptResult,
    known_failures, linting,
};
use crate::{context::CheckContext, environment};

pub struct Refreshed {
    pub baseline: Baseline,
    /// Some command or test had another result, so what was compared with the old baseline is void.
    pub has_changed: bool,
}

/// Runs every command on the base. A finding that is `Unavailable` says that its command cannot start, and why.
pub fn baseline(context: &CheckContext) -> Result<Baseline> {
    with_kept_results(context, Order::AsWritten, |_, judge| judge())
}

/// The baseline of a run whose first turn is to come. `warn` gets each note at once, and `linted` is called before
/// each command that is no linter.
pub fn baseline_before_work(
    context: &CheckContext,
    warn: &dyn Fn(&Finding),
    linted: &dyn Fn(),
) -> Result<Baseline> {
    with_kept_results(context, Order::Early, |job, judge| {
        if !linting::is_linter(context.frozen.toolchains(), &job.check.command) {
            linted();
        }
        let judged = judge()?;
        judged.findings.iter().filter(|finding| finding.effect == Effect::Note).for_each(warn);
        Ok(judged)
    })
}

/// `around` gets each command, and the function that judges it.
fn with_kept_results(
    context: &CheckContext,
    order: Order,
    around: impl Fn(&Job, &dyn Fn() -> Result<Judged>) -> Result<Judged>,
) -> Result<Baseline> {
    let (uses_old_result, has_new_excuses) = (Cell::new(false), Cell::new(false));
    let judge = |job: &Job| {
        let store = KeptResult::of(job)?;
        if let Some(store) = &store
            && let Some(kept) = store.take()?
        {
            uses_old_result.set(uses_old_result.get() || kept.is_old);
            return criterion::judge_base(job, &kept.run, &kept.count, None);
        }
        let judged = criterion::on_base(job, store)?;
        has_new_excuses.set(has_new_excuses.get() || (job.check.no_new_failures && !judged.run.passed));
        Ok(judged)
    };
    let known = |job: &Job| {
        // While a turn is to come, the worktree is better set up beside it than after it.
        let store = if order == Order::Early { None } else { KeptResult::of(job)? };
        let Some(kept) = store.map_or(Ok(None), |store| store.take_if_spotless())? else { return Ok(None) };
        uses_old_result.set(uses_old_result.get() || kept.is_old);
        criterion::judge_base(job, &kept.run, &kept.count, None).map(Some)
    };
    let mut baseline = take(context, order, known, |job| around(job, &|| judge(job)))?;
    let may_be_stale = may_be_stale(context, &baseline);
    let blocks = baseline.findings.iter().any(|finding| finding.effect != Effect::Note);
    if may_be_stale && (blocks || has_new_excuses.get()) {
        return from_nothing(context);
    }
    baseline.is_provisional = may_be_stale || uses_old_result.get();
    Ok(baseline)
}

/// Takes a provisional baseline again. A set-up on which the base passes is not repeated.
pub fn refresh(context: &CheckContext, old: &Baseline) -> Result<Refreshed> {
    (context.announce)("running the checks on the base again, since an earlier run's results would decide");
    let before = outcomes(old).ok();
    let was_stale = may_be_stale(context, old);
    if !was_stale {
        let baseline = anew(context)?;
        if !may_be_stale(context, &baseline) {
            return Ok(Refreshed { has_changed: before != Some(outcomes(&baseline)?), baseline });
        }
    }
    let baseline = from_nothing(context)?;
    // If the old baseline was sound, the old set-up has just been seen to fail the base, and so it failed the work too.
    Ok(Refreshed { has_changed: !was_stale || before != Some(outcomes(&baseline)?), baseline })
}

/// A new baseline, if `recorded` lacks something that a comparison needs.
///
/// The first release kept inventories among the logs, which `clean` removes, and recorded no causes.
pub fn restored(context: &CheckContext, recorded: &Baseline) -> Result<Option<Baseline>> {
    let is_incomplete = |check: &Check, run: &CommandRun| {
        // A linter's diagnostics are read from its log.
        let lacks_diagnostics = check.no_new_failures && run.tests.is_none() && !run.log.exists();
        inventories::is_lost(run) || !run.passed && (run.cause.is_none() || lacks_diagnostics)
    };
    let mut checks = context.frozen.contract.all_checks();
    let incomplete = checks
        .find_map(|(criterion, check)| recorded.of(&criterion.id).filter(|run| is_incomplete(check, run)));
    let Some(run) = incomplete else { return Ok(None) };
    tracing::debug!(check = run.id, "the recorded baseline is incomplete");
    (context.announce)("running the checks on the base again, since their results were not kept");
    anew(context).map(Some)
}

fn from_nothing(context: &CheckContext) -> Result<Baseline> {
    tracing::debug!("the base fails on an earlier session's set-up, which is therefore run again");
    context.workspace.forget_inherited_set_up()?;
    anew(context)
}

fn anew(context: &CheckContext) -> Result<Baseline> {
    take(context, Order::AsWritten, |_| Ok(None), |job| criterion::on_base(job, KeptResult::of(job)?))
}

fn take(
    context: &CheckContext,
    order: Order,
    known: impl Fn(&Job) -> Result<Option<Judged>>,
    run: impl Fn(&Job) -> Result<Judged>,
) -> Result<Baseline> {
    let round =
        run_round(context, &context.spec.base, &context.baseline_logs(), order, known, |job, _| run(job))?;
    let findings = round.failed_setup.iter().map(environment::failed_setup).collect();
    let commands = round.failed_setup.into_iter().collect();
    let mut baseline = Baseline { commands, findings, ..Baseline::default() };
    for Judged { run, findings } in round.judged {
        baseline.commands.push(run);
        baseline.findings.extend(findings);
    }
    if baseline.findings.iter().all(|finding| finding.effect == Effect::Note) {
        context.workspace.note_failures(&known_failures::allowed(context, &baseline.commands))?;
    }
    Ok(baseline)
}

fn may_be_stale(context: &CheckContext, baseline: &Baseline) -> bool {
    context.workspace.may_be_stale(&known_failures::of(context, &baseline.commands))
}

type Outcomes = (Exit, Vec<(String, TestOutcome)>);

/// How each command and each of its tests ended.
fn outcomes(baseline: &Baseline) -> Result<Vec<Outcomes>> {
    let of = |run: &CommandRun| {
        let tests = inventory_of(run)?.into_iter().flat_map(|inventory| inventory.tests);
        let mut tests: Vec<_> = tests.map(|test| (test.id, test.outcome)).collect();
        tests.sort();
        Ok((run.exit.clone(), tests))
    };
    let mut runs: Vec<_> = baseline.commands.iter().collect();
    // They were run in another order if a turn was waiting.
    runs.sort_by_key(|run| &run.id);
    runs.into_iter().map(of).collect()
}
