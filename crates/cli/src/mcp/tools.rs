//! The tools. Their doc comments are what the parent agent reads.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use rmcp::{
    ServerHandler,
    handler::server::wrapper::Parameters,
    model::{CallToolResult, Implementation, ServerCapabilities, ServerConfig},
    schemars::{self, JsonSchema},
    tool, tool_handler, tool_router,
};
use serde::Deserialize;
use serde_json::json;
use vouchsafe_host::cancel::POLL;
use vouchsafe_supervisor::{
    control,
    diff::{self, DiffFormat},
    extras,
    request_builder::RunOptions,
};

use super::runs::Runs;
use crate::{
    commands::{check::describe_all, steer::steer, stop::stop},
    context::{Context, Warning},
    failure::{self, Failure},
    options::words,
};

/// It is the tool's text, or why the tool failed.
type Answer = Result<String, String>;

/// An answer goes into a model's context.
const MAX_ANSWER_BYTES: usize = 200_000;

/// Many clients give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 45;

const INSTRUCTIONS: &str = "vouchsafe hands a coding task to another agent in an isolated worktree, and checks the \
    result itself. Call `delegate`, then `wait` until `finished` is true. Only the verdict PASS means done: the work is \
    then on the branch that the result names. Otherwise show the user `why` and `decision`. Runs start from the last \
    commit, without uncommitted changes. Merging, adding cycles and overruling are for the user. \
    To have your own work checked, call `verify`.";

#[derive(Clone)]
pub struct Server {
    context: Context,
    runs: Arc<Runs>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Check {
    /// The path of a Markdown contract.
    contract: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Delegate {
    /// The path of a Markdown contract. Give this or `task`.
    contract: Option<String>,
    /// What to do, in words. Give this or `contract`.
    task: Option<String>,
    /// With `task`: shell commands that must succeed. Default: the project's checks.
    #[serde(default)]
    checks: Vec<String>,
    /// With `task`: globs of the paths that may change. Default: all.
    #[serde(default)]
    allow: Vec<String>,
    /// With `task`: let the commands alone decide, without an evaluator.
    #[serde(default)]
    no_review: bool,
    /// Accept a change to the code that no test fails without, as in a refactor.
    #[serde(default)]
    allow_untested: bool,
    /// Let the run outlive this session. The answer then comes after set-up and logins have been tried.
    #[serde(default)]
    detach: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Verify {
    /// The branch or commit to compare with. Default: the default branch.
    base: Option<String>,
    /// Shell commands that must succeed. Default: the project's checks.
    #[serde(default)]
    checks: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// The id that `delegate` or `verify` gave.
    run: String,
    /// How long to wait at most. 0 answers at once. Default: 45.
    timeout_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steer {
    /// The id that `delegate` gave.
    run: String,
    /// What the generator should know.
    text: String,
    /// Interrupt the current turn.
    #[serde(default)]
    now: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    /// The id that `delegate` gave.
    run: String,
}

#[tool_router]
impl Server {
    pub fn new(context: Context, runs: Arc<Runs>) -> Self {
        Self { context, runs }
    }

    /// Show how a contract is read, and what is wrong with it. Starts nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn check(&self, Parameters(Check { contract }): Parameters<Check>) -> Answer {
        let describe =
            |context: &Context| Failure::gather(describe_all(context, &[contract.into()], None, false)?);
        let (descriptions, warnings) = self.call(describe).await?;
        Ok(shortened(descriptions.join("\n\n"), &warnings))
    }

    /// Start a supervised run of a contract or a task, and answer at once with its id. It may cost money.
    #[tool(annotations(destructive_hint = false))]
    async fn delegate(&self, Parameters(request): Parameters<Delegate>) -> Result<CallToolResult, String> {
        let Delegate { contract, task, checks, allow, no_review, allow_untested, detach } = request;
        if contract.is_some() == task.is_some() {
            return Err("give either `contract` or `task`".into());
        }
        if let Some(folder) = contract.as_ref().filter(|path| Path::new(path).is_dir()) {
            return Err(format!("{folder} is a folder; delegate its contracts one by one"));
        }
        let contracts = Vec::from_iter(contract.map(PathBuf::from));
        let options = RunOptions {
            task,
            check: checks,
            allow,
            no_review,
            allow_untested,
            is_from_agent: true,
            ..RunOptions::default()
        };
        let runs = self.runs.clone();
        let (run, _) = self.call(move |context| runs.start(context, &contracts, options, detach)).await?;
        Ok(CallToolResult::structured(json!({"run": run})))
    }

    /// Judge the current branch and the working tree by running the checks on a clean copy, and see that no test was
    /// deleted, skipped or weakened. It uses no model. If `finished` is false, call `wait`.
    #[tool(annotations(destructive_hint = false))]
    async fn verify(
        &self,
        Parameters(Verify { base, checks }): Parameters<Verify>,
    ) -> Result<CallToolResult, String> {
        let runs = self.runs.clone();
        let (run, _) = self.call(move |context| runs.verify(context, base, checks)).await?;
        self.wait(Parameters(Wait { run: run.to_string(), timeout_seconds: None })).await
    }

    /// Wait until a run ends or the time is up, and give its result so far. Call again while `finished` is false
    /// and `running` is true.
    #[tool(annotations(read_only_hint = true))]
    async fn wait(&self, Parameters(request): Parameters<Wait>) -> Result<CallToolResult, String> {
        let name = request.run;
        let (run, _) = self.call(move |context| context.run(Some(&name))).await?;
        let patience = Duration::from_secs(request.timeout_seconds.unwrap_or(DEFAULT_WAIT_SECONDS));
        let began = Instant::now();
        while run.is_driven() && began.elapsed() < patience {
            tokio::time::sleep(POLL * 8).await;
        }
        let state = run.state().map_err(|error| error.to_string())?;
        Ok(CallToolResult::structured(vouchsafe_report::json(
            &state,
            &extras(&self.context.store, &run, &state),
        )))
    }

    /// Send the generator a message for its next turn, which spends a cycle. It does not change what the work is judged by.
    #[tool(annotations(destructive_hint = false))]
    async fn steer(&self, Parameters(Steer { run, text, now }): Parameters<Steer>) -> Answer {
        let text = words(&text).map_err(|why| format!("`text` cannot be used: {why}"))?;
        let message = control::Steer { text, now, from_agent: true };
        self.answer(move |context| steer(context, &control::recipient(context, Some(&run))?, message)).await
    }

    /// Stop a run. Its work is kept, and the user can resume it.
    #[tool(annotations(destructive_hint = false))]
    async fn stop(&self, Parameters(Run { run }): Parameters<Run>) -> Answer {
        self.answer(move |context| stop(context, Some(&run))).await
    }

    /// Read a run's report, in Markdown: verdict, findings, what each cycle tried, and the evidence.
    #[tool(annotations(read_only_hint = true))]
    async fn report(&self, Parameters(Run { run }): Parameters<Run>) -> Answer {
        self.answer(move |context| {
            let folder = context.run(Some(&run))?;
            let state = folder.state()?;
            Ok(vouchsafe_report::markdown(&state, &extras(&context.store, &folder, &state)))
        })
        .await
    }

    /// Read the change that a run made, as a patch.
    #[tool(annotations(read_only_hint = true))]
    async fn diff(&self, Parameters(Run { run }): Parameters<Run>) -> Answer {
        self.answer(move |context| {
            let patch = diff::of_run(&context.run(Some(&run))?, None, DiffFormat::Applicable)?;
            Ok(String::from_utf8_lossy(&patch).into_owned())
        })
        .await
    }

    /// Does `work` on a thread of its own, since the supervisor's functions block. Returns its warnings too.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Context) -> failure::Result<T> + Send + 'static,
    ) -> Result<(T, String), String> {
        let (sender, receiver) = mpsc::channel();
        let warnings = Arc::new(move |warning| _ = sender.send(warning));
        let context = Context { warnings, ..self.context.clone() };
        let result =
            tokio::task::spawn_blocking(move || work(&context)).await.map_err(|error| error.to_string())?;
        let warnings: String = receiver
            .try_iter()
            .map(|Warning { message, hint }| labelled("warning", &message, hint.as_deref()))
            .collect();
        match result {
            Ok(value) => Ok((value, warnings)),
            Err(failure) => {
                let errors = failure.all().map(|each| labelled("error", &each.message, each.hint.as_deref()));
                Err(warnings + &errors.collect::<String>())
            }
        }
    }

    /// Answers with text about a run, which may be a fleet's.
    async fn answer(
        &self,
        work: impl FnOnce(&Context) -> failure::Result<String> + Send + 'static,
    ) -> Answer {
        let (text, warnings) = self
            .call(|context| {
                context.fleet.catch_up(context);
                work(context)
            })
            .await?;
        Ok(shortened(text, &warnings))
    }
}

fn labelled(label: &str, message: &str, hint: Option<&str>) -> String {
    match hint {
        Some(hint) => format!("{label}: {message}\nhint: {hint}\n"),
        None => format!("{label}: {message}\n"),
    }
}

fn shortened(mut text: String, warnings: &str) -> String {
    if text.len() > MAX_ANSWER_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ANSWER_BYTES));
        text.push_str("\n[The rest is left out.]");
    }
    if warnings.is_empty() { text } else { format!("{text}\n{warnings}") }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("vouchsafe", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}
