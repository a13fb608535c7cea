//! Turns what the user asked for into a run or a queue that is ready to be driven.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    contract::Contract,
    id::RunId,
    queue::is_filed_as,
    text::{count, list},
};
use vouchsafe_formats::contract;
use vouchsafe_host::{
    cancel::{Cancel, POLL},
    store::{QueueFolder, RunFolder},
};

use crate::{
    context::read_text,
    contract_files,
    failure::{Failure, Result},
    new_run::RunRequest,
    queue::{Forecast, PreviousRun, TaskList, headline},
    request_builder::RequestBuilder,
    status::Status,
};

/// Detects the checks of a task that has no contract to name them.
pub fn detect_commands(
    builder: &mut RequestBuilder,
    contracts: &[PathBuf],
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<()> {
    let has_task =
        contracts.is_empty() && builder.options.task.as_ref().is_none_or(|task| !task.trim().is_empty());
    match builder.repo.resolve("HEAD")? {
        Some(base) if has_task => builder.detect_commands(&base, cancel, announce),
        _ => Ok(()),
    }
}

/// Every contract is validated before any starts.
pub fn requests(builder: &RequestBuilder, contracts: &[PathBuf], fresh: bool) -> Result<Vec<RunRequest>> {
    let base = builder.repo.resolve("HEAD")?.ok_or_else(|| {
        Failure::input("this repository has no commit to start from", "make one: git add -A && git commit")
    })?;
    let files =
        Failure::gather(contracts.iter().map(|path| contract_files::files(builder.context, path)))?.concat();
    let mut sources = Failure::gather(files.iter().map(|file| builder.read_contract(file)))?;
    // A file that is named twice, or with its folder, is one task.
    let mut paths = std::collections::BTreeSet::new();
    sources.retain(|source| paths.insert(source.path.clone()));
    if let Some(task) = &builder.options.task {
        sources.push(builder.contract_from_flags(task)?);
    }
    sources.extend(builder.of_issues.iter().cloned());
    let notice = uncommitted_notice(
        builder,
        &sources.iter().filter_map(|source| source.path.as_deref()).collect::<Vec<_>>(),
    )?;
    let complete = |mut request: RunRequest| {
        request.notices.extend(notice.clone());
        RunRequest { fresh, ..request }
    };
    let requests = Failure::gather(
        sources.into_iter().map(|source| builder.request(source, &base, None).map(complete)),
    )?;
    with_accepted_dependencies(builder, requests)
}

/// Adds the dependencies that were not named, where they lie beside their dependants and have been accepted.
/// The queue skips them, and starts from their work.
fn with_accepted_dependencies(
    builder: &RequestBuilder,
    mut requests: Vec<RunRequest>,
) -> Result<Vec<RunRequest>> {
    let is_called = |contract: &Contract, path: Option<&str>, name: &str| {
        contract.id.as_deref() == Some(name) || is_filed_as(path, name)
    };
    let mut at = 0;
    while let Some(RunRequest { frozen, contract_path, base, .. }) = requests.get(at) {
        let (names, base) = (frozen.contract.depends_on.clone(), base.clone());
        let path = builder.repo.root().join(contract_path.as_deref().unwrap_or_default());
        for name in names {
            if requests
                .iter()
                .any(|request| is_called(&request.frozen.contract, request.contract_path.as_deref(), &name))
            {
                continue;
            }
            let neighbours =
                contract_files::files(builder.context, path.parent().unwrap_or(&path)).unwrap_or_default();
            let is_meant = |file: &&PathBuf| {
                let reading = read_text(file).ok().and_then(|text| contract::read(&text).ok());
                reading.is_some_and(|reading| is_called(&reading.contract, file.to_str(), &name))
            };
            let Some(file) = neighbours.iter().find(is_meant) else { continue };
            let request = builder.request(builder.read_contract(file)?, &base, None)?;
            let is_accepted = match PreviousRun::of(&builder.context.store, &request)? {
                Some(previous) => previous.skip(&request, None)?.is_some(),
                None => false,
            };
            if is_accepted || request.frozen.contract.done {
                requests.push(request);
            }
        }
        at += 1;
    }
    Ok(requests)
}

fn uncommitted_notice(builder: &RequestBuilder, contracts: &[&str]) -> Result<Option<String>> {
    let is_ours = |path: &Path| {
        path.starts_with(".vouchsafe") || contracts.iter().any(|contract| Path::new(contract) == path)
    };
    let paths: Vec<_> = builder
        .repo
        .uncommitted()?
        .iter()
        .filter(|path| !is_ours(path))
        .map(|path| path.display().to_string())
        .collect();
    Ok((!paths.is_empty())
        .then(|| format!("Your uncommitted changes are not included: {}.", list(&paths, 3))))
}

/// In a queue, the user's options limit the whole queue, so each run keeps the limits of the config.
pub fn task_list(builder: &RequestBuilder, mut requests: Vec<RunRequest>) -> Result<TaskList> {
    let configured = &builder.config.settings.limits;
    for own in requests.iter_mut().map(|request| &mut request.frozen.settings.limits) {
        (own.max_time, own.max_cost, own.max_tokens) =
            (configured.max_time, configured.max_cost, configured.max_tokens);
    }
    Ok(TaskList::new(requests)?)
}

/// Returns whether a task would block, and no other would start.
pub fn nothing_can_start(forecasts: &[Forecast]) -> bool {
    forecasts.iter().any(|forecast| matches!(forecast, Forecast::Blocked(_)))
        && !forecasts.iter().any(|forecast| matches!(forecast, Forecast::Ready | Forecast::Doubtful(_)))
}

/// Waits until a queue that is running has started the run of `task`.
pub fn run_of_task(queue: &QueueFolder, task: &str, cancel: &Cancel) -> Result<RunId> {
    loop {
        let (is_driven, state) = (queue.is_driven(), queue.state()?);
        if let Some(run) = &state.tasks[task].run {
            return Ok(run.clone());
        }
        if !is_driven || state.finished {
            let message = format!("no run was started: {}", headline(&state));
            return Err(Failure::new(
                Status::Blocked,
                message,
                Some(format!("`vouchsafe status {}` says why", queue.id)),
            ));
        }
        cancel.sleep(POLL)?;
    }
}

/// Explains why nothing was started, after `earlier` used the contract's last cycle.
pub fn cycles_are_spent(earlier: &RunFolder) -> Failure {
    let state = match earlier.state() {
        Ok(state) => state,
        Err(error) => return error.into(),
    };
    let spent = count(state.counters().cycles_spent as usize, "cycle");
    let message = format!("\"{}\" has spent its {spent}, so nothing was started", state.spec.contract.title);
    let hint = format!(
        "`vouchsafe resume {} --add-cycles 2` goes on from its last attempt; `--fresh` starts it over",
        earlier.id
    );
    Failure::new(Status::Rejected, message, Some(hint))
}
