//! Scripted agents, a mock model server and throw-away repositories for tests.
//!
//! Internal to vouchsafe: the binary and its files are the interface, not this API.
