//! How a front end follows a run.

use vouchsafe_core::{
    event::Event,
    state::RunState,
    turn::{AgentEvent, Role},
};

pub trait Progress: Sync {
    /// `state` already includes `event`.
    fn recorded(&self, state: &RunState, event: &Event);

    /// A step, or a part of one, begins.
    fn doing(&self, what: &str);

    fn agent(&self, role: Role, event: &AgentEvent);
}
