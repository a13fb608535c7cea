//! Defines the flags, and the parsers of values, that several commands share.

use std::path::PathBuf;

use vouchsafe_core::{contract::MAX_CYCLES, span::Span};
use vouchsafe_supervisor::request_builder::{BudgetLimits, RunOptions};

use crate::output::Output;

/// `run` and `verify` share these flags.
#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// What to do, in place of a contract
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Without a contract")]
    pub task: Option<String>,
    /// A command that must exit 0 [default: `checks` in the config]
    #[arg(long, value_name = "CMD", help_heading = "Without a contract")]
    pub check: Vec<String>,
    /// A path that may change [default: all]
    #[arg(long, value_name = "GLOB", help_heading = "Without a contract")]
    pub allow: Vec<String>,
    /// A document that is the result; it needs no command
    #[arg(long, value_name = "PATH", help_heading = "Without a contract")]
    pub deliverable: Option<String>,

    /// The agent that does the work: a name from the config, or a built-in one, optionally with :MODEL and @EFFORT
    #[arg(long, value_name = "NAME")]
    pub generator: Option<String>,
    /// The agent that reviews it
    #[arg(long, value_name = "NAME")]
    pub evaluator: Option<String>,
    /// Skip the review; every criterion must then be a command
    #[arg(long)]
    pub no_review: bool,
    /// Accept the failing tests and the linter diagnostics that the base has too
    #[arg(long)]
    pub no_new_failures: bool,
    /// Tests whose expectations may change, by file or id
    #[arg(long, value_name = "GLOB")]
    pub may_change_tests: Vec<String>,
    /// Accept a change to the code that no test fails without, as in a refactor
    #[arg(long)]
    pub allow_untested: bool,
    /// Ask for a test that fails without a change to the code [default: in `run`, where tests are counted]
    #[arg(long, conflicts_with = "allow_untested")]
    pub require_failing_test: bool,
    /// How many mutants of the changed lines to run the tests on [default: 12 in `run`, 0 in `verify`]
    #[arg(long, value_name = "N")]
    pub mutants: Option<u32>,
    /// How many attempts, the first included (1 to 10)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(*MAX_CYCLES.end())))]
    pub max_cycles: Option<u32>,
    /// Stop after this much time, such as 90m or 8h
    #[arg(long, value_name = "TIME")]
    pub max_time: Option<Span>,
    /// Stop when agents have cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    pub max_cost: Option<f64>,
    /// Stop when agents have used this many tokens, input and output together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_tokens: Option<u64>,
    /// A config file that overrides the project's and your own
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
}

impl Options {
    pub fn run_options(&self) -> RunOptions {
        let flags = self.clone();
        RunOptions {
            task: flags.task,
            check: flags.check,
            allow: flags.allow,
            deliverable: flags.deliverable,
            generator: flags.generator,
            evaluator: flags.evaluator,
            no_review: flags.no_review,
            no_new_failures: flags.no_new_failures,
            may_change_tests: flags.may_change_tests,
            allow_untested: flags.allow_untested,
            require_failing_test: flags.require_failing_test,
            mutants: flags.mutants,
            max_cycles: flags.max_cycles,
            budget: BudgetLimits { time: flags.max_time, cost: flags.max_cost, tokens: flags.max_tokens },
            config: flags.config,
            is_from_agent: false,
        }
    }
}

pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount =
        text.trim_start_matches('$').parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.ok_or("give an amount above zero, such as 5 or 0.50")
}

/// Parses all text that a person adds to a run.
pub fn words(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it is empty")
}
