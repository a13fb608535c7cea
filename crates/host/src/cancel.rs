//! Asks work in progress to end.

use std::{
    io,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::{HostError, Result};

/// How often blocked work looks at its token.
pub const POLL: Duration = Duration::from_millis(25);

/// The signal handlers set this, once [`Cancel::on_signals`] has installed them.
static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

#[derive(Clone, Debug, Default)]
pub struct Cancel {
    own: Arc<AtomicBool>,
    ancestors: Vec<Arc<AtomicBool>>,
}

impl Cancel {
    /// A token that Ctrl-C and SIGTERM cancel. So does a closed terminal, unless we were started by `nohup`.
    pub fn on_signals() -> io::Result<Self> {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            if signal != SIGHUP || !is_hangup_ignored() {
                signal_hook::flag::register(signal, SIGNALLED.clone())?;
            }
        }
        Ok(Self::signalled())
    }

    /// Like [`Self::on_signals`], but it leaves installing the handlers to the front end.
    pub(crate) fn signalled() -> Self {
        Self { own: Arc::default(), ancestors: vec![SIGNALLED.clone()] }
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

#[allow(unsafe_code)]
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeroes are a valid `sigaction`. Given no new action, the call only writes the current one to it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}
