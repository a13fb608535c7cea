//! The `vouchsafe` binary: one file per command, config loading, and all printing.

mod assets;
mod commands;
mod config;
mod context;
mod contracts;
mod disclosure;
mod driving;
mod exit;
mod failure;
mod fleet;
mod judging;
mod mcp;
mod options;
mod order;
mod output;
mod progress;
mod queue;
mod target;
mod terminal;
mod toolchains;

use std::process::ExitCode;

use clap::Parser;
use vouchsafe_checks::deterministic::counting::relay;
use vouchsafe_host::process::reaper;

use crate::{commands::Command, context::Context, exit::Status, failure::Failure};

/// Hand a coding task to an agent and walk away. What comes back as PASS is done.
#[derive(Parser)]
#[command(name = "vouchsafe", version, after_help = exit::HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    match args.next().as_ref().and_then(|first| first.to_str()) {
        Some(reaper::ARGUMENT) => std::process::exit(reaper::main(args)),
        Some(relay::ARGUMENT) => std::process::exit(reaper::enable().map_or(126, |()| relay::main(args))),
        _ => {}
    }
    vouchsafe_host::allocator::share_one_heap();
    let command = Cli::parse().command;
    let run = || {
        toolchains::embed();
        reaper::enable()
            .and_then(|()| relay::enable())
            .map_err(|error| Failure::fault(format!("cannot find our own binary: {error}")))?;
        command.run(&Context::of_process()?)
    };
    // A panic has printed its message, and is a fault of ours like any other.
    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_or(Ok(Status::Fault));
    ExitCode::from(ended.unwrap_or_else(Failure::print) as u8)
}
