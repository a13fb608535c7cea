//! `vouchsafe clean`

use indicatif::HumanBytes;
use jiff::Timestamp;
use vouchsafe_core::{
    span::Span,
    text::{count, one_line},
};
use vouchsafe_host::{
    files,
    git::Repo,
    site::Pool,
    store::{QueueFolder, RunFolder},
};
use vouchsafe_supervisor::tidy::{self, Standing, Sweep};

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
    /// Leave runs that were active in this time, such as 7d
    #[arg(long, value_name = "TIME")]
    older_than: Option<Span>,
    /// The runs of every repository
    #[arg(long, conflicts_with = "runs")]
    all: bool,
}

impl Args {
    fn is_old_enough(&self, active_at: Timestamp) -> bool {
        self.older_than.is_none_or(|span| active_at < Timestamp::now() - span.0)
    }
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let (mut freed, mut swept, mut kept) = (0, 0, 0);
    let (going, ended): (Vec<_>, Vec<_>) =
        context.store.all_queues().into_iter().partition(QueueFolder::is_driven);
    let going: Vec<_> = going.iter().filter_map(|queue| queue.state().ok()).collect();
    for folder in chosen(context, &args)? {
        let sweep = Sweep::plan(&context.store, folder, &going, args.unlanded)?;
        kept += usize::from(sweep.standing == Standing::Unlanded);
        let name = format!("{}  {}", sweep.folder.id, one_line(&sweep.title, 60));
        if sweep.standing == Standing::Running || (args.yes && !sweep.is_empty() && !sweep.carry_out()?) {
            terminal::out(&format!("{name}\n  still running, so it is left alone"));
        } else if !sweep.is_empty() {
            terminal::out(&format!("{name}\n  {}: {}", HumanBytes(sweep.bytes), describe(&sweep)));
            (freed, swept) = (freed + sweep.bytes, swept + 1);
        }
    }
    for queue in ended.iter().filter(|queue| is_chosen(context, &args, queue)) {
        let idle = Pool::idle(&context.store, &queue.id);
        if !idle.is_empty() {
            let bytes = idle.iter().map(|path| tidy::size(path)).sum();
            if args.yes {
                drop(Pool::of_queue(&context.store, &queue.id)?);
            }
            terminal::out(&format!("{}\n  {}: worktrees that no task uses", queue.id, HumanBytes(bytes)));
            (freed, swept) = (freed + bytes, swept + 1);
        }
        if !args.unlanded {
            continue;
        }
        let bytes = tidy::size(&queue.path);
        if args.yes {
            let _held = queue.open(Default::default())?;
            if let Ok(repo) = Repo::discover(&queue.state()?.spec.repository) {
                repo.forget(&queue.id.git_ref(""))?;
            }
            files::remove(&queue.path)?;
        }
        terminal::out(&format!(
            "{}\n  {}: the queue's journal and digest; it cannot be resumed",
            queue.id,
            HumanBytes(bytes)
        ));
        (freed, swept) = (freed + bytes, swept + 1);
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
        names => context.runs_named(names)?,
    };
    folders.retain(|folder| folder.last_activity().is_some_and(|at| args.is_old_enough(at)));
    Ok(folders)
}

fn is_chosen(context: &Context, args: &Args, queue: &QueueFolder) -> bool {
    let Ok(state) = queue.state() else { return false };
    let is_named =
        |name: &String| context.store.find_queue(name).ok().flatten().is_some_and(|it| it.id == queue.id);
    let is_meant = match &args.runs[..] {
        [] => args.all || context.repo().is_ok_and(|repo| repo.root() == state.spec.repository),
        names => names.iter().any(is_named),
    };
    is_meant && args.is_old_enough(state.updated_at)
}

fn describe(sweep: &Sweep) -> String {
    let what = match sweep.standing {
        Standing::Settled => "worktrees and logs (the report stays)",
        Standing::Discarded => "the whole run, with work that has NOT landed",
        Standing::Unlanded | Standing::Running => "checking worktrees (the work stays)",
    };
    sweep.branch.as_ref().map_or(what.into(), |(branch, _)| format!("{what}, and the branch {branch}"))
}
