//! What a user can do about following: choose pull requests, give them more, and start or stop a follower.

use std::{thread, time::Duration};

use vouchsafe_core::{scope::PathGlobs, span::Span};
use vouchsafe_host::{
    cancel::{Cancel, POLL},
    clock::Instant,
    files,
    process::background::Background,
    store::{Lock, PullRequestFolder},
};

use crate::{
    context::Context,
    failure::{Failure, Result},
};

const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Returns the pull requests of the named runs and queues, or without a name all of this repository's that are open.
pub fn find(context: &Context, names: &[String]) -> Result<Vec<PullRequestFolder>> {
    let mut found: Vec<PullRequestFolder> = Vec::new();
    let groups = match names {
        [] => vec![(None, context.runs()?)],
        _ => Failure::gather(names.chunks(1).map(|name| Ok((name.first(), context.runs_named(name)?))))?,
    };
    for (name, runs) in groups {
        let folders = runs.iter().filter_map(|run| context.store.pull_request_of(run).transpose());
        let folders = folders.collect::<Result<Vec<_>, _>>()?;
        if let Some(name) = name.filter(|_| folders.is_empty()) {
            let hint = format!("open one: vouchsafe land {name} --pr");
            return Err(Failure::input(format!("{name} has no pull request"), hint));
        }
        for folder in folders {
            let has_ended = name.is_none() && folder.read().is_ok_and(|record| record.standing.has_ended());
            if !has_ended && found.iter().all(|known| known.id() != folder.id()) {
                found.push(folder);
            }
        }
    }
    Ok(found)
}

/// A follower that is running sees this at its next look.
pub fn grant(
    folder: &PullRequestFolder,
    repairs: u32,
    paths: &[String],
    message: Option<&str>,
) -> Result<()> {
    PathGlobs::new(paths)
        .map_err(|error| Failure::input(error.to_string(), "give paths from the repository's root"))?;
    folder.update(|record| {
        record.repairs_allowed = record.repairs_allowed.saturating_add(repairs);
        record.allow.retain(|path| !paths.contains(path));
        record.allow.extend_from_slice(paths);
        record.message = message.map(str::to_owned).or(record.message.take());
    })?;
    Ok(())
}

/// Starts a follower of this pull request alone in the background, and returns its process id. There is none if
/// another follows it already, or if it has ended.
pub fn detach(folder: &PullRequestFolder, interval: Span) -> Result<Option<u32>> {
    if Lock::is_held(&folder.follower_lock()) {
        return Ok(None);
    }
    let args = ["follow", folder.id().as_str(), "--interval", &interval.to_string(), "--in-background"];
    let mut follower = Background::start(&args, &folder.log())
        .map_err(|error| Failure::fault(format!("cannot start a follower in the background: {error}")))?;
    let deadline = Instant::now() + START_TIMEOUT;
    while !Lock::is_held(&folder.follower_lock()) && !follower.has_ended() && Instant::now() < deadline {
        thread::sleep(POLL);
    }
    match follower.has_ended() {
        false => Ok(Some(follower.leave())),
        true if folder.read()?.standing.has_ended() => Ok(None),
        true => Err(Failure::fault(format!("the follower ended at once; see {}", folder.log().display()))),
    }
}

/// Returns whether it was being followed. A repair that was under way goes on with the next `follow`.
pub fn stop(folder: &PullRequestFolder, cancel: &Cancel) -> Result<bool> {
    let was_followed = Lock::is_held(&folder.follower_lock());
    while Lock::is_held(&folder.follower_lock()) {
        files::write(&folder.stop_request(), "")?;
        cancel.sleep(POLL)?;
    }
    files::remove(&folder.stop_request())?;
    Ok(was_followed)
}
