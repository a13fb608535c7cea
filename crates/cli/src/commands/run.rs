//! `vouchsafe run`

use std::path::{Path, PathBuf};

use vouchsafe_core::text::list;
use vouchsafe_supervisor::Order;

use crate::{
    context::Context,
    driving,
    exit::Status,
    failure::{Failure, Result},
    order::{Desk, Options},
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
        || args.dry_run
        || args.contracts.iter().any(|path| desk.context.folder.join(path).is_dir());
    match <[Order; 1]>::try_from(orders) {
        Ok([order]) if !is_queue => driving::start(desk, order, &desk.context.cancel_on_signals()?),
        several => {
            queue::start(desk, several.map_or_else(|orders| orders, Vec::from), &args.terms, args.dry_run)
        }
    }
}

/// Every contract is validated before any starts.
fn orders(desk: &Desk, args: &Args) -> Result<Vec<Order>> {
    let base = desk.repo.resolve("HEAD")?.ok_or_else(|| {
        Failure::input("this repository has no commit to start from", "make one: git add -A && git commit")
    })?;
    let mut sources = Vec::new();
    for path in &args.contracts {
        for file in contract_files(desk.context, path)? {
            sources.push(desk.read_contract(&file)?);
        }
    }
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
    let complete = |mut order: Order| {
        order.notices.extend(notice.clone());
        Order { fresh: args.fresh, ..order }
    };
    sources.into_iter().map(|source| desk.order(source, &base, None).map(complete)).collect()
}

pub fn contract_files(context: &Context, path: &Path) -> Result<Vec<PathBuf>> {
    let Ok(entries) = std::fs::read_dir(context.folder.join(path)) else { return Ok(vec![path.to_owned()]) };
    let is_contract = |name: &std::ffi::OsString| {
        let name = name.to_string_lossy().to_lowercase();
        (name.ends_with(".md") || name.ends_with(".markdown"))
            && !name.starts_with('.')
            && name != "readme.md"
    };
    let mut files: Vec<_> = entries
        .flatten()
        .map(|entry| entry.file_name())
        .filter(is_contract)
        .map(|name| path.join(name))
        .collect();
    files.sort();
    if files.is_empty() {
        return Err(Failure::input(
            format!("{} holds no contracts", path.display()),
            "a contract is a .md file; `vouchsafe init` writes one",
        ));
    }
    Ok(files)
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
