//! `vouchsafe land`

use std::collections::BTreeSet;

use serde_json::{Value, json};
use vouchsafe_core::{
    state::RunState,
    text::{list, one_line},
};
use vouchsafe_host::{error::HostError, git::Repo, store::RunFolder};
use vouchsafe_supervisor::{
    Admission, admit,
    landing::{Fate, Lander, Refusal, Selection, Work},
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

#[derive(clap::Args)]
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
    let repo = context.repo()?;
    let branch = args.onto.clone().or(repo.current_branch()?).ok_or_else(|| {
        Failure::input("no branch is checked out", "switch to the branch to land on, or name it with --onto")
    })?;
    let pool = match &args.runs[..] {
        [] if args.passed => Some(context.runs()?),
        [name] if context.store.find_queue(name)?.is_some() => Some(context.runs_named(&args.runs)?),
        _ => None,
    };
    let works = match &pool {
        Some(pool) => {
            let unlanded = Work::unlanded(&context.store, &repo)?.into_iter();
            unlanded.filter(|work| pool.iter().any(|run| run.id == *work.id())).collect()
        }
        None => named(context, &repo, &args.runs)?,
    };
    if works.is_empty() {
        terminal::say(terminal::PLAIN, "No accepted work waits to land.");
        pool.iter().for_each(|pool| list_unaccepted(pool));
        return Ok(Status::Success);
    }
    let cancel = context.cancel_on_signals()?;
    let announce = |what: &str| terminal::say(QUIET, &one_line(what, 160));
    let lander =
        Lander { store: &context.store, repo: &repo, branch: &branch, cancel: &cancel, announce: &announce };
    let selection = if pool.is_some() { Selection::Passed } else { Selection::Named };
    let fates = if args.pr { lander.propose(&works)? } else { lander.land(&works, selection)? };
    for (work, fate) in &fates {
        match args.json {
            true => terminal::json(&object(work, fate, &branch)),
            false => terminal::out(&describe(work, fate, &branch, &args)),
        }
    }
    pool.iter().for_each(|pool| list_unaccepted(pool));
    let mut status = Status::Success;
    for (work, fate) in &fates {
        let Fate::Refused(refusal) = fate else { continue };
        status = Status::Rejected;
        if args.send_back && send_back(context, &lander, work, refusal, args.json)? == Some(Status::Stopped) {
            return Ok(Status::Stopped);
        }
    }
    Ok(status)
}

fn named(context: &Context, repo: &Repo, names: &[String]) -> Result<Vec<Work>> {
    let names: Vec<_> =
        if names.is_empty() { vec![None] } else { names.iter().map(|name| Some(name.as_str())).collect() };
    let own = context.store.runs_of(repo)?;
    let work = |name| {
        let folder = context.run(name)?;
        if !own.contains(&folder.id) {
            let hint = format!("land it from {}", folder.state()?.spec.repository.display());
            return Err(Failure::input(format!("run {} belongs to another repository", folder.id), hint));
        }
        Work::of(folder).map_err(|error| match error {
            HostError::Refused { .. } => Failure { status: Status::Rejected, ..error.into() },
            other => other.into(),
        })
    };
    names.into_iter().map(work).collect()
}

/// The contracts whose latest run left nothing to land.
fn list_unaccepted(runs: &[RunFolder]) {
    let mut seen = BTreeSet::new();
    let states = runs.iter().rev().filter_map(|run| run.state().ok()).filter(|state| !state.spec.is_verify());
    let latest = states.filter(|state| seen.insert(state.spec.counter_key.clone()));
    let names: Vec<_> = latest.filter(|state| state.accepted().is_none()).map(|state| name(&state)).collect();
    if !names.is_empty() {
        terminal::say(terminal::PLAIN, &format!("Not accepted, so not tried: {}", list(&names, 10)));
    }
}

fn name(state: &RunState) -> String {
    let overruled = if state.is_overruled() { ", accepted by a person" } else { "" };
    format!("{} ({}{overruled})", one_line(&state.spec.contract.title, 72), state.spec.id)
}

fn send_back(
    context: &Context,
    lander: &Lander,
    work: &Work,
    refusal: &Refusal,
    json: bool,
) -> Result<Option<Status>> {
    let Some((order, tree)) = lander.send_back(work, refusal)? else { return Ok(None) };
    let run = match admit(&context.store, order)? {
        Admission::Started(run) => run,
        Admission::Spent(earlier) => {
            terminal::warning(&format!("run {} has spent this contract's cycles", earlier.id));
            terminal::hint(&format!("vouchsafe resume {} --add-cycles N", earlier.id));
            return Ok(None);
        }
    };
    run.seed(tree)?;
    driving::announce(&run.state());
    driving::finish(context, *run, lander.cancel, &Output { json, ..Output::default() }).map(Some)
}

fn describe(work: &Work, fate: &Fate, branch: &str, args: &Args) -> String {
    let name = name(&work.state);
    let refusal = match fate {
        Fate::Landed(commit) => return format!("Landed on {branch} as {}: {name}", commit.short()),
        Fate::AlreadyThere => return format!("Already on {branch}: {name}"),
        Fate::Proposed(address) => return format!("Proposed: {name}\n  {}", address.trim()),
        Fate::Refused(refusal) => refusal,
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
    if refusal.mendable.is_some() && !args.send_back {
        let which = if args.runs.len() > 1 { "--passed".into() } else { work.id().to_string() };
        let onto = args.onto.as_ref().map(|branch| format!(" --onto {branch}")).unwrap_or_default();
        let first = if args.pr { format!("pull {branch}, then ") } else { String::new() };
        lines.push(format!(
            "  To have the generator mend it: {first}vouchsafe land {which}{onto} --send-back"
        ));
    }
    lines.join("\n")
}

fn object(work: &Work, fate: &Fate, branch: &str) -> Value {
    let mut object = match fate {
        Fate::Landed(commit) => json!({"result": "landed", "commit": commit}),
        Fate::AlreadyThere => json!({"result": "already_there"}),
        Fate::Proposed(address) => json!({"result": "proposed", "url": address.trim()}),
        Fate::Refused(Refusal { reason, hint, findings, .. }) => {
            json!({"result": "refused", "reason": reason, "hint": hint, "findings": findings})
        }
    };
    object["schema_version"] = 1.into();
    object["run"] = json!(work.id());
    object["branch"] = branch.into();
    object
}
