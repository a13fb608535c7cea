//! Finds a path that a command wanted, that the user's checkout has, and that a worktree lacks.

use std::path::{Component, Path};

use vouchsafe_core::{
    command::{CommandRun, FailureCause},
    pattern, shell,
    toolchain::FileKind,
};
use vouchsafe_host::error::Result;

use crate::{CheckContext, output::pieces};

/// How far above the checkout a path may lie.
const MAX_STEPS_UP: usize = 3;
/// A flood of complaints is not searched to its end.
const MAX_COMPLAINTS: usize = 50;

pub fn absent(context: &CheckContext, run: &CommandRun) -> Result<Option<FailureCause>> {
    let (checkout, worktree) = (context.repo.root(), run.folder.as_path());
    let calls = shell::calls(&run.command);
    let words = calls.iter().flat_map(|call| [&call.assignments, &call.words, &call.redirections]).flatten();
    let complaints = complaints(&run.log);
    let printed = || complaints.iter().flat_map(|line| paths_in(line));
    let mut wanted = words.flat_map(|word| paths_in(word)).chain(printed());
    if let Some(path) = wanted.find_map(|path| beside(checkout, worktree, Path::new(path))) {
        return Ok(Some(FailureCause::OutsidePath(path)));
    }
    let toolchains = context.frozen.toolchains();
    for path in printed().map(|path| Path::new(path).strip_prefix(worktree).unwrap_or(Path::new(path))) {
        let name = path.to_string_lossy();
        let is_inside =
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        // The user's copy of what a build makes may be all that is left of a build that no longer works.
        let is_made =
            || [FileKind::BuildOutput, FileKind::Caches].iter().any(|it| toolchains.is_within(*it, &name));
        if is_inside
            && checkout.join(path).exists()
            && !worktree.join(path).exists()
            && !is_made()
            && context.repo.ignores(path)?
        {
            return Ok(Some(FailureCause::IgnoredPath(name.trim_start_matches("./").to_owned())));
        }
    }
    Ok(None)
}

/// The lines that say that something is not there.
fn complaints(log: &Path) -> Vec<String> {
    let complaint = pattern!(
        r"(?i)no such file|ENOENT|not found|not exist|(?:can't|cannot|could not|couldn't|failed to|unable to) (?:cd|find|open|read|load|resolve|access)"
    );
    // `require('../utils')` starts from its own file, and the user may have another project of that name.
    let is_own_import = pattern!(r"(?i)(module|import|resolve) ['\x22](\.\./)+[^/]*['\x22]");
    let is_complaint = |line: &&str| complaint.is_match(line) && !is_own_import.is_match(line);
    let found =
        pieces(log).flat_map(|output| Vec::from_iter(output.lines().filter(is_complaint).map(str::to_owned)));
    found.take(MAX_COMPLAINTS).collect()
}

fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "'\"`‘’:,;=()[]".contains(c));
    words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains(['/', '.']))
}

/// The path as seen from the checkout, if it is there only when it starts from the checkout.
fn beside(checkout: &Path, worktree: &Path, wanted: &Path) -> Option<String> {
    // A relative path may start from a subfolder, so it may leave the checkout by fewer steps than it has.
    let mut full = worktree.to_owned();
    for part in wanted.components() {
        match part {
            Component::ParentDir => _ = full.pop(),
            part => full.push(part),
        }
    }
    let mut above = worktree.ancestors().enumerate().take(MAX_STEPS_UP + 1);
    let (steps, rest) = above.find_map(|(steps, folder)| Some((steps, full.strip_prefix(folder).ok()?)))?;
    if full.exists() || worktree.join(rest).exists() {
        return None;
    }
    let fewest = if wanted.is_absolute() { steps.max(1) } else { 1 };
    let mut ways = (fewest..=steps).map(|steps| Path::new(&"../".repeat(steps)).join(rest));
    ways.find(|way| checkout.join(way).exists()).map(|way| way.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_path_is_beside_the_checkout_only_if_the_worktree_lacks_it() {
        let top = tempfile::tempdir().unwrap();
        for folder in ["code/app", "code/shared/lib", "code/src", "work/run/check/src"] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        let (checkout, worktree) = (top.path().join("code/app"), top.path().join("work/run/check"));
        let found = |wanted: &str| beside(&checkout, &worktree, Path::new(wanted));
        let absolute = |rest: &str| format!("{}/{rest}", worktree.display());
        for wanted in ["../shared/lib", "../../shared/lib", &absolute("src/../../shared/lib")] {
            assert_eq!(found(wanted).as_deref(), Some("../shared/lib"), "{wanted}");
        }
        for wanted in ["../shared/new", "../src", "shared/lib", &absolute("shared/lib"), "/no/such/path"] {
            assert_eq!(found(wanted), None, "{wanted}");
        }
    }
}
