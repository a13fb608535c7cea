//! Reports on a run, from its journal.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.
