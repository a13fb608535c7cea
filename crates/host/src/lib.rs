//! Git, processes, the sandbox and the run store.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.
