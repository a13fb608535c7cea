//! Finds a fleet's remote for the command line, and keeps its runs up to date here.

pub mod submit;

use std::{path::Path, thread, time::Duration};

use vouchsafe_core::handover::Handover;
use vouchsafe_fleet::{Fleet, SyncReport};
use vouchsafe_host::{
    cancel::Cancel,
    git::Repo,
    store::{FleetCopy, QueueFolder, Request, RunFolder},
};

use crate::{
    config,
    context::{Context, FleetLink},
    failure::{Failure, Result},
    terminal,
};

const USUAL_REMOTE: &str = "origin";
const REFRESH: Duration = Duration::from_secs(2);

/// Returns the remote that is named, or else the one that this checkout follows, or else `origin`.
pub fn remote(context: &Context, repo: &Repo, named: Option<&str>) -> Result<String> {
    let remote = match named {
        Some(named) => named.to_owned(),
        None => Fleet::followed(&context.store, repo)?.unwrap_or(USUAL_REMOTE.into()),
    };
    if remote.starts_with('-') || !(remote.contains([':', '/']) || repo.has_remote(&remote)?) {
        return Err(Failure::input(
            format!("this repository has no remote `{remote}`, and a fleet's data travels through one"),
            "add one that all machines can push to, with `git remote add origin URL`, or name it with --remote",
        ));
    }
    Ok(remote)
}

pub fn open(context: &Context, repo: &Repo, remote: &str) -> Result<Fleet> {
    let settings = config::load(context, Some(repo.root()), None)?.settings;
    Ok(Fleet::open(&context.store, repo, remote, settings)?)
}

pub fn show_warnings(news: &SyncReport) {
    const SHOWN: usize = 5;
    news.warnings.iter().take(SHOWN).for_each(|problem| terminal::warning(problem));
    if news.warnings.len() > SHOWN {
        terminal::warning(&format!("and {} more like these", news.warnings.len() - SHOWN));
    }
}

/// Returns the fleet that a run or a queue came from.
pub fn of(context: &Context, folder: &impl FleetCopy) -> Result<Fleet> {
    let placement = folder.placement()?.unwrap_or_default();
    open(context, &Repo::discover(&placement.repository)?, &placement.remote)
}

/// Fetches the runs of the fleet that this checkout follows. If that fails, they stay as they were.
pub fn catch_up(context: &Context) -> Option<Fleet> {
    let repo = context.repo().ok()?;
    let Some(remote) = Fleet::followed(&context.store, &repo).ok()? else {
        // A clone without runs of its own can only be asking about a fleet's.
        return context.store.runs_of(&repo).ok()?.is_empty().then(|| discover(context))?;
    };
    let fleet = open(context, &repo, &remote).ok()?;
    match fleet.sync(&Cancel::default()) {
        Ok(news) => show_warnings(&news),
        Err(error) => terminal::warning(&format!("{error}; the fleet's runs are shown as they last were")),
    }
    Some(fleet)
}

/// Goes on fetching for as long as a command that watches is running.
pub fn keep_up(context: &Context) {
    catch_up(context).into_iter().for_each(refresh);
}

fn refresh(fleet: Fleet) {
    thread::spawn(move || {
        loop {
            thread::sleep(REFRESH);
            let _ = fleet.sync(&Cancel::default());
        }
    });
}

/// Follows `origin` if a fleet uses it. A build without the feature contacts no remote unless it is asked to.
fn discover(context: &Context) -> Option<Fleet> {
    let repo = context.repo().ok().filter(|_| cfg!(feature = "fleet"))?;
    let is_unknown =
        Fleet::followed(&context.store, &repo).ok()?.is_none() && repo.has_remote(USUAL_REMOTE).ok()?;
    let fleet = is_unknown.then(|| open(context, &repo, USUAL_REMOTE))?.ok()?;
    show_warnings(&fleet.sync(&Cancel::default()).ok().filter(|news| news.queues > 0)?);
    Fleet::follow(&context.store, &repo, Some(USUAL_REMOTE)).ok().map(|()| fleet)
}

pub struct Link;

impl FleetLink for Link {
    fn catch_up(&self, context: &Context) {
        catch_up(context);
    }

    fn discover(&self, context: &Context) -> bool {
        discover(context).map(refresh).is_some()
    }

    fn tell_run(&self, context: &Context, run: &RunFolder, request: Request) -> Result<()> {
        Ok(of(context, run)?.tell_run(run, request)?)
    }

    fn tell_queue(&self, context: &Context, queue: &QueueFolder, request: &Request) -> Result<()> {
        Ok(of(context, queue)?.tell_queue(queue, request)?)
    }

    fn take_over(
        &self,
        context: &Context,
        folder: &RunFolder,
        generator: Option<&str>,
        file: Option<&Path>,
    ) -> Result<Option<Handover>> {
        let Some(placement) = folder.placement()?.filter(|_| !folder.is_driven()) else { return Ok(None) };
        let repo = Repo::discover(&placement.repository)?;
        let settings = config::load(context, Some(repo.root()), file)?.settings;
        Fleet::open(&context.store, &repo, &placement.remote, settings)?.adopt(folder)?;
        let mut frozen = folder.frozen(&folder.state()?.spec.frozen_hash)?;
        frozen.settings.generator = generator.map(str::to_owned).or(frozen.settings.generator);
        Ok(Some(vouchsafe_fleet::handover(None, &frozen.settings, &frozen.contract)?))
    }
}
