//! A site is a worktree with the project's environment: set-up, copied files, variables, a slot and a port.

mod cargo;
mod checkout;
mod checkpoint;
mod commands;
mod confinement;
mod environment;
mod eviction;
mod fingerprint;
mod handle;
mod index;
mod pool;
mod ports;
mod reads;
mod services;
mod setup;
mod shared;
mod staleness;
mod state;
mod version_managers;
mod work;
mod workspace;

pub use self::{
    checkout::CheckedOut,
    confinement::confine_alone,
    environment::expand,
    fingerprint::fingerprint,
    handle::Site,
    pool::Pool,
    services::{NotReady, Running},
    shared::SiteRole,
    work::LeftOut,
    workspace::{Workspace, temp_folders_of},
};
pub use crate::project_secrets::secrets_of;
