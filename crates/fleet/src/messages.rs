//! Carries `steer`, `stop` and `resume` from any clone. They hold a person's words, so they travel through git.

use std::collections::BTreeMap;

use jiff::Timestamp;
use vouchsafe_core::{id::CommitId, verdict::StopReason};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    site::secrets_of,
    store::{FleetCopy, QueueFolder, Request, RunFolder},
};

use crate::{
    Fleet,
    records::{encoded, is_plain, run_ref},
};

impl Fleet {
    /// Once this returns, whichever worker holds the run, now or later, will get the request.
    pub fn tell_run(&self, run: &RunFolder, mut request: Request) -> Result<()> {
        if let Request::Steer { text, .. } = &mut request {
            let frozen = run.frozen(&run.state()?.spec.frozen_hash)?;
            *text = secrets_of(self.repo().root(), &frozen).redact(text).into_owned();
        }
        let (queue, cancel) = (run.placement()?.unwrap_or_default().queue, Cancel::default());
        let id = format!("{}-{:04x}", Timestamp::now().as_microsecond(), fastrand::u16(..));
        let (git_ref, message) = (run_ref(&queue, &run.id, "mail"), [encoded(id, &request)].into());
        loop {
            let earlier = self.exchange.fetch(&[&git_ref], &cancel)?.remove(&git_ref);
            let record = self.exchange.write(earlier.as_ref(), &message, "mail")?;
            if self.exchange.swap(&git_ref, earlier.as_ref(), &record, &cancel)? {
                return Ok(());
            }
        }
    }

    /// Only a stop concerns a fleet's queue as a whole: each worker waits for its own providers.
    pub fn tell_queue(&self, queue: &QueueFolder, request: &Request) -> Result<()> {
        if *request == Request::Stop {
            self.halt(&queue.id, StopReason::User, &Cancel::default())
        } else {
            Ok(())
        }
    }

    /// Returns the messages by id, which sorts them by age. Any that this release cannot read is skipped.
    pub(crate) fn messages(&self, inbox: &CommitId) -> Result<BTreeMap<String, Request>> {
        let open = |(name, json): (std::path::PathBuf, Vec<u8>)| {
            let id = name.to_str().filter(|id| is_plain(id))?;
            Some((id.to_owned(), self.decode(inbox, id, &json).ok()?))
        };
        Ok(self.exchange.read(inbox, &[])?.into_iter().filter_map(open).collect())
    }
}
