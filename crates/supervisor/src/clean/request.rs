//! Works out which runs and queues the user means, and cleans them.

use std::collections::BTreeSet;

use vouchsafe_core::{id::RunId, queue::QueueState};
use vouchsafe_host::{
    disk::size,
    files,
    git::Repo,
    store::{QueueFolder, RunFolder},
};

use super::{
    item::{CleanRequest, Item, Removal, changed_at, debug_logs},
    runs::RunCleanup,
    shared::{self, Cleaned},
};
use crate::{context::Context, failure::Result};

#[derive(Default)]
pub struct CleanReport {
    pub items: Vec<Item>,
    /// How many runs stay because their work has not landed.
    pub unlanded_kept: usize,
}

pub fn clean(context: &Context, request: &CleanRequest) -> Result<CleanReport> {
    let store = &context.store;
    let is_for_this_repository = request.names.is_empty() && !request.all_repositories;
    let repo = if is_for_this_repository { Some(context.repo()?) } else { context.repo().ok() };
    let listed = repo.as_ref().map_or(Ok(Vec::new()), |repo| store.runs_of(repo))?;
    let (running, ended): (Vec<_>, Vec<_>) = store.all_queues().into_iter().partition(QueueFolder::is_driven);
    let running: Vec<_> = running.iter().filter_map(|queue| queue.state().ok()).collect();
    let needed: BTreeSet<_> = running.iter().flat_map(QueueState::runs).collect();

    let (mut report, mut cleaned) = (CleanReport::default(), Cleaned::default());
    let mut unlanded = BTreeSet::new();
    for folder in chosen_runs(context, request, &listed)? {
        let (id, listed_in) = (folder.id.clone(), repo.as_ref().filter(|_| listed.contains(&folder.id)));
        let cleanup = RunCleanup::plan(store, request, folder, listed_in, needed.contains(&id))?;
        if cleanup.removal == Removal::CheckingWorktrees {
            report.unlanded_kept += 1;
            unlanded.insert(id.clone());
        }
        if cleanup.removal != Removal::Nothing && cleanup.is_empty() {
            continue;
        }
        let mut item = cleanup.item();
        if item.removal != Removal::Nothing && request.remove && !cleanup.carry_out()? {
            item = Item { title: item.title, ..Item::new(item.name, Removal::Nothing, 0) };
        }
        match item.removal {
            Removal::Logs => _ = cleaned.without_worktrees.insert(id),
            Removal::LandedRun | Removal::UnlandedRun => _ = cleaned.removed.insert(id),
            _ => {}
        }
        report.items.push(item);
    }
    let started_here = repo.as_ref().map_or(Ok(Vec::new()), Repo::runs_started_here)?;
    for queue in &ended {
        if is_chosen(context, request, queue, &started_here) {
            let listed_in = repo.as_ref().filter(|_| started_here.contains(&queue.id));
            report.items.extend(clean_queue(request, queue, listed_in, &unlanded)?);
        }
    }
    if request.names.is_empty() {
        report.items.extend(shared::clean(
            store,
            request,
            repo.as_ref().filter(|_| is_for_this_repository),
            &cleaned,
        )?);
    }
    Ok(report)
}

fn chosen_runs(context: &Context, request: &CleanRequest, listed: &[RunId]) -> Result<Vec<RunFolder>> {
    let store = &context.store;
    let mut folders: Vec<_> = match &request.names[..] {
        [] if request.all_repositories => store.all_runs().iter().map(|id| store.run(id)).collect(),
        [] => listed.iter().map(|id| store.run(id)).collect(),
        // A run that has lost its journal is found by its whole id alone.
        [name] if listed.contains(&RunId::new(name)) => vec![store.run(&RunId::new(name))],
        names => context.runs_named(names)?,
    };
    folders.retain(|folder| {
        let lost_its_journal = || changed_at(&folder.path).filter(|_| listed.contains(&folder.id));
        folder.last_activity().or_else(lost_its_journal).is_some_and(|at| request.is_old_enough(at))
    });
    Ok(folders)
}

fn is_chosen(context: &Context, request: &CleanRequest, queue: &QueueFolder, started_here: &[RunId]) -> bool {
    let is_named =
        |name: &String| context.store.find_queue(name).ok().flatten().is_some_and(|it| it.id == queue.id);
    let state = queue.state().ok();
    let is_here = |state: &QueueState| context.repo().is_ok_and(|repo| repo.root() == state.spec.repository);
    let is_meant = match &request.names[..] {
        [] => {
            request.all_repositories
                || started_here.contains(&queue.id)
                || state.as_ref().is_some_and(is_here)
        }
        names => names.iter().any(is_named),
    };
    let active_at = state.map(|state| state.updated_at).or_else(|| changed_at(&queue.journal()));
    is_meant && active_at.is_some_and(|at| request.is_old_enough(at))
}

fn clean_queue(
    request: &CleanRequest,
    queue: &QueueFolder,
    listed_in: Option<&Repo>,
    unlanded: &BTreeSet<RunId>,
) -> Result<Vec<Item>> {
    let item = |removal, bytes| Item::new(queue.id.to_string(), removal, bytes);
    let mut items = Vec::new();
    if request.discards_unlanded() {
        items.push(item(Removal::Queue, size(&queue.path)));
        if request.remove {
            // A damaged journal cannot be opened, by us or by `resume`.
            let state = queue.state().ok();
            let _held = if state.is_some() { Some(queue.open(Default::default())?) } else { None };
            let repo = state.and_then(|state| Repo::discover(&state.spec.repository).ok());
            repo.as_ref().or(listed_in).map_or(Ok(()), |repo| repo.forget(&queue.id.git_ref("")))?;
            files::remove(&queue.path)?;
        }
    } else if queue.state().is_ok_and(|state| !state.runs().any(|run| unlanded.contains(run))) {
        let logs: Vec<_> = debug_logs(&queue.path).into_iter().filter(|log| log.exists()).collect();
        if !logs.is_empty() {
            items.push(item(Removal::QueueLogs, logs.iter().map(|log| size(log)).sum()));
        }
        if request.remove {
            logs.iter().try_for_each(|log| files::remove(log))?;
        }
    }
    Ok(items)
}
