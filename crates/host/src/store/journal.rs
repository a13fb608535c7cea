//! Appends to a run's journal, with the free text of each event masked.

use std::{sync::Arc, time::Duration};

use vouchsafe_core::event::{Event, JOURNAL_VERSION, Record};

use super::{FleetCopy, RunFolder, chain::Chain};
use crate::{
    clock,
    error::{HostError, IoContext, Result},
    secrets::Secrets,
};

/// The right to write a run's journal, and so to drive the run.
pub struct Journal {
    chain: Chain,
    secrets: Arc<Secrets>,
    /// The time spent suspended that the records already account for.
    suspended: Duration,
}

impl Journal {
    /// Fails if another supervisor drives the run. A torn last line is cut off.
    pub fn open(run: &RunFolder, secrets: Arc<Secrets>) -> Result<Self> {
        if run.is_elsewhere() {
            let hint = format!("wait for it, or end it with `vouchsafe stop {}`", run.id);
            return Err(HostError::refused(format!("run {} is with the fleet", run.id), hint));
        }
        let chain = Chain::open::<Record>(run.journal(), &run.lock(), JOURNAL_VERSION)?.ok_or_else(|| {
            HostError::refused(
                format!("run {} is still going", run.id),
                format!("follow it with `vouchsafe status {}`", run.id),
            )
        })?;
        run.inbox().discard_stale();
        Ok(Self { suspended: clock::suspended(), chain, secrets })
    }

    /// Returns the record as a reader will find it, with secrets masked.
    pub fn append(&mut self, mut event: Event) -> Result<Record> {
        // Losing any other event to a power cut only repeats work that costs nothing.
        let is_costly = matches!(
            event,
            Event::Started(_)
                | Event::TurnEnded { .. }
                | Event::Reviewed(_)
                | Event::Finished(_)
                | Event::Resumed(_)
                | Event::Steered(_)
                | Event::Overruled { .. }
        );
        if matches!(event, Event::TurnStarted { .. }) {
            self.chain.reserve();
        }
        self.secrets.mask(&mut event);
        // A person's message does not move the run's clock, so the next record takes its share.
        let suspended = if matches!(event, Event::Steered(_)) { self.suspended } else { clock::suspended() };
        let since = suspended - std::mem::replace(&mut self.suspended, suspended);
        let suspended_ms = Some(vouchsafe_core::span::millis(since)).filter(|ms| *ms > 0);
        let record = Record { version: JOURNAL_VERSION, at: jiff::Timestamp::now(), suspended_ms, event };
        self.chain.append(&record, is_costly).doing("write", &self.chain.path)?;
        Ok(record)
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    use super::*;
    use crate::store::Store;

    fn run_with_two_turns(home: &Path) -> RunFolder {
        let run = Store::at(home.to_owned()).create_run().unwrap();
        let mut journal = Journal::open(&run, Arc::default()).unwrap();
        for cycle in [1, 2] {
            journal.append(Event::TurnStarted { cycle }).unwrap();
        }
        assert!(run.is_driven() && Journal::open(&run, Arc::default()).is_err());
        run
    }

    #[test]
    fn a_torn_last_line_is_dropped_and_writing_goes_on() {
        let home = tempfile::tempdir().unwrap();
        let run = run_with_two_turns(home.path());
        let whole = fs::read(run.journal()).unwrap();
        fs::write(run.journal(), &whole[..whole.len() - 9]).unwrap();
        assert_eq!(run.records().unwrap().len(), 1);
        Journal::open(&run, Arc::default()).unwrap().append(Event::TurnStarted { cycle: 3 }).unwrap();
        assert_eq!(run.records().unwrap()[1].event, Event::TurnStarted { cycle: 3 });
    }

    #[test]
    fn an_edited_or_missing_line_is_reported() {
        let home = tempfile::tempdir().unwrap();
        let run = run_with_two_turns(home.path());
        let whole = fs::read_to_string(run.journal()).unwrap();
        for damaged in
            [whole.replace("\"cycle\":2", "\"cycle\":9"), whole.split_once('\n').unwrap().1.to_owned()]
        {
            fs::write(run.journal(), damaged).unwrap();
            assert!(matches!(run.records(), Err(HostError::Damaged { .. })));
        }
    }
}
