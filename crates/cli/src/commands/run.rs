//! `vouchsafe run`

use std::path::PathBuf;

use vouchsafe_formats::contract::is_meant_as_contract;
use vouchsafe_supervisor::{RunRequest, contract_files, landing, request_builder::RequestBuilder, start};

use super::run_forge::{self, ForgeFlags};
use crate::{
    context::Context,
    driving,
    exit::Status,
    failure::{Failure, Result},
    input,
    options::Options,
    queue::{self, flags::QueueFlags},
    terminal,
};

#[derive(clap::Args, Default)]
#[command(group(clap::ArgGroup::new("goal").multiple(true).args(["task", "issue", "label"])))]
pub struct Args {
    /// Contract files, or folders of them. `-` reads a contract or a task from standard input
    #[arg(value_name = "CONTRACT", required_unless_present = "goal")]
    pub contracts: Vec<PathBuf>,
    /// Reset the contract's counters
    #[arg(long)]
    pub fresh: bool,
    /// Have the --task or each issue planned first, and ask before running the plan
    #[arg(long, requires = "goal", conflicts_with = "contracts", help_heading = "Without a contract")]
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
    pub forge: ForgeFlags,
    #[command(flatten)]
    pub fleet: crate::fleet::submit::Options,
}

pub fn run(context: &Context, mut args: Args) -> Result<Status> {
    context.refuse_inside_run()?;
    read_standard_input(context, &mut args)?;
    if args.plan && !args.forge.names_issues() {
        args.contracts = vec![super::plan::approved(context, &args.options, args.yes, false)?];
        args.options =
            Options { task: None, check: Vec::new(), allow: Vec::new(), deliverable: None, ..args.options };
    }
    let repo = context.repo()?;
    let mut builder =
        RequestBuilder::open(context, repo.clone(), repo.root().to_owned(), args.options.run_options())?;
    builder.is_for_fleet = args.fleet.fleet;
    let announce = |what: &str| terminal::say(terminal::QUIET, what);
    start::detect_commands(&mut builder, &args.contracts, &context.cancel_on_signals()?, &announce)?;
    if args.forge.names_issues() {
        for task in args.forge.take_issues(&builder)? {
            let sources = match args.plan {
                true => run_forge::planned(&builder, task, &args.options, args.yes)?,
                false => vec![task.source],
            };
            builder.of_issues.extend(sources);
        }
        if builder.of_issues.is_empty() {
            terminal::say(terminal::PLAIN, "No issue waits for a run.");
            return Ok(Status::Success);
        }
    }
    with_builder(&builder, &args)
}

/// Text that comes with --check, --allow or --deliverable is a task, even if it has a section of criteria.
fn read_standard_input(context: &Context, args: &mut Args) -> Result<()> {
    let Some(position) = args.contracts.iter().position(|path| path.as_os_str() == input::DASH) else {
        return Ok(());
    };
    let Options { task, check, allow, deliverable, .. } = &mut args.options;
    if task.is_some() {
        return Err(Failure::input("`-` and --task both give the task", "leave one of them out"));
    }
    let text = input::whole("a task or a contract")?;
    if check.is_empty() && allow.is_empty() && deliverable.is_none() && is_meant_as_contract(&text) {
        args.contracts[position] = contract_files::keep(context, "standard input".as_ref(), &text)?;
    } else {
        args.contracts.remove(position);
        *task = Some(text);
    }
    Ok(())
}

pub fn with_builder(builder: &RequestBuilder, args: &Args) -> Result<Status> {
    let mut requests = start::requests(builder, &args.contracts, args.fresh)?;
    let (context, ForgeFlags { pr, draft, onto, .. }) = (builder.context, &args.forge);
    if !pr {
        return drive(builder, requests, args);
    }
    let proposal = landing::proposal(&builder.repo, onto.clone(), *draft, &context.cancel_on_signals()?)?;
    requests.iter_mut().for_each(|request| request.frozen.proposal = Some(proposal.clone()));
    let status = drive(builder, requests.clone(), args)?;
    if status == Status::Stopped || args.dry_run || args.queue_flags.detach {
        return Ok(status);
    }
    // A task that had passed before was skipped, and one that could not be proposed must show in the exit status.
    let left =
        requests.iter().filter_map(|request| landing::awaits_proposal(&context.store, request).transpose());
    let left = left.map(|run| run.map(|run| run.to_string())).collect::<Result<Vec<_>>>()?;
    if left.is_empty() {
        return Ok(status);
    }
    let output = &args.options.output;
    Ok(Status::of_several(&[
        status,
        super::land::propose(context, left, proposal, output.json || output.events)?,
    ]))
}

fn drive(builder: &RequestBuilder, requests: Vec<RunRequest>, args: &Args) -> Result<Status> {
    let output = &args.options.output;
    if builder.is_for_fleet {
        return crate::fleet::submit::start(builder, requests, &args.queue_flags, &args.fleet, output);
    }
    let has_folder = args.contracts.iter().any(|path| builder.context.folder.join(path).is_dir());
    if has_folder && !args.dry_run && queue::join(builder, &requests, &args.queue_flags, output)? {
        return Ok(Status::Success);
    }
    let is_queue = args.queue_flags != QueueFlags::default()
        || requests.iter().any(|request| !request.frozen.contract.depends_on.is_empty())
        || args.dry_run
        || has_folder;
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
