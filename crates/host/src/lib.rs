//! Git, processes, the sandbox and the run store.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.

pub mod allocator;
pub mod cancel;
pub mod clock;
pub mod disk;
pub mod error;
pub mod files;
pub mod git;
pub mod log;
pub mod namespaces;
pub mod outline;
pub mod pinned_file;
pub mod process;
pub mod project_secrets;
pub mod sandbox;
pub mod secrets;
pub mod site;
pub mod store;
pub mod trace;
