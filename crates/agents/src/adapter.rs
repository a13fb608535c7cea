//! What each kind of agent must supply. All that is the same for every kind is in the driver and the watch.

use vouchsafe_core::turn::{Fault, Role, TurnEnd};

use crate::watch::Watch;

pub(crate) trait Adapter: Send + Sync {
    /// Talks to the agent once, tells `watch` what happens, and returns the closing message.
    fn attempt(&self, call: Call, watch: &mut Watch) -> Result<String, Stop>;

    fn shows_commands(&self) -> bool {
        true
    }

    /// Whether the agent loads no instructions, hooks or servers from its folder in this role.
    fn ignores_project_config(&self, _role: Role) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Call<'a> {
    pub session: Option<&'a str>,
    pub message: &'a str,
}

/// Why an attempt has no closing message.
#[derive(Debug, PartialEq)]
pub(crate) enum Stop {
    End(TurnEnd),
    /// The session is unknown to the agent, or its context is full.
    SessionUnusable(String),
    /// A fault that may pass, but is worth only a few retries: it is slow to show, or may as well be lasting.
    Doubtful(Fault),
}

impl Stop {
    pub fn errored(detail: impl Into<String>) -> Self {
        Self::End(TurnEnd::Errored { detail: detail.into() })
    }
}

impl From<TurnEnd> for Stop {
    fn from(end: TurnEnd) -> Self {
        Self::End(end)
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::End(TurnEnd::Fault { fault })
    }
}
