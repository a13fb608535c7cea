//! Notices a server that drops part of a prompt without an error, as Ollama does when its context is full.
//!
//! A word is at least one token. So a server has dropped something when it counts fewer tokens than it did for
//! an earlier request, plus one for each word that was added since.

/// No server has a context this small, so a lower count is more likely wrong than cut.
const SMALLEST_CONTEXT: u64 = 1024;
/// A gateway may pass two requests to providers whose counts differ by about this share.
const TOLERANCE: f64 = 0.15;

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Whole,
    /// The count is too low, but also too low to be believed.
    Unclear,
    /// The server has been seen to read this many tokens, and no more.
    Cut {
        context: u64,
    },
}

#[derive(Default)]
pub(super) struct TokenCounts {
    /// The most tokens beyond its words that a prompt was seen to have.
    surplus: u64,
    largest: u64,
}

impl TokenCounts {
    /// Call it when the next prompt is no longer the last one with steps added.
    pub fn restart(&mut self) {
        self.surplus = 0;
    }

    pub fn judge(&mut self, words: u64, tokens: u64) -> Verdict {
        let at_least = words.saturating_add(self.surplus);
        self.surplus = self.surplus.max(tokens.saturating_sub(words));
        self.largest = self.largest.max(tokens);
        if at_least < SMALLEST_CONTEXT || tokens as f64 >= at_least as f64 * (1.0 - TOLERANCE) {
            Verdict::Whole
        } else if tokens < SMALLEST_CONTEXT {
            Verdict::Unclear
        } else {
            Verdict::Cut { context: self.largest }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_honest_count_is_never_doubted_and_a_capped_one_is_soon() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (mut honest, mut capped) = (TokenCounts::default(), TokenCounts::default());
            let (mut words, mut tokens, mut was_noticed) = (500, 1200, false);
            while tokens < 30_000 {
                let added = random.u64(..400);
                (words, tokens) = (words + added, tokens + added + random.u64(..=added));
                assert_eq!(honest.judge(words, tokens + random.u64(..=tokens / 10)), Verdict::Whole);
                was_noticed |= matches!(capped.judge(words, tokens.min(4096)), Verdict::Cut { .. });
                assert!(was_noticed || tokens < 7000, "{tokens}");
            }
        }
    }

    #[test]
    fn a_count_that_cannot_be_a_context_is_not_acted_on() {
        assert_eq!(TokenCounts::default().judge(5000, 100), Verdict::Unclear);
        assert_eq!(TokenCounts::default().judge(5000, 2050), Verdict::Cut { context: 2050 });
    }
}
