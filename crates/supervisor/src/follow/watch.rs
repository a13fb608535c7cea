//! Looks at each pull request in turn, and decides when to look again.

use std::{sync::mpsc, thread, time::Duration};

use jiff::Timestamp;
use vouchsafe_core::{forge::Standing, id::short_digest, span::Span};
use vouchsafe_host::{
    cancel::Cancel,
    files,
    store::{Lock, PullRequestFolder, Store},
};

use super::follower::{FollowProgress, Follower};
use crate::{
    failure::{Failure, Result},
    status::Status,
};

/// After each failure in a row the pause doubles, up to this. With both, an outage may last most of a day.
const LONGEST_PAUSE: Duration = Duration::from_secs(30 * 60);
const MAX_FAILURES: u32 = 48;
const STOP_POLL: Duration = Duration::from_millis(200);

struct Watched<'a> {
    follower: Follower<'a>,
    due: Timestamp,
    failures: u32,
    _lock: Lock,
}

/// Without an `interval`, it does what can be done now, and returns.
pub fn follow(
    store: &Store,
    folders: &[PullRequestFolder],
    interval: Option<Span>,
    cancel: &Cancel,
    progress: &dyn FollowProgress,
) -> Result<Status> {
    let (mut watched, mut statuses) = (Vec::new(), Vec::new());
    for folder in folders {
        let Some(_lock) = take_lock(folder, cancel)? else {
            progress.say(&folder.read()?, "another `follow` has it");
            continue;
        };
        files::remove(&folder.stop_request())?;
        match Follower::open(store, folder.clone(), cancel.child(), progress) {
            Ok(follower) => watched.push(Watched { follower, due: Timestamp::MIN, failures: 0, _lock }),
            Err(failure) => statuses.push(progress.failed(failure)),
        }
    }
    let stops: Vec<_> =
        watched.iter().map(|it| (it.follower.folder.stop_request(), it.follower.cancel.clone())).collect();
    thread::scope(|scope| {
        let (_alive, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(STOP_POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                stops.iter().filter(|(request, _)| request.exists()).for_each(|(_, cancel)| cancel.cancel());
            }
        });
        loop {
            watched.retain_mut(|it| {
                let ended = it.look(interval).unwrap_or_else(|failure| Some(it.give_up(failure)));
                statuses.extend(ended);
                ended.is_none()
            });
            if watched.is_empty() {
                return Ok(Status::of_several(&statuses));
            }
            thread::sleep(interval.map_or(STOP_POLL, |interval| interval.0.min(STOP_POLL)));
        }
    })
}

/// Whoever only asks whether the lock is held takes it for a moment, so one try is not enough.
fn take_lock(folder: &PullRequestFolder, cancel: &Cancel) -> Result<Option<Lock>> {
    loop {
        cancel.check()?;
        let lock = Lock::try_take(&folder.follower_lock())?;
        if lock.is_some() || Lock::is_held(&folder.follower_lock()) {
            return Ok(lock);
        }
    }
}

impl Watched<'_> {
    /// Returns a status once this pull request is followed no further.
    fn look(&mut self, interval: Option<Span>) -> Result<Option<Status>> {
        let follower = &self.follower;
        follower.cancel.check()?;
        if Timestamp::now() < self.due {
            return Ok(None);
        }
        let record = follower.folder.read()?;
        if let Some(until) = record.not_before.filter(|until| *until > Timestamp::now()) {
            follower.progress.say(&record, &format!("the forge's rate limit lasts until {until:.0}"));
            self.due = until;
            return Ok(interval.is_none().then_some(Status::Blocked));
        }
        let failure = match follower.catch_up() {
            Ok(standing) => {
                let status = match standing {
                    Standing::NeedsPerson | Standing::Closed => Status::Rejected,
                    _ => Status::Success,
                };
                let Some(interval) = interval.filter(|_| !standing.has_ended()) else {
                    return Ok(Some(status));
                };
                (self.due, self.failures) = (Timestamp::now() + interval.0, 0);
                return Ok(None);
            }
            Err(failure) => failure,
        };
        follower.cancel.check()?;
        if let Some(until) = follower.forge.limited_until() {
            follower.folder.update(|record| record.not_before = Some(until))?;
            return Ok(None);
        }
        self.failures += 1;
        // A refusal needs a person, whereas the network, a provider or a full disk may recover.
        if !matches!(failure.status, Status::Blocked | Status::Fault) || self.failures == MAX_FAILURES {
            return Err(failure);
        }
        let Some(interval) = interval else { return Ok(Some(follower.progress.failed(failure))) };
        let pause =
            interval.0.saturating_mul(1 << (self.failures - 1).min(20)).min(LONGEST_PAUSE.max(interval.0));
        follower.progress.say(&record, &format!("{}; trying again in {}", failure.message, Span(pause)));
        self.due = Timestamp::now() + pause;
        Ok(None)
    }

    fn give_up(&self, failure: Failure) -> Status {
        if failure.status == Status::Stopped {
            return Status::Stopped;
        }
        // Under cron, the same failure comes again and again.
        let key = format!("stuck:{}", short_digest(&failure.message));
        let _ = self.follower.escalate_once(key, &format!("it is no longer followed: {}", failure.message));
        self.follower.progress.failed(failure)
    }
}
