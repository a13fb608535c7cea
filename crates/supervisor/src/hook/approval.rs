//! What the user has allowed the hooks to run in a repository. An agent can edit the config, but not this.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    contract::{Contract, Criterion},
    frozen::FrozenInputs,
    id::digest,
    settings::{Limits, Project, Sandbox, Settings},
    span::Span,
    toolchain::Toolchains,
    web::Services,
};
use vouchsafe_host::{files, git::Repo, store::Store};

use crate::{
    config,
    context::Context,
    failure::{Failure, Result},
    request_builder::{RequestBuilder, check_home},
};

const VERSION: u32 = 1;
/// The plug-in asks its client to wait a little longer than this.
pub const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
pub struct Approval {
    version: u32,
    pub project: Project,
    pub services: Services,
    pub sandbox: Sandbox,
    limits: Limits,
    /// All the checks of one stop may take this long.
    pub timeout: Span,
    /// It is `None` unless the project overrides any.
    toolchains: Option<Toolchains>,
    /// A digest of what the config said.
    configured: String,
}

impl Approval {
    /// Takes the builder's commands, which may have come from flags or from detection.
    pub fn of(builder: &RequestBuilder, timeout: Span) -> Result<Self> {
        builder.context.refuse_inside_run()?;
        check_home(builder.context, &builder.repo)?;
        let contract = builder.contract_from_flags("Check the turn")?.contract;
        let Settings { project, services, sandbox, limits, .. } = builder.config.settings.clone();
        let checks = contract.checks().map(|(_, check)| check.command.clone()).collect();
        Ok(Self {
            version: VERSION,
            project: Project { checks, ..project },
            services,
            sandbox,
            limits,
            timeout,
            toolchains: Some(builder.toolchains.clone()).filter(|own| own != Toolchains::bundled()),
            configured: digest_of(&config::load(builder.context, Some(&builder.files), None)?.settings),
        })
    }

    pub(super) fn load(context: &Context, repo: &Repo) -> Result<Option<Self>> {
        let path = file(&context.store, repo);
        if !path.exists() {
            context.store.follow_moves(repo)?;
        }
        let Some(json) = files::read_if_present(&path)? else { return Ok(None) };
        let approval = serde_json::from_slice::<Self>(&json).ok().filter(|it| it.version <= VERSION);
        approval.map(Some).ok_or_else(|| {
            let message = format!("{} is damaged, or from a newer vouchsafe", path.display());
            Failure::input(message, "run `vouchsafe hook install` again")
        })
    }

    pub(super) fn exists(store: &Store, repo: &Repo) -> bool {
        file(store, repo).exists()
    }

    pub(super) fn digest(&self) -> String {
        digest(serde_json::json!(self).to_string())
    }

    pub(super) fn save(&self, store: &Store, repo: &Repo) -> Result<()> {
        files::create_private(&store.repository_folder(repo))?;
        Ok(files::replace(&file(store, repo), serde_json::json!(self).to_string())?)
    }

    pub(super) fn withdraw(store: &Store, repo: &Repo) -> Result<()> {
        Ok(files::remove(&file(store, repo))?)
    }

    /// What to judge by, and whether the config has come to say something else.
    pub(super) fn inputs(&self, context: &Context, repo: &Repo) -> (FrozenInputs, bool) {
        let current = config::load(context, Some(repo.root()), None).map(|config| config.settings).ok();
        let has_changed = current.as_ref().is_none_or(|current| digest_of(current) != self.configured);
        // Findings name a criterion by its id, and here the user knows only the command.
        let criterion = |command: &String| {
            let mut criterion = Criterion::command(command.clone(), command);
            criterion.check.iter_mut().for_each(|check| check.no_new_failures = true);
            criterion
        };
        let mut seen = BTreeSet::new();
        let criteria = self.project.checks.iter().filter(|it| seen.insert(*it)).map(criterion).collect();
        let contract = Contract { criteria, rubrics: Some(Vec::new()), ..Contract::default() };
        // The agents and notifiers are not used, but they say which variables are keys.
        let settings = Settings {
            project: self.project.clone(),
            services: self.services.clone(),
            sandbox: self.sandbox.clone(),
            limits: self.limits.clone(),
            ..current.unwrap_or_default()
        };
        let toolchains = self.toolchains.clone();
        (FrozenInputs { contract, settings, toolchains, ..FrozenInputs::default() }, has_changed)
    }
}

fn file(store: &Store, repo: &Repo) -> PathBuf {
    store.repository_folder(repo).join("hook-approval.json")
}

fn digest_of(settings: &Settings) -> String {
    digest(serde_json::json!([settings.project, settings.services, settings.sandbox]).to_string())
}
