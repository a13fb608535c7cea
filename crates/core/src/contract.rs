//! What the user asked for, and how it will be verified.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::web::{Contact, Services};

use crate::rubric::ReviewTerms;

pub const MAX_CYCLES: RangeInclusive<u32> = 1..=10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contract {
    /// Owns the counters. When left out, the path does, or the hash of a `--task`.
    pub id: Option<String>,
    /// Goes up each time that the plan is revised.
    pub revision: Option<u32>,
    /// Finished before it was imported. It is not run, and what depends on it starts from the base.
    pub done: bool,
    pub title: String,
    pub objective: String,
    /// Other sections, as Markdown. Both agents read them.
    pub context: String,
    /// Globs anchored at the repository root. Empty means every path.
    pub authorized: Vec<String>,
    pub forbidden: Vec<String>,
    pub criteria: Vec<Criterion>,
    pub scenarios: Vec<Scenario>,
    /// Beside the config's. One of the same name replaces the config's.
    pub services: Services,
    /// `None`: chosen before the run. Empty: no review.
    pub rubrics: Option<Vec<String>>,
    #[serde(flatten)]
    pub review: ReviewTerms,
    pub max_cycles: Option<u32>,
    /// `None`: `[project] setup` from the config.
    pub setup: Option<Vec<String>>,
    pub may_change_tests: Vec<String>,
    pub depends_on: Vec<String>,
    /// The path of a document that is the result.
    pub deliverable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    /// Where it stands in the contract's file, from 1.
    pub line: Option<u32>,
    /// `None`: the evaluator judges it.
    pub check: Option<Check>,
    /// The least contact with the running application that can pass it.
    pub evidence: Option<Contact>,
    /// Its box is ticked. It is checked like any other.
    pub ticked: bool,
}

/// A behaviour that needs a test of its own, found by the ID in the test's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scenario {
    pub id: String,
    pub title: String,
    /// Given, When and Then, as Markdown.
    pub text: String,
    pub line: Option<u32>,
    /// Its test must reach the real backend, and see the result again after a reload.
    pub persistent: bool,
    /// The reason, when it is ruled N/A.
    pub not_applicable: Option<String>,
}

/// A command that decides a criterion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    pub command: String,
    pub expected_exit: i32,
    /// Tests that fail on the base may go on failing.
    pub no_new_failures: bool,
}

impl Contract {
    pub fn checks(&self) -> impl Iterator<Item = (&Criterion, &Check)> {
        self.criteria.iter().filter_map(|criterion| Some((criterion, criterion.check.as_ref()?)))
    }

    pub fn judged(&self) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().filter(|criterion| criterion.check.is_none())
    }

    pub fn applicable_scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().filter(|scenario| scenario.not_applicable.is_none())
    }

    pub fn wants_review(&self) -> bool {
        self.rubrics.as_ref().is_none_or(|rubrics| !rubrics.is_empty())
    }
}

impl Criterion {
    pub fn command(id: impl Into<String>, command: &str) -> Self {
        let check = Check { command: command.to_owned(), ..Check::default() };
        Self { id: id.into(), text: crate::text::code_span(command), check: Some(check), ..Self::default() }
    }
}
