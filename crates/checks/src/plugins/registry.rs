//! The plug-ins that the config and Spec Kit's registry name.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use vouchsafe_core::{
    plugin::{Phase, Plugin},
    scope::file_name,
    settings::Settings,
};
use vouchsafe_formats::{
    error::ReadError,
    evaluator_result::registry::{self, EXTENSION},
};

use super::project;
use crate::text_file::read_text;

const LAUNCHERS: &[&str] = &[
    "sh", "bash", "python", "python3", "node", "deno", "bun", "tsx", "ruby", "perl", "env", "uv", "poetry",
    "npx", "run",
];
const MAX_FROZEN_BYTES: u64 = 4 << 20;
const MAX_FROZEN_FILES: usize = 500;
/// What a plug-in or its tools write beside it.
const NOT_FROZEN: [&str; 4] = ["results", "reports", "__pycache__", "node_modules"];

/// Returns the plug-ins of `phase`, in running order: deterministic before model-backed, then by priority. The config wins an id.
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

/// Copies a script of the repository into `plugin`, with the text files in and under its folder, which it may import.
pub(super) fn freeze(plugin: &mut Plugin, root: &Path) {
    let Some(script) = &plugin.script else { return };
    let Ok(text) = fs::read_to_string(root.join(script)) else { return };
    let folder = if plugin.from_registry {
        Some(EXTENSION)
    } else {
        script.rsplit_once('/').map(|(folder, _)| folder)
    };
    plugin.files = folder.and_then(|folder| text_files(root, folder)).unwrap_or_default();
    plugin.files.insert(script.clone(), text);
}

/// The script, and the frozen files that it names, directly or not. The rest of its folder may be the work.
pub(super) fn own_files(plugin: &Plugin) -> Vec<(&String, &String)> {
    let (mut own, mut rest): (Vec<_>, Vec<_>) = plugin
        .files
        .iter()
        .partition(|(path, _)| plugin.from_registry || Some(*path) == plugin.script.as_ref());
    let mut next = 0;
    while let Some(&(_, text)) = own.get(next) {
        let words: BTreeSet<_> = text.split(|c: char| !(c.is_alphanumeric() || "_-".contains(c))).collect();
        let is_named = |(path, _): &mut (&String, &String)| {
            let path = path.trim_end_matches("/__init__.py").trim_end_matches("/index.js");
            file_name(path).split('.').next().is_some_and(|stem| words.contains(stem))
        };
        own.extend(rest.extract_if(.., is_named));
        next += 1;
    }
    own
}

/// Returns none if there is too much for it to be the plug-in's own folder.
fn text_files(root: &Path, folder: &str) -> Option<BTreeMap<String, String>> {
    let (mut files, mut folders, mut room) = (BTreeMap::new(), vec![folder.to_owned()], MAX_FROZEN_BYTES);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder)).ok()?.flatten() {
            let (name, meta) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata().ok()?);
            let path = format!("{folder}/{name}");
            if name.starts_with('.') || NOT_FROZEN.contains(&name.as_str()) {
                continue;
            } else if meta.is_dir() {
                folders.push(path);
            } else if meta.is_file() {
                room = room.checked_sub(meta.len()).filter(|_| files.len() < MAX_FROZEN_FILES)?;
                files.extend(fs::read_to_string(entry.path()).ok().map(|text| (path, text)));
            }
        }
    }
    Some(files)
}
