//! Builds a validated request from options and files. Whatever is wrong is refused here, before anything starts.

use std::path::{Path, PathBuf};

use vouchsafe_checks::{deterministic::held_out, semantic};
use vouchsafe_core::{
    contract::{Contract, Criterion},
    frozen::{Assets, FrozenInputs},
    id::CommitId,
    proof::{DEFAULT_MUTANTS, ProofSettings, TestRequirement},
    scope::PathGlobs,
    settings::Settings,
    span::Span,
    text::{code_span, one_line},
    toolchain::Toolchains,
    turn::{AgentInfo, Role},
};
use vouchsafe_formats::{config::Config, contract};
use vouchsafe_host::{git::Repo, sandbox::Enforcement};

use crate::{
    assets, config,
    context::{Context, read_text},
    failure::{Failure, Result, located},
    grants,
    new_run::RunRequest,
};

/// Holds what the user asks for besides the contracts. Each option overrides the config.
#[derive(Clone, Default)]
pub struct RunOptions {
    pub task: Option<String>,
    pub check: Vec<String>,
    pub allow: Vec<String>,
    pub deliverable: Option<String>,
    pub generator: Option<String>,
    pub evaluator: Option<String>,
    pub no_review: bool,
    pub no_new_failures: bool,
    pub may_change_tests: Vec<String>,
    /// Nothing has to fail without the change, whatever the contract says.
    pub allow_untested: bool,
    /// A change to the product's code needs something that fails without it, even in `verify`.
    pub require_failing_test: bool,
    pub mutants: Option<u32>,
    pub max_cycles: Option<u32>,
    pub budget: BudgetLimits,
    pub config: Option<PathBuf>,
    /// An agent asks for the run, so no person has approved what its contract says.
    pub is_from_agent: bool,
}

/// Holds the values of `--max-time`, `--max-cost` and `--max-tokens`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct BudgetLimits {
    pub time: Option<Span>,
    pub cost: Option<f64>,
    pub tokens: Option<u64>,
}

/// Holds a contract, and where it came from.
#[derive(Clone)]
pub struct ContractSource {
    pub contract: Contract,
    pub text: String,
    /// The path is as [`Context::name_in`] returns it.
    pub path: Option<String>,
}

/// Holds what all the requests of one command share.
pub struct RequestBuilder<'a> {
    pub context: &'a Context,
    pub repo: Repo,
    /// The project's config, prompts and rubrics are read from this folder.
    pub files: PathBuf,
    pub config: Config,
    pub options: RunOptions,
    /// The agents and the sandbox are then the workers', and need not be here.
    pub is_for_fleet: bool,
    /// These tasks were made from issues.
    pub of_issues: Vec<ContractSource>,
    assets: Assets,
    pub(crate) toolchains: Toolchains,
}

impl<'a> RequestBuilder<'a> {
    pub fn open(context: &'a Context, repo: Repo, files: PathBuf, options: RunOptions) -> Result<Self> {
        let config = config::load(context, Some(&files), options.config.as_deref())?;
        Ok(Self {
            context,
            repo,
            config,
            options,
            is_for_fleet: false,
            of_issues: Vec::new(),
            assets: assets::load(Some(&files))?,
            toolchains: assets::load_toolchains(&files)?,
            files,
        })
    }

    pub fn read_contract(&self, path: &Path) -> Result<ContractSource> {
        let RunOptions { task, check, allow, deliverable, .. } = &self.options;
        if task.is_some() || deliverable.is_some() || !check.is_empty() || !allow.is_empty() {
            let hint = "put them in the contract, or leave the contract out";
            return Err(Failure::input(
                "--task, --check, --allow and --deliverable stand in place of a contract",
                hint,
            ));
        }
        let name = self.context.name_in(&self.repo, path);
        let text = read_text(&self.files.join(&name))?;
        let reading = contract::read(&text).map_err(|error| Failure::in_file(path, &text, error))?;
        for warning in &reading.warnings {
            self.context.warn(located(path.display(), &text, warning), warning.hint.clone());
        }
        Ok(ContractSource { contract: reading.contract, text, path: Some(name) })
    }

    pub fn contract_from_flags(&self, objective: &str) -> Result<ContractSource> {
        let RunOptions { task, check, allow, deliverable, no_review, .. } = &self.options;
        let commands = if check.is_empty() && deliverable.is_none() {
            &self.config.settings.project.checks
        } else {
            check
        };
        if objective.trim().is_empty() {
            return Err(Failure::input(
                "the task is empty",
                "say what to do: --task \"Fix the rounding in split()\"",
            ));
        }
        if commands.is_empty() && deliverable.is_none() {
            return Err(Failure::input(
                "there is no command to check, so nothing could verify the work",
                "add --check \"YOUR TEST COMMAND\", list it under `checks` in the config, or name a document with --deliverable",
            ));
        }
        let mut criteria: Vec<_> = (1..)
            .zip(commands)
            .map(|(number, command)| Criterion::command(format!("A{number}"), command))
            .collect();
        if task.is_some() && !no_review {
            let text = vouchsafe_core::contract::MEETS_OBJECTIVE.into();
            criteria.push(Criterion { id: format!("A{}", criteria.len() + 1), text, ..Criterion::default() });
        }
        let contract = Contract {
            title: one_line(objective.trim().lines().next().unwrap_or_default(), 72),
            objective: objective.trim().to_owned(),
            authorized: allowed_paths(allow),
            deliverable: deliverable.clone(),
            criteria,
            ..Contract::default()
        };
        for warning in contract::command_warnings(&contract) {
            self.context.warn(warning.message, warning.hint);
        }
        Ok(ContractSource { contract, text: String::new(), path: None })
    }

    /// Only `verify` gives a `head`.
    pub fn request(
        &self,
        source: ContractSource,
        base: &CommitId,
        head: Option<CommitId>,
    ) -> Result<RunRequest> {
        let ContractSource { mut contract, text, path } = source;
        self.apply_flags(&mut contract);
        let root = format!("{}/", self.repo.root().display());
        for glob in contract.authorized.iter_mut().chain(&mut contract.forbidden) {
            *glob = glob.strip_prefix(&root).unwrap_or(glob).to_owned();
        }
        contract::validate(&contract).map_err(|error| match &path {
            Some(path) => Failure::in_file(path.as_ref(), &text, error),
            None => error.into(),
        })?;
        if self.options.is_from_agent {
            grants::refuse_all(&contract, &self.config, &self.files, "an agent")?;
        } else if let Some(head) = head.as_ref().filter(|_| self.files == self.repo.root()) {
            grants::refuse_added(&self.repo, [base, head], (&contract, path.as_deref()), &self.config)?;
        }
        let settings = self.settings_for(&contract);
        self.check_places(&settings, base)?;
        let is_local = !self.is_for_fleet;
        if is_local {
            Enforcement::of(&settings.sandbox)?;
        }
        let (mut generator, mut evaluator) = (None, None);
        if is_local && head.is_none() {
            generator = Some(choose_agent(Role::Generator, &settings, None)?);
        }
        if is_local && contract.wants_review() {
            evaluator = Some(choose_agent(Role::Evaluator, &settings, generator.as_ref())?);
        }
        let mut frozen = FrozenInputs {
            contract,
            contract_text: text,
            settings,
            assets: self.assets.clone(),
            proof: self.proof_settings(head.is_some()),
            toolchains: Some(self.toolchains.clone()),
            ..FrozenInputs::default()
        };
        let mut notices = semantic::bind(&mut frozen, &self.files)?;
        notices.extend(self.misplaced_rules(&frozen.contract, base)?);
        notices.extend(self.subfolder_notice());
        frozen.held_out = held_out::freeze(&frozen.contract, &self.repo, &[base])?;
        if let Some(path) = &path
            && head.is_none()
            && frozen.contract.criteria.iter().any(Criterion::is_held_out)
        {
            notices.extend(self.hide_contract(path, base, &mut frozen.settings)?);
        }
        frozen.assets.0.retain(|path, _| path.starts_with("prompts/"));
        let (repo, base) = (self.repo.clone(), base.clone());
        Ok(RunRequest {
            repo,
            base,
            head,
            frozen,
            contract_path: path,
            generator,
            evaluator,
            fresh: false,
            notices,
        })
    }

    /// A command that was typed in a subfolder may mean something else at the root.
    fn subfolder_notice(&self) -> Option<String> {
        let command = self.options.check.iter().find(|command| !command.starts_with("cd "))?;
        let here = self.context.folder.canonicalize().ok()?;
        let folder = here.strip_prefix(self.repo.root()).ok()?.to_str().filter(|path| !path.is_empty())?;
        let there = code_span(&format!("cd {} && {command}", shlex::try_quote(folder).ok()?));
        Some(format!("--check runs at the repository root, not in {folder}. To run it here, write {there}."))
    }

    /// Finds the path rules that match no file at the root, and would match one further down.
    fn misplaced_rules(&self, contract: &Contract, base: &CommitId) -> Result<Vec<String>> {
        let rules = contract.forbidden.iter().chain(&contract.authorized);
        let doubtful: Vec<_> =
            rules.filter(|glob| !glob.contains('/') && !self.repo.root().join(glob).exists()).collect();
        let files = if doubtful.is_empty() { Vec::new() } else { self.repo.files(base, &[])? };
        let matches = |glob: &str| {
            PathGlobs::new(&[glob]).is_ok_and(|glob| files.iter().any(|file| glob.covers(&file.name())))
        };
        let misplaced = doubtful.into_iter().filter(|glob| !matches(glob) && matches(&format!("**/{glob}")));
        Ok(misplaced
            .map(|glob| format!("`{glob}` matches no file, as paths start at the root. `**/{glob}` would."))
            .collect())
    }

    /// Keeps a contract with held-out commands from the generator, and says so where that cannot be done.
    fn hide_contract(&self, path: &str, base: &CommitId, settings: &mut Settings) -> Result<Option<String>> {
        settings.sandbox.hide.push(self.repo.root().join(path).to_string_lossy().into_owned());
        Ok(if !matches!(Enforcement::of(&settings.sandbox)?, Enforcement::Landlock { .. }) {
            Some(
                "Without the built-in sandbox, a generator that looks for the held-out checks can read them."
                    .into(),
            )
        } else if !path.starts_with('/') && !self.repo.files(base, &[Path::new(path)])?.is_empty() {
            Some(format!("{path} is committed, so the generator can read its held-out commands."))
        } else {
            None
        })
    }

    fn apply_flags(&self, contract: &mut Contract) {
        let options = &self.options;
        contract.may_change_tests.extend(options.may_change_tests.iter().cloned());
        if options.allow_untested {
            contract.require_failing_test = Some(false);
        } else if options.require_failing_test && contract.require_failing_test == Some(false) {
            contract.require_failing_test = None;
        }
        if options.no_review {
            contract.rubrics = Some(Vec::new());
        }
        for check in contract.criteria.iter_mut().filter_map(|criterion| criterion.check.as_mut()) {
            check.no_new_failures |= options.no_new_failures;
        }
    }

    fn proof_settings(&self, is_verify: bool) -> ProofSettings {
        let requirement = match (self.options.require_failing_test, is_verify) {
            (true, _) => TestRequirement::ForCode,
            (false, false) => TestRequirement::WhereCounted,
            (false, true) => TestRequirement::Never,
        };
        let mutants = self.options.mutants.unwrap_or(if is_verify { 0 } else { DEFAULT_MUTANTS });
        ProofSettings { requirement, mutants }
    }

    fn settings_for(&self, contract: &Contract) -> Settings {
        let (mut settings, options) = (self.config.settings.clone(), &self.options);
        settings.generator = options.generator.clone().or(settings.generator);
        settings.evaluator = options.evaluator.clone().or(settings.evaluator);
        settings.limits.max_cycles =
            options.max_cycles.or(contract.max_cycles).unwrap_or(settings.limits.max_cycles);
        settings.limits.max_time = options.budget.time.or(settings.limits.max_time);
        settings.limits.max_cost = options.budget.cost.or(settings.limits.max_cost);
        settings.limits.max_tokens = options.budget.tokens.or(settings.limits.max_tokens);
        settings.fallback_generator = contract.fallback_generator.clone().or(settings.fallback_generator);
        settings.stronger_generator = contract.stronger_generator.clone().or(settings.stronger_generator);
        settings.stronger_from_cycle = contract.stronger_from_cycle.or(settings.stronger_from_cycle);
        settings
    }

    fn check_places(&self, settings: &Settings, base: &CommitId) -> Result<()> {
        check_home(self.context, &self.repo)?;
        for path in &settings.project.copy {
            if !self.repo.files(base, &[Path::new(path)])?.is_empty() {
                let hint = "every worktree has tracked files already: name only ignored ones";
                return Err(Failure::input(format!("`[project] copy` names {path}, which git tracks"), hint));
            }
        }
        Ok(())
    }
}

/// Reads the values of `--allow`. A comma inside braces, as in `*.{js,ts}`, separates no paths.
pub(crate) fn allowed_paths(values: &[String]) -> Vec<String> {
    let globs = values.iter().flat_map(|globs| globs.split(|c| c == ',' && !globs.contains('{')));
    globs.map(|glob| glob.trim().to_owned()).filter(|glob| !glob.is_empty()).collect()
}

pub fn check_home(context: &Context, repo: &Repo) -> Result<()> {
    let (home, root) = (context.store.home(), repo.root());
    // A home folder may be a repository of dotfiles. Tools do not take that for a project around our worktrees.
    if home.starts_with(root) && std::env::home_dir().is_none_or(|user| user != root) {
        let message = format!("runs would be kept in {}, inside the checkout", home.display());
        return Err(Failure::input(message, "set VOUCHSAFE_HOME to a folder outside it"));
    }
    Ok(())
}

pub fn choose_agent(role: Role, settings: &Settings, generator: Option<&AgentInfo>) -> Result<AgentInfo> {
    let name = vouchsafe_agents::choose(role, settings, generator)?;
    Ok(vouchsafe_agents::open_as(role, &name, settings)?.info().clone())
}
