//! Gives the baseline a head start on the first turn.
//!
//! What the machine lacks shows within seconds, and a turn that began meanwhile would be paid for and lost. The brief
//! also says what failed on the base, if that is known. A long suite still runs beside the turn.

use std::{
    cell::Cell,
    sync::mpsc::{self, Receiver, Sender},
    time::Duration,
};

const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The baseline's end. Dropping it says that the baseline is over.
pub(crate) struct Signals {
    sender: Sender<()>,
    has_linted: Cell<bool>,
}

/// The turn's end.
pub(crate) struct HeadStart(Receiver<()>);

pub(crate) fn new() -> (Signals, HeadStart) {
    let (sender, receiver) = mpsc::channel();
    (Signals { sender, has_linted: Cell::new(false) }, HeadStart(receiver))
}

impl Signals {
    /// The baseline no longer waits for other runs' checks.
    pub fn began(&self) {
        let _ = self.sender.send(());
    }

    /// Set-up and the linters are done. Only the first call counts.
    pub fn linted(&self) {
        if !self.has_linted.replace(true) {
            let _ = self.sender.send(());
        }
    }
}

impl HeadStart {
    /// Waits for set-up and the linters, and then a little for the other commands. If other runs keep the baseline
    /// from beginning, the turn goes ahead.
    pub fn wait(self, check_timeout: Duration) {
        let patience = LONGEST_WAIT.min(check_timeout / 10);
        if self.0.recv_timeout(patience).is_ok() && self.0.recv().is_ok() {
            let _ = self.0.recv_timeout(patience);
        }
    }
}
