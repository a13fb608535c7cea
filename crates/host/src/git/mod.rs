//! The one module that speaks to git.
//!
//! It calls the `git` program. libgit2 cannot open reftable or SHA-256 repositories, drops the files outside
//! a sparse checkout, and ignores the filters on which LFS rests.

mod blobs;
mod checkout_state;
mod combine;
mod command;
mod committing;
mod exchange;
mod exclude;
pub mod fast_forward;
mod file_swap;
mod file_system;
mod git_dir;
mod history;
mod ignored;
mod landing;
mod latest;
mod lfs;
mod line_endings;
mod notes;
mod own_refs;
mod private_objects;
mod remotes;
mod repo;
mod search;
mod staging;
mod stale_locks;
mod submodules;
mod trees;
mod version;
mod visible_refs;
mod worktree;

pub use vouchsafe_core::tree::{Change, Entry, Listing, Mode};

pub(crate) use self::command::LOCATING_VARIABLES;
use self::command::{Git, fields, path, text};
pub use self::{
    blobs::{Blob, Blobs},
    checkout_state::{CheckoutState, Unfinished},
    combine::{Combined, ConflictSide},
    exchange::{Exchange, Files},
    landing::{Commit, Uncommitted},
    notes::NOTES_REF,
    repo::Repo,
    staging::{Edits, Refused, Staged, is_tool_cache},
    version::version,
    worktree::Worktree,
};
