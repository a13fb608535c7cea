//! What `cargo test` and `cargo nextest run` have in common.

use std::{ffi::OsString, path::Path};

use vouchsafe_host::process::Spec;

use super::{
    arguments::{has, position, remove, subcommand},
    probes::{Probes, Relayed, STOP_EARLY},
};

const WITH_VALUES: &[&str] =
    &["-C", "-Z", "--config", "--color", "--manifest-path", "--config-file", "-P", "--profile"];

pub fn attach(probes: &mut Probes) {
    let calls =
        Relayed { with: &["test", "t", "nextest"], unless: &["run", "build", "install", "add", "--"] };
    probes.relay("cargo", calls);
}

/// The subcommand from `start`, if this is a call of cargo that would print the names of the tests that it runs.
pub fn subcommand_of(call: &Spec, start: usize) -> Option<(usize, &str)> {
    let args = &call.args;
    let prints_json =
        has(args, &["--message-format"]) && args.iter().any(|arg| arg.to_string_lossy().contains("json"));
    let is_terse = |at: usize| args[at..].iter().take(2).any(|arg| arg.to_string_lossy().ends_with("terse"));
    let has_own_format =
        position(args, "--format").is_some_and(|at| !is_terse(at)) && !has(args, &["pretty"]);
    let runs_no_tests = has(args, &["--no-run", "--list", "-h", "--help"]);
    if !Path::new(&call.program).ends_with("cargo") || prints_json || has_own_format || runs_no_tests {
        return None;
    }
    subcommand(args, start, WITH_VALUES)
}

/// Makes the run name every test. `at` is the place of the subcommand.
pub fn name_every_test(args: &mut Vec<OsString>, at: usize) {
    // The tests after a failure are part of the inventory too.
    if !has(args, &["--no-fail-fast", "--nff", "--fail-fast", "--ff", "--max-fail"])
        && std::env::var_os(STOP_EARLY).is_none()
    {
        args.insert(at + 1, "--no-fail-fast".into());
    }
    // Quiet runs print dots in place of names.
    args.retain(|arg| arg != "-q" && arg != "--quiet");
    for option in ["--format", "--status-level", "--success-output", "--failure-output"] {
        remove(args, option);
    }
}
