//! A counting semaphore that serves in order of arrival, and whose waits can be cancelled.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use vouchsafe_host::{
    cancel::{Cancel, POLL},
    error::Result,
};

pub(super) struct Seats {
    count: usize,
    /// The lowest numbers are seated.
    line: Mutex<BTreeSet<u64>>,
    freed: Condvar,
}

pub(super) struct Seat<'a>(&'a Seats, u64);

impl Seats {
    pub fn new(count: u32) -> Self {
        Self { count: count.max(1) as usize, line: Mutex::default(), freed: Condvar::new() }
    }

    pub fn take(&self, cancel: &Cancel) -> Result<Seat<'_>> {
        let seat = {
            let mut line = self.line();
            let number = line.last().map_or(0, |last| last + 1);
            line.insert(number);
            Seat(self, number)
        };
        loop {
            cancel.check()?;
            let line = self.line();
            if line.range(..seat.1).count() < self.count {
                return Ok(seat);
            }
            drop(self.freed.wait_timeout(line, POLL));
        }
    }

    fn line(&self) -> MutexGuard<'_, BTreeSet<u64>> {
        self.line.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.line().remove(&self.1);
        self.0.freed.notify_all();
    }
}
