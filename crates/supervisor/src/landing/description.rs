//! Writes the text of a pull request, with no path of this machine in it.

use std::path::Path;

use regex::Regex;
use vouchsafe_core::id::CommitId;
use vouchsafe_host::{error::Result, git::Repo, site::Pool, store::Store};

use super::accepted::Accepted;

/// GitHub takes 65,536 characters.
const MAX_BYTES: usize = 60_000;

pub(super) fn of(store: &Store, repo: &Repo, run: &Accepted, commit: &CommitId) -> Result<String> {
    let extras = crate::reporting::extras(store, &run.folder, &run.state);
    let mut shared = crate::sharing::without_held_out(&run.folder, &run.state)?;
    shared.spec.contract_path.iter_mut().filter(|path| path.starts_with('/')).for_each(|path| {
        *path = vouchsafe_core::text::file_name(path).to_owned();
    });
    // These are about the user's own machine, such as its uncommitted files and the folders that it opens.
    shared.spec.notices.clear();
    shared.spec.sandbox.clear();
    let is_moved = repo.tree_of(commit)? != repo.tree_of(&run.commit)?;
    let mut text = vouchsafe_report::pull_request(&shared, &extras, is_moved.then_some(commit), MAX_BYTES);
    // A worktree is `POOL/ENTRY/SITE` or `WORK/RUN/SITE`, and what lies in it reads best from the repository's root.
    for work in [Pool::folder(store)].into_iter().chain(store.work_roots()) {
        text = replaced(&text, &work, r"(/[^/\s`]+){0,2}/?", "");
    }
    text = replaced(&text, repo.root(), "/?", "");
    text = replaced(&text, store.home(), "", "$VOUCHSAFE_HOME");
    if let Some(home) = std::env::home_dir() {
        text = replaced(&text, &home, "", "~");
    }
    Ok(replaced(&text, &std::env::temp_dir(), "", "$TMPDIR"))
}

/// Replaces `folder` and what `rest` matches after it, whether or not Markdown has escaped a part of it.
fn replaced(text: &str, folder: &Path, rest: &str, with: &str) -> String {
    let folder = folder.to_string_lossy();
    let folder: String = folder
        .trim_end_matches('/')
        .chars()
        .map(|c| format!(r"\\?{}", regex::escape(&c.to_string())))
        .collect();
    match Regex::new(&format!(r"\B{folder}\b{rest}")) {
        Ok(pattern) if !folder.is_empty() => pattern.replace_all(text, regex::NoExpand(with)).into_owned(),
        _ => text.to_owned(),
    }
}
