//! `vouchsafe land`

use std::collections::BTreeSet;

use serde_json::{Value, json};
use vouchsafe_core::{
    forge::Proposal,
    text::{list, one_line},
};
use vouchsafe_host::cancel::Cancel;
use vouchsafe_supervisor::{
    NewRun,
    landing::{LandOutcome, LandReport, LandRequest, NotTried, Refusal, RunName, land, send_back},
    rework::UNATTENDED_CYCLES,
};

use crate::{
    context::Context,
    driving,
    exit::Status,
    failure::{Failure, Result},
    output::Output,
    terminal::{self, QUIET},
};

const SHOWN_FINDINGS: usize = 5;

#[derive(clap::Args, Default)]
pub struct Args {
    /// The runs to land: all of them, or none. A queue's id is --passed for its runs [default: the latest run]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Land all accepted work that combines and passes, in dependency order, and list the rest
    #[arg(long, conflicts_with = "runs")]
    passed: bool,
    /// The branch to land on [default: the one that is checked out]
    #[arg(long, value_name = "BRANCH")]
    onto: Option<String>,
    /// Push, and open a pull request through `gh`, in place of moving the branch
    #[arg(long)]
    pr: bool,
    /// Open it as a draft
    #[arg(long, requires = "pr")]
    draft: bool,
    /// The commit's message [default: a subject in the style of the branch, and the task]
    #[arg(long, short, value_name = "TEXT", value_parser = crate::options::words, conflicts_with = "passed")]
    message: Option<String>,
    /// Give a conflict or a new failure back to the generator, as a new run. With --passed, land that too
    #[arg(long, conflicts_with = "pr")]
    send_back: bool,
    /// Print one JSON object per run on stdout
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    if args.send_back && args.runs.len() > 1 {
        return Err(Failure::input(
            "--send-back cannot tell which of several runs is at fault",
            "name one, or use --passed",
        ));
    }
    let request = LandRequest {
        runs: args.runs.clone(),
        passed: args.passed,
        onto: args.onto.clone(),
        as_pull_request: args.pr,
        is_draft: args.draft,
        message: args.message.clone(),
    };
    let cancel = context.cancel_on_signals()?;
    let try_to_land = || land(context, &request, &cancel, &|what| terminal::say(QUIET, &one_line(what, 160)));
    let is_queue = matches!(&args.runs[..], [name] if context.queue_named(name)?.is_some());
    if args.send_back && (args.passed || is_queue) {
        return land_and_fix(context, &args, &cancel, try_to_land);
    }
    let report = try_to_land()?;
    show(&report, &args);
    for (run, refusal) in refusals(&report).filter(|_| args.send_back) {
        let sent = send_back(context, &report.branch, &run.id, refusal, None)?;
        if drive(context, sent, &args, &cancel)? == Status::Stopped {
            return Ok(Status::Stopped);
        }
    }
    Ok(status(&report))
}

/// Each fix lands before the next task is sent back, so that no two fixes conflict. A task is sent back once.
fn land_and_fix(
    context: &Context,
    args: &Args,
    cancel: &Cancel,
    try_to_land: impl Fn() -> Result<LandReport>,
) -> Result<Status> {
    let mut sent_back = BTreeSet::new();
    'landing: loop {
        let report = try_to_land()?;
        for (run, refusal) in refusals(&report).filter(|(_, refusal)| refusal.is_fixable) {
            if !sent_back.insert(context.store.run(&run.id).state()?.spec.counter_key) {
                continue;
            }
            terminal::say(
                terminal::PLAIN,
                &format!("Sending back {}: {}", name(run), one_line(&refusal.reason, 600)),
            );
            let sent = send_back(context, &report.branch, &run.id, refusal, Some(UNATTENDED_CYCLES))?;
            let status = drive(context, sent, args, cancel)?;
            if matches!(status, Status::Success | Status::Stopped) {
                let landed = report.outcomes.iter().filter(|(_, it)| !matches!(it, LandOutcome::Refused(_)));
                landed.for_each(|(run, outcome)| show_outcome(run, outcome, &report.branch, args));
                if status == Status::Stopped {
                    return Ok(status);
                }
                continue 'landing;
            }
        }
        show(&report, args);
        return Ok(status(&report));
    }
}

fn refusals(report: &LandReport) -> impl Iterator<Item = (&RunName, &Refusal)> {
    report.outcomes.iter().filter_map(|(run, outcome)| match outcome {
        LandOutcome::Refused(refusal) => Some((run, refusal)),
        _ => None,
    })
}

fn status(report: &LandReport) -> Status {
    if refusals(report).next().is_some() { Status::Rejected } else { Status::Success }
}

fn drive(context: &Context, sent_back: Option<NewRun>, args: &Args, cancel: &Cancel) -> Result<Status> {
    match sent_back {
        Some(NewRun::Started(run)) => {
            driving::announce(&run.state());
            return driving::finish(context, *run, cancel, &Output { json: args.json, ..Output::default() });
        }
        Some(NewRun::Spent(earlier)) => {
            terminal::warning(&format!("run {} has spent this contract's cycles", earlier.id));
            terminal::hint(&format!("vouchsafe resume {} --add-cycles 2", earlier.id));
        }
        None => {}
    }
    Ok(Status::Rejected)
}

fn show_outcome(run: &RunName, outcome: &LandOutcome, branch: &str, args: &Args) {
    match args.json {
        true => terminal::json(&object(run, outcome, branch)),
        false => terminal::out(&describe(run, outcome, branch, args)),
    }
}

/// Does what `land RUN... --pr` does.
pub fn propose(context: &Context, runs: Vec<String>, proposal: Proposal, json: bool) -> Result<Status> {
    let Proposal { onto, draft } = proposal;
    run(context, Args { runs, onto: Some(onto), pr: true, draft, json, ..Args::default() })
}

fn show(report: &LandReport, args: &Args) {
    if report.outcomes.is_empty() {
        terminal::say(terminal::PLAIN, "No accepted work waits to land.");
    }
    for (run, outcome) in &report.outcomes {
        show_outcome(run, outcome, &report.branch, args);
    }
    // Accepted work is never left to an "and 3 more".
    for (why, heading, most) in [
        (NotTried::Replaced, "Replaced by a later run of the same task, so not tried", usize::MAX),
        (
            NotTried::BranchDeleted,
            "Its branch was deleted, so not tried (`land RUN` still lands it)",
            usize::MAX,
        ),
        (NotTried::Undone, "Landed and then undone, so not tried (`land RUN` lands it again)", usize::MAX),
        (NotTried::NotAccepted, "Not accepted, so not tried", 10),
    ] {
        let names: Vec<_> =
            report.not_tried.iter().filter(|(_, own)| *own == why).map(|(run, _)| name(run)).collect();
        if !names.is_empty() {
            terminal::say(terminal::PLAIN, &format!("{heading}: {}", list(&names, most)));
        }
    }
}

fn name(run: &RunName) -> String {
    let overruled = if run.is_overruled { ", accepted by a person" } else { "" };
    let title = run.title.as_deref().unwrap_or("A run that cannot be read");
    format!("{} ({}{overruled})", one_line(title, 72), run.id)
}

fn describe(run: &RunName, outcome: &LandOutcome, branch: &str, args: &Args) -> String {
    let name = name(run);
    let refusal = match outcome {
        LandOutcome::Landed(commit) => return format!("Landed on {branch} as {}: {name}", commit.short()),
        LandOutcome::AlreadyThere => return format!("Already on {branch}: {name}"),
        LandOutcome::Proposed(address) => return format!("Proposed: {name}\n  {address}"),
        LandOutcome::Refused(refusal) => refusal,
    };
    let mut lines =
        vec![format!("Not landed: {name}"), format!("  Why:  {}", one_line(&refusal.reason, 600))];
    for finding in refusal.findings.iter().take(SHOWN_FINDINGS) {
        lines.push(format!("  - {}", one_line(&finding.message, 300)));
        lines.extend(
            finding
                .detail
                .iter()
                .flat_map(|detail| detail.lines().take(12))
                .map(|line| format!("    | {line}")),
        );
    }
    lines.extend(refusal.hint.as_ref().map(|hint| format!("  Hint: {hint}")));
    if refusal.is_fixable && !args.send_back {
        let which = if args.runs.len() > 1 { "--passed".into() } else { run.id.to_string() };
        let onto = args
            .onto
            .as_ref()
            .map(|branch| format!(" --onto {}", vouchsafe_report::quoted(branch)))
            .unwrap_or_default();
        let first = if args.pr { format!("pull {branch}, then ") } else { String::new() };
        lines
            .push(format!("  To have the generator fix it: {first}vouchsafe land {which}{onto} --send-back"));
    }
    lines.join("\n")
}

fn object(run: &RunName, outcome: &LandOutcome, branch: &str) -> Value {
    let mut object = match outcome {
        LandOutcome::Landed(commit) => json!({"result": "landed", "commit": commit}),
        LandOutcome::AlreadyThere => json!({"result": "already_there"}),
        LandOutcome::Proposed(address) => json!({"result": "proposed", "url": address}),
        LandOutcome::Refused(Refusal { reason, hint, findings, .. }) => {
            json!({"result": "refused", "reason": reason, "hint": hint, "findings": findings})
        }
    };
    object["schema_version"] = 1.into();
    object["run"] = json!(run.id);
    object["branch"] = branch.into();
    object
}
