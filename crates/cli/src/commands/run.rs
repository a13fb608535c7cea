//! `vouchsafe run`

use std::path::PathBuf;

use vouchsafe_supervisor::{RunRequest, request_builder::RequestBuilder, start};

use crate::{
    context::Context,
    driving,
    exit::Status,
    failure::Result,
    options::Options,
    queue::{self, flags::QueueFlags},
};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Contract files, or folders of them
    #[arg(value_name = "CONTRACT", required_unless_present = "task")]
    pub contracts: Vec<PathBuf>,
    /// Reset the contract's counters
    #[arg(long)]
    pub fresh: bool,
    /// Have the --task planned first, and ask before running the plan
    #[arg(long, requires = "task", conflicts_with = "contracts", help_heading = "Without a contract")]
    pub plan: bool,
    /// Run the plan without asking
    #[arg(long, short, help_heading = "Without a contract")]
    pub yes: bool,
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    pub queue_flags: QueueFlags,
    /// Try each set-up, baseline and login, list the tasks that would block, and start nothing
    #[arg(long, help_heading = "Queue")]
    pub dry_run: bool,
    #[command(flatten)]
    pub fleet: crate::fleet::submit::Options,
}

pub fn run(context: &Context, mut args: Args) -> Result<Status> {
    context.refuse_inside_run()?;
    if args.plan {
        args.contracts = vec![super::plan::approved(context, &args.options, args.yes)?];
        args.options =
            Options { task: None, check: Vec::new(), allow: Vec::new(), deliverable: None, ..args.options };
    }
    let repo = context.repo()?;
    let mut builder =
        RequestBuilder::open(context, repo.clone(), repo.root().to_owned(), args.options.run_options())?;
    builder.is_for_fleet = args.fleet.fleet;
    with_builder(&builder, &args)
}

pub fn with_builder(builder: &RequestBuilder, args: &Args) -> Result<Status> {
    let requests = start::requests(builder, &args.contracts, args.fresh)?;
    let output = &args.options.output;
    if builder.is_for_fleet {
        return crate::fleet::submit::start(builder, requests, &args.queue_flags, &args.fleet, output);
    }
    let is_queue = args.queue_flags != QueueFlags::default()
        || requests.iter().any(|request| !request.frozen.contract.depends_on.is_empty())
        || args.dry_run
        || args.contracts.iter().any(|path| builder.context.folder.join(path).is_dir());
    match <[RunRequest; 1]>::try_from(requests) {
        Ok([request]) if !is_queue => driving::start(builder, request, output),
        several => queue::start(
            builder,
            several.map_or_else(|requests| requests, Vec::from),
            &args.queue_flags,
            args.dry_run,
            output,
        ),
    }
}
