//! Each command has a file of its own.

pub mod check;
mod clean;
mod completions;
mod demo;
mod diff;
mod digest;
mod doctor;
mod evaluate;
mod evaluator;
mod fetch;
mod follow;
pub mod hook;
mod import;
mod init;
mod land;
mod logs;
mod man;
mod mcp;
mod plan;
mod report;
mod resume;
mod rubric;
mod run;
mod run_forge;
mod schema;
mod status;
pub mod steer;
pub mod stop;
mod verify;
mod worker;

use crate::{context::Context, exit::Status, failure::Result, fleet};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Have an agent carry out contracts, or a --task, and check its work
    Run(run::Args),
    /// Judge work that already exists, with no generator
    Verify(verify::Args),
    /// Have each turn of your own Claude Code or Codex session checked
    #[command(subcommand)]
    Hook(hook::Command),
    /// Show where a run or a queue stands
    Status(status::Args),
    /// Show what a run's agents and commands printed
    Logs(logs::Args),
    /// Show what a run changed
    Diff(diff::Args),
    /// Show a run's report
    Report(report::Args),
    /// Show what a night's runs came to, here and as one HTML page
    Digest(digest::Args),
    /// Continue a run or a queue, answer it, give it more, or overrule a finding
    Resume(resume::Args),
    /// Combine accepted work with a branch, check the result, and only then move the branch
    Land(land::Args),
    /// Watch pull requests, and repair what CI and reviewers find, until they are merged or closed
    Follow(follow::Args),
    /// Show, or remove, the worktrees and logs that are no longer needed
    Clean(clean::Args),
    /// Send a message to the generator of a run
    Steer(steer::Args),
    /// Stop a run or a queue, and keep its work
    Stop(stop::Args),
    /// Detect this project's commands, and write a config and a contract to start from
    Init(init::Args),
    /// Say what this machine lacks for a run, and how to get it
    Doctor(doctor::Args),
    /// Show how a contract is read, without running it
    Check(check::Args),
    /// Have an agent study the repository and draft contracts for a goal
    Plan(plan::Args),
    /// Write contracts from a plan in another format
    Import(import::Args),
    /// Judge any files by a rubric, with or without git
    Evaluate(evaluate::Args),
    /// List, show and check rubrics, or calibrate an evaluator
    #[command(subcommand)]
    Rubric(rubric::Command),
    /// Run, compose and report on evaluator plug-ins, as Spec Kit does
    #[command(subcommand)]
    Evaluator(evaluator::Command),
    /// Join a fleet, and carry out the tasks that `run --fleet` hands to it
    Worker(worker::Args),
    /// Bring a fleet's runs into this clone
    Fetch(fetch::Args),
    /// See the loop work on a small project, with no account
    Demo(demo::Args),
    /// Print the JSON Schema of the config, a contract's front matter or a result
    Schema(schema::Args),
    /// Print a shell's completions
    Completions(completions::Args),
    /// Write the man pages
    Man(man::Args),
    /// Let a parent agent verify work and delegate tasks, as an MCP server on stdio
    Mcp(mcp::Args),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Status> {
        match self {
            Self::Status(_) | Self::Logs(_) | Self::Stop(_) => fleet::keep_up(context),
            Self::Diff(_)
            | Self::Report(_)
            | Self::Digest(_)
            | Self::Resume(_)
            | Self::Steer(_)
            | Self::Land(_) => {
                fleet::catch_up(context);
            }
            _ => {}
        }
        match self {
            Self::Run(args) => run::run(context, args),
            Self::Verify(args) => verify::run(context, args),
            Self::Hook(command) => hook::run(context, command),
            Self::Status(args) => status::run(context, args),
            Self::Logs(args) => logs::run(context, args),
            Self::Diff(args) => diff::run(context, args),
            Self::Digest(args) => digest::run(context, args),
            Self::Land(args) => land::run(context, args),
            Self::Follow(args) => follow::run(context, args),
            Self::Clean(args) => clean::run(context, args),
            Self::Mcp(args) => mcp::run(context, args),
            Self::Report(args) => report::run(context, args),
            Self::Resume(args) => resume::run(context, args),
            Self::Steer(args) => steer::run(context, args),
            Self::Stop(args) => stop::run(context, args),
            Self::Init(args) => init::run(context, args),
            Self::Doctor(args) => doctor::run(context, args),
            Self::Check(args) => check::run(context, args),
            Self::Plan(args) => plan::run(context, args),
            Self::Import(args) => import::run(context, args),
            Self::Evaluate(args) => evaluate::run(context, args),
            Self::Rubric(command) => rubric::run(context, command),
            Self::Evaluator(command) => evaluator::run(context, command),
            Self::Worker(args) => worker::run(context, args),
            Self::Fetch(args) => fetch::run(context, args),
            Self::Demo(args) => demo::run(context, args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Man(args) => man::run(args),
        }
    }
}
