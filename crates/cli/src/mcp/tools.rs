//! The tools. Their doc comments are what the parent agent reads.

use std::{
    sync::Arc,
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
use serde_json::{Value, json};
use vouchsafe_host::cancel::POLL;
use vouchsafe_supervisor::extras;

use super::ourselves::{Answer, Ourselves};
use crate::context::Context;

/// Many clients give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 45;

const INSTRUCTIONS: &str = "vouchsafe hands a coding task to another agent in an isolated worktree, and checks the \
    result itself. Call `delegate`, then `wait` until `finished` is true. Only the verdict PASS means done: the work is \
    then on the branch that the result names. Otherwise show the user `why` and `decision`. Runs start from the last \
    commit, without uncommitted changes. Merging, adding cycles and overruling are for the user.";

#[derive(Clone)]
pub struct Server {
    context: Context,
    ourselves: Arc<Ourselves>,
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
    /// Let the run outlive this session. The answer then comes after set-up and logins have been tried.
    #[serde(default)]
    detach: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// The id that `delegate` gave.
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
    pub fn new(context: Context, ourselves: Arc<Ourselves>) -> Self {
        Self { context, ourselves }
    }

    /// Show how a contract is read, and what is wrong with it. Starts nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn check(&self, Parameters(Check { contract }): Parameters<Check>) -> Answer {
        self.ask(&["check", "--", &contract]).await
    }

    /// Start a supervised run of a contract or a task, and answer at once with its id. It may cost money.
    #[tool(annotations(destructive_hint = false))]
    async fn delegate(&self, Parameters(request): Parameters<Delegate>) -> Result<CallToolResult, String> {
        self.context.refuse_inside_run().map_err(|failure| failure.message)?;
        let mut args = vec!["run".to_owned()];
        let mode: &[&str] = if request.detach { &["--detach", "--json"] } else { &["--events"] };
        args.extend(mode.iter().map(ToString::to_string));
        args.extend(request.checks.iter().map(|check| format!("--check={check}")));
        args.extend(request.allow.iter().map(|glob| format!("--allow={glob}")));
        args.extend(request.no_review.then(|| "--no-review".into()));
        match (request.contract, request.task) {
            (Some(path), None) if std::path::Path::new(&path).is_dir() => {
                return Err(format!("{path} is a folder; delegate its contracts one by one"));
            }
            (Some(path), None) => args.extend(["--".into(), path]),
            (None, Some(task)) => args.push(format!("--task={task}")),
            _ => return Err("give either `contract` or `task`".into()),
        }
        let run = match request.detach {
            true => self.detached_run(self.off_thread(move |ourselves| ourselves.detach(&args)).await?)?,
            false => self.off_thread(move |ourselves| ourselves.delegate(&args)).await?,
        };
        Ok(CallToolResult::structured(json!({"run": run})))
    }

    /// Wait until a run ends or the time is up, and give its result so far. Call again while `finished` is false
    /// and `running` is true.
    #[tool(annotations(read_only_hint = true))]
    async fn wait(&self, Parameters(request): Parameters<Wait>) -> Result<CallToolResult, String> {
        let run = self.context.store.find(&request.run).map_err(|error| error.to_string())?;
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

    /// Send the generator a message for its next turn. It does not change what the work is judged by.
    #[tool(annotations(destructive_hint = false))]
    async fn steer(&self, Parameters(Steer { run, text, now }): Parameters<Steer>) -> Answer {
        let flags: &[&str] = if now { &["--now"] } else { &[] };
        self.ask(&[&["steer"], flags, &["--", &run, &text]].concat()).await
    }

    /// Stop a run. Its work is kept, and the user can resume it.
    #[tool(annotations(destructive_hint = false))]
    async fn stop(&self, Parameters(Run { run }): Parameters<Run>) -> Answer {
        self.ask(&["stop", "--", &run]).await
    }

    /// Read a run's report, in Markdown: verdict, findings, what each cycle tried, and the evidence.
    #[tool(annotations(read_only_hint = true))]
    async fn report(&self, Parameters(Run { run }): Parameters<Run>) -> Answer {
        self.ask(&["report", "--", &run]).await
    }

    /// Read the change that a run made, as a patch.
    #[tool(annotations(read_only_hint = true))]
    async fn diff(&self, Parameters(Run { run }): Parameters<Run>) -> Answer {
        self.ask(&["diff", "--", &run]).await
    }

    /// `--detach` makes a queue of one task, and names that.
    fn detached_run(&self, printed: String) -> Answer {
        let run = || {
            let answer: Value = serde_json::from_str(printed.lines().next()?).ok()?;
            let queue = self.context.store.find_queue(answer["queue"].as_str()?).ok()??;
            queue.state().ok()?.runs().next().map(ToString::to_string)
        };
        run().ok_or(printed)
    }

    async fn ask(&self, args: &[&str]) -> Answer {
        let args: Vec<_> = args.iter().map(ToString::to_string).collect();
        self.off_thread(move |ourselves| ourselves.ask(&args)).await
    }

    async fn off_thread(&self, work: impl FnOnce(&Ourselves) -> Answer + Send + 'static) -> Answer {
        let ourselves = self.ourselves.clone();
        tokio::task::spawn_blocking(move || work(&ourselves)).await.map_err(|error| error.to_string())?
    }
}

#[tool_handler]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("vouchsafe", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}
