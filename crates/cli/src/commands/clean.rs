//! `vouchsafe clean`

use indicatif::HumanBytes;
use vouchsafe_core::{
    span::Span,
    text::{count, one_line},
};
use vouchsafe_host::store::RunFolder;
use vouchsafe_supervisor::tidy::{Standing, Sweep};

use crate::{context::Context, exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The runs to clean [default: all of this repository]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Remove it. Without this, only show what would go
    #[arg(long, short)]
    yes: bool,
    /// Delete runs whose work has not landed too, with their commits, branches and counters
    #[arg(long)]
    unlanded: bool,
    /// Leave runs that were active in this time, such as 7d
    #[arg(long, value_name = "TIME")]
    older_than: Option<Span>,
    /// The runs of every repository
    #[arg(long, conflicts_with = "runs")]
    all: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let (mut freed, mut swept, mut kept) = (0, 0, 0);
    for folder in chosen(context, &args)? {
        let sweep = Sweep::plan(&context.store, folder, args.unlanded)?;
        kept += usize::from(sweep.standing == Standing::Unlanded);
        let name = format!("{}  {}", sweep.folder.id, one_line(&sweep.title, 60));
        if sweep.standing == Standing::Running || (args.yes && !sweep.is_empty() && !sweep.carry_out()?) {
            terminal::out(&format!("{name}\n  still running, so it is left alone"));
        } else if !sweep.is_empty() {
            terminal::out(&format!("{name}\n  {}: {}", HumanBytes(sweep.bytes), describe(&sweep)));
            (freed, swept) = (freed + sweep.bytes, swept + 1);
        }
    }
    terminal::out(&match (swept, args.yes) {
        (0, _) => "Nothing to remove.".into(),
        (_, true) => format!("Freed {}.", HumanBytes(freed)),
        (_, false) => {
            format!("That would free {}. Nothing was removed: add --yes to do it.", HumanBytes(freed))
        }
    });
    if kept > 0 {
        terminal::out(&format!(
            "The unlanded work of {} is kept. --unlanded deletes it too.",
            count(kept, "run")
        ));
    }
    Ok(Status::Success)
}

fn chosen(context: &Context, args: &Args) -> Result<Vec<RunFolder>> {
    let store = &context.store;
    let mut folders = match &args.runs[..] {
        [] if args.all => store.all_runs().iter().map(|id| store.run(id)).collect(),
        [] => store.runs_of(&context.repo()?)?.iter().map(|id| store.run(id)).collect(),
        names => names.iter().map(|name| store.find(name)).collect::<Result<Vec<_>, _>>()?,
    };
    let limit = args.older_than.map(|span| jiff::Timestamp::now() - span.0);
    folders.retain(|folder| folder.last_activity().is_some_and(|at| limit.is_none_or(|limit| at < limit)));
    Ok(folders)
}

fn describe(sweep: &Sweep) -> String {
    let what = match sweep.standing {
        Standing::Settled => "worktrees and logs (the report stays)",
        Standing::Discarded => "the whole run, with work that has NOT landed",
        Standing::Unlanded | Standing::Running => "checking worktrees (the work stays)",
    };
    sweep.branch.as_ref().map_or(what.into(), |(branch, _)| format!("{what}, and the branch {branch}"))
}
