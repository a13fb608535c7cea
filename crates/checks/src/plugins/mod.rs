//! Evaluator plug-ins: finding them, calling them, and what their results do to a run.

mod call;
mod effect;
pub mod project;
mod registry;

use std::{fs, path::Path};

use vouchsafe_core::{
    assessment::Checked,
    command::CommandRun,
    finding::Layer,
    frozen::FrozenInputs,
    id::CommitId,
    plugin::{Phase, Plugin, PluginKind},
    span::millis,
};
use vouchsafe_formats::{error::ReadError, evaluator_result};
use vouchsafe_host::{clock::Instant, error::Result, files, site::SiteRole};

pub use self::{call::Call, registry::registered};
use crate::{CheckContext, deterministic::CHECK_SITE, environment, overlay};

/// Freezes a run's plug-ins, and returns a line for each.
pub(crate) fn bind(frozen: &mut FrozenInputs, root: &Path) -> Result<Vec<String>, ReadError> {
    let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    frozen.plugins = registered(&frozen.settings, &root, Phase::AfterImplement)?;
    frozen.plugins.iter_mut().try_for_each(|plugin| registry::freeze(plugin, &root))?;
    let line =
        |plugin: &Plugin| format!("plug-in {} runs `{}`", plugin.id, plugin.settings.command.join(" "));
    Ok(frozen.plugins.iter().map(line).collect())
}

/// Runs the plug-ins of one kind on a clean checkout: deterministic ones in layer 1, model-backed ones in layer 4.
pub(crate) fn check(
    context: &CheckContext,
    kind: PluginKind,
    cycle: u32,
    commit: &CommitId,
) -> Result<Checked> {
    let mut checked = Checked::default();
    for plugin in context.frozen.plugins.iter().filter(|plugin| plugin.settings.kind == kind) {
        (context.announce)(&format!("running the plug-in {}", plugin.id));
        checked.absorb(check_with(context, plugin, cycle, commit)?);
    }
    Ok(checked)
}

fn check_with(context: &CheckContext, plugin: &Plugin, cycle: u32, commit: &CommitId) -> Result<Checked> {
    let layer =
        if plugin.settings.kind == PluginKind::Model { Layer::Semantic } else { Layer::Deterministic };
    let logs = context.cycle_logs(cycle);
    let site = context.workspace.site(CHECK_SITE, SiteRole::Checks)?;
    site.check_out(commit)?;
    if let Some(setup) = environment::set_up(context, &site, commit, &logs)? {
        let problem = format!("the set-up command `{}` {}", setup.command, setup.exit);
        return Ok(Checked {
            findings: vec![effect::invalid(layer, &plugin.id, &problem)],
            ..Checked::default()
        });
    }
    // The commit's own copy of the plug-in is the generator's to edit, so the frozen one runs.
    for (path, text) in registry::own_files(plugin) {
        overlay::put(site.root(), Path::new(&path), text, 0o755)?;
    }
    let result_file = |cycle| context.cycle_logs(cycle).join(format!("plugin-{}.json", plugin.id));
    let changes = context.repo.changes(&context.spec.base, commit)?;
    let call = Call {
        phase: Phase::AfterImplement,
        artifacts: changes.iter().filter_map(|change| Some(change.new.as_ref()?.name())).collect(),
        feature: project::feature_folder(site.root(), None),
        state: (1..cycle)
            .rev()
            .find_map(|cycle| evaluator_result::read(&fs::read(result_file(cycle)).ok()?).ok()?.state),
        scripts: if plugin.files.is_empty() { context.repo.root() } else { site.root() },
        surroundings: site.surroundings().with_var("VOUCHSAFE_BASE", context.spec.base.as_str()),
        scratch: site.temp(),
        log: logs.join(format!("plugin-{}.log", plugin.id)),
        timeout: context.frozen.settings.limits.check_timeout.0,
        secrets: context.workspace.secrets().clone(),
        cancel: context.cancel,
    };
    let _resources = context.workspace.take_exclusive(context.cancel)?;
    let began = Instant::now();
    let answer = call.make(plugin)?;
    let findings = match &answer.result {
        Ok(result) => {
            files::write(&result_file(cycle), result.to_json())?;
            effect::of(layer, &plugin.id, result)
        }
        Err(problem) => vec![effect::invalid(layer, &plugin.id, problem).with_detail(&answer.excerpt)],
    };
    let run = CommandRun {
        id: format!("plugin:{}", plugin.id),
        command: plugin.settings.command.join(" "),
        folder: site.root().to_owned(),
        target: commit.clone(),
        duration_ms: millis(began.elapsed()),
        exit: answer.exit,
        passed: answer.result.is_ok_and(|result| result.outcome.exit_status() == 0),
        log: call.log,
        ..CommandRun::default()
    };
    Ok(Checked { commands: vec![run], findings, ..Checked::default() })
}
