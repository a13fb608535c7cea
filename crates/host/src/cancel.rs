//! Asks work in progress to end.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::{HostError, Result};

/// How often blocked work looks at its token.
pub const POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Debug, Default)]
pub struct Cancel {
    own: Arc<AtomicBool>,
    ancestors: Vec<Arc<AtomicBool>>,
}

impl Cancel {
    /// A token that Ctrl-C, SIGTERM and a closed terminal cancel.
    pub fn on_signals() -> io::Result<Self> {
        let cancel = Self::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, cancel.own.clone())?;
        }
        Ok(cancel)
    }

    /// A token that ends with this one, and can also be cancelled alone.
    pub fn child(&self) -> Self {
        Self { own: Arc::default(), ancestors: self.ancestors.iter().chain([&self.own]).cloned().collect() }
    }

    pub fn cancel(&self) {
        self.own.store(true, Ordering::SeqCst);
    }

    pub fn is_cancelled(&self) -> bool {
        self.ancestors.iter().chain([&self.own]).any(|flag| flag.load(Ordering::SeqCst))
    }

    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(HostError::Cancelled) } else { Ok(()) }
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            self.check()?;
            match duration.checked_sub(start.elapsed()) {
                Some(left) => thread::sleep(left.min(POLL)),
                None => return Ok(()),
            }
        }
    }
}
