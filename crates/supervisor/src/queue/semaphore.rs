//! A counting semaphore that serves in order of arrival, and whose waits can be cancelled.

use std::{
    collections::BTreeSet,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
};

use vouchsafe_host::{
    cancel::{Cancel, POLL},
    error::Result,
};

pub(super) struct Semaphore {
    count: usize,
    /// Each holder or waiter has a number, and the lowest numbers hold the permits.
    waiting: Mutex<BTreeSet<u64>>,
    freed: Condvar,
}

pub(super) struct Permit<'a>(&'a Semaphore, u64);

impl Semaphore {
    pub fn new(count: u32) -> Self {
        Self { count: count.max(1) as usize, waiting: Mutex::default(), freed: Condvar::new() }
    }

    pub fn acquire(&self, cancel: &Cancel) -> Result<Permit<'_>> {
        let permit = {
            let mut waiting = self.waiting();
            let number = waiting.last().map_or(0, |last| last + 1);
            waiting.insert(number);
            Permit(self, number)
        };
        loop {
            cancel.check()?;
            let waiting = self.waiting();
            if waiting.range(..permit.1).count() < self.count {
                return Ok(permit);
            }
            drop(self.freed.wait_timeout(waiting, POLL));
        }
    }

    fn waiting(&self) -> MutexGuard<'_, BTreeSet<u64>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.waiting().remove(&self.1);
        self.0.freed.notify_all();
    }
}
