//! Tells the commits from before a moment from those that were made since.

use jiff::Timestamp;
use vouchsafe_core::id::CommitId;

use super::{command::text, repo::Repo};
use crate::error::Result;

impl Repo {
    /// The latest of `tip` and its first parents that is `known`, or was committed before `time`.
    pub fn latest_before(
        &self,
        tip: &CommitId,
        time: Timestamp,
        known: &CommitId,
    ) -> Result<Option<CommitId>> {
        let listing =
            self.git.run(&["rev-list", "--first-parent", "--timestamp", "-n500", tip.as_str(), "--"])?;
        Ok(text(&listing).lines().find_map(|line| {
            let (second, commit) = line.split_once(' ')?;
            let is_older = second.parse::<i64>().ok()? < time.as_second();
            (is_older || commit == known.as_str()).then(|| CommitId::new(commit))
        }))
    }

    /// The commit from before `time` that the newest of the commits after `since` was rebased or amended from.
    /// Both keep the author's date, and HEAD has been at the original.
    pub fn rewritten_from(
        &self,
        since: &CommitId,
        tip: &CommitId,
        time: Timestamp,
    ) -> Result<Option<CommitId>> {
        let dated = |range: &[&str]| -> Result<Vec<(CommitId, i64, i64)>> {
            let log = ["log", "--no-show-signature", "--format=%H %at %ct", "-n200"];
            let listing = self.git.ask(&[&log[..], range, &["--"]].concat())?.unwrap_or_default();
            let parse = |line: &str| {
                let [commit, authored, committed] = line.split(' ').collect::<Vec<_>>()[..] else {
                    return None;
                };
                Some((CommitId::new(commit), authored.parse().ok()?, committed.parse().ok()?))
            };
            Ok(listing.lines().filter_map(parse).collect())
        };
        let authored = |tip: &CommitId| -> Result<Vec<i64>> {
            Ok(dated(&["--no-merges", &format!("{since}..{tip}")])?.iter().map(|(_, at, _)| *at).collect())
        };
        let new = authored(tip)?;
        let Some(newest) = new.iter().find(|at| **at < time.as_second()) else { return Ok(None) };
        let visited = [dated(&["--no-walk", "ORIG_HEAD"])?, dated(&["--walk-reflogs", "HEAD"])?].concat();
        let original =
            visited.into_iter().find(|(_, at, committed)| at == newest && *committed < time.as_second());
        let Some((original, ..)) = original else { return Ok(None) };
        // A cherry-pick leaves the rest of its branch behind.
        Ok(authored(&original)?.iter().all(|at| new.contains(at)).then_some(original))
    }

    /// The commits that were merged into the first parents of `tip` after `since`, in that order.
    pub fn merged_between(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<CommitId>> {
        let range = format!("{}..{}", since.as_str(), tip.as_str());
        let listing =
            self.git.run(&["rev-list", "--first-parent", "--parents", "--reverse", range.as_str(), "--"])?;
        Ok(text(&listing).lines().flat_map(|line| line.split(' ').skip(2)).map(CommitId::new).collect())
    }
}
