//! Handles the files that judge the work and that the generator never sees.
//!
//! They are frozen with the run's inputs, and exist elsewhere only in their own site while their check runs.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use base64::prelude::*;
use vouchsafe_core::{
    contract::Contract,
    frozen::{FrozenInputs, HeldFile},
    id::CommitId,
    toolchain::Toolchains,
};
use vouchsafe_host::{
    error::{HostError, IoContext, Result},
    git::{Repo, is_tool_cache},
};

use crate::overlay;

pub(super) const HELD_OUT_SITE: &str = "held-out";
const MAX_BYTES: u64 = 32 << 20;
const MAX_DEPTH: usize = 32;

/// Where one entry of `held_out` is now, and where it goes in the worktree.
struct Source<'a> {
    criterion: &'a str,
    written: &'a str,
    path: PathBuf,
    /// This is the path from the root of the checkout, if it lies there.
    inside: Option<PathBuf>,
    to: PathBuf,
}

fn sources<'a>(contract: &'a Contract, repo: &Repo) -> Result<Vec<Source<'a>>> {
    let root = repo.root().canonicalize().doing("find", repo.root())?;
    let mut sources = Vec::new();
    for (criterion, check) in contract.all_checks() {
        for entry in check.held_out.iter().flatten() {
            let (written, to) = entry
                .split_once(" -> ")
                .map_or((entry.as_str(), None), |(from, to)| (from.trim(), Some(to.trim())));
            let from_home =
                written.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            let path = from_home.unwrap_or_else(|| root.join(written)).canonicalize().map_err(|error| {
                let message = format!("the held-out `{written}` of {} cannot be read: {error}", criterion.id);
                HostError::refused(
                    message,
                    "give its path from the repository root, such as ../held-out, or an absolute one",
                )
            })?;
            let inside = path.strip_prefix(&root).ok().map(Path::to_owned);
            let name = path.file_name().filter(|_| path.is_file()).unwrap_or_default();
            let to = match (to, &inside) {
                (Some(to), _) if to.ends_with('/') || to == "." => Path::new(to).join(name),
                (Some(to), _) => to.into(),
                (None, Some(inside)) => inside.clone(),
                (None, None) => name.into(),
            };
            sources.push(Source { criterion: &criterion.id, written, path, inside, to });
        }
    }
    Ok(sources)
}

/// Returns the held-out paths within the user's checkout, from its root. No snapshot may hold them.
pub fn in_checkout(contract: &Contract, repo: &Repo) -> Result<Vec<PathBuf>> {
    Ok(sources(contract, repo)?.into_iter().filter_map(|source| source.inside).collect())
}

/// Reads the files, to be frozen with the run. `commits` are those whose history must not hold them.
pub fn freeze(contract: &Contract, repo: &Repo, commits: &[&CommitId]) -> Result<Vec<HeldFile>> {
    let (mut held, mut room) = (Vec::new(), MAX_BYTES);
    for source in sources(contract, repo)? {
        let refuse = |problem: &str, hint: &str| {
            Err(HostError::refused(
                format!("the held-out `{}` of {} {problem}", source.written, source.criterion),
                hint,
            ))
        };
        if repo.root().canonicalize().is_ok_and(|root| root.starts_with(&source.path)) {
            return refuse("holds the whole repository", "name a folder that holds only the held-out files");
        }
        if source.inside.as_ref().map_or(Ok(false), |inside| repo.has_ever_tracked(inside, commits))? {
            return refuse(
                "is tracked by git, now or in the history, so the generator could read it",
                "use files that were never committed, best in a folder outside the repository",
            );
        }
        let found = walk(&source.path, &source.path, MAX_DEPTH)?;
        if found.is_empty() {
            return refuse(
                "holds no files",
                "put the held-out tests there, or write `held_out: true` to hide only the command",
            );
        }
        for file in found {
            let meta = file.metadata().doing("read", &file)?;
            let Some(left) = room.checked_sub(meta.len()) else {
                return refuse(
                    &format!("brings the held-out files past {} MiB", MAX_BYTES >> 20),
                    "let the command fetch large data itself",
                );
            };
            room = left;
            held.push(HeldFile {
                criterion: source.criterion.to_owned(),
                path: source.to.join(file.strip_prefix(&source.path).unwrap_or(&file)).components().collect(),
                source: source.path.clone(),
                executable: meta.permissions().mode() & 0o111 != 0,
                base64: BASE64_STANDARD.encode(fs::read(&file).doing("read", &file)?),
            });
        }
    }
    Ok(held)
}

fn walk(top: &Path, path: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(path.is_file().then(|| path.to_owned()).into_iter().collect());
    }
    if depth == 0 {
        return Err(HostError::refused(
            format!("{} nests deeper than {MAX_DEPTH} folders", top.display()),
            "look for a link that leads in a circle",
        ));
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path).doing("read", path)? {
        let inner = entry.doing("read", path)?.path();
        if !inner.ends_with(".git")
            && !is_tool_cache(Toolchains::bundled(), top, inner.strip_prefix(top).unwrap_or(&inner))
        {
            found.extend(walk(top, &inner, depth - 1)?);
        }
    }
    found.sort();
    Ok(found)
}

/// Copies a criterion's files over a checkout, whatever the commit has put in their way.
pub(super) fn lay_over(frozen: &FrozenInputs, criterion: &str, root: &Path) -> Result<()> {
    for file in frozen.held_out.iter().filter(|file| file.criterion == criterion) {
        let damaged = |error: base64::DecodeError| HostError::Damaged {
            path: file.path.clone(),
            detail: error.to_string(),
        };
        let contents = BASE64_STANDARD.decode(&file.base64).map_err(damaged)?;
        overlay::put(root, &file.path, contents, if file.executable { 0o755 } else { 0o644 })?;
    }
    Ok(())
}
