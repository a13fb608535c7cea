//! Defines the exit statuses.

pub use vouchsafe_supervisor::Status;

pub const HELP: &str = "Exit status: 0 PASS; 1 NEEDS-ATTENTION or NEEDS-REMEDIATION; 2 bad input, nothing started; \
    3 BLOCKED; 4 a fault of ours; 130 stopped by the user.\n\nNew here? Try `vouchsafe demo`.";
