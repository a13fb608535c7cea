//! Salted hashes of a run's secrets, by which they can be found in a shell that does not have them.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use vouchsafe_core::id::digest;

use super::values::Meaning;

const VERSION: u32 = 1;
const TAG_BITS: u32 = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprints {
    version: u32,
    salt: u32,
    prints: Vec<Print>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Print {
    /// A few bits from the first four bytes, so that only about one place in 4,096 has to be hashed.
    tag: usize,
    length: usize,
    hash: String,
    meaning: Meaning,
}

impl Fingerprints {
    pub fn new() -> Self {
        Self { version: VERSION, salt: fastrand::u32(..), prints: Vec::new() }
    }

    /// Returns `None` for a damaged file, or for one of another version.
    pub fn read(json: &[u8]) -> Option<Self> {
        let is_sound = |print: &Print| print.tag < 1 << TAG_BITS && print.meaning.secret.end <= print.length;
        let read: Self = serde_json::from_slice(json).ok()?;
        (read.version == VERSION && read.prints.iter().all(is_sound)).then_some(read)
    }

    pub(super) fn add(&mut self, needle: &str, meaning: &Meaning) {
        let hash = self.hash(needle);
        if self.prints.iter().all(|print| print.hash != hash) {
            let tag = self.tag(needle.as_bytes());
            self.prints.push(Print { tag, length: needle.len(), hash, meaning: meaning.clone() });
        }
    }

    pub(super) fn remove(&mut self, needle: &str) {
        let hash = self.hash(needle);
        self.prints.retain(|print| print.hash != hash);
    }

    pub(super) fn longest(&self) -> usize {
        self.prints.iter().map(|print| print.length).max().unwrap_or(0)
    }

    pub(super) fn find(&self, text: &str) -> Vec<(Range<usize>, &Meaning)> {
        let mut found = Vec::new();
        if self.prints.is_empty() {
            return found;
        }
        let mut is_tagged = [false; 1 << TAG_BITS];
        self.prints.iter().for_each(|print| is_tagged[print.tag] = true);
        for (start, window) in text.as_bytes().windows(4).enumerate() {
            let tag = self.tag(window);
            if !is_tagged[tag] {
                continue;
            }
            for print in self.prints.iter().filter(|print| print.tag == tag) {
                let place = start..start.saturating_add(print.length);
                if text.get(place.clone()).is_some_and(|candidate| self.hash(candidate) == print.hash) {
                    found.push((place, &print.meaning));
                }
            }
        }
        found
    }

    fn tag(&self, bytes: &[u8]) -> usize {
        let start = bytes.first_chunk().map_or(0, |start| u32::from_le_bytes(*start));
        ((start ^ self.salt).wrapping_mul(0x9e37_79b1) >> (u32::BITS - TAG_BITS)) as usize
    }

    fn hash(&self, text: &str) -> String {
        digest(format!("{}:{text}", self.salt))
    }
}
