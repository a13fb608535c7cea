//! The `vouchsafe` binary: it parses arguments, calls the supervisor, and prints.

mod commands;
mod contracts;
mod disclosure;
mod driving;
mod embedded;
mod exit;
mod fleet;
mod input;
mod judging;
mod mcp;
mod options;
mod output;
mod progress;
mod queue;
mod terminal;

use std::{process::ExitCode, sync::Arc};

use clap::Parser;
use etcetera::BaseStrategy;
use vouchsafe_checks::deterministic::counting::relay;
use vouchsafe_host::{git::fast_forward, process::reaper, store::Store};
use vouchsafe_supervisor::{assets, config, context, failure, target};

use crate::{
    commands::Command,
    context::{Context, Warning},
    exit::Status,
    failure::{Failure, Result},
};

/// Hand a coding task to an agent and walk away. What comes back as PASS is done.
#[derive(Parser)]
#[command(name = "vouchsafe", version, after_help = exit::HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show git commands, processes, waits and decisions as they happen
    #[arg(long, short, global = true, display_order = 1000)]
    verbose: bool,
}

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    match args.next().as_ref().and_then(|first| first.to_str()) {
        Some(reaper::ARGUMENT) => std::process::exit(reaper::main(args)),
        Some(fast_forward::ARGUMENT) => std::process::exit(fast_forward::main(args)),
        Some(relay::ARGUMENT) => std::process::exit(reaper::enable().map_or(126, |()| relay::main(args))),
        _ => {}
    }
    vouchsafe_host::allocator::share_one_heap();
    assets::provide(embedded::files);
    let Cli { command, verbose } = Cli::parse();
    vouchsafe_host::trace::init(verbose.then_some(|line| terminal::labelled("debug", terminal::QUIET, line)));
    let is_hook = matches!(command, Command::Hook(commands::hook::Command::Run));
    let run = || {
        reaper::enable()
            .and_then(|()| relay::enable())
            .map_err(|error| Failure::fault(format!("cannot find our own binary: {error}")))?;
        command.run(&context_of_process()?)
    };
    // A panic has printed its message, and is a fault of ours like any other.
    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_or(Ok(Status::Fault));
    let status = ended.unwrap_or_else(terminal::failure);
    // To a hook's caller, the status for bad input means "block the session".
    ExitCode::from(if is_hook && status != Status::Success { Status::Fault } else { status } as u8)
}

fn context_of_process() -> Result<Context> {
    let folder = std::env::current_dir().map_err(|error| {
        Failure::input(format!("cannot read the current folder: {error}"), "change to one that exists")
    })?;
    let platform = etcetera::choose_base_strategy().ok();
    let state =
        platform.as_ref().map(|dirs| dirs.state_dir().unwrap_or_else(|| dirs.data_dir()).join("vouchsafe"));
    let chosen =
        std::env::var_os("VOUCHSAFE_HOME").filter(|home| !home.is_empty()).map(|home| folder.join(home));
    let store = chosen
        .map(Store::at)
        .or(state.map(Store::at_default))
        .ok_or_else(|| Failure::input("there is no home folder to keep runs in", "set VOUCHSAFE_HOME"))?;
    let user_config = platform.map(|dirs| dirs.config_dir().join("vouchsafe/config.toml"));
    let warnings = Arc::new(|Warning { message, hint }| {
        terminal::warning(&message);
        hint.iter().for_each(|hint| terminal::hint(hint));
    });
    Ok(Context { folder, store, user_config, warnings, fleet: &fleet::Link })
}
