//! Runs the contract's commands on a commit, and compares a candidate's results with the base's.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    assessment::{Baseline, Checked},
    command::CommandRun,
    finding::{Effect, Finding, Layer, Severity},
    id::CommitId,
    row::{Evidence, Row, Status},
    rule::Rule,
    text::{code_span, slug},
};
use vouchsafe_formats::contract::blind_check;
use vouchsafe_host::{error::Result, site::SiteRole};

use super::{
    criterion::{self, Judged},
    execution::Job,
    held_out::HELD_OUT_SITE,
    inventories, linting,
};
use crate::{
    context::{Candidate, CheckContext},
    environment,
};

/// The checking worktree. The baseline runs there first, which also warms its build folder.
pub const CHECK_SITE: &str = "check";

/// One run of all the commands on one commit.
#[derive(Default)]
pub(super) struct Round {
    pub failed_setup: Option<CommandRun>,
    pub judged: Vec<Judged>,
    empty_submodules: Vec<PathBuf>,
}

/// How a round goes through the commands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    AsWritten,
    /// Linters come first, and an obstacle ends the round, since the first turn is waiting.
    Early,
}

/// `make_quiet` ends whatever runs beside the commands, and says whether anything did.
pub fn check(
    context: &CheckContext,
    candidate: &Candidate,
    make_quiet: &dyn Fn() -> bool,
) -> Result<Checked> {
    let logs = context.cycle_logs(candidate.cycle);
    let round = run_round(
        context,
        &candidate.snapshot.commit,
        &logs,
        Order::AsWritten,
        |_| Ok(None),
        |job, removed| {
            (context.announce)(&format!("checking {} {}", job.id, code_span(&job.check.command)));
            criterion::on_candidate(job, candidate, removed, make_quiet)
        },
    )?;
    let mut checked =
        Checked { findings: submodule_findings(context, candidate, &round), ..Checked::default() };
    checked.findings.extend(round.failed_setup.iter().map(|run| setup_finding(run, candidate.baseline)));
    checked.findings.extend(blind_checks(context));
    for (criterion, _) in context.frozen.contract.all_checks() {
        let row = Row { id: criterion.id.clone(), text: criterion.text.clone(), ..Row::default() };
        checked.rows.push(match round.judged.iter().find(|judged| judged.run.id == criterion.id) {
            Some(judged) => row_of(row, judged),
            None => Row { reason: "set-up failed".into(), ..row },
        });
    }
    checked.commands.extend(round.failed_setup);
    for Judged { run, findings } in round.judged {
        checked.commands.push(run);
        checked.findings.extend(findings);
    }
    Ok(checked)
}

/// The user was warned of these at the start, and whoever reads the verdict should know too.
fn blind_checks<'a>(context: &'a CheckContext) -> impl Iterator<Item = Finding> + 'a {
    context.frozen.contract.checks().filter_map(|(criterion, check)| {
        let warning = blind_check(&criterion.id, &check.command)?;
        let message = format!("{}.", warning.message);
        let finding =
            Finding::new(Layer::Deterministic, Effect::Note, Rule::BlindCheck, &criterion.id, message);
        Some(
            finding
                .with_severity(Severity::Warning)
                .with_action(format!("In the contract, {}.", warning.hint?)),
        )
    })
}

fn row_of(row: Row, Judged { run, findings }: &Judged) -> Row {
    let status = if findings.iter().any(|finding| finding.effect.is_defect()) {
        Status::Fail
    } else if run.passed {
        Status::Pass
    } else {
        Status::Unknown
    };
    let tests =
        run.tests.as_ref().map(|tests| format!("; {} of {} tests passed", tests.passed, tests.discovered));
    let reason = format!("{}{}", run.exit, tests.unwrap_or_default());
    Row { status, reason, evidence: vec![Evidence::observed_check(&run.id)], ..row }
}

/// `known` gives the results that need no worktree. It may spare the checkout and set-up.
pub(super) fn run_round(
    context: &CheckContext,
    commit: &CommitId,
    logs: &Path,
    order: Order,
    known: impl Fn(&Job) -> Result<Option<Judged>>,
    run: impl Fn(&Job, &[PathBuf]) -> Result<Judged>,
) -> Result<Round> {
    let mut round = Round::default();
    for (name, is_held_out) in [(CHECK_SITE, false), (HELD_OUT_SITE, true)] {
        let numbered = (1..).zip(context.frozen.contract.all_checks());
        let mut checks: Vec<_> =
            numbered.filter(|(_, (criterion, _))| criterion.is_held_out() == is_held_out).collect();
        if checks.is_empty() {
            continue;
        }
        if order == Order::Early {
            checks.sort_by_key(|(_, (_, check))| {
                !linting::is_linter(context.frozen.toolchains(), &check.command)
            });
        }
        let site = context.workspace.site(name, SiteRole::Checks)?;
        let logs = if is_held_out { logs.join(name) } else { logs.to_owned() };
        // What earlier commands made, and later ones did not get.
        let (mut removed, mut is_set_up) = (Vec::new(), false);
        for (number, (criterion, check)) in checks {
            let log = logs.join(format!("check-{number}-{}.log", slug(&criterion.id)));
            let job =
                Job { context, site: &site, commit, id: &criterion.id, check, log: &log, mutant_time: None };
            if let Some(judged) = known(&job)? {
                inventories::preserve(&judged.run)?;
                round.judged.push(judged);
                continue;
            }
            if !std::mem::replace(&mut is_set_up, true) {
                round.empty_submodules = site.check_out(commit)?.empty_submodules;
                round.failed_setup = environment::set_up(context, &site, commit, &logs)?;
                if round.failed_setup.is_some() {
                    return Ok(round);
                }
            } else if !is_held_out {
                removed.extend(site.check_out(commit)?.removed);
            }
            let judged = run(&job, &removed);
            if is_held_out {
                site.check_out(commit)?;
            }
            let judged = judged?;
            inventories::preserve(&judged.run)?;
            let is_last = order == Order::Early && judged.is_blocked();
            round.judged.push(judged);
            if is_last {
                return Ok(round);
            }
        }
    }
    Ok(round)
}

fn setup_finding(run: &CommandRun, baseline: &Baseline) -> Finding {
    if baseline.commands.iter().any(|base| base.id == run.id && base.command == run.command) {
        return environment::failed_setup(run);
    }
    let command = code_span(&run.command);
    Finding::new(
        Layer::Deterministic,
        Effect::Rejects,
        Rule::SetupBroken,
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
            Finding::new(Layer::Deterministic, Effect::Rejects, Rule::SubmoduleCommit, name, message)
                .with_action("Put the submodule back on its recorded commit. Work inside a submodule cannot be delivered.")
        } else {
            let message = format!("The submodule {} was empty during the checks.", code_span(&name));
            Finding::new(Layer::Deterministic, Effect::Note, Rule::SubmoduleEmpty, name, message)
                .with_severity(Severity::Warning)
                .with_action("If the checks need it, run `git submodule update --init --recursive` first.")
        }
    };
    round.empty_submodules.iter().map(finding).collect()
}
