//! Which of set-up's commands have to run again for another commit.

use std::path::Path;

use vouchsafe_core::{
    id::Oid,
    toolchain::{FileKind, Toolchains},
};

use super::{handle::Site, reads, state::SetUpRecord};
use crate::{error::Result, git::Change};

/// A command that says one of these depends on the source too.
const BUILD_WORDS: &[&str] = &["build", "compile", "generate", "codegen", "tsc", "cmake", "migrate"];

impl Site {
    /// The index of the first command whose output may differ for `commit`, or the number of commands if none may.
    /// The later commands run again too, since they may have used that output. `None` means that nothing is set up.
    ///
    /// `is_exact` also asks whether the commit and set-up write to the same folders, as a check's worktree must.
    pub(super) fn first_stale(
        &self,
        record: &SetUpRecord,
        commit: &Oid,
        is_exact: bool,
    ) -> Result<Option<usize>> {
        let (commands, toolchains) = (&self.shared.project.setup, &self.shared.toolchains);
        let is_whole = record.made.len() == commands.len() && record.read.len() == commands.len();
        let Some(previous) = record.set_up_for.as_ref().filter(|_| is_whole) else { return Ok(None) };
        if previous == commit || commands.is_empty() {
            return Ok(Some(commands.len()));
        }
        // The earlier commit may have been another task's, and be gone with it.
        if self.shared.repo.resolve(previous.as_str())?.is_none() {
            return Ok(None);
        }
        let changes = self.shared.repo.changes(previous, commit)?;
        let changed: Vec<_> = changes.iter().flat_map(Change::entries).map(|entry| entry.name()).collect();
        let steers_set_up = |path: &String| {
            toolchains.steers_install(path)
                || commands.iter().any(|command| mentions(toolchains, command, path))
        };
        if changed.iter().any(steers_set_up)
            || (is_exact && changed.iter().any(|path| self.took_folder(path)))
        {
            return Ok(Some(0));
        }
        let overlaps = |made: &String| {
            changed.iter().any(|path| Path::new(path).starts_with(made) || Path::new(made).starts_with(path))
        };
        let is_stale = |index: usize| {
            (!changes.is_empty() && self.builds(&commands[index], &record.made[index]))
                || changes.iter().any(|change| outdates(toolchains, change, &record.read[index]))
                || (is_exact && record.made[index].iter().any(overlaps))
        };
        Ok(Some((0..commands.len()).find(|index| is_stale(*index)).unwrap_or(commands.len())))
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
fn outdates(toolchains: &Toolchains, change: &Change, read: &[String]) -> bool {
    let is_read = |path: &str| read.binary_search_by_key(&path, String::as_str).is_ok();
    let is_like_one_read = || {
        let new = change.name();
        let kind = |path| (Path::new(path).parent(), Path::new(path).extension());
        read.iter().any(|path| kind(path) == kind(&new) && !toolchains.steers_install(path))
    };
    is_read(reads::EVERYTHING)
        || change.entries().any(|entry| is_read(&entry.name()))
        || change.old.is_none() && is_like_one_read()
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
