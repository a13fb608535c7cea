//! Turns a folder's files into a tree, leaving out what tools made.

use std::{
    collections::{HashMap, HashSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    thread,
};

use vouchsafe_core::{
    id::TreeId,
    toolchain::{FileKind, Toolchains},
};

use super::{
    command::{Git, fields, nul_terminated, path},
    line_endings,
};
use crate::error::{GitCause, HostError, Result};

/// A large index is quicker to write without its checksum. Some git libraries need that, but they see only copies
/// of an index that a checkout wrote.
const NO_CHECKSUM: &str = "index.skipHash=true";

/// Whether `path`, under `root`, is itself a well-known tool cache.
pub fn is_tool_cache(toolchains: &Toolchains, root: &Path, path: &Path) -> bool {
    let full = root.join(path);
    toolchains.is(FileKind::Caches, &path.to_string_lossy())
        || (full.is_dir()
            && toolchains.patterns(FileKind::CacheMarkers).any(|marker| full.join(marker).exists()))
}

/// What to do with a new folder that is a repository of its own.
#[derive(Clone, Copy)]
pub(super) enum Nested<'a> {
    Skip,
    /// The listed folders are submodules. Any other, such as a project generator leaves, holds ordinary files.
    Flatten {
        submodules: &'a [PathBuf],
    },
}

/// A file that git would not stage. The tree has its earlier version, if there is one.
#[derive(Clone, Debug)]
pub struct Refused {
    pub path: PathBuf,
    /// What git said.
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct Staged {
    pub tree: TreeId,
    pub refused: Vec<Refused>,
}

/// The paths in which a folder differs from its index.
#[derive(Default)]
pub struct Edits {
    pub(super) tracked: Vec<PathBuf>,
    pub(super) untracked: Vec<PathBuf>,
}

/// Brings the index up to date with the files, and writes its tree. Tracked files are never left out. With `edits`,
/// no other file is looked at.
pub(super) fn stage(
    git: &Git,
    toolchains: &Toolchains,
    is_left_out: &dyn Fn(&Path) -> bool,
    nested: Nested,
    edits: Option<&Edits>,
) -> Result<Staged> {
    let mut refused = Vec::new();
    let before = line_endings::Before::keep(git)?;
    let (updated, pending) = match edits {
        Some(edits) => (update_listed(git, &edits.tracked, &mut refused), Ok(edits.untracked.clone())),
        // `add --all` would make these two passes over the files one after the other.
        None => thread::scope(|scope| {
            let listing = scope.spawn(|| untracked(git));
            let updated = update_tracked(git, &mut refused);
            (updated, listing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        }),
    };
    let (updated, mut pending) = (updated?, pending?);
    let mut new = Vec::new();
    let mut verdicts = HashMap::new();
    while let Some(path) = pending.pop() {
        if is_left_out(&path) || is_in_cache(git, toolchains, &path, &mut verdicts)? {
            continue;
        }
        match nested {
            _ if !path.as_os_str().as_bytes().ends_with(b"/") => new.push(path),
            Nested::Flatten { submodules } if submodules.contains(&path) => {
                new.push(path.components().collect())
            }
            Nested::Flatten { .. } => pending.extend(files_of_nested(git, &path)?),
            Nested::Skip => {}
        }
    }
    new.sort();
    add(git, &new, &mut refused)?;
    before.unstage_untouched(git, &updated)?;
    Ok(Staged { tree: git.oid(&["-c", NO_CHECKSUM, "write-tree", "--missing-ok"])?, refused })
}

/// Does what [`update_tracked`] does, where only `paths` have changed.
fn update_listed(git: &Git, paths: &[PathBuf], refused: &mut Vec<Refused>) -> Result<Vec<PathBuf>> {
    /// Git compares each of them with every tracked path.
    const MAX_LISTED: usize = 20;
    let args = ["-c", NO_CHECKSUM, "add", "--update", "--"].map(Path::new).into_iter();
    let args: Vec<_> = args.chain(paths.iter().map(PathBuf::as_path)).collect();
    // Git refuses to be told some paths, such as one whose folder has become a link.
    if paths.is_empty() || paths.len() <= MAX_LISTED && git.ask(&args)?.is_some() {
        return Ok(paths.to_vec());
    }
    update_tracked(git, refused)
}

/// Returns the files that may have been staged anew.
fn update_tracked(git: &Git, refused: &mut Vec<Refused>) -> Result<Vec<PathBuf>> {
    match git.run(&["-c", NO_CHECKSUM, "add", "--update", "--verbose"]) {
        Err(HostError::Git { cause: GitCause::Other, .. }) => {
            // Listing the changed files may run the very filter that failed.
            let changed = git
                .paths(&["diff-files", "-z", "--name-only"])
                .or_else(|_| git.paths(&["ls-files", "-z"]))?;
            add(git, &changed, refused).map(|()| changed)
        }
        // Each line is `add 'PATH'` or `remove 'PATH'`.
        said => Ok(said?
            .split(|byte| *byte == b'\n')
            .filter_map(|line| line.strip_prefix(b"add '"))
            .map(|name| path(name.strip_suffix(b"'").unwrap_or(name)))
            .collect()),
    }
}

/// Git stages all of the paths or none, so a group that fails is halved until the files at fault are found.
fn add(git: &Git, paths: &[PathBuf], refused: &mut Vec<Refused>) -> Result<()> {
    /// After this many, the search would take too long, and a group that fails is refused whole.
    const MAX_SEARCHED: usize = 50;
    if paths.is_empty() {
        return Ok(());
    }
    let command = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    let reason = match git.feed(&command, &nul_terminated(paths)) {
        Err(HostError::Git { cause: GitCause::Other, stderr, .. }) => stderr,
        added => return added.map(drop),
    };
    if paths.len() == 1 || refused.len() >= MAX_SEARCHED {
        refused.extend(paths.iter().map(|path| Refused { path: path.clone(), reason: reason.clone() }));
        return Ok(());
    }
    let (first, second) = paths.split_at(paths.len() / 2);
    add(git, first, refused)?;
    add(git, second, refused)
}

/// Lists the new files that git does not ignore. A nested repository is one path that ends in a slash.
fn untracked(git: &Git) -> Result<Vec<PathBuf>> {
    git.paths(&["ls-files", "-z", "--others", "--exclude-standard"])
}

/// Lists the files that neither the nested repository nor the project ignores.
fn files_of_nested(git: &Git, folder: &Path) -> Result<Vec<PathBuf>> {
    let empty_index = git.0.var("GIT_DIR").map(|dir| Path::new(dir).join("no-index")).unwrap_or_default();
    let mut inner =
        git.clone().with("GIT_WORK_TREE", git.0.folder.join(folder)).with("GIT_INDEX_FILE", empty_index);
    inner.0.folder.push(folder);
    let files: Vec<_> = untracked(&inner)?.iter().map(|file| folder.join(file)).collect();
    // This command refuses literal paths; the dot keeps a leading colon from being read as magic.
    let dotted = |file: &PathBuf| Path::new(".").join(file);
    let asked: Vec<_> = files.iter().map(dotted).collect();
    let ignored = (git.clone().with("GIT_LITERAL_PATHSPECS", "0"))
        .attempt(&["check-ignore", "--no-index", "-z", "--stdin"], &nul_terminated(&asked))?;
    let ignored: HashSet<_> = fields(&ignored.stdout).map(path).collect();
    Ok(files.into_iter().filter(|file| !ignored.contains(&dotted(file))).collect())
}

/// A folder with a cache's name in which the project tracks files, such as a fixture's `node_modules`, is no cache.
fn is_in_cache(
    git: &Git,
    toolchains: &Toolchains,
    path: &Path,
    verdicts: &mut HashMap<PathBuf, bool>,
) -> Result<bool> {
    let root = &git.0.folder;
    let folders: Vec<_> = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty()).collect();
    for folder in folders.into_iter().rev() {
        let is_cache = match verdicts.get(folder) {
            Some(verdict) => *verdict,
            None => {
                let verdict = is_tool_cache(toolchains, root, folder)
                    && git.run(&["ls-files".as_ref(), "--".as_ref(), folder])?.is_empty();
                *verdicts.entry(folder.to_owned()).or_insert(verdict)
            }
        };
        if is_cache {
            return Ok(true);
        }
    }
    Ok(is_tool_cache(toolchains, root, path))
}
