//! `vouchsafe verify`

use std::path::PathBuf;

use vouchsafe_supervisor::verify::{self, VerifyRequest};

use crate::{
    context::Context,
    driving,
    exit::Status,
    failure::Result,
    options::Options,
    output::{CiOutput, Output},
    terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// The contract that the work must meet [default: --check, or the project's checks]
    contract: Option<PathBuf>,
    /// Compare from the merge base with this revision [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The work to judge [default: the working tree]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Read the contract and the project's config from --base, so that the change cannot rewrite them
    #[arg(long)]
    trust_base: bool,
    /// Judge a commit again by its receipt, which names the contract and the base
    #[arg(long, value_name = "REV", num_args = 0..=1, default_missing_value = "HEAD")]
    #[arg(conflicts_with_all = ["contract", "base", "head", "trust_base", "task", "check", "allow", "deliverable"])]
    receipt: Option<String>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    ci: CiOutput,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let Args { contract, base, head, trust_base, receipt, options: flags, ci } = args;
    let options = flags.run_options();
    let verification = match receipt {
        Some(revision) => verify::by_receipt(context, &revision, options)?,
        None => {
            let request = VerifyRequest { contract, base, head, trust_base, options };
            let announce = |what: &str| terminal::say(terminal::QUIET, what);
            verify::against_base(context, request, &context.cancel_on_signals()?, &announce)?
        }
    };
    ci.clear()?;
    driving::start(&verification.builder, verification.request, &Output { ci, ..flags.output })
}
