//! Runs the contract's commands on the base and on a candidate, and compares the results.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    assessment::{Baseline, Checked},
    command::{CommandRun, Exit},
    contract::{Check, Criterion},
    finding::{Effect, Finding, Layer, Owner, Severity},
    id::{Oid, short_digest},
    row::{Evidence, Row, Status},
    text::{code_span, slug},
};
use vouchsafe_host::{
    error::Result,
    site::{Site, Tenant},
};

use crate::{Bench, Candidate, environment, output::with_excerpt};

/// The checking worktree. The baseline runs there first, which also warms its build folder.
pub const CHECK_SITE: &str = "check";

/// One run of all the commands on one commit.
#[derive(Default)]
struct Round {
    failed_setup: Option<CommandRun>,
    runs: Vec<CommandRun>,
    empty_submodules: Vec<PathBuf>,
    /// What earlier commands of this round made, and later ones did not get.
    removed: Vec<PathBuf>,
}

pub fn baseline(bench: &Bench) -> Result<Baseline> {
    let round = run_round(bench, &bench.spec.base, &bench.baseline_logs(), |_| {})?;
    let mut findings: Vec<_> = round.failed_setup.iter().map(environment::failed_setup).collect();
    for run in &round.runs {
        let missing = environment::missing_tool(bench, run);
        findings.extend(missing.map(|tool| environment::missing(&run.id, &tool).with_detail(&run.excerpt)));
    }
    Ok(Baseline { commands: round.failed_setup.into_iter().chain(round.runs).collect(), findings })
}

pub fn check(bench: &Bench, candidate: &Candidate) -> Result<Checked> {
    let announce =
        |criterion: &Criterion| (bench.announce)(&format!("checking {} {}", criterion.id, criterion.text));
    let round = run_round(bench, &candidate.snapshot.commit, &bench.cycle_logs(candidate.cycle), announce)?;
    let mut checked =
        Checked { findings: submodule_findings(bench, candidate, &round), ..Checked::default() };
    checked.findings.extend(round.failed_setup.iter().map(|run| setup_finding(run, candidate.baseline)));
    for (criterion, check) in bench.bar.contract.checks() {
        let mut row = Row {
            id: criterion.id.clone(),
            text: criterion.text.clone(),
            reason: "set-up failed".into(),
            ..Row::default()
        };
        if let Some(run) = round.runs.iter().find(|run| run.id == criterion.id) {
            let finding =
                (!run.passed).then(|| failure(bench, check, run, candidate.baseline.of(&run.id), &round));
            row.status = match &finding {
                None => Status::Pass,
                Some(finding) if finding.effect.is_defect() => Status::Fail,
                Some(_) => Status::Unknown,
            };
            (row.reason, row.evidence) = (run.exit.to_string(), vec![Evidence::observed_check(&run.id)]);
            checked.findings.extend(finding);
        }
        checked.rows.push(row);
    }
    checked.commands = round.failed_setup.into_iter().chain(round.runs).collect();
    Ok(checked)
}

fn run_round(bench: &Bench, commit: &Oid, logs: &Path, announce: impl Fn(&Criterion)) -> Result<Round> {
    if bench.bar.contract.checks().next().is_none() {
        return Ok(Round::default());
    }
    let site = bench.workspace.site(CHECK_SITE, Tenant::Checks)?;
    let mut round = Round { empty_submodules: site.check_out(commit)?.empty_submodules, ..Round::default() };
    round.failed_setup = environment::set_up(bench, &site, commit, logs)?;
    for (index, (criterion, check)) in
        bench.bar.contract.checks().enumerate().take_while(|_| round.failed_setup.is_none())
    {
        if index > 0 {
            round.removed.extend(site.check_out(commit)?.removed);
        }
        announce(criterion);
        let log = logs.join(format!("check-{}-{}.log", index + 1, slug(&criterion.id)));
        round.runs.push(run_check(bench, &site, commit, criterion, check, &log)?);
    }
    Ok(round)
}

fn run_check(
    bench: &Bench,
    site: &Site,
    commit: &Oid,
    criterion: &Criterion,
    check: &Check,
    log: &Path,
) -> Result<CommandRun> {
    let run = site.run(&criterion.id, &check.command, commit, log, bench.cancel)?;
    Ok(with_excerpt(CommandRun { passed: run.exit == Exit::Code(check.expected_exit), ..run }))
}

fn failure(
    bench: &Bench,
    check: &Check,
    run: &CommandRun,
    on_base: Option<&CommandRun>,
    round: &Round,
) -> Finding {
    let command = code_span(&check.command);
    let finding = |effect, rule, message| {
        Finding::new(Layer::Deterministic, effect, rule, &run.id, message).with_detail(&run.excerpt)
    };
    if let Exit::NotStarted(_) = run.exit {
        return finding(Effect::Unavailable, "check-not-started", format!("{command} {}.", run.exit));
    }
    if let Some(denied) = environment::denied(run, on_base) {
        return denied;
    }
    let base_lacks = |tool: &String| {
        on_base.is_none_or(|base| environment::missing_tool(bench, base).as_ref() == Some(tool))
    };
    if let Some(tool) = environment::missing_tool(bench, run).filter(base_lacks) {
        return environment::missing(&run.id, &tool).with_detail(&run.excerpt);
    }
    let how = match run.exit {
        Exit::TimedOut => format!("timed out after {}", bench.bar.settings.limits.check_timeout),
        _ if check.expected_exit != 0 => format!("{}, not {}", run.exit, check.expected_exit),
        _ => run.exit.to_string(),
    };
    let history = match on_base.map(|base| base.passed) {
        Some(true) => " It passed on the base, so this change broke it.",
        Some(false) => " It failed on the base too, and still has to pass.",
        None => "",
    };
    let mut finding = finding(Effect::Rejects, "check-failed", format!("{command} {how}.{history}"))
        .with_action(format!("Fix the cause of this failure, then run {command} to confirm."));
    finding.preexisting = on_base.is_some_and(|base| !base.passed);
    if !run.excerpt.is_empty() {
        // With no names of tests, the same complaint counts as the same failure. Timings differ in their digits.
        finding.tests = vec![format!(
            "{} {}",
            run.id,
            short_digest(run.excerpt.replace(|c: char| c.is_ascii_digit(), ""))
        )];
    }
    let needed =
        round.removed.iter().map(|path| path.to_string_lossy()).find(|path| check.command.contains(&**path));
    if let Some(path) = needed {
        finding.owner = Owner::Plan;
        finding.message += &format!(
            " An earlier command made {}, but each starts from a clean checkout: the contract has to join the two with `&&`.",
            code_span(&path)
        );
    }
    finding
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

fn submodule_findings(bench: &Bench, candidate: &Candidate, round: &Round) -> Vec<Finding> {
    let finding = |path: &PathBuf| {
        let name = path.to_string_lossy();
        let is_moved = candidate
            .changes
            .iter()
            .any(|change| change.new.as_ref().is_some_and(|entry| entry.path == *path));
        if is_moved && !bench.spec.is_verify() {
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
