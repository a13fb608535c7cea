//! End-to-end tests of the binary. Those that need more than Rust, git and sh are `#[ignore]`d, and CI runs them.
