//! Keeps the journal and the state in step, for all the threads of a run.

use std::sync::{Mutex, MutexGuard, PoisonError};

use vouchsafe_core::{event::Event, state::RunState};
use vouchsafe_host::{error::Result, store::Journal};

use crate::progress::Progress;

pub(crate) struct Recorder(Mutex<(Journal, RunState)>);

impl Recorder {
    pub fn new(journal: Journal, state: RunState) -> Self {
        Self(Mutex::new((journal, state)))
    }

    pub fn record(&self, event: Event, progress: &dyn Progress) -> Result<()> {
        let (journal, state) = &mut *self.lock();
        let record = journal.append(event)?;
        state.apply(&record);
        progress.recorded(state, &record.event);
        Ok(())
    }

    /// Records an event while no front end follows the run.
    pub fn record_quietly(&self, event: Event) -> Result<()> {
        let (journal, state) = &mut *self.lock();
        journal.append(event).map(|record| state.apply(&record))
    }

    pub fn state(&self) -> RunState {
        self.lock().1.clone()
    }

    fn lock(&self) -> MutexGuard<'_, (Journal, RunState)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
