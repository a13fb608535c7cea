//! What the commands that find, show and write contracts share.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    contract::{Check, Contract, Criterion, Scenario},
    text::{code_span, count, one_line},
};
use vouchsafe_formats::{detect, error::ReadError};

use crate::{
    context::{Context, read_text},
    failure::{Failure, Result, located},
    terminal,
};

/// Where contracts are written unless the user says otherwise. No generator may change it.
pub const FOLDER: &str = ".vouchsafe/contracts";

/// The contracts in a folder, by name. Any other path stands for itself.
pub fn files(context: &Context, path: &Path) -> Result<Vec<PathBuf>> {
    let Ok(entries) = std::fs::read_dir(context.folder.join(path)) else { return Ok(vec![path.to_owned()]) };
    let is_contract = |name: &std::ffi::OsString| {
        let name = name.to_string_lossy().to_lowercase();
        (name.ends_with(".md") || name.ends_with(".markdown"))
            && !name.starts_with('.')
            && name != "readme.md"
    };
    let mut files: Vec<_> = entries
        .flatten()
        .map(|entry| entry.file_name())
        .filter(is_contract)
        .map(|name| path.join(name))
        .collect();
    files.sort();
    if files.is_empty() {
        return Err(Failure::input(
            format!("{} holds no contracts", path.display()),
            "a contract is a .md file; `vouchsafe init` writes one",
        ));
    }
    Ok(files)
}

pub fn detect(root: &Path) -> detect::Commands {
    const MAX_DEPTH: usize = 4;
    let is_the_projects = |entry: &ignore::DirEntry| {
        ![".git", ".venv", "venv", "node_modules", "target"].iter().any(|name| entry.file_name() == *name)
    };
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).require_git(false).max_depth(Some(MAX_DEPTH)).filter_entry(is_the_projects);
    let files = walk.sort_by_file_name(Ord::cmp).build().flatten().filter(|entry| entry.path().is_file());
    let paths: Vec<_> =
        files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect();
    detect::commands(&paths, &|path| read_text(&root.join(path)).ok())
}

/// Returns false, and leaves the file alone, if it exists.
pub fn create(path: &Path, text: &str) -> Result<bool> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let cannot = |error: io::Error| {
        Failure::input(
            format!("cannot write {}: {error}", path.display()),
            "check the path and its permissions",
        )
    };
    folder.map_err(cannot)?;
    match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        file => file.and_then(|mut file| file.write_all(text.as_bytes())).map(|()| true).map_err(cannot),
    }
}

/// `path` as the user would type it here.
pub fn shown(context: &Context, path: &Path) -> String {
    let here = context.folder.canonicalize().unwrap_or_else(|_| context.folder.clone());
    let relative = |base: &Path| {
        let (steps, common) =
            base.ancestors().enumerate().take(4).find(|(_, folder)| path.starts_with(folder))?;
        Some(Path::new(&"../".repeat(steps)).join(path.strip_prefix(common).ok()?))
            .filter(|_| common.parent().is_some())
    };
    relative(&here).unwrap_or_else(|| path.to_owned()).display().to_string()
}

/// `path`, fit to be pasted into a shell.
pub fn argument(context: &Context, path: &Path) -> String {
    let shown = shown(context, path);
    shlex::try_quote(&shown).map_or(shown.clone(), Into::into)
}

pub fn warn(file: &str, text: &str, warning: &ReadError) {
    terminal::warning(&located(file, text, warning));
    warning.hint.iter().for_each(|hint| terminal::hint(hint));
}

/// "3 criteria (1 command), 2 scenarios".
pub fn counts(contract: &Contract) -> String {
    let criteria = match contract.criteria.len() {
        1 => "1 criterion".to_owned(),
        number => format!("{number} criteria"),
    };
    let scenarios = match contract.scenarios.len() {
        0 => String::new(),
        number => format!(", {}", count(number, "scenario")),
    };
    format!("{criteria} ({}){scenarios}", count(contract.all_checks().count(), "command"))
}

/// One line for each criterion and scenario, saying how it will be decided.
pub fn rows(contract: &Contract) -> Vec<String> {
    let rows: Vec<_> =
        contract.criteria.iter().map(criterion).chain(contract.scenarios.iter().map(scenario)).collect();
    let width = rows.iter().map(|(id, ..)| id.chars().count()).max().unwrap_or(0);
    let line = |(id, line, how, text): (&str, Option<u32>, &str, String)| {
        format!("  {id:width$}  line {:<3}  {how:8}  {text}", line.unwrap_or(0))
    };
    rows.into_iter().map(line).collect()
}

fn criterion(criterion: &Criterion) -> (&str, Option<u32>, &str, String) {
    let (how, text) = match (&criterion.check, criterion.evidence) {
        (Some(check), _) => ("command", command(check)),
        (None, Some(proof)) => ("judged", format!("{} (evidence: {proof})", one_line(&criterion.text, 200))),
        (None, None) => ("judged", one_line(&criterion.text, 200)),
    };
    (&criterion.id, criterion.line, how, text)
}

pub fn command(check: &Check) -> String {
    let (own, default) = (serde_json::json!(check), serde_json::json!(Check::default()));
    let set = own.as_object().into_iter().flatten().filter(|(name, value)| **value != default[name]);
    let options = set.filter(|(name, _)| !["command", "expected_exit"].contains(&name.as_str()));
    let options: String = options.map(|(name, value)| format!(", {name}: {value}")).collect();
    format!("{} must exit {}{options}", code_span(&check.command), check.expected_exit)
}

fn scenario(scenario: &Scenario) -> (&str, Option<u32>, &str, String) {
    let title = one_line(&scenario.title, 160);
    let (how, text) = match &scenario.not_applicable {
        Some(reason) => ("N/A", format!("{title} ({})", one_line(reason, 160))),
        None if scenario.persistent => ("scenario", format!("{title} (persistent)")),
        None => ("scenario", title),
    };
    (&scenario.id, scenario.line, how, text)
}
