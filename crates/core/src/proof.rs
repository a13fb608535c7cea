//! Says what has to show that a change works, and how much did.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{command::CommandRun, text::count};

pub const DEFAULT_MUTANTS: u32 = 12;

/// Says when something must fail without the change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestRequirement {
    #[default]
    Never,
    /// A change to the product's code needs it, if the base's tests are counted.
    WhereCounted,
    /// A change to the product's code needs it.
    ForCode,
    /// Every change needs a new or changed test that fails.
    Always,
}

impl TestRequirement {
    /// Settles `WhereCounted` by what the base showed.
    pub fn given(self, on_base: &[CommandRun]) -> Self {
        match self {
            Self::WhereCounted if on_base.iter().any(|run| run.tests.is_some()) => Self::ForCode,
            Self::WhereCounted => Self::Never,
            other => other,
        }
    }
}

/// The default asks for nothing, as the first release did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProofSettings {
    /// This holds where the contract leaves `require_failing_test` out.
    pub requirement: TestRequirement,
    /// At most this many mutants are tried on one commit.
    pub mutants: u32,
}

/// Counts what tells a change from the base. It is shown as one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Strength {
    /// The product's code changed beyond comments and layout.
    pub changes_code: bool,
    /// This many new or changed tests fail without the change.
    pub new_tests: usize,
    /// This many of the base's own tests do.
    pub old_tests: usize,
    /// This many commands do, with no test that says why.
    pub commands: usize,
    /// Changed tests were not run on the base's code, so the counts may be too low.
    pub is_incomplete: bool,
    /// What fails without the change only misses a name, and notices no function that does nothing.
    pub is_hollow: bool,
    pub mutants: MutantCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MutantCounts {
    pub caught_by_new_tests: usize,
    pub caught_by_others: usize,
    pub survived: usize,
    /// These did not build, or time ran out for them.
    pub inconclusive: usize,
    /// All of them together took this long.
    pub duration_ms: u64,
}

impl Strength {
    /// Counts the tests and commands that fail without the change.
    pub fn failing(&self) -> usize {
        self.new_tests + self.old_tests + self.commands
    }

    fn without_the_change(&self) -> String {
        let groups =
            [(self.new_tests, "new test"), (self.old_tests, "existing test"), (self.commands, "command")];
        let groups: Vec<_> = groups.iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(*n, noun)).collect();
        let subject = groups.join(" and ");
        let verb = if self.failing() == 1 { "fails" } else { "fail" };
        match self.failing() {
            0 if self.is_incomplete => "The changed tests were not tried without the change".to_owned(),
            0 if self.changes_code => "No test tells this change from the base".to_owned(),
            0 => "The product's code is unchanged, and no test tells this change from the base".to_owned(),
            _ if self.is_hollow => {
                format!("{subject} {verb} without the change, but only for a missing name")
            }
            _ => format!("{subject} {verb} without the change"),
        }
    }
}

impl fmt::Display for Strength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MutantCounts { caught_by_new_tests, caught_by_others, survived, inconclusive, .. } = self.mutants;
        let caught = caught_by_new_tests + caught_by_others;
        let catcher = match self.failing() {
            failing if failing == 0 || failing > self.new_tests || caught_by_others > 0 => "the tests",
            1 => "it",
            _ => "they",
        };
        f.write_str(&self.without_the_change())?;
        if caught + survived > 0 {
            write!(f, "; {catcher} caught {caught} of {}", count(caught + survived, "mutant"))?;
        } else if inconclusive > 0 {
            f.write_str("; no mutant could be judged")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_claims_no_more_than_was_seen() {
        let code = Strength { changes_code: true, ..Strength::default() };
        let mutants = |caught_by_new_tests, caught_by_others, survived| MutantCounts {
            caught_by_new_tests,
            caught_by_others,
            survived,
            inconclusive: 2,
            duration_ms: 0,
        };
        for (strength, line) in [
            (code, "No test tells this change from the base"),
            (Strength { is_incomplete: true, ..code }, "The changed tests were not tried without the change"),
            (
                Strength { new_tests: 3, mutants: mutants(7, 0, 1), ..code },
                "3 new tests fail without the change; they caught 7 of 8 mutants",
            ),
            (
                Strength { new_tests: 1, mutants: mutants(0, 1, 0), ..code },
                "1 new test fails without the change; the tests caught 1 of 1 mutant",
            ),
            (
                Strength { old_tests: 2, commands: 1, mutants: mutants(0, 0, 0), ..code },
                "2 existing tests and 1 command fail without the change; no mutant could be judged",
            ),
            (
                Strength { new_tests: 1, is_hollow: true, mutants: mutants(0, 0, 2), ..code },
                "1 new test fails without the change, but only for a missing name; it caught 0 of 2 mutants",
            ),
        ] {
            assert_eq!(strength.to_string(), line);
        }
    }
}
