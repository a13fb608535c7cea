//! The plug-ins that the config and Spec Kit's registry name.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::Read,
    path::Path,
};

use vouchsafe_core::{
    plugin::{Phase, Plugin},
    scope::file_name,
    settings::Settings,
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_formats::{
    error::ReadError,
    evaluator_result::registry::{self, EXTENSION},
};
use vouchsafe_host::files;

use super::project;
use crate::text_file::read_text;

const LAUNCHERS: &[&str] = &[
    "sh", "bash", "python", "python3", "node", "deno", "bun", "tsx", "ruby", "perl", "env", "uv", "poetry",
    "npx", "run",
];
const MAX_FROZEN_BYTES: u64 = 4 << 20;
/// What a plug-in writes beside it.
const NOT_FROZEN: [&str; 2] = ["results", "reports"];

/// Returns the plug-ins of `phase`, in running order: deterministic before model-backed, then by priority. The config
/// wins an id.
pub fn registered(settings: &Settings, root: &Path, phase: Phase) -> Result<Vec<Plugin>, ReadError> {
    let file = format!("{EXTENSION}/evaluators.yml");
    let mut plugins = Vec::new();
    if root.join(&file).symlink_metadata().is_ok() {
        let listed = read_text(&project::inside(root, Path::new(&file))?)
            .and_then(|text| registry::read(&text, phase));
        plugins =
            listed.map_err(|error| ReadError { message: format!("{file}: {error}"), line: None, ..error })?;
    }
    plugins.retain(|plugin| !settings.plugins.contains_key(&plugin.id));
    for (id, settings) in &settings.plugins {
        let mut plugin = Plugin { id: id.clone(), settings: settings.clone(), ..Plugin::default() };
        find_script(&mut plugin, root);
        plugins.push(plugin);
    }
    plugins.retain(|plugin| plugin.settings.phases.contains(&phase));
    for plugin in plugins.iter_mut().filter(|plugin| plugin.from_registry) {
        let script = project::inside(root, Path::new(&plugin.settings.command[0]))?;
        if !script.is_file() {
            return Err(ReadError::new(format!(
                "the plug-in {} has no script at {}",
                plugin.id, plugin.settings.command[0]
            ))
            .with_hint(format!("fix `script` in {file}")));
        }
        plugin.settings.command.splice(..0, interpreter_of(&script));
    }
    plugins.sort_by_key(|plugin| (plugin.settings.kind, plugin.settings.priority));
    Ok(plugins)
}

/// Installers often drop the executable bit, so a registered script is run by its `#!` line or its ending.
fn interpreter_of(script: &Path) -> Vec<String> {
    let text = read_text(script).unwrap_or_default();
    let by_ending = match script.extension().and_then(|ending| ending.to_str()) {
        Some("py") => "python3",
        Some("sh") => "sh",
        Some("js" | "mjs") => "node",
        _ => "",
    };
    let line = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or(by_ending);
    line.split_whitespace().map(str::to_owned).collect()
}

/// The script is the program, or what an interpreter is given. Any other path is the work, and stays relative.
fn find_script(plugin: &mut Plugin, root: &Path) {
    let command = &mut plugin.settings.command;
    let launches = |word: &&String| {
        LAUNCHERS.contains(&file_name(word))
            || word.starts_with('-') && !["-c", "-m"].contains(&word.as_str())
            || word.contains('=')
    };
    let at = command.iter().take_while(launches).count();
    let Some(word) = command.get_mut(at).filter(|word| at > 0 || word.contains('/')) else { return };
    let file = root.join(&*word).canonicalize().ok().filter(|file| file.is_file());
    if let Some(path) = file.as_ref().and_then(|file| file.strip_prefix(root).ok()?.to_str()) {
        path.clone_into(word);
        plugin.script = Some(path.to_owned());
    }
}

/// Copies a script of the repository into `plugin`, with the text files in and under its folder that are its own.
pub(super) fn freeze(plugin: &mut Plugin, root: &Path) -> Result<(), ReadError> {
    let Some(script) = &plugin.script else { return Ok(()) };
    let folder = if plugin.from_registry {
        Some(EXTENSION)
    } else {
        script.rsplit_once('/').map(|(folder, _)| folder)
    };
    let paths = folder.map(|folder| files_under(root, folder)).unwrap_or_default();
    // One byte too many is enough to show that the limit is passed.
    let mut bytes_left = MAX_FROZEN_BYTES + 1;
    let files = select_own(plugin, paths, |path| {
        let mut text = String::new();
        File::open(root.join(path)).ok()?.take(bytes_left).read_to_string(&mut text).ok()?;
        bytes_left -= text.len() as u64;
        Some(text)
    });
    if bytes_left == 0 {
        let message =
            format!("the files of the plug-in {} are larger than {} MiB", plugin.id, MAX_FROZEN_BYTES >> 20);
        return Err(ReadError::new(message)
            .with_hint("move its script into a folder of its own, or out of the repository"));
    }
    plugin.files = if files.contains_key(script) { files } else { BTreeMap::new() };
    Ok(())
}

/// Returns the frozen files to lay over a checkout. Runs of 0.1.0 froze the whole folder, so they are selected again.
pub(super) fn own_files(plugin: &Plugin) -> BTreeMap<String, String> {
    select_own(plugin, plugin.files.keys().cloned().collect(), |path| plugin.files.get(path).cloned())
}

/// Reads the script, and those of `paths` that it names, directly or not. The rest of its folder may be the work.
fn select_own(
    plugin: &Plugin,
    mut paths: Vec<String>,
    mut read: impl FnMut(&str) -> Option<String>,
) -> BTreeMap<String, String> {
    paths.retain(|path| Some(path) != plugin.script.as_ref());
    let mut pending: Vec<_> =
        paths.extract_if(.., |_| plugin.from_registry).chain(plugin.script.clone()).collect();
    let mut own = BTreeMap::new();
    while let Some(path) = pending.pop() {
        let Some(text) = read(&path) else { continue };
        let words: BTreeSet<_> = text.split(|c: char| !(c.is_alphanumeric() || "_-".contains(c))).collect();
        let is_named = |path: &mut String| {
            let path = path.trim_end_matches("/__init__.py").trim_end_matches("/index.js");
            file_name(path).split('.').next().is_some_and(|stem| words.contains(stem))
        };
        pending.extend(paths.extract_if(.., is_named));
        own.insert(path, text);
    }
    own
}

/// The paths start at `root`.
fn files_under(root: &Path, folder: &str) -> Vec<String> {
    let (mut paths, mut walk) = (Vec::new(), files::walk(&root.join(folder)));
    walk.next();
    while let Some((path, kind)) = walk.next() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.')
            || NOT_FROZEN.contains(&&*name)
            || Toolchains::bundled().is(FileKind::Caches, &name)
        {
            walk.skip_folder();
        } else if kind.is_file() {
            paths.extend(path.strip_prefix(root).ok().and_then(Path::to_str).map(str::to_owned));
        }
    }
    paths
}
