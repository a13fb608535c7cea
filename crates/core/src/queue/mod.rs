//! A queue of tasks. As with a run, state is a fold over a journal and the next step is a pure function of state.
//!
//! Whoever drives a queue asks [`QueueState::next_step`], does that, and records a [`QueueEvent`].

mod event;
mod graph;
mod outage;
mod overlap;
mod state;
mod step;

#[cfg(test)]
mod tests;

pub use self::{
    event::{Pause, QUEUE_VERSION, QueueEvent, QueueLimits, QueueRecord, QueueSpec, TaskEnd, Work},
    graph::{GraphError, Task, arrange, is_filed_as},
    outage::{MAX_RESTARTS, Outage},
    overlap::{Overlap, overlaps},
    state::{QueueState, TaskState},
    step::{QueueStep, Standing},
};
