//! Serves the commands that judge outside a run. They work with or without git.

use std::path::{Path, PathBuf};

use vouchsafe_agents::{Agent, Disclosure};
use vouchsafe_checks::semantic::library::{Entry, Library};
use vouchsafe_core::{
    frozen::Assets,
    settings::Settings,
    turn::{AgentInfo, Role},
};
use vouchsafe_formats::rubric::Reading;
use vouchsafe_host::cancel::Cancel;

use crate::{
    assets, config,
    context::Context,
    disclosure,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

#[derive(clap::Args)]
pub struct EvaluatorFlags {
    /// The agent that reviews: a name from the config, or a built-in one, optionally with :MODEL
    #[arg(long, value_name = "NAME")]
    evaluator: Option<String>,
    /// A config file that overrides the project's and your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl EvaluatorFlags {
    pub fn settings(&self, context: &Context, root: &Path) -> Result<Settings> {
        let settings = config::load(context, Some(root), self.config.as_deref())?.settings;
        Ok(Settings { evaluator: self.evaluator.clone().or(settings.evaluator), ..settings })
    }
}

pub fn open_evaluator(settings: &Settings) -> Result<Box<dyn Agent>> {
    let name = vouchsafe_agents::choose(Role::Evaluator, settings, None)
        .map_err(|_| vouchsafe_agents::no_agent(Role::Evaluator, false))?;
    Ok(vouchsafe_agents::open(&name, settings)?)
}

/// Names the login that pays for each agent, and fails if one of them cannot work.
pub fn announce_logins(
    worker: Option<(Role, &AgentInfo)>,
    evaluator: Option<&AgentInfo>,
    settings: &Settings,
) -> Result<()> {
    for (role, agent) in worker.into_iter().chain(evaluator.map(|agent| (Role::Evaluator, agent))) {
        vouchsafe_agents::check(role, &agent.name, settings, &Cancel::default())
            .map_err(|error| Failure::new(Status::Blocked, error.message, Some(error.hint)))?;
    }
    disclosure::show_logins(&Disclosure::of(worker, evaluator, &[], settings));
    Ok(())
}

/// Returns a new folder for the briefs and logs of one judgement.
pub fn log_folder(context: &Context) -> PathBuf {
    let name = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id());
    evaluations(context).join(name)
}

pub fn evaluations(context: &Context) -> PathBuf {
    context.store.home().join("evaluations")
}

pub struct ProjectRubrics {
    pub root: PathBuf,
    pub assets: Assets,
    pub library: Library,
}

impl ProjectRubrics {
    pub fn open(context: &Context) -> Result<Self> {
        let root = context.project_root();
        let assets = assets::load(Some(&root))?;
        Ok(Self { library: Library::load(&assets, &root), root, assets })
    }

    /// Finds a file, if `name` looks like a path to one, or else the rubric or guide of that name.
    pub fn find(&self, name: &str) -> Result<Entry> {
        let path = Path::new(name);
        if name.contains('/') || (path.extension().is_some() && path.is_file()) {
            return Ok(Entry::at(path));
        }
        let rubric = self.library.find_rubric(name);
        Ok(rubric.or_else(|error| self.library.find_guide(name).map_err(|_| error))?.clone())
    }

    /// Prints its warnings.
    pub fn read(&self, entry: &Entry) -> Result<Reading> {
        let reading = self.library.read(entry)?;
        reading
            .warnings
            .iter()
            .for_each(|warning| terminal::warning(&format!("{}: {warning}", entry.origin())));
        Ok(reading)
    }
}

/// Lines up columns. The first row is the header.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<[String; N]> {
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.iter()
        .map(|row| std::array::from_fn(|column| format!("{:1$}", row[column], widths[column])))
        .collect()
}
