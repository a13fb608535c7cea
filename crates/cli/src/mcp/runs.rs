//! Starts and owns the runs of an MCP session.

use std::{
    path::PathBuf,
    sync::{Mutex, PoisonError},
    thread::{self, JoinHandle},
};

use vouchsafe_core::id::RunId;
use vouchsafe_host::cancel::Cancel;
use vouchsafe_supervisor::{
    NewRun, RunRequest, Silent, Status, create_run, detach,
    queue::{Forecast, Queue, forecast_tasks},
    queue_options::QueueOptions,
    request_builder::{RequestBuilder, RunOptions},
    start,
    verify::{self, VerifyRequest},
};

use crate::{
    context::Context,
    failure::{Failure, Result},
};

/// Runs that are not detached end with the session.
pub struct Runs {
    cancel: Cancel,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Runs {
    pub fn new(cancel: Cancel) -> Self {
        Self { cancel, threads: Mutex::default() }
    }

    /// Returns once the run has started.
    pub fn start(
        &self,
        context: &Context,
        contracts: &[PathBuf],
        options: RunOptions,
        is_detached: bool,
    ) -> Result<RunId> {
        context.refuse_inside_run()?;
        let repo = context.repo()?;
        let mut builder = RequestBuilder::open(context, repo.clone(), repo.root().to_owned(), options)?;
        start::detect_commands(&mut builder, contracts, &self.cancel, &|_| {})?;
        let mut requests = start::requests(&builder, contracts, false)?;
        if !is_detached && requests.len() == 1 && requests[0].frozen.contract.depends_on.is_empty() {
            return self.drive(context, requests.remove(0));
        }
        let task_list = start::task_list(&builder, requests)?;
        // Its dependencies are accepted already, so the delegated task comes last.
        let task = task_list.tasks.last().map(|(task, _)| task.name.clone()).unwrap_or_default();
        if is_detached {
            let forecasts = forecast_tasks(&context.store, &task_list, &self.cancel, &|_| {})?;
            if let Some(Forecast::Blocked(why)) = forecasts.last() {
                return Err(Failure::new(
                    Status::Blocked,
                    format!("nothing was started, as the task would block: {why}"),
                    None,
                ));
            }
        }
        let queue = Queue::create(&context.store, task_list, QueueOptions::default().limits(None))?;
        let folder = queue.folder().clone();
        if is_detached {
            drop(queue);
            detach::queue(&folder)?;
        } else {
            self.spawn(move |cancel| {
                queue.drive(cancel, &Silent);
                queue.conclude(&Silent);
            });
        }
        start::run_of_task(&folder, &task, &self.cancel)
    }

    /// Starts to judge the branch and the working tree, with no model.
    pub fn verify(&self, context: &Context, base: Option<String>, check: Vec<String>) -> Result<RunId> {
        context.refuse_inside_run()?;
        let options = RunOptions { check, no_review: true, is_from_agent: true, ..RunOptions::default() };
        let request = VerifyRequest { contract: None, base, head: None, trust_base: false, options };
        self.drive(context, verify::against_base(context, request, &self.cancel, &|_| {})?.request)
    }

    fn drive(&self, context: &Context, request: RunRequest) -> Result<RunId> {
        match create_run(&context.store, request)? {
            NewRun::Spent(earlier) => Err(start::cycles_are_spent(&earlier)),
            NewRun::Started(run) => {
                let id = run.folder().id.clone();
                // A fault leaves the run unfinished and not running, which `wait` reports.
                self.spawn(move |cancel| _ = run.drive(cancel, &Silent));
                Ok(id)
            }
        }
    }

    fn spawn(&self, drive: impl FnOnce(&Cancel) + Send + 'static) {
        let cancel = self.cancel.clone();
        let thread = thread::spawn(move || drive(&cancel));
        self.threads.lock().unwrap_or_else(PoisonError::into_inner).push(thread);
    }

    pub fn stop_all(&self) {
        self.cancel.cancel();
        for thread in self.threads.lock().unwrap_or_else(PoisonError::into_inner).drain(..) {
            let _ = thread.join();
        }
    }
}
