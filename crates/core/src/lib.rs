//! Contracts, findings, verdicts, journal events and the next step, with no I/O.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.
