//! A contract says what the user asked for, and how it will be verified.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    forge::{Origin, Source},
    rubric::ReviewTerms,
    web::{Proof, Services},
};

pub const MAX_CYCLES: RangeInclusive<u32> = 1..=10;
/// Agents read this in place of a held-out command.
pub const HELD_OUT: &str = "(checked by a held-out command, which is not shown)";
/// Every reviewed contract has a row with these words.
pub const MEETS_OBJECTIVE: &str = "The work does all that the objective asks.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Contract {
    /// This names the contract in `depends_on`, and keeps its counters when its file is renamed.
    pub id: Option<String>,
    /// This names the plan that it was imported from. Contracts of different plans share nothing, whatever their
    /// ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// It goes up each time that the plan is revised.
    pub revision: Option<u32>,
    /// The task was finished before it was imported. It is not run, and what depends on it starts from the base.
    pub done: bool,
    pub title: String,
    pub objective: String,
    /// This holds the other sections, as Markdown. Both agents read them.
    pub context: String,
    /// These globs are anchored at the repository root. With none, every path is authorized.
    pub authorized: Vec<String>,
    pub forbidden: Vec<String>,
    #[schemars(skip)]
    pub criteria: Vec<Criterion>,
    #[schemars(skip)]
    pub scenarios: Vec<Scenario>,
    /// These are added to the config's. One of the same name replaces the config's.
    pub services: Services,
    /// If this is left out, rubrics are chosen before the run. An empty list turns review off.
    pub rubrics: Option<Vec<String>>,
    #[serde(flatten)]
    pub review: ReviewTerms,
    #[schemars(range(min = *MAX_CYCLES.start(), max = *MAX_CYCLES.end()))]
    pub max_cycles: Option<u32>,
    /// If this is left out, `[project] setup` from the config is used.
    pub setup: Option<Vec<String>>,
    /// Checks get these variables although they look like secrets. Only a person can set this.
    pub pass_env: Vec<String>,
    /// These three replace the config's keys of the same names.
    pub fallback_generator: Option<String>,
    pub stronger_generator: Option<String>,
    pub stronger_from_cycle: Option<u32>,
    pub may_change_tests: Vec<String>,
    /// With `true`, a new or changed test must fail on the base's code, and with `false` nothing has to. If this is
    /// left out, `run` asks that of a change to the product's code, where tests are counted.
    pub require_failing_test: Option<bool>,
    /// The tests that match these patterns, and the criteria with these IDs, may pass at a second attempt.
    pub allow_flaky: Vec<String>,
    pub depends_on: Vec<String>,
    /// If the result is a document, this is its path.
    pub deliverable: Option<String>,
    /// The task came from the forge. No contract's file can set this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    /// This is its line in the contract's file, counted from 1.
    pub line: Option<u32>,
    /// Without a check, the evaluator judges it.
    pub check: Option<Check>,
    /// This is what it takes to pass, when reading the source is not enough.
    pub evidence: Option<Proof>,
    /// Its box is ticked. It is checked like any other.
    pub ticked: bool,
}

/// A scenario is a behaviour that needs a test of its own, which is found by the ID in its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scenario {
    pub id: String,
    pub title: String,
    /// This holds Given, When and Then, as Markdown.
    pub text: String,
    pub line: Option<u32>,
    /// Its test must reach the real backend, and see the result again after a reload.
    pub persistent: bool,
    /// This gives the reason, when it is ruled N/A.
    pub not_applicable: Option<String>,
}

/// A check is a command that decides a criterion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    pub command: String,
    pub expected_exit: i32,
    /// Tests that fail on the base may go on failing.
    pub no_new_failures: bool,
    /// With none, the reports of the known runners are used.
    pub test_report: Vec<ReportSource>,
    /// Tests that match these patterns must be there and pass.
    pub required_tests: Vec<String>,
    /// If this is set, the generator never sees the command, its output, or these files. Each is `FROM` or `FROM ->
    /// TO`.
    pub held_out: Option<Vec<String>>,
}

/// Says where a command leaves the result of each test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ReportSource {
    /// It writes JUnit XML or TAP files that match this glob, from the repository root.
    Files(String),
    /// It prints TAP.
    Output,
    /// Only its exit status counts.
    Off,
}

impl From<String> for ReportSource {
    fn from(text: String) -> Self {
        match text.to_lowercase().as_str() {
            "stdout" => Self::Output,
            "none" => Self::Off,
            _ => Self::Files(text),
        }
    }
}

impl From<ReportSource> for String {
    fn from(source: ReportSource) -> Self {
        match source {
            ReportSource::Files(glob) => glob,
            ReportSource::Output => "stdout".to_owned(),
            ReportSource::Off => "none".to_owned(),
        }
    }
}

impl Contract {
    /// Returns the commands that the generator may know of.
    pub fn checks(&self) -> impl Iterator<Item = (&Criterion, &Check)> {
        self.all_checks().filter(|(_, check)| check.held_out.is_none())
    }

    /// Returns all commands, including those that are held out.
    pub fn all_checks(&self) -> impl Iterator<Item = (&Criterion, &Check)> {
        self.criteria.iter().filter_map(|criterion| Some((criterion, criterion.check.as_ref()?)))
    }

    /// Returns the contract as agents get it: a held-out criterion keeps its ID and its prose, and loses its check.
    pub fn as_told(&self) -> Self {
        let mut told = self.without_held_out_commands();
        for criterion in told.criteria.iter_mut().filter(|criterion| criterion.is_held_out()) {
            criterion.check = None;
        }
        told
    }

    /// Returns a copy that still says which criteria are held out, but not what they run.
    pub fn without_held_out_commands(&self) -> Self {
        let mut copy = self.clone();
        for criterion in copy.criteria.iter_mut().filter(|criterion| criterion.is_held_out()) {
            let blank =
                Check { command: HELD_OUT.to_owned(), held_out: Some(Vec::new()), ..Check::default() };
            let command = criterion.check.replace(blank).unwrap_or_default().command;
            let prose = if criterion.text.contains(&command) { "" } else { &criterion.text };
            criterion.text = format!("{prose} {HELD_OUT}").trim().to_owned();
        }
        copy
    }

    pub fn is_held_out(&self, id: &str) -> bool {
        self.criteria.iter().any(|criterion| criterion.id == id && criterion.is_held_out())
    }

    pub fn judged(&self) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().filter(|criterion| criterion.check.is_none())
    }

    pub fn applicable_scenarios(&self) -> impl Iterator<Item = &Scenario> {
        self.scenarios.iter().filter(|scenario| scenario.not_applicable.is_none())
    }

    pub fn source(&self) -> Option<&Source> {
        self.origin.as_ref().map(|origin| &origin.source)
    }

    /// Whether it repairs a pull request, whose head is its base.
    pub fn is_repair(&self) -> bool {
        matches!(self.source(), Some(Source::Repair | Source::Feedback | Source::Merge))
    }

    /// A test that fails in CI may pass here, so no replay shows that it was weakened. Only a reviewer's comment can
    /// be a reason for a repair to drop a check.
    pub fn must_keep_every_check(&self) -> bool {
        matches!(self.source(), Some(Source::Repair | Source::Merge))
    }

    pub fn wants_review(&self) -> bool {
        self.rubrics.as_ref().is_none_or(|rubrics| !rubrics.is_empty())
    }
}

impl Criterion {
    pub fn is_held_out(&self) -> bool {
        self.check.as_ref().is_some_and(|check| check.held_out.is_some())
    }

    pub fn command(id: impl Into<String>, command: &str) -> Self {
        let check = Check { command: command.to_owned(), ..Check::default() };
        Self { id: id.into(), text: crate::text::code_span(command), check: Some(check), ..Self::default() }
    }
}
