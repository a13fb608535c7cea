//! Finds a command that looks only at uncommitted work. The checks see the change as a commit, so it finds nothing.

use super::reader::calls;
use crate::text::file_name;

/// These change no tracked file, so they leave nothing for a later `git diff` to find.
const LEAVE_FILES_ALONE: [&str; 9] = ["cd", "echo", "export", "git", "grep", "set", "test", "[", "wc"];

/// Returns the first such command of a script.
///
/// In `make generate && git diff --exit-code`, git sees what it is meant to: the files that `make` rewrote.
pub fn blind_call(script: &str) -> Option<String> {
    let mut may_have_written = false;
    for call in calls(script) {
        let words: Vec<_> = call.words.iter().map(String::as_str).collect();
        let Some(program) = words.first() else { continue };
        let is_about_the_change = !may_have_written || words.contains(&"--check");
        if is_git_on_uncommitted(&words) && is_about_the_change || is_hook_on_staged(&words) {
            return Some(words.join(" "));
        }
        may_have_written |= !LEAVE_FILES_ALONE.contains(program) || !call.redirections.is_empty();
    }
    None
}

fn is_git_on_uncommitted(words: &[&str]) -> bool {
    let ["git", arguments @ ..] = words else { return false };
    let mut operands =
        arguments.iter().take_while(|word| **word != "--").filter(|word| !word.starts_with('-'));
    // It matches `HEAD`, `.`, `src/` and `a.py`, and not `main` or `v1.2`.
    let is_no_other_commit = |word: &&str| {
        let is_file =
            word.split_once('.').is_some_and(|(_, end)| end.chars().all(|c| c.is_ascii_lowercase()));
        *word == "HEAD" || word.ends_with('/') || is_file
    };
    match operands.next().copied() {
        Some("diff" | "diff-files" | "diff-index") => {
            !arguments.contains(&"--no-index") && operands.all(is_no_other_commit)
        }
        Some("status") => true,
        _ => false,
    }
}

fn is_hook_on_staged(words: &[&str]) -> bool {
    const CHOOSE_FILES: [&str; 6] = ["-a", "--all-files", "--files", "--from-ref", "--source", "--diff"];
    let is_hook = |at: usize| match file_name(words[at]) {
        "pre-commit" => words.get(at + 1) == Some(&"run"),
        "lint-staged" => !LEAVE_FILES_ALONE.contains(&words[0]),
        _ => false,
    };
    (0..words.len()).any(is_hook)
        && !words.iter().any(|word| CHOOSE_FILES.contains(&word.split('=').next().unwrap_or(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_at_uncommitted_work_is_told_from_a_look_at_the_change() {
        for blind in [
            "git diff --check",
            "git --no-pager diff --cached --quiet",
            "! git diff HEAD -- src | grep TODO",
            "cd app && git diff --exit-code package.json",
            "test -z \"$(git status --porcelain)\"",
            "pytest && git diff --check",
            "uv run pre-commit run",
            "npx lint-staged",
        ] {
            assert!(blind_call(blind).is_some(), "{blind}");
        }
        for seeing in [
            "git diff --check origin/main...HEAD",
            "git diff main -- a.py",
            "git diff v1.2",
            "git diff --no-index a.txt b.txt",
            "make generate && git diff --exit-code",
            "pre-commit run --all-files",
            "grep -q lint-staged package.json",
            "echo 'git diff'",
        ] {
            assert_eq!(blind_call(seeing), None, "{seeing}");
        }
    }
}
