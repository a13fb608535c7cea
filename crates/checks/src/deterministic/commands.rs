//! Runs the contract's commands on the base and on a candidate, and compares the results.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    assessment::{Baseline, Checked},
    command::CommandRun,
    finding::{Effect, Finding, Layer, Owner, Severity},
    id::Oid,
    row::{Evidence, Row, Status},
    text::{code_span, slug},
};
use vouchsafe_host::{error::Result, site::SiteRole};

use super::{
    Job,
    held_out::HELD_OUT_SITE,
    trial::{self, Trial},
    web::outage,
};
use crate::{Candidate, CheckContext, environment};

/// The checking worktree. The baseline runs there first, which also warms its build folder.
pub const CHECK_SITE: &str = "check";

/// One run of all the commands on one commit.
#[derive(Default)]
struct Round {
    failed_setup: Option<CommandRun>,
    trials: Vec<Trial>,
    empty_submodules: Vec<PathBuf>,
}

pub fn baseline(context: &CheckContext) -> Result<Baseline> {
    let round = run_round(context, &context.spec.base, &context.baseline_logs(), |job| {
        outage::on_base(job, trial::on_base(job)?)
    })?;
    let findings = round.failed_setup.iter().map(environment::failed_setup).collect();
    let mut baseline = Baseline { commands: round.failed_setup.into_iter().collect(), findings };
    for Trial { run, findings } in round.trials {
        baseline.commands.push(run);
        baseline.findings.extend(findings);
    }
    Ok(baseline)
}

pub fn check(context: &CheckContext, candidate: &Candidate) -> Result<Checked> {
    let logs = context.cycle_logs(candidate.cycle);
    let round = run_round(context, &candidate.snapshot.commit, &logs, |job| {
        (context.announce)(&format!("checking {} {}", job.id, code_span(&job.check.command)));
        outage::on_candidate(job, candidate.baseline.of(job.id), trial::on_candidate(job, candidate)?)
    })?;
    let mut checked =
        Checked { findings: submodule_findings(context, candidate, &round), ..Checked::default() };
    checked.findings.extend(round.failed_setup.iter().map(|run| setup_finding(run, candidate.baseline)));
    for (criterion, _) in context.frozen.contract.all_checks() {
        let row = Row { id: criterion.id.clone(), text: criterion.text.clone(), ..Row::default() };
        checked.rows.push(match round.trials.iter().find(|trial| trial.run.id == criterion.id) {
            Some(trial) => settle(row, trial),
            None => Row { reason: "set-up failed".into(), ..row },
        });
    }
    checked.commands.extend(round.failed_setup);
    for Trial { run, findings } in round.trials {
        checked.commands.push(run);
        checked.findings.extend(findings);
    }
    Ok(checked)
}

fn settle(row: Row, Trial { run, findings }: &Trial) -> Row {
    let status = match findings.iter().any(|finding| finding.effect.is_defect()) {
        true => Status::Fail,
        false if run.passed => Status::Pass,
        false => Status::Unknown,
    };
    let tests =
        run.tests.as_ref().map(|tests| format!("; {} of {} tests passed", tests.passed, tests.discovered));
    let reason = format!("{}{}", run.exit, tests.unwrap_or_default());
    Row { status, reason, evidence: vec![Evidence::observed_check(&run.id)], ..row }
}

fn run_round(
    context: &CheckContext,
    commit: &Oid,
    logs: &Path,
    run: impl Fn(&Job) -> Result<Trial>,
) -> Result<Round> {
    let mut round = Round::default();
    for (name, is_held_out) in [(CHECK_SITE, false), (HELD_OUT_SITE, true)] {
        let numbered = (1..).zip(context.frozen.contract.all_checks());
        let checks: Vec<_> =
            numbered.filter(|(_, (criterion, _))| criterion.is_held_out() == is_held_out).collect();
        if checks.is_empty() {
            continue;
        }
        let site = context.workspace.site(name, SiteRole::Checks)?;
        let logs = if is_held_out { logs.join(name) } else { logs.to_owned() };
        round.empty_submodules = site.check_out(commit)?.empty_submodules;
        round.failed_setup = environment::set_up(context, &site, commit, &logs)?;
        if round.failed_setup.is_some() {
            break;
        }
        // What earlier commands made, and later ones did not get.
        let mut removed = Vec::new();
        for (at, (number, (criterion, check))) in checks.into_iter().enumerate() {
            if at > 0 && !is_held_out {
                removed.extend(site.check_out(commit)?.removed);
            }
            let log = logs.join(format!("check-{number}-{}.log", slug(&criterion.id)));
            let trial = run(&Job { context, site: &site, commit, id: &criterion.id, check, log: &log });
            if is_held_out {
                site.check_out(commit)?;
            }
            round.trials.push(blame_the_plan(trial?, &removed));
        }
    }
    Ok(round)
}

/// A command that names what an earlier one made fails through the contract's fault.
fn blame_the_plan(mut trial: Trial, removed: &[PathBuf]) -> Trial {
    let needed =
        removed.iter().map(|path| path.to_string_lossy()).find(|path| trial.run.command.contains(&**path));
    if let Some((path, finding)) =
        needed.zip(trial.findings.iter_mut().find(|finding| finding.rule() == "check-failed"))
    {
        finding.owner = Owner::Plan;
        finding.message += &format!(
            " An earlier command made {}, but each starts from a clean checkout: the contract has to join the two with `&&`.",
            code_span(&path)
        );
    }
    trial
}

fn setup_finding(run: &CommandRun, baseline: &Baseline) -> Finding {
    if baseline.commands.iter().any(|base| base.id == run.id && base.command == run.command) {
        return environment::failed_setup(run);
    }
    let command = code_span(&run.command);
    Finding::new(
        Layer::Deterministic,
        Effect::Rejects,
        "setup-broken",
        "setup",
        format!("{command} {}. It worked on the base.", run.exit),
    )
    .with_detail(&run.excerpt)
    .with_action(format!(
        "Make {command} work again in a fresh checkout: look at your changes to manifests and lockfiles."
    ))
}

fn submodule_findings(context: &CheckContext, candidate: &Candidate, round: &Round) -> Vec<Finding> {
    let finding = |path: &PathBuf| {
        let name = path.to_string_lossy();
        let is_moved = candidate
            .changes
            .iter()
            .any(|change| change.new.as_ref().is_some_and(|entry| entry.path == *path));
        if is_moved && !context.spec.is_verify() {
            let message = format!(
                "The submodule {} points at a commit that the repository does not have.",
                code_span(&name)
            );
            Finding::new(Layer::Deterministic, Effect::Rejects, "submodule-commit", name, message)
                .with_action("Put the submodule back on its recorded commit. Work inside a submodule cannot be delivered.")
        } else {
            let message = format!("The submodule {} was empty during the checks.", code_span(&name));
            Finding::new(Layer::Deterministic, Effect::Note, "submodule-empty", name, message)
                .with_severity(Severity::Warning)
                .with_action("If the checks need it, run `git submodule update --init --recursive` first.")
        }
    };
    round.empty_submodules.iter().map(finding).collect()
}
