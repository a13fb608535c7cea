//! Watches pull requests until they are merged or closed. Core names each step, and this module carries it out.

mod control;
mod follower;
mod merge;
mod observe;
mod repair;
mod watch;
mod wording;

pub use self::{
    control::{detach, find, grant, stop},
    follower::FollowProgress,
    watch::follow,
};
