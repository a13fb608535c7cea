//! Searches the files of a commit. What is looked for may be a secret, so it stays out of git's arguments.

use std::{collections::BTreeMap, path::Path};

use vouchsafe_core::id::CommitId;

use super::Repo;
use crate::error::{HostError, Result};

impl Repo {
    /// Whether one file of `commit` holds every line of `text`.
    pub fn contains_text(&self, commit: &CommitId, text: &str) -> Result<bool> {
        self.contains_text_under(commit, &[], text)
    }

    /// Does what [`Self::contains_text`] does, for the files at and under `paths`.
    pub fn contains_text_under(&self, commit: &CommitId, paths: &[&Path], text: &str) -> Result<bool> {
        let words = ["grep", "--quiet", "--fixed-strings", "--all-match", "-f", "-", commit.as_str(), "--"];
        let args: Vec<_> = words.iter().map(Path::new).chain(paths.iter().copied()).collect();
        Ok(self.git.attempt(&args, text.as_bytes())?.code == 0)
    }

    /// For each text file of `commit`, the lines that hold one of `words` as a whole word.
    pub fn lines_with(&self, commit: &CommitId, words: &[&str]) -> Result<BTreeMap<String, Vec<String>>> {
        let plain = ["--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "--null"];
        let search = ["-I", "--word-regexp", "--fixed-strings", "-f", "-", commit.as_str(), "--"];
        let args = [&["grep"][..], &plain, &search].concat();
        let found = self.git.attempt(&args, words.join("\n").as_bytes())?;
        if found.code > 1 {
            return Err(HostError::git("grep", found.stderr));
        }
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        // Each line is "<commit>:<path>\0<text>".
        for line in String::from_utf8_lossy(&found.stdout).lines() {
            if let Some((path, text)) = line.split_once(':').and_then(|(_, rest)| rest.split_once('\0')) {
                lines.entry(path.to_owned()).or_default().push(text.to_owned());
            }
        }
        Ok(lines)
    }
}
