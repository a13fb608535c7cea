//! `vouchsafe land`

use serde_json::{Value, json};
use vouchsafe_core::{
    forge::Proposal,
    text::{list, one_line},
};
use vouchsafe_supervisor::{
    NewRun,
    landing::{LandOutcome, LandReport, LandRequest, NotTried, Refusal, RunName, land, send_back},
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
    /// Give a conflict or a new failure back to the generator, as a new run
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
    let report = land(context, &request, &cancel, &|what| terminal::say(QUIET, &one_line(what, 160)))?;
    show(&report, &args);
    let mut status = Status::Success;
    for (run, outcome) in &report.outcomes {
        let LandOutcome::Refused(refusal) = outcome else { continue };
        status = Status::Rejected;
        if !args.send_back {
            continue;
        }
        match send_back(context, &report.branch, &run.id, refusal)? {
            Some(NewRun::Started(run)) => {
                driving::announce(&run.state());
                let output = Output { json: args.json, ..Output::default() };
                if driving::finish(context, *run, &cancel, &output)? == Status::Stopped {
                    return Ok(Status::Stopped);
                }
            }
            Some(NewRun::Spent(earlier)) => {
                terminal::warning(&format!("run {} has spent this contract's cycles", earlier.id));
                terminal::hint(&format!("vouchsafe resume {} --add-cycles N", earlier.id));
            }
            None => {}
        }
    }
    Ok(status)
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
        match args.json {
            true => terminal::json(&object(run, outcome, &report.branch)),
            false => terminal::out(&describe(run, outcome, &report.branch, args)),
        }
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
        let onto = args.onto.as_ref().map(|branch| format!(" --onto {branch}")).unwrap_or_default();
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
