//! A front end follows a run or a queue through these traits.

use vouchsafe_core::{
    event::Event,
    queue::{QueueEvent, QueueState, Task},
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

pub trait QueueProgress: Sync {
    /// `state` already includes `event`.
    fn recorded(&self, state: &QueueState, event: &QueueEvent);

    fn task_recorded(&self, task: &Task, state: &RunState, event: &Event);

    fn warning(&self, text: &str);
}

/// Serves a front end that reads the journal when it is asked, as the MCP server does.
pub struct Silent;

impl Progress for Silent {
    fn recorded(&self, _: &RunState, _: &Event) {}

    fn doing(&self, _: &str) {}

    fn agent(&self, _: Role, _: &AgentEvent) {}
}

impl QueueProgress for Silent {
    fn recorded(&self, _: &QueueState, _: &QueueEvent) {}

    fn task_recorded(&self, _: &Task, _: &RunState, _: &Event) {}

    fn warning(&self, _: &str) {}
}
