//! Tells an agent that is stuck from one that works through failures.

use std::collections::HashMap;

/// How often one call may fail with nothing new in between.
pub(crate) const LIMIT: u32 = 6;

/// The failures since the agent last did something that worked, or that it had not tried.
#[derive(Default)]
pub(crate) struct Repetition {
    failures: HashMap<u64, u32>,
}

impl Repetition {
    /// Notes the result of a call, known by the hash of its whole input. Returns true when the agent is stuck.
    pub fn is_stuck_after(&mut self, call: u64, failed: bool) -> bool {
        if !failed {
            self.failures.clear();
            return false;
        }
        // A new call may have changed files before it failed, so the others deserve another try.
        if !self.failures.contains_key(&call) {
            self.failures.values_mut().for_each(|times| *times = 0);
        }
        let times = self.failures.entry(call).or_default();
        *times += 1;
        *times >= LIMIT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stuck_at(calls: impl Iterator<Item = (u64, bool)>) -> Option<usize> {
        let mut repetition = Repetition::default();
        calls.take(200).position(|(call, failed)| repetition.is_stuck_after(call, failed))
    }

    #[test]
    fn failing_calls_that_go_round_are_stuck() {
        assert_eq!(stuck_at([(1, true)].into_iter().cycle()), Some(5));
        assert_eq!(stuck_at([(1, true), (2, true)].into_iter().cycle()), Some(11));
    }

    #[test]
    fn a_test_that_fails_between_edits_is_not() {
        assert_eq!(stuck_at([(1, true), (2, false)].into_iter().cycle()), None);
        assert_eq!(stuck_at((2..).flat_map(|edit| [(1, true), (edit, true)])), None);
    }
}
