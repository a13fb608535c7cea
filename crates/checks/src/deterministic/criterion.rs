//! Runs one criterion's command, a second time if it may have failed by chance, and reconciles the result.

use std::path::PathBuf;

use vouchsafe_core::{
    assessment::Checked,
    command::{CommandRun, Exit},
    finding::Finding,
    inventory::{Count, Inventory, TestOutcome, TestResult},
    rule::Rule,
};
use vouchsafe_host::{error::Result, site::NotReady};

use super::{
    cause::{self, Failure},
    execution::{Execution, Job},
    findings::Wording,
    hidden::RedBase,
    inventories::{inventory_of, is_lost},
    kept_result::KeptResult,
    lineage::Lineage,
    linting, obstacles,
    reconcile::{Before, Fault, Patterns, Reconciled, Side, after_rerun, reconcile},
};
use crate::{context::Candidate, output::with_excerpt};

/// The run that decides a criterion, and what was found in it.
pub struct Judged {
    pub run: CommandRun,
    pub findings: Vec<Finding>,
}

impl Judged {
    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|finding| finding.effect.lacks_evidence())
    }
}

/// The result goes to `store`, for later runs.
pub fn on_base(job: &Job, store: Option<KeptResult>) -> Result<Judged> {
    let Execution { run, count, not_ready, .. } = job.execute()?;
    let judged = judge_base(job, &run, &count, not_ready.as_ref())?;
    // An obstacle may be gone by the time the next run starts.
    if let Some(store) = store.filter(|_| !judged.is_blocked() && run.failed_service.is_none()) {
        store.offer(&run, &count)?;
    }
    Ok(judged)
}

pub fn judge_base(job: &Job, run: &CommandRun, count: &Count, service: Option<&NotReady>) -> Result<Judged> {
    let inventory = count.inventory();
    let mut faults =
        reconcile(&job.context.frozen.contract, job.check, Side { exit: &run.exit, inventory }, None).faults;
    faults.retain(|fault| !matches!(fault, Fault::Flaky(_)));
    let mut run = with_excerpt(CommandRun { passed: faults.is_empty(), ..run.clone() });
    if !run.passed {
        run.cause = Some(cause::diagnose(job, &Failure { run: &run, inventory, service, removed: &[] })?);
    }
    let blocks = |it| cause::blocks_from_the_start(it) && !cause::may_be_the_task(job, it);
    // Only what no generator could fix is an obstacle on the base.
    let finding = match faults.first() {
        Some(fault @ Fault::WrongTree(_)) => {
            let (lineage, on_base, before, diagnostics) = (&Lineage::default(), None, None, None);
            let wording =
                Wording { job, run: &run, count, on_base, before, lineage, diagnostics, may_be_older: false };
            Some(wording.fault(fault))
        }
        _ if run.cause.as_ref().is_some_and(blocks) => obstacles::unavailable(&run, inventory),
        _ => linting::red_on_base(job, &run),
    };
    Ok(Judged { run, findings: finding.into_iter().collect() })
}

/// `removed` is what earlier commands made, and this one did not get.
pub fn on_candidate(
    job: &Job,
    candidate: &Candidate,
    removed: &[PathBuf],
    make_quiet: &dyn Fn() -> bool,
) -> Result<Judged> {
    let on_base = candidate.baseline.of(job.id);
    let base_inventory = match on_base {
        Some(run) => inventory_of(run)?,
        None => None,
    };
    let base_exit_was_right = on_base.is_some_and(|run| run.exit == Exit::Code(job.check.expected_exit));
    let wants_rerun =
        |first: &Execution| deserves_rerun(job, first, base_inventory.as_ref(), base_exit_was_right);

    let mut latest = job.execute_once()?;
    // Two suites at once can collide over a port, a file or the time limit, so such a failure does not count.
    if !latest.is_spotless() && make_quiet() {
        (job.context.announce)(&format!("running {} again, by itself", job.id));
        latest = job.again("alone")?;
    }
    // The probes did not break a test that passed with them on the base, and an old failure fails without them too.
    if !(latest.names_failures()
        && (wants_rerun(&latest) || (job.check.no_new_failures && !base_exit_was_right)))
    {
        latest = job.retry_without_probes(latest)?;
    }
    let mut chance_failure = None;
    let mut exit = latest.run.exit.clone();
    if !latest.failed_again && !latest.run.without_probes && wants_rerun(&latest) {
        (job.context.announce)(&format!("running {} again: what failed passed on the base", job.id));
        let first = std::mem::replace(&mut latest, job.again("rerun")?);
        exit = latest.run.exit.clone();
        if let (Count::Counted(earlier), Count::Counted(second)) = (&first.count, &mut latest.count) {
            let second_had_failures = second.failures().next().is_some();
            *second = after_rerun(earlier, std::mem::take(second));
            // Each run had a flaky test of its own.
            if second_had_failures && second.failures().next().is_none() && matches!(exit, Exit::Code(_)) {
                exit = Exit::Code(0);
            }
        }
        let names_a_flake =
            latest.count.inventory().is_some_and(|tests| tests.tests.iter().any(|test| test.is_flaky()));
        chance_failure = (latest.run.passed && !names_a_flake)
            .then(|| with_excerpt(CommandRun { passed: false, ..first.run }));
        latest = latest.keep()?;
    }

    let Execution { mut run, mut count, has_false_failures, not_ready, .. } = latest;
    let false_failures = if has_false_failures { count_as_passed(&mut count) } else { Vec::new() };
    // Where the probes cut the base's report short as well, the candidate has lost nothing.
    let comparable = base_inventory.as_ref().filter(|base| base.is_complete() || !run.without_probes);
    let base = on_base.map(|run| Side { exit: &run.exit, inventory: comparable });
    let contract = &job.context.frozen.contract;
    let mut reconciled =
        reconcile(contract, job.check, Side { exit: &exit, inventory: count.inventory() }, base);
    let diagnostics = linting::compare(job, on_base, &run)?;
    if diagnostics.as_ref().is_some_and(linting::Compared::adds_nothing) {
        reconciled.faults.clear();
    }
    run.passed = reconciled.faults.is_empty();
    run.tests.iter_mut().for_each(|counts| counts.required = reconciled.required);
    let mut run = with_excerpt(run);
    if !run.passed {
        let (inventory, service) = (count.inventory(), not_ready.as_ref());
        run.cause = Some(cause::diagnose(job, &Failure { run: &run, inventory, service, removed })?);
    }
    if let Some(finding) = obstacle(job, &run, &count, &reconciled, on_base, base_inventory.as_ref()) {
        return Ok(Judged { run, findings: vec![finding] });
    }

    let before = base_inventory.as_ref().zip(count.inventory()).map(|(base, now)| Before::new(base, now));
    let lineage = lineage(job, candidate, base_inventory.as_ref(), count.inventory(), &reconciled)?;
    let red_base = on_base.filter(|base| job.check.no_new_failures && !base.passed);
    let may_be_older = match (red_base, reconciled.faults.first()) {
        (Some(base), Some(Fault::Failed(failing))) => {
            let (repo, toolchains) = (job.context.repo, job.context.frozen.toolchains());
            let base = RedBase { repo, toolchains, run: base, inventory: base_inventory.as_ref() };
            base.may_share(&exit, count.inventory(), failing)?
        }
        (Some(_), Some(Fault::Incomplete(_))) => !base_inventory.as_ref().is_some_and(Inventory::is_complete),
        _ => false,
    };
    let wording = Wording {
        may_be_older,
        job,
        run: &run,
        count: &count,
        on_base,
        before: before.as_ref(),
        lineage: &lineage,
        diagnostics: diagnostics.as_ref(),
    };
    let mut findings = wording.all(&reconciled);
    findings.extend(run.without_probes.then(|| wording.broken_by_counting(&false_failures)));
    if let Some(first) = chance_failure.filter(|_| run.passed) {
        let is_allowed = Patterns::new(&contract.allow_flaky).cover_text(job.id);
        findings.push(wording.flaky_command(&first, is_allowed));
        run.passed = is_allowed;
    }
    if job.check.held_out.is_none() {
        findings.extend(obstacles::ended_early(&run));
    }
    // Work that passes is often the next base.
    if run.passed
        && findings.iter().all(|finding| finding.rule() == Rule::OldFailures)
        && let Some(store) = KeptResult::of(job)?
    {
        store.offer(&run, &count)?;
    }
    Ok(Judged { run, findings })
}

/// The one finding for a failure that says nothing about the tests.
fn obstacle(
    job: &Job,
    run: &CommandRun,
    count: &Count,
    reconciled: &Reconciled,
    on_base: Option<&CommandRun>,
    base_tests: Option<&Inventory>,
) -> Option<Finding> {
    if !matches!(reconciled.faults.first(), Some(Fault::Failed(_) | Fault::Incomplete(_))) {
        return None;
    }
    let is_the_machines =
        cause::is_the_machines(run, on_base, base_tests) && !cause::may_be_the_task(job, run.cause.as_ref()?);
    tracing::debug!(check = job.id, on_base = ?on_base.map(|base| &base.cause), is_the_machines, "compared with the base");
    if is_the_machines {
        return obstacles::unavailable(run, count.inventory());
    }
    let mut finding = obstacles::broken(run, count.inventory())?;
    // A service's log is no secret, but the output of a held-out check is.
    if job.check.held_out.is_some() && run.failed_service.is_none() {
        finding.detail = None;
    }
    Some(finding)
}

/// Counts every failed test as passed, and returns what they were.
fn count_as_passed(count: &mut Count) -> Vec<TestResult> {
    let Count::Counted(inventory) = count else { return Vec::new() };
    let failures = inventory.failures().cloned().collect();
    for test in inventory.tests.iter_mut().filter(|test| test.outcome.is_failure()) {
        (test.outcome, test.retries) = (TestOutcome::Passed, 0);
    }
    failures
}

/// Whether something failed that passed on the base. A timeout is too slow to repeat.
fn deserves_rerun(job: &Job, first: &Execution, base: Option<&Inventory>, base_exit_was_right: bool) -> bool {
    let inventory = first.count.inventory().filter(|_| job.check.expected_exit == 0);
    if !matches!(first.run.exit, Exit::Code(_))
        || inventory.is_some_and(|now| !now.foreign_imports.is_empty())
    {
        return false;
    }
    match inventory.zip(base).filter(|(now, _)| now.failures().next().is_some()) {
        Some((now, base)) => {
            let before = Before::new(base, now);
            now.failures().any(|test| before.passed(test))
        }
        None => !first.run.passed && base_exit_was_right,
    }
}

fn lineage(
    job: &Job,
    candidate: &Candidate,
    base: Option<&Inventory>,
    now: Option<&Inventory>,
    reconciled: &Reconciled,
) -> Result<Lineage> {
    let mut lineage = Lineage::default();
    if reconciled.faults.is_empty() {
        return Ok(lineage);
    }
    base.into_iter().for_each(|base| lineage.follow(base));
    let earlier = candidate.earlier.iter().filter_map(|cycle| cycle.checked.as_ref());
    for run in earlier.filter_map(|checked: &Checked| checked.commands.iter().find(|run| run.id == job.id)) {
        // Without an earlier inventory, a renamed test only starts its count of corrections again.
        if !is_lost(run) {
            inventory_of(run)?.iter().for_each(|inventory| lineage.follow(inventory));
        }
    }
    now.into_iter().for_each(|now| lineage.follow(now));
    Ok(lineage)
}
