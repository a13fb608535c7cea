//! Carries out the steps of a run.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.
