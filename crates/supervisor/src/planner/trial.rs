//! Tries a draft's commands on the base, exactly as a run's baseline would.

use vouchsafe_checks::{CheckContext, deterministic};
use vouchsafe_core::{
    assessment::Baseline,
    command::Exit,
    contract::Contract,
    frozen::FrozenInputs,
    run::RunSpec,
    text::{code_span, one_line},
};
use vouchsafe_host::{error::Result, site::Workspace};

use super::request::{Draft, PlanRequest, Session};

impl Session<'_> {
    /// Returns how each command fared, and the problems.
    pub fn try_on_base(&self, round: u32, drafts: &[Draft]) -> Result<(Vec<String>, Vec<String>)> {
        let (mut trials, mut problems) = (Vec::new(), Vec::new());
        // What a later contract needs may be the work of an earlier one.
        let from_base = drafts
            .iter()
            .map(|draft| &draft.reading.contract)
            .filter(|it| it.depends_on.is_empty() || drafts.len() == 1);
        for (number, contract) in (1..).zip(from_base) {
            self.request.progress.doing("trying its commands on the base");
            let baseline = self.baseline(contract, &format!("trial-{round}-{number}"))?;
            trials.extend(
                baseline.commands.iter().map(|run| format!("{} {}", code_span(&run.command), run.exit)),
            );
            problems.extend(problems_of(contract, &baseline));
        }
        let mut seen = std::collections::BTreeSet::new();
        trials.retain(|trial| seen.insert(trial.clone()));
        Ok((trials, problems))
    }

    fn baseline(&self, contract: &Contract, name: &str) -> Result<Baseline> {
        let PlanRequest { repo, store, base, cancel, progress, .. } = self.request;
        // Nobody has approved these commands yet, so they do not get even the secrets of the last revision.
        let contract = &Contract { pass_env: Vec::new(), ..contract.clone() };
        let frozen = FrozenInputs { contract: contract.clone(), ..self.request.frozen.clone() };
        let spec = RunSpec {
            id: self.id.clone(),
            repository: repo.root().to_owned(),
            base: base.clone(),
            contract: contract.clone(),
            limits: frozen.settings.limits.clone(),
            ..RunSpec::default()
        };
        // Each draft has its own set-up, so no worktree is carried from one to the next.
        let id = vouchsafe_core::id::RunId::new(format!("{}/{name}", self.id));
        let workspace = Workspace::new(repo, store, &id, &frozen)?;
        let (logs, announce) = (self.logs.join(name), |what: &str| progress.doing(what));
        deterministic::baseline(&CheckContext {
            repo,
            spec: &spec,
            frozen: &frozen,
            workspace: &workspace,
            logs,
            cancel,
            announce: &announce,
        })
    }
}

fn problems_of(contract: &Contract, baseline: &Baseline) -> Vec<String> {
    let obstacles = baseline.findings.iter().filter(|finding| finding.effect.lacks_evidence());
    let with_output = |message: &str, output: Option<&str>| match output.filter(|output| !output.is_empty()) {
        Some(output) => format!("{message} It printed: {}", code_span(&one_line(output, 600))),
        None => message.to_owned(),
    };
    let mut problems: Vec<_> =
        obstacles.map(|finding| with_output(&finding.message, finding.detail.as_deref())).collect();
    for run in &baseline.commands {
        if run.exit == Exit::TimedOut {
            problems.push(with_output(
                &format!("On the base, {} {}.", code_span(&run.command), run.exit),
                Some(&run.excerpt),
            ));
        }
    }
    let has_other_proof = contract.judged().next().is_some()
        || contract.applicable_scenarios().next().is_some()
        || contract.deliverable.is_some();
    if !has_other_proof && baseline.commands.iter().all(|run| run.passed) {
        problems.push(format!(
            "Every criterion of `{}` already holds on the base, so any change would pass.",
            contract.title
        ));
    }
    problems
}
