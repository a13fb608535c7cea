//! Which of set-up's commands have to run again for another commit.

use std::{collections::BTreeMap, path::Path};

use serde::{Deserialize, Serialize};
use vouchsafe_core::{
    id::CommitId,
    toolchain::{FileKind, Toolchains},
};

use super::{handle::Site, reads, state::SetUpRecord};
use crate::{
    error::{IoContext, Result},
    files,
};

/// A command that says one of these depends on the source too.
const BUILD_WORDS: &[&str] = &["build", "compile", "generate", "codegen", "tsc", "cmake", "migrate"];

const SOURCE: &str = "source-v1.json";

/// A commit's files, each with its mode and object id.
#[derive(Serialize, Deserialize)]
struct Source {
    commit: CommitId,
    files: BTreeMap<String, String>,
}

struct Changed {
    path: String,
    is_new: bool,
}

impl Site {
    /// The index of the first command whose output may differ for `commit`, or the number of commands if none may.
    /// The later commands run again too, since they may have used that output. `None` means that nothing is set up.
    ///
    /// `is_exact` also asks whether the commit and set-up write to the same folders, as a check's worktree must.
    pub(super) fn first_stale(
        &self,
        record: &SetUpRecord,
        commit: &CommitId,
        is_exact: bool,
    ) -> Result<Option<usize>> {
        let (commands, toolchains) = (&self.shared.project.setup, &self.shared.toolchains);
        let is_whole = record.made.len() == commands.len() && record.read.len() == commands.len();
        let Some(previous) = record.set_up_for.as_ref().filter(|_| is_whole) else { return Ok(None) };
        if previous == commit || commands.is_empty() {
            return Ok(Some(commands.len()));
        }
        let Some(changes) = self.changes_since(previous, commit)? else { return Ok(None) };
        let changed: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        if changed.iter().any(|path| toolchains.steers_install(path))
            || (is_exact && changed.iter().any(|path| self.took_folder(path)))
        {
            return Ok(Some(0));
        }
        let overlaps = |made: &String| {
            changed.iter().any(|path| Path::new(path).starts_with(made) || Path::new(made).starts_with(path))
        };
        let is_stale = |index: usize| {
            changed.iter().any(|path| mentions(toolchains, &commands[index], path))
                || (!changes.is_empty() && self.builds(&commands[index], &record.made[index]))
                || changes.iter().any(|change| outdates(toolchains, change, &record.read[index]))
                || (is_exact && record.made[index].iter().any(overlaps))
        };
        Ok(Some((0..commands.len()).find(|index| is_stale(*index)).unwrap_or(commands.len())))
    }

    /// Notes the files of the commit that is being set up. A later task cannot read another task's commits.
    pub(super) fn record_source(&self, commit: &CommitId) -> Result<()> {
        let path = self.private.join(SOURCE);
        let json = serde_json::to_vec(&Source { commit: commit.clone(), files: self.files_of(commit)? });
        files::write(&path, json.map_err(Into::into).doing("write", &path)?)
    }

    /// `None` if the files of `previous` are no longer known.
    fn changes_since(&self, previous: &CommitId, commit: &CommitId) -> Result<Option<Vec<Changed>>> {
        if self.shared.repo.resolve(previous.as_str())?.is_some() {
            let mut changed = Vec::new();
            for change in self.shared.repo.changes(previous, commit)? {
                // A renamed file is new at its new path.
                let old_path = change.old.as_ref().map(|entry| entry.name());
                for path in change.entries().map(|entry| entry.name()) {
                    changed.push(Changed { is_new: old_path.as_ref() != Some(&path), path });
                }
            }
            return Ok(Some(changed));
        }
        let stored = files::read_if_present(&self.private.join(SOURCE))?.unwrap_or_default();
        let source =
            serde_json::from_slice::<Source>(&stored).ok().filter(|source| source.commit == *previous);
        let Some(Source { files: before, .. }) = source else { return Ok(None) };
        let now = self.files_of(commit)?;
        let differing = before.keys().chain(now.keys()).filter(|path| before.get(*path) != now.get(*path));
        Ok(Some(
            differing
                .map(|path| Changed { path: path.clone(), is_new: !before.contains_key(path) })
                .collect(),
        ))
    }

    fn files_of(&self, commit: &CommitId) -> Result<BTreeMap<String, String>> {
        let entries = self.shared.repo.files(commit, &[])?;
        Ok(entries.iter().map(|entry| (entry.name(), format!("{:?} {}", entry.mode, entry.oid))).collect())
    }

    /// Whether the command's output depends on the source, whichever files it was seen to read.
    fn builds(&self, command: &str, made: &[String]) -> bool {
        let toolchains = &self.shared.toolchains;
        let is_installed =
            |path: &String| self.is_tool_cache(Path::new(path)) || toolchains.is(FileKind::Packages, path);
        command.split(|c: char| !c.is_alphanumeric()).any(|word| BUILD_WORDS.contains(&word))
            || made.iter().any(|path| toolchains.is(FileKind::BuildOutput, path))
            || (!reads::ARE_NOTICED && !made.iter().all(is_installed))
    }

    /// Whether a folder that set-up makes went with `path`, its last tracked file.
    fn took_folder(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let mut gone = folders.filter(|folder| !self.root().join(folder).exists());
        gone.any(|folder| {
            let is_named = |command: &String| words(command).any(|word| Path::new(word).starts_with(folder));
            self.state().once_made.iter().any(|made| Path::new(made).starts_with(folder))
                || self.shared.project.setup.iter().any(is_named)
        })
    }
}

/// `read` is sorted. A new file counts where its kind was read beside it, as by a wildcard.
fn outdates(toolchains: &Toolchains, change: &Changed, read: &[String]) -> bool {
    let is_read = |path: &str| read.binary_search_by_key(&path, String::as_str).is_ok();
    let is_like_one_read = || {
        let kind = |path| (Path::new(path).parent(), Path::new(path).extension());
        read.iter().any(|path| kind(path) == kind(&change.path) && !toolchains.steers_install(path))
    };
    is_read(reads::EVERYTHING) || is_read(&change.path) || (change.is_new && is_like_one_read())
}

/// Whether the command names the file, or starts a program such as `make` that reads it unasked.
fn mentions(toolchains: &Toolchains, command: &str, path: &str) -> bool {
    words(command).any(|word| {
        word == path || toolchains.recipe_files(word).unwrap_or_default().iter().any(|it| it == path)
    })
}

/// Whatever could be a path, even inside quotes or after `--option=`.
fn words(command: &str) -> impl Iterator<Item = &str> {
    command
        .split(|c: char| c.is_whitespace() || "'\";&|<>=()".contains(c))
        .map(|word| word.trim_start_matches("./"))
}
