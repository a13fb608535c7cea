//! Tries proposed commands on a clean checkout, exactly as a run's baseline would.

use std::collections::BTreeMap;

use vouchsafe_checks::{CheckContext, deterministic, environment};
use vouchsafe_core::{
    command::{CommandRun, Exit},
    contract::{Contract, Criterion},
    finding::Effect,
    frozen::FrozenInputs,
    id::{CommitId, RunId},
    pattern,
    run::RunSpec,
    settings::Settings,
    text::{code_span, count, list, one_line},
    toolchain::Toolchains,
};
use vouchsafe_formats::detect::{Kind, Proposal, Step};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    files,
    git::Repo,
    site::{SiteRole, Workspace},
    store::Store,
};

pub struct Trial<'a> {
    pub store: &'a Store,
    pub repo: &'a Repo,
    pub commit: &'a CommitId,
    pub settings: &'a Settings,
    pub toolchains: &'a Toolchains,
    pub cancel: &'a Cancel,
    pub announce: &'a (dyn Fn(&str) + Sync),
}

#[derive(Clone)]
enum Outcome {
    Ran { failure: Option<String>, executed_tests: bool },
    Unusable(String),
}

/// What has been tried, so that nothing is tried twice.
#[derive(Default)]
struct Results {
    /// Why each of these set-up commands failed.
    setup: BTreeMap<String, String>,
    /// By command and set-up.
    steps: BTreeMap<(String, Vec<String>), Outcome>,
    stages: usize,
}

impl Results {
    fn of(&self, step: &Step) -> Option<Outcome> {
        let failed_setup = step.setup.iter().find_map(|command| self.setup.get(command));
        let own = self.steps.get(&(step.command.clone(), step.setup.clone()));
        own.cloned().or(failed_setup.cloned().map(Outcome::Unusable))
    }

    fn executed_tests(&self, step: &Step) -> bool {
        matches!(self.of(step), Some(Outcome::Ran { executed_tests: true, .. }))
    }

    /// A known runner that failed before any test may have been called wrongly. An unknown one cannot tell us.
    fn works(&self, step: &Step) -> bool {
        match self.of(step) {
            Some(Outcome::Ran { failure, executed_tests }) => {
                failure.is_none() || executed_tests || !step.starts_runner
            }
            _ => false,
        }
    }
}

fn tests(proposal: &Proposal) -> impl Iterator<Item = &Step> {
    proposal.kept().filter(|step| step.kind == Kind::Test)
}

impl Trial<'_> {
    /// Returns the first proposal whose tests start, with what does not work marked as left out.
    pub fn choose(&self, mut proposals: Vec<Proposal>) -> Result<Proposal> {
        let (mut results, mut chosen) = (Results::default(), None);
        for (at, proposal) in proposals.iter().enumerate() {
            self.try_steps(proposal, &mut results, true)?;
            // Tests that ran and failed give way only to tests that are seen to run.
            let wins =
                |step| if chosen.is_some() { results.executed_tests(step) } else { results.works(step) };
            if tests(proposal).any(wins) {
                chosen = Some(at);
                break;
            }
            // After a failed set-up, a runner that reaches no test most likely lacks what that would have installed.
            let ran = |step| matches!(results.of(step), Some(Outcome::Ran { .. }));
            if results.setup.is_empty() && tests(proposal).any(ran) {
                chosen.get_or_insert(at);
            }
        }
        let mut proposal = proposals.remove(chosen.unwrap_or(0));
        self.try_steps(&proposal, &mut results, false)?;
        for step in proposal.steps.iter_mut().filter(|step| step.left_out.is_none()) {
            match results.of(step) {
                Some(Outcome::Unusable(why)) => step.left_out = Some(why),
                Some(Outcome::Ran { failure: Some(failure), .. }) => proposal.notes.push(format!(
                    "{} stays, though it fails already: {failure}. Unless fixing that is the task, use --no-new-failures",
                    code_span(&step.command)
                )),
                _ => {}
            }
        }
        for step in proposals[..chosen.unwrap_or(proposals.len())].iter().flat_map(tests) {
            let why = match results.of(step) {
                Some(Outcome::Unusable(why)) => why,
                Some(Outcome::Ran { failure: Some(failure), .. }) => format!("it ran no test: {failure}"),
                _ => continue,
            };
            if !proposal.steps.iter().any(|own| own.command == step.command) {
                proposal.steps.push(Step { left_out: Some(why), ..step.clone() });
            }
        }
        Ok(proposal)
    }

    /// Tries the tests, and then the rest. With `needs_tests`, the rest waits for a test that works.
    fn try_steps(&self, proposal: &Proposal, results: &mut Results, needs_tests: bool) -> Result<()> {
        let is_due = |step: &Step, results: &Results| {
            results.of(step).is_none()
                && (step.kind == Kind::Test
                    || !needs_tests
                    || tests(proposal).any(|test| results.works(test)))
        };
        while proposal.kept().any(|step| is_due(step, results)) {
            let mut usable = proposal.clone();
            usable.steps.retain(|step| !matches!(results.of(step), Some(Outcome::Unusable(_))));
            results.stages += 1;
            let id = RunId::new(format!("trial-{}-detected-{}", std::process::id(), results.stages));
            let mut on_stage = || {
                let stage = Stage::open(self, &id, usable.setup())?;
                if let Some(run) = stage.set_up()? {
                    let why = format!("its set-up {} {}", code_span(&run.command), failure(&run));
                    (self.announce)(&format!("  {} {}", code_span(&run.command), run.exit));
                    results.setup.insert(run.command, why);
                    return Ok(());
                }
                for step in tests(&usable).chain(usable.kept()) {
                    if is_due(step, results) {
                        results.steps.insert((step.command.clone(), step.setup.clone()), stage.run(step)?);
                    }
                }
                Ok(())
            };
            let outcome: Result<()> = on_stage();
            let _ = files::remove(&self.store.work_folder(&id));
            outcome?;
        }
        Ok(())
    }
}

/// A worktree with one set-up.
struct Stage<'a> {
    trial: &'a Trial<'a>,
    repo: Repo,
    spec: RunSpec,
    frozen: FrozenInputs,
    workspace: Workspace,
}

impl<'a> Stage<'a> {
    fn open(trial: &'a Trial<'a>, id: &RunId, setup: Vec<String>) -> Result<Self> {
        let mut frozen = FrozenInputs {
            settings: trial.settings.clone(),
            toolchains: Some(trial.toolchains.clone()),
            ..FrozenInputs::default()
        };
        frozen.settings.project.setup = setup;
        // Nobody has approved these commands yet.
        frozen.settings.sandbox.pass_env.clear();
        let spec = RunSpec {
            id: id.clone(),
            repository: trial.repo.root().to_owned(),
            base: trial.commit.clone(),
            ..RunSpec::default()
        };
        // What a command rewrites must not enter the user's repository when we look at it.
        let repo = trial.repo.with_temporary_objects()?;
        Ok(Self { trial, workspace: Workspace::new(&repo, trial.store, id, &frozen)?, repo, spec, frozen })
    }

    fn context<'c>(&'c self, frozen: &'c FrozenInputs) -> CheckContext<'c> {
        CheckContext {
            repo: &self.repo,
            spec: &self.spec,
            frozen,
            workspace: &self.workspace,
            logs: self.trial.store.work_folder(&self.spec.id).join(".logs"),
            cancel: self.trial.cancel,
            announce: &|_| {},
        }
    }

    /// Returns the command that failed, if one did.
    fn set_up(&self) -> Result<Option<CommandRun>> {
        let commands: Vec<_> = self.frozen.setup().iter().map(|command| code_span(command)).collect();
        if !commands.is_empty() {
            (self.trial.announce)(&format!("trying the set-up {}", commands.join(", ")));
        }
        let site = self.workspace.site(deterministic::CHECK_SITE, SiteRole::Checks)?;
        site.check_out(self.trial.commit)?;
        let context = self.context(&self.frozen);
        environment::set_up(&context, &site, self.trial.commit, &context.logs)
    }

    fn run(&self, step: &Step) -> Result<Outcome> {
        const ID: &str = "It";
        (self.trial.announce)(&format!("trying {}", code_span(&step.command)));
        let contract =
            Contract { criteria: vec![Criterion::command(ID, &step.command)], ..Contract::default() };
        let frozen = FrozenInputs { contract, ..self.frozen.clone() };
        let mut baseline = deterministic::baseline(&self.context(&frozen))?;
        let run = baseline.commands.pop().unwrap_or_default();
        let executed = run.tests.as_ref().map_or(0, |tests| tests.executed);
        let tests = if executed > 0 {
            format!(", after {}", count(executed as usize, "test"))
        } else {
            String::new()
        };
        (self.trial.announce)(&format!("  {} in {:.1} s{tests}", run.exit, run.duration_ms as f64 / 1000.0));

        let is_blocked = baseline.findings.iter().any(|finding| finding.effect == Effect::Unavailable);
        let rewritten = if step.kind == Kind::Test { Vec::new() } else { self.rewritten()? };
        Ok(if executed == 0 && (is_blocked || matches!(run.exit, Exit::Code(126 | 127))) {
            Outcome::Unusable(format!("it cannot start: it {}", failure(&run)))
        } else if !rewritten.is_empty() {
            Outcome::Unusable(format!("it rewrites {}", list(&rewritten, 3)))
        } else if !run.passed && step.kind != Kind::Test {
            Outcome::Unusable(format!("it is already red: it {}", failure(&run)))
        } else {
            let failure = (!run.passed).then(|| format!("it {}", failure(&run)));
            Outcome::Ran { failure, executed_tests: executed > 0 }
        })
    }

    /// The tracked files that the last command changed. Any tool may bring a lockfile up to date.
    fn rewritten(&self) -> Result<Vec<String>> {
        let tree = self.workspace.site(deterministic::CHECK_SITE, SiteRole::Checks)?.snapshot()?;
        let changes = self.repo.changes(self.trial.commit, &tree)?;
        let names = changes.iter().filter_map(|change| Some(change.old.as_ref()?.name()));
        Ok(names.filter(|name| self.trial.toolchains.manifest_of_lockfile(name).is_none()).collect())
    }
}

/// How a command ended, with its failing tests or the line of its output that says most.
fn failure(run: &CommandRun) -> String {
    let lines = || run.excerpt.lines().filter(|line| !line.trim().is_empty());
    let telling = pattern!(r"(?i)error\b|not found|no such|cannot|could not|denied");
    let detail = match &run.tests {
        Some(tests) if tests.failed > 0 => {
            Some(format!("{} of {} tests failed", tests.failed, tests.executed))
        }
        _ => lines()
            .find(|line| telling.is_match(line))
            .or(lines().next_back())
            .map(|line| one_line(line, 200)),
    };
    detail.map_or(run.exit.to_string(), |detail| format!("{} ({detail})", run.exit))
}
