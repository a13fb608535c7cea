//! Adds our hooks to a client's settings for the project, and takes them out, leaving all else as it is.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};
use vouchsafe_core::span::Span;
use vouchsafe_host::{error::IoContext, files, git::Repo, process::find_program};

use crate::{
    context::read_text,
    failure::{Failure, Result},
};

const EVENTS: [&str; 2] = ["UserPromptSubmit", "Stop"];
/// The client waits this much longer than our own limit, so that we can end the checks and say so.
const GRACE_SECONDS: u64 = 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    Claude,
    Codex,
}

impl Client {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    fn file(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.local.json",
            Self::Codex => ".codex/hooks.json",
        }
    }
}

type Object = Map<String, Value>;

pub(super) fn add(repo: &Repo, client: Client, timeout: Span) -> Result<PathBuf> {
    let path = repo.root().join(client.file());
    let mut settings = read(&path)?;
    let hook =
        json!({"type": "command", "command": command()?, "timeout": timeout.0.as_secs() + GRACE_SECONDS});
    take_out(&mut settings);
    let misshapen = |key: &str| {
        Failure::input(
            format!("{}: `{key}` is not in the form that hooks have", path.display()),
            "fix or remove it",
        )
    };
    let hooks =
        settings.entry("hooks").or_insert(json!({})).as_object_mut().ok_or_else(|| misshapen("hooks"))?;
    for event in EVENTS {
        let groups =
            hooks.entry(event).or_insert(json!([])).as_array_mut().ok_or_else(|| misshapen(event))?;
        groups.push(json!({"hooks": [hook]}));
    }
    write(&path, &settings)?;
    repo.exclude(client.file())?;
    Ok(path)
}

/// Returns the file, if it had hooks of ours.
pub(super) fn remove(repo: &Repo, client: Client) -> Result<Option<PathBuf>> {
    let path = repo.root().join(client.file());
    let mut settings = read(&path)?;
    if !take_out(&mut settings) {
        return Ok(None);
    }
    if settings.is_empty() && !path.is_symlink() {
        files::remove(&path)?;
        // This succeeds only if the folder held nothing else.
        let _ = fs::remove_dir(path.parent().unwrap_or(&path));
        // Linked worktrees share the list, and may still have their own file.
        if !repo.has_linked_worktrees() {
            repo.stop_excluding(client.file())?;
        }
    } else {
        write(&path, &settings)?;
    }
    Ok(Some(path))
}

pub(super) fn has_ours(repo: &Repo, client: Client) -> bool {
    read(&repo.root().join(client.file())).is_ok_and(|mut settings| take_out(&mut settings))
}

/// Removes our hooks, and whatever that leaves empty. Returns whether there were any.
fn take_out(settings: &mut Object) -> bool {
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return false };
    let mut had_any = false;
    events.retain(|_, groups| {
        let Some(groups) = groups.as_array_mut().filter(|groups| !groups.is_empty()) else { return true };
        groups.retain_mut(|group| {
            let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else { return true };
            let before = hooks.len();
            hooks.retain(|hook| !is_ours(hook));
            had_any |= hooks.len() < before;
            before == 0 || !hooks.is_empty()
        });
        !groups.is_empty()
    });
    if had_any && events.is_empty() {
        settings.shift_remove("hooks");
    }
    had_any
}

fn is_ours(hook: &Value) -> bool {
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let [program, rest @ ..] = &words[..] else { return false };
    let is_this_binary = || std::env::current_exe().is_ok_and(|own| own == Path::new(program));
    rest == ["hook", "run"] && (Path::new(program).ends_with("vouchsafe") || is_this_binary())
}

/// The bare name survives an upgrade, so it is used wherever it leads to this binary.
fn command() -> Result<String> {
    let own =
        std::env::current_exe().and_then(|own| own.canonicalize()).doing("find", "vouchsafe".as_ref())?;
    let on_path = find_program("vouchsafe", std::env::var_os("PATH").as_deref());
    let is_on_path = on_path.is_some_and(|found| found.canonicalize().is_ok_and(|real| real == own));
    let program = if is_on_path { "vouchsafe".into() } else { own.to_string_lossy() };
    shlex::try_join([&*program, "hook", "run"]).map_err(|error| Failure::fault(error.to_string()))
}

fn read(path: &Path) -> Result<Object> {
    let text = if path.exists() { read_text(path)? } else { String::new() };
    if text.trim().is_empty() {
        return Ok(Object::new());
    }
    serde_json::from_str(&text).map_err(|error| {
        Failure::input(
            format!("{} is not a JSON object: {error}", path.display()),
            "fix it; nothing was changed",
        )
    })
}

/// A link stays a link, and the file keeps its mode.
fn write(path: &Path, settings: &Object) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mode = path.metadata().ok().map(|meta| meta.permissions());
    files::replace(&path, format!("{:#}\n", json!(settings)))?;
    Ok(mode.map_or(Ok(()), |mode| fs::set_permissions(&path, mode).doing("write", &path))?)
}
