//! `vouchsafe evaluator run`

use std::path::PathBuf;

use vouchsafe_checks::{
    plugins::{self, Call, project},
    semantic::without_keys,
};
use vouchsafe_core::{
    plugin::{Phase, Plugin},
    row::EvidenceKind,
};
use vouchsafe_formats::{
    evaluator_result::{EvaluatorResult, EvidenceRef, Finding, Kind, Outcome, Severity, registry::EXTENSION},
    suggest,
};
use vouchsafe_host::{error::IoContext, secrets::Secrets, site::confine_alone};

use super::{Flags, Results, phase};
use crate::{
    config,
    context::Context,
    failure::{Failure, Result},
    judging, terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// The files to evaluate [default: those that the phase produces]
    artifacts: Vec<PathBuf>,
    /// Such as after_specify, after_plan, after_tasks or after_implement
    #[arg(long, value_parser = phase, default_value = "after_implement")]
    phase: Phase,
    /// Run only this plug-in [default: all of the phase]
    #[arg(long, value_name = "ID")]
    evaluator: Vec<String>,
    /// The feature's folder [default: the current one under specs/]
    #[arg(long, value_name = "FOLDER")]
    feature_dir: Option<PathBuf>,
    /// A config file that overrides the project's and your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

pub(super) fn run(context: &Context, args: Args) -> Result<Outcome> {
    let results = Results::open(context, &args.flags)?;
    let (root, phase) = (&results.root, args.phase);
    let settings = config::load(context, Some(root), args.config.as_deref())?.settings;
    let plugins = select(plugins::registered(&settings, root, phase)?, &args.evaluator, phase)?;
    if plugins.is_empty() {
        let why = format!(
            "no evaluator is registered for {phase}: add one to {EXTENSION}/evaluators.yml, or as [plugins.ID] in the config"
        );
        let finding = Finding::new(
            "NO-EVALUATORS",
            Severity::Critical,
            Kind::MissingEvidence,
            &phase.to_string(),
            &why,
        );
        // If it were saved, it would go on blocking after a plug-in was added.
        let result = EvaluatorResult::blocked("registry", phase, finding);
        if results.json {
            terminal::json(&serde_json::json!(result));
        } else {
            terminal::out(&vouchsafe_formats::evaluator_result::report::terminal(&result, Severity::Low));
        }
        return Ok(Outcome::Block);
    }
    let (feature, artifacts) = find_artifacts(&results, &args)?;

    let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
    let (cancel, logs, key_names) =
        (context.cancel_on_signals()?, judging::log_folder(context), settings.key_names());
    let surroundings = confine_alone(
        without_keys(root, &key_names),
        &settings.sandbox,
        &context.store,
        root,
        scratch.path(),
    )?;
    let earlier = project::results(&results.folder, phase);
    let mut worst = Outcome::Pass;
    for (index, plugin) in plugins.iter().enumerate() {
        let own = earlier.iter().filter(|(file, _)| file.starts_with(&format!("{}-{phase}-", plugin.id)));
        let call = Call {
            phase,
            artifacts: artifacts.clone(),
            feature: feature.clone(),
            state: own.rev().find_map(|(_, result)| result.as_ref().ok()?.state.clone()),
            scripts: root,
            surroundings: surroundings.clone(),
            scratch: scratch.path(),
            log: logs.join(format!("plugin-{}.log", plugin.id)),
            timeout: settings.limits.check_timeout.0,
            secrets: Secrets::from_environment(&key_names).into(),
            cancel: &cancel,
        };
        let answer = call.make(plugin)?;
        let result = answer.result.unwrap_or_else(|problem| {
            let mut finding = Finding::new(
                "INVALID-RESULT",
                Severity::Critical,
                Kind::SchemaViolation,
                &plugin.id,
                &problem,
            );
            let (reference, description) = (call.log.display().to_string(), Some(answer.excerpt));
            finding.evidence_refs.push(EvidenceRef { reference, kind: EvidenceKind::Observed, description });
            EvaluatorResult::blocked(&plugin.id, phase, finding)
        });
        if index > 0 && !results.json {
            terminal::out("");
        }
        worst = worst.max(results.publish_as(&plugin.id, &result, None)?);
    }
    Ok(worst)
}

fn select(mut plugins: Vec<Plugin>, ids: &[String], phase: Phase) -> Result<Vec<Plugin>> {
    let known: Vec<_> = plugins.iter().map(|plugin| plugin.id.as_str()).collect();
    if let Some(id) = ids.iter().find(|id| !known.is_empty() && !known.contains(&id.as_str())) {
        return Err(suggest::unknown(&format!("{phase} evaluator"), id, &known).into());
    }
    plugins.retain(|plugin| ids.is_empty() || ids.contains(&plugin.id));
    Ok(plugins)
}

/// Returns the feature's folder and the artifacts, from the project's root.
fn find_artifacts(results: &Results, args: &Args) -> Result<(Option<String>, Vec<String>)> {
    let existing = |path: &std::path::Path| match results.place(path)? {
        place if place.exists() => Ok(results.name(&place)),
        place => Err(Failure::input(
            format!("{} does not exist", results.name(&place)),
            "finish the phase first, or name the files to evaluate",
        )),
    };
    let named: Vec<_> = args.artifacts.iter().map(|path| existing(path)).collect::<Result<_>>()?;
    let of_artifact = named
        .iter()
        .find_map(|path| Some(format!("specs/{}", path.strip_prefix("specs/")?.split_once('/')?.0)));
    let feature = args.feature_dir.as_deref().map(existing).transpose()?.or(of_artifact).or_else(|| {
        let branch = results.context.repo().ok().and_then(|repo| repo.current_branch().ok().flatten());
        project::feature_folder(&results.root, branch.as_deref())
    });
    if !named.is_empty() {
        return Ok((feature, named));
    }
    let found = project::artifacts_of(args.phase, feature.as_deref())?;
    Ok((feature, found.iter().map(|path| existing(&results.root.join(path))).collect::<Result<_>>()?))
}
