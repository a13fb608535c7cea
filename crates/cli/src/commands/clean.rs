//! `vouchsafe clean`

use indicatif::HumanBytes;
use vouchsafe_core::{
    span::Span,
    text::{count, one_line},
};
use vouchsafe_supervisor::clean::{CleanRequest, Item, Removal, clean};

use crate::{context::Context, exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The runs or queues to clean [default: all of this repository]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Remove it. Without this, only show what would go
    #[arg(long, short)]
    yes: bool,
    /// Delete runs whose work has not landed too, with their commits, branches and counters
    #[arg(long)]
    unlanded: bool,
    /// As --unlanded, and delete the journals and reports of landed runs, kept verdicts and plans too
    #[arg(long)]
    everything: bool,
    /// Leave runs that were active in this time, such as 7d
    #[arg(long, value_name = "TIME")]
    older_than: Option<Span>,
    /// The runs of every repository
    #[arg(long, conflicts_with = "runs")]
    all: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let request = CleanRequest {
        names: args.runs,
        remove: args.yes,
        unlanded: args.unlanded,
        everything: args.everything,
        older_than: args.older_than,
        all_repositories: args.all,
    };
    let report = clean(context, &request)?;
    report.items.iter().for_each(|item| terminal::out(&describe(item)));
    let freed = HumanBytes(report.items.iter().map(|item| item.bytes).sum());
    if report.items.iter().all(|item| item.removal == Removal::Nothing) {
        terminal::out("Nothing to remove.");
    } else if request.remove {
        terminal::out(&format!("Freed {freed}."));
    } else {
        terminal::out(&format!("That would free {freed}. Nothing was removed: add --yes to do it."));
    }
    if report.unlanded_kept > 0 {
        let runs = count(report.unlanded_kept, "run");
        terminal::out(&format!("The unlanded work of {runs} is kept. --unlanded deletes it too."));
    }
    Ok(Status::Success)
}

fn describe(item: &Item) -> String {
    let title = item.title.as_ref().map(|title| format!("  {}", one_line(title, 60))).unwrap_or_default();
    let what = match item.removal {
        Removal::Nothing => return format!("{}{title}\n  still running, so it is left alone", item.name),
        Removal::Logs => "worktrees, logs and cycle refs (the report stays)",
        Removal::CheckingWorktrees => "checking worktrees (the work stays)",
        Removal::UnlandedRun => "the whole run, with work that has NOT landed",
        Removal::LandedRun => "the whole run, with its report",
        Removal::IdleWorktrees => "warm worktrees that no run uses",
        Removal::QueueLogs => "debug logs (the journal and digest stay)",
        Removal::Queue => "the queue's journal and digest; it cannot be resumed",
        Removal::Leftover => "left behind by a command that was killed",
        Removal::Caches => "package caches, which the next run fills again",
        Removal::Records => "kept verdicts, logs and other records",
    };
    let left_out = if item.with_left_out { ", the files that stayed out of its commit" } else { "" };
    let branches = match &item.branches[..] {
        [] => String::new(),
        [branch] => format!(", and the branch {branch}"),
        several => format!(", and the branches {}", several.join(", ")),
    };
    format!("{}{title}\n  {}: {what}{left_out}{branches}", item.name, HumanBytes(item.bytes))
}
