//! `vouchsafe run`

use std::path::{Path, PathBuf};

use vouchsafe_core::{contract::Contract, queue::is_filed_as, text::list};
use vouchsafe_formats::contract;
use vouchsafe_supervisor::{RunRequest, queue::Precedent};

use crate::{
    context::{Context, read_text},
    contracts, driving,
    exit::Status,
    failure::{Failure, Result},
    options::Options,
    order::Desk,
    queue::{self, terms::Terms},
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
    pub terms: Terms,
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
    let mut desk = Desk::open(context, repo.clone(), repo.root().to_owned(), &args.options)?;
    desk.is_for_fleet = args.fleet.fleet;
    with_desk(&desk, &args)
}

pub fn with_desk(desk: &Desk, args: &Args) -> Result<Status> {
    let orders = orders(desk, args)?;
    if desk.is_for_fleet {
        return crate::fleet::submit::start(desk, orders, &args.terms, &args.fleet);
    }
    let is_queue = args.terms != Terms::default()
        || orders.iter().any(|order| !order.frozen.contract.depends_on.is_empty())
        || args.dry_run
        || args.contracts.iter().any(|path| desk.context.folder.join(path).is_dir());
    match <[RunRequest; 1]>::try_from(orders) {
        Ok([order]) if !is_queue => driving::start(desk, order, &desk.context.cancel_on_signals()?),
        several => {
            queue::start(desk, several.map_or_else(|orders| orders, Vec::from), &args.terms, args.dry_run)
        }
    }
}

/// Every contract is validated before any starts.
fn orders(desk: &Desk, args: &Args) -> Result<Vec<RunRequest>> {
    let base = desk.repo.resolve("HEAD")?.ok_or_else(|| {
        Failure::input("this repository has no commit to start from", "make one: git add -A && git commit")
    })?;
    let files =
        Failure::gather(args.contracts.iter().map(|path| contracts::files(desk.context, path)))?.concat();
    let mut sources = Failure::gather(files.iter().map(|file| desk.read_contract(file)))?;
    // A file that is named twice, or with its folder, is one task.
    let mut paths = std::collections::BTreeSet::new();
    sources.retain(|source| paths.insert(source.path.clone()));
    if let Some(task) = &args.options.task {
        sources.push(desk.contract_from_flags(task)?);
    }
    let notice = uncommitted_notice(
        desk,
        &sources.iter().filter_map(|source| source.path.as_deref()).collect::<Vec<_>>(),
    )?;
    let complete = |mut order: RunRequest| {
        order.notices.extend(notice.clone());
        RunRequest { fresh: args.fresh, ..order }
    };
    let orders =
        Failure::gather(sources.into_iter().map(|source| desk.order(source, &base, None).map(complete)))?;
    with_accepted_dependencies(desk, orders)
}

/// Adds the dependencies that were not named, where they lie beside their dependants and have been accepted.
/// The queue skips them, and starts from their work.
fn with_accepted_dependencies(desk: &Desk, mut orders: Vec<RunRequest>) -> Result<Vec<RunRequest>> {
    let is_called = |contract: &Contract, path: Option<&str>, name: &str| {
        contract.id.as_deref() == Some(name) || is_filed_as(path, name)
    };
    let mut at = 0;
    while let Some(RunRequest { frozen, contract_path, base, .. }) = orders.get(at) {
        let (names, base) = (frozen.contract.depends_on.clone(), base.clone());
        let path = desk.repo.root().join(contract_path.as_deref().unwrap_or_default());
        for name in names {
            if orders
                .iter()
                .any(|order| is_called(&order.frozen.contract, order.contract_path.as_deref(), &name))
            {
                continue;
            }
            let neighbours =
                contracts::files(desk.context, path.parent().unwrap_or(&path)).unwrap_or_default();
            let is_meant = |file: &&PathBuf| {
                let reading = read_text(file).ok().and_then(|text| contract::read(&text).ok());
                reading.is_some_and(|reading| is_called(&reading.contract, file.to_str(), &name))
            };
            let Some(file) = neighbours.iter().find(is_meant) else { continue };
            let order = desk.order(desk.read_contract(file)?, &base, None)?;
            let precedent = Precedent::of(&desk.context.store, &order)?;
            let end = precedent.map(|precedent| precedent.skip(&order, None)).transpose()?.flatten();
            orders.extend((end.is_some() || order.frozen.contract.done).then_some(order));
        }
        at += 1;
    }
    Ok(orders)
}

fn uncommitted_notice(desk: &Desk, contracts: &[&str]) -> Result<Option<String>> {
    let is_ours = |path: &Path| {
        path.starts_with(".vouchsafe") || contracts.iter().any(|contract| Path::new(contract) == path)
    };
    let paths: Vec<_> = desk
        .repo
        .uncommitted()?
        .iter()
        .filter(|path| !is_ours(path))
        .map(|path| path.display().to_string())
        .collect();
    Ok((!paths.is_empty())
        .then(|| format!("Your uncommitted changes are not included: {}.", list(&paths, 3))))
}
