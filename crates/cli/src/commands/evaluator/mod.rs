//! `vouchsafe evaluator`: Spec Kit's evaluator contract. It exits 0 for pass and warn, 2 for block or an error, else 1.

mod report;
mod run;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use vouchsafe_checks::plugins::project;
use vouchsafe_core::{plugin::Phase, text::one_line};
use vouchsafe_formats::evaluator_result::{
    self, EvaluatorResult, Outcome,
    compose::{Strategy, compose},
    export,
    registry::EXTENSION,
};

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the plug-ins of a phase, and save their results
    Run(run::Args),
    /// Combine the saved results of a phase into one
    Compose {
        /// Such as after_specify, after_plan, after_tasks or after_implement
        #[arg(long, value_parser = phase, default_value = "after_implement")]
        phase: Phase,
        /// strict (the worst wins), majority or optimistic
        #[arg(long, value_parser = word::<Strategy>, default_value = "strict")]
        strategy: Strategy,
        /// A new file for the result [default: one in the results folder]
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        flags: Flags,
    },
    /// Show saved results
    Report(report::Args),
    /// Save a run's four layers as results of after_implement
    Export {
        /// The run's id, or a unique start or end of it [default: the latest]
        run: Option<String>,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(clap::Args)]
pub struct Flags {
    /// Where results are kept [default: .specify/extensions/evaluator/results]
    #[arg(long, value_name = "FOLDER")]
    results_dir: Option<PathBuf>,
    /// Print each result as JSON, on one line
    #[arg(long)]
    json: bool,
}

fn word<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    evaluator_result::word(text)
        .map_err(|error| format!("{error}; {}", error.hint.as_deref().unwrap_or_default()))
}

/// `plan` stands for `after_plan`.
fn phase(text: &str) -> Result<Phase, String> {
    word(&format!("after_{text}")).or_else(|_| word(text))
}

pub fn run(context: &Context, command: Command) -> Result<Status> {
    let outcome = match command {
        Command::Run(args) => run::run(context, args),
        Command::Report(args) => report::run(context, args),
        Command::Compose { phase, strategy, output, flags } => {
            Results::open(context, &flags).and_then(|results| {
                let output = output.map(|path| results.place(&path)).transpose()?;
                results.publish(&compose(phase, strategy, &project::results(&results.folder, phase)), output)
            })
        }
        Command::Export { run, flags } => Results::open(context, &flags).and_then(|results| {
            let layers = export::layers(&context.run(run.as_deref())?.state()?);
            layers.iter().try_fold(Outcome::Pass, |worst, layer| Ok(worst.max(results.publish(layer, None)?)))
        }),
    };
    match outcome {
        Ok(outcome) => {
            Ok([Status::Success, Status::Rejected, Status::BadInput][usize::from(outcome.exit_status())])
        }
        Err(failure) if failure.status == Status::Stopped => Err(failure),
        Err(failure) => Err(Failure { status: Status::BadInput, ..failure }),
    }
}

/// Holds a project's folder of results.
struct Results<'a> {
    context: &'a Context,
    root: PathBuf,
    folder: PathBuf,
    json: bool,
}

impl<'a> Results<'a> {
    fn open(context: &'a Context, flags: &Flags) -> Result<Self> {
        let outer = context.project_root();
        let mut folders = context.folder.ancestors().take_while(|folder| folder.starts_with(&outer));
        let root = folders.find(|folder| folder.join(".specify").is_dir()).unwrap_or(&outer).to_owned();
        let default = root.join(EXTENSION).join("results");
        let folder =
            project::inside(&root, &context.folder.join(flags.results_dir.as_ref().unwrap_or(&default)))?;
        Ok(Self { context, root, folder, json: flags.json })
    }

    /// Resolves a path from the command line.
    fn place(&self, path: &Path) -> Result<PathBuf> {
        Ok(project::inside(&self.root, &self.context.folder.join(path))?)
    }

    fn name(&self, place: &Path) -> String {
        let name = place.strip_prefix(&self.root).unwrap_or(place).to_string_lossy();
        if name.is_empty() { ".".to_owned() } else { name.into_owned() }
    }

    fn publish(&self, result: &EvaluatorResult, output: Option<PathBuf>) -> Result<Outcome> {
        self.publish_as(&result.evaluator.id, result, output)
    }

    /// Saves the result under `id`, and prints it.
    fn publish_as(&self, id: &str, result: &EvaluatorResult, output: Option<PathBuf>) -> Result<Outcome> {
        let saved = match output {
            Some(file) => project::create(&file, &result.to_json())
                .map_err(|cause| unwritten(&file, &cause))
                .map(|()| file),
            None => project::save(&self.folder, &format!("{id}-{}", result.phase), "json", &result.to_json())
                .map_err(|cause| unwritten(&self.folder, &cause)),
        };
        let saved = format!("Result: {}", self.name(&saved?));
        if self.json {
            terminal::say(terminal::PLAIN, &saved);
            terminal::json(&serde_json::json!(result));
        } else {
            let summary =
                result.summary.as_ref().map(|summary| format!("Summary: {}\n", one_line(summary, 500)));
            let (heading, advice) =
                (evaluator_result::report::heading(result), one_line(&result.advice(), 600));
            terminal::out(&format!("{heading}{}Next action: {advice}\n{saved}", summary.unwrap_or_default()));
        }
        Ok(result.outcome)
    }
}

fn unwritten(path: &Path, cause: &std::io::Error) -> Failure {
    Failure::input(
        format!("cannot write {}: {cause}", path.display()),
        "nothing is ever overwritten: name a new file, in a folder that you can write",
    )
}
