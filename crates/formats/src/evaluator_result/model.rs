//! The types of Spec Kit's evaluator result.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use vouchsafe_core::{plugin::Phase, row::EvidenceKind, text::clip};

use crate::error::ReadError;

pub const SCHEMA_VERSION: &str = "1.0";
/// This is the version of a result that we wrote because a plug-in gave none.
pub(super) const NO_VERSION: &str = "unknown";
pub(super) const MAX_TEXT_CHARS: usize = 500;

/// Declares an enum of the schema, which prints as it is spelled there.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident: $($word:ident),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($word),+ }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    };
}

words! {
    /// These go from the mildest to the worst.
    Outcome: Pass, Warn, Clarify, Iterate, GatherEvidence, Block
}
words! {
    /// The worst comes first.
    Severity: Critical, High, Medium, Low, Info
}
words! {
    Kind: UnsupportedClaim, Contradiction, MissingEvidence, AmbiguousRequirement, UnverifiedAssertion, ProvenanceGap,
    SchemaViolation, PolicyViolation, SecurityConcern, CoverageGap, TraceabilityGap, RiskUnaddressed,
    AssumptionUnvalidated, Other
}
words! { Uncertainty: None, Low, Medium, High, InsufficientEvidence }
words! { Action: None, GatherEvidence, Clarify, Revise, Iterate, Escalate, AcceptRisk, Block }
words! {
    /// These are in alphabetical order, which breaks ties.
    Target: Analyze, Checklist, Clarify, Constitution, Converge, Implement, Plan, Specify, Tasks
}
words! {
    /// The later one wins.
    Tier: Budget, Portfolio, Standard, Premium
}
words! { Escalation: Premium, Standard }

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvaluatorResult {
    pub schema_version: String,
    pub evaluator: Evaluator,
    pub phase: Phase,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_action: Option<NextAction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_routing: Option<Routing>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
    /// This belongs to the evaluator. It is kept, and never looked into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Map<String, Value>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluator {
    pub id: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub id: String,
    pub severity: Severity,
    pub kind: Kind,
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rationale: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence_refs: Vec<EvidenceRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub provenance_refs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<Uncertainty>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommended_action: Option<Action>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EvidenceRef {
    #[serde(rename = "ref")]
    pub reference: String,
    pub kind: EvidenceKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NextAction {
    pub kind: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_phase: Option<Target>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Routing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recommended_tier: Option<Tier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub escalation_triggers: Vec<Trigger>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tier_breakdown: Option<Map<String, Value>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    pub condition: String,
    pub escalate_to: Escalation,
}

impl Outcome {
    /// Returns the exit status that Spec Kit gives this outcome.
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Pass | Self::Warn => 0,
            Self::Clarify | Self::Iterate | Self::GatherEvidence => 1,
            Self::Block => 2,
        }
    }
}

impl Finding {
    pub fn new(id: &str, severity: Severity, kind: Kind, subject: &str, description: &str) -> Self {
        Self {
            id: id.to_owned(),
            severity,
            kind,
            subject: subject.to_owned(),
            description: Some(clip(description, MAX_TEXT_CHARS)),
            rationale: None,
            evidence_refs: Vec::new(),
            provenance_refs: Vec::new(),
            uncertainty: None,
            recommended_action: None,
        }
    }

    /// Returns the file and line that its subject names, or else that its references name.
    pub fn place(&self) -> Option<(&str, Option<u32>)> {
        let references =
            self.evidence_refs.iter().map(|evidence| &evidence.reference).chain(&self.provenance_refs);
        [&self.subject].into_iter().chain(references).find_map(|reference| {
            let (path, rest) = reference.split_once([':', '#']).unwrap_or((reference, ""));
            let line =
                rest.trim_start_matches('L').split([':', '-']).next().and_then(|line| line.parse().ok());
            let has_ending =
                path.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
            ((has_ending || path.contains('/')) && !path.contains(char::is_whitespace))
                .then_some((path, line))
        })
    }
}

impl EvaluatorResult {
    pub fn new(id: &str, version: &str, phase: Phase, outcome: Outcome, summary: &str) -> Self {
        Self {
            schema_version: SCHEMA_VERSION.to_owned(),
            evaluator: Evaluator { id: id.to_owned(), version: version.to_owned(), name: None, url: None },
            phase,
            outcome,
            summary: Some(clip(summary, MAX_TEXT_CHARS)),
            findings: Vec::new(),
            next_action: None,
            model_routing: None,
            metadata: Map::new(),
            state: None,
        }
    }

    /// Makes a result that blocks for one reason.
    pub fn blocked(id: &str, phase: Phase, finding: Finding) -> Self {
        let summary = finding.description.clone().unwrap_or_default();
        Self { findings: vec![finding], ..Self::new(id, NO_VERSION, phase, Outcome::Block, &summary) }
    }

    pub fn of_phase(self, phase: Phase) -> Result<Self, ReadError> {
        if self.phase == phase {
            Ok(self)
        } else {
            Err(ReadError::new(format!("it is for the phase {}, not {phase}", self.phase)))
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a result is plain data") + "\n"
    }

    /// Returns a text such as "1 critical, 0 high, …".
    pub fn counts(&self) -> String {
        let count = |severity| {
            format!("{} {severity}", self.findings.iter().filter(|it| it.severity == severity).count())
        };
        [Severity::Critical, Severity::High, Severity::Medium, Severity::Low, Severity::Info]
            .map(count)
            .join(", ")
    }

    /// Returns the evaluator's own advice, or else what its outcome means.
    pub fn advice(&self) -> String {
        let action = self.next_action.as_ref();
        let kind = action.map_or(self.outcome, |action| action.kind);
        let target =
            action.and_then(|action| action.target_phase).map(|target| format!(" (back to {target})"));
        let message = action.and_then(|action| action.message.as_deref()).unwrap_or(match kind {
            Outcome::Pass => "go on",
            Outcome::Warn => "go on, and note the findings",
            Outcome::Clarify => "a person must settle what is unclear",
            Outcome::Iterate => "revise the work, and evaluate it again",
            Outcome::GatherEvidence => "a person must supply the missing evidence",
            Outcome::Block => "stop until the findings are dealt with",
        });
        format!("{kind}{}: {message}", target.unwrap_or_default())
    }
}
