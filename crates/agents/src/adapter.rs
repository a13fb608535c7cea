//! What each kind of agent must supply. What is the same for every kind is in `driver` and `watch`.

use vouchsafe_core::turn::Role;

pub(crate) use crate::fault::Stop;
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
