//! A run request that can go to another machine. It holds all that a run is judged by, and nothing of the
//! submitter's machine.

use std::path::Path;

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    contract::Criterion,
    frozen::FrozenInputs,
    id::{CommitId, RunId},
    run::Counters,
    settings::{Project, Sandbox, Settings},
    text::list,
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::{Blob, Repo},
    site::secrets_of,
};
use vouchsafe_supervisor::RunRequest;

const PROJECT_CONFIG: &str = ".vouchsafe/config.toml";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PortableRequest {
    /// Its settings name a generator or an evaluator only if the submitter asked for one, and define none.
    #[serde(rename = "bar")]
    pub frozen: FrozenInputs,
    pub contract_path: Option<String>,
    pub fresh: bool,
    /// These are set when it is submitted.
    pub carried: Counters,
    pub notices: Vec<String>,
}

impl PortableRequest {
    /// `generator` and `evaluator` are names that workers must know. Without them, each uses its own.
    pub fn of(request: RunRequest, generator: Option<String>, evaluator: Option<String>) -> Result<Self> {
        let RunRequest { repo, base, mut frozen, contract_path, fresh, mut notices, .. } = request;
        let secrets = secrets_of(repo.root(), &frozen);
        let committed = repo.read_file(&base, Path::new(PROJECT_CONFIG), 1 << 20)?;
        let committed = committed.and_then(Blob::into_text).unwrap_or_default();

        // No rule tells every secret from a setting, so a value travels only if git has it already.
        let Settings { project, services, limits, sandbox, plugins, .. } = frozen.settings;
        let is_public =
            |(name, value): &(String, String)| committed.contains(name) && committed.contains(value);
        let (env, private): (Vec<_>, Vec<_>) = project.env.clone().into_iter().partition(is_public);
        if !private.is_empty() {
            let names: Vec<_> = private.into_iter().map(|(name, _)| name).collect();
            notices.push(format!(
                "Workers use their own `[project] env` for {}: only values committed in {PROJECT_CONFIG} are sent.",
                list(&names, 5)
            ));
        }
        frozen.settings = Settings {
            generator,
            evaluator,
            fallback_generator: frozen.contract.fallback_generator.clone(),
            stronger_generator: frozen.contract.stronger_generator.clone(),
            stronger_from_cycle: frozen.contract.stronger_from_cycle,
            project: Project { env: env.into_iter().collect(), ..project },
            services,
            limits,
            plugins,
            sandbox: Sandbox { mode: sandbox.mode, ..Sandbox::default() },
            ..Settings::default()
        };
        for file in &mut frozen.held_out {
            // A worker's own checkout may hold them at the same place.
            file.source = file.source.strip_prefix(repo.root()).unwrap_or(&file.source).to_owned();
        }
        let portable = Self { frozen, contract_path, fresh, carried: Counters::default(), notices };

        let json = serde_json::to_string(&portable).unwrap_or_default();
        for found in secrets.find(&json) {
            if !repo.contains_text(&base, &json[found.place])? {
                let what = found.description;
                let place = portable.contract_path.as_deref().unwrap_or("the task");
                return Err(HostError::refused(
                    format!("{place} or its config holds {what}, which would be pushed to the remote"),
                    "name a variable in its place, and set that in each worker's `[project] env`",
                ));
            }
        }
        Ok(portable)
    }

    /// The request names no agents yet.
    pub(crate) fn request(&self, repo: &Repo, base: &CommitId) -> RunRequest {
        let Self { frozen, contract_path, fresh, notices, .. } = self.clone();
        let (repo, base) = (repo.clone(), base.clone());
        RunRequest {
            repo,
            base,
            head: None,
            frozen,
            contract_path,
            generator: None,
            evaluator: None,
            fresh,
            notices,
        }
    }

    pub(crate) fn has_held_out_checks(&self) -> bool {
        self.frozen.contract.criteria.iter().any(Criterion::is_held_out)
    }

    pub(crate) fn file(run: &RunId) -> String {
        format!("{run}.json")
    }
}
