//! Evaluator plug-ins: finding them, calling them, and what their results do to a run.

mod call;
mod effect;
pub mod project;
mod registry;

use std::{fs, path::Path, time::Instant};

use vouchsafe_core::{
    assessment::Checked,
    bar::Bar,
    command::CommandRun,
    finding::Layer,
    id::Oid,
    plugin::{Phase, Plugin, PluginKind},
    span::millis,
};
use vouchsafe_formats::{error::ReadError, evaluator_result};
use vouchsafe_host::{error::Result, files, site::Tenant};

pub use self::{call::Call, registry::registered};
use crate::{Bench, deterministic::CHECK_SITE, environment, overlay};

/// Freezes a run's plug-ins into the bar, and returns a line for each.
pub(crate) fn bind(bar: &mut Bar, root: &Path) -> Result<Vec<String>, ReadError> {
    let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    bar.plugins = registered(&bar.settings, &root, Phase::AfterImplement)?;
    bar.plugins.iter_mut().for_each(|plugin| registry::freeze(plugin, &root));
    let line =
        |plugin: &Plugin| format!("plug-in {} runs `{}`", plugin.id, plugin.settings.command.join(" "));
    Ok(bar.plugins.iter().map(line).collect())
}

/// Runs the plug-ins of one kind on a clean checkout: deterministic ones in layer 1, model-backed ones in layer 4.
pub(crate) fn check(bench: &Bench, kind: PluginKind, cycle: u32, commit: &Oid) -> Result<Checked> {
    let mut checked = Checked::default();
    for plugin in bench.bar.plugins.iter().filter(|plugin| plugin.settings.kind == kind) {
        (bench.announce)(&format!("running the plug-in {}", plugin.id));
        checked.absorb(check_with(bench, plugin, cycle, commit)?);
    }
    Ok(checked)
}

fn check_with(bench: &Bench, plugin: &Plugin, cycle: u32, commit: &Oid) -> Result<Checked> {
    let layer =
        if plugin.settings.kind == PluginKind::Model { Layer::Semantic } else { Layer::Deterministic };
    let logs = bench.cycle_logs(cycle);
    let site = bench.workspace.site(CHECK_SITE, Tenant::Checks)?;
    site.check_out(commit)?;
    if let Some(setup) = environment::set_up(bench, &site, commit, &logs)? {
        let problem = format!("the set-up command `{}` {}", setup.command, setup.exit);
        return Ok(Checked {
            findings: vec![effect::invalid(layer, &plugin.id, &problem)],
            ..Checked::default()
        });
    }
    // The commit's own copy of the plug-in is the generator's to edit, so the frozen one runs.
    for (path, text) in registry::own_files(plugin) {
        overlay::put(site.root(), Path::new(path), text, 0o755)?;
    }
    let result_file = |cycle| bench.cycle_logs(cycle).join(format!("plugin-{}.json", plugin.id));
    let changes = bench.repo.changes(&bench.spec.base, commit)?;
    let call = Call {
        phase: Phase::AfterImplement,
        artifacts: changes.iter().filter_map(|change| Some(change.new.as_ref()?.name())).collect(),
        feature: project::feature_folder(site.root(), None),
        state: (1..cycle)
            .rev()
            .find_map(|cycle| evaluator_result::read(&fs::read(result_file(cycle)).ok()?).ok()?.state),
        scripts: if plugin.files.is_empty() { bench.repo.root() } else { site.root() },
        surroundings: site.surroundings().with_var("VOUCHSAFE_BASE", bench.spec.base.as_str()),
        scratch: site.temp(),
        log: logs.join(format!("plugin-{}.log", plugin.id)),
        timeout: bench.bar.settings.limits.check_timeout.0,
        secrets: bench.workspace.secrets().clone(),
        cancel: bench.cancel,
    };
    let _resources = bench.workspace.take_exclusive(bench.cancel)?;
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
