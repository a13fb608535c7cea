//! Keeps the pool's idle worktrees within a number, a size and an age.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use super::shared::SESSION;
use crate::{
    disk,
    error::{IoContext, Result},
    files,
};

const MAX_ENTRIES: usize = 8;
const MAX_BYTES: u64 = 10 << 30;
const MAX_IDLE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Measuring walks every file, which a quick check should not wait for each time.
const MEASURE_EVERY: Duration = Duration::from_secs(600);
const SIZE: &str = ".size";

pub(super) struct Idle {
    entry: PathBuf,
    /// The time since it was last lent.
    age: Duration,
    bytes: u64,
}

impl Idle {
    pub fn measure(entry: PathBuf) -> Self {
        let (age, size) = (files::age(&entry.join(SESSION)).unwrap_or(Duration::MAX), entry.join(SIZE));
        let is_current = files::age(&size).is_some_and(|measured| measured < age.max(MEASURE_EVERY));
        let known = fs::read_to_string(&size).ok().and_then(|text| text.parse().ok());
        let bytes = known.filter(|_| is_current).unwrap_or_else(|| {
            let bytes = disk::size(&entry);
            let _ = fs::write(&size, bytes.to_string());
            bytes
        });
        Self { entry, age, bytes }
    }
}

/// The entries to remove. The most recent stay, in at most a quarter of the room that there would be without any.
pub(super) fn excess(mut idle: Vec<Idle>, free_bytes: u64) -> Vec<PathBuf> {
    idle.sort_by_key(|idle| idle.age);
    let room = free_bytes.saturating_add(idle.iter().map(|idle| idle.bytes).sum());
    let (mut bytes_left, mut places_left, mut excess) = (MAX_BYTES.min(room / 4), MAX_ENTRIES, Vec::new());
    for Idle { entry, age, bytes } in idle {
        if age <= MAX_IDLE && bytes <= bytes_left && places_left > 0 {
            bytes_left -= bytes;
            places_left -= 1;
        } else {
            excess.push(entry);
        }
    }
    excess
}

/// A crash half-way must not leave something that is lent as a whole entry, so it gets another name first.
pub(super) fn remove(entry: &Path) -> Result<()> {
    files::remove(&entry.join(SESSION))?;
    let doomed = entry.with_extension(format!("{:08x}", fastrand::u32(..)));
    if entry.exists() {
        fs::rename(entry, &doomed).doing("move", entry)?;
    }
    files::remove(&doomed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excess_of(entries: &[(u64, u64)], free_gib: u64) -> String {
        let idle = entries.iter().enumerate().map(|(at, (hours, gib))| Idle {
            entry: at.to_string().into(),
            age: Duration::from_secs(hours * 3600),
            bytes: gib << 30,
        });
        excess(idle.collect(), free_gib << 30).iter().map(|entry| entry.display().to_string()).collect()
    }

    #[test]
    fn the_most_recent_entries_stay_within_each_limit() {
        assert_eq!(excess_of(&[(2, 6), (1, 6), (3, 1)], 500), "0", "the size");
        assert_eq!(excess_of(&[(1, 2), (2, 2)], 6), "1", "a nearly full disk");
        assert_eq!(excess_of(&[(1, 0), (200, 0)], 500), "1", "the age");
        assert_eq!(excess_of(&Vec::from_iter((0..10).map(|hours| (hours, 0))), 500), "89", "the number");
    }
}
