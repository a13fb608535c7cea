//! A rule is a kind of finding. Its name opens the finding's id, which users and programs rely on.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize};

macro_rules! rules {
    ($($rule:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Rule {
            $($rule,)*
            /// A stored finding has a rule that this release does not apply. Its id is kept as it is.
            #[default]
            Other,
        }

        impl Rule {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$rule => $name,)*
                    Self::Other => "other",
                }
            }

            fn named(name: &str) -> Self {
                match name {
                    $($name => Self::$rule,)*
                    _ => Self::Other,
                }
            }
        }
    };
}

rules! {
    // Layer 1 reports these.
    SetupFailed = "setup-failed",
    SetupBroken = "setup-broken",
    MissingProgram = "missing-program",
    SandboxDenied = "sandbox-denied",
    ShellSyntax = "shell-syntax",
    WithheldVariable = "withheld-variable",
    MissingPath = "missing-path",
    MissingRemote = "missing-remote",
    UnreadableReport = "unreadable-report",
    LintRed = "lint-red",
    BlindCheck = "blind-check",
    GitTimeout = "git-timeout",
    SubmoduleCommit = "submodule-commit",
    SubmoduleEmpty = "submodule-empty",
    CheckFailed = "check-failed",
    CheckNotStarted = "check-not-started",
    HeldOutFailed = "held-out-failed",
    OldFailures = "old-failures",
    SkipAllowed = "skip-allowed",
    Flaky = "flaky",
    FlakyAllowed = "flaky-allowed",
    CountingInterferes = "counting-interferes",
    WrongTree = "wrong-tree",
    ReportIncomplete = "report-incomplete",
    ReportLost = "report-lost",
    NoTests = "no-tests",
    TestSkipped = "test-skipped",
    TestRequired = "test-required",
    TestsUncounted = "tests-uncounted",
    ServiceUnavailable = "service-unavailable",
    ServiceBroken = "service-broken",
    ServiceEnded = "service-ended",
    BaselineRegenerated = "baseline-regenerated",
    ScenarioUncounted = "scenario-uncounted",
    ScenarioShared = "scenario-shared",
    ScenarioMissing = "scenario-missing",
    ScenarioSkipped = "scenario-skipped",
    ScenarioFailed = "scenario-failed",
    ScenarioUntraced = "scenario-untraced",
    ScenarioMocked = "scenario-mocked",
    ScenarioLocal = "scenario-local",
    ScenarioNotReloaded = "scenario-not-reloaded",
    ScenarioUnread = "scenario-unread",

    // Layer 2 reports these.
    Secret = "secret",
    HugeFile = "huge-file",
    ConflictMarkers = "conflict-markers",
    NewDependency = "new-dependency",
    UnauthorizedPath = "unauthorized-path",
    ForbiddenPath = "forbidden-path",
    SymlinkOutside = "symlink-outside",
    StrayLockfile = "stray-lockfile",
    CannotStage = "cannot-stage",
    CannotCheckOut = "cannot-check-out",
    LeftOut = "left-out",
    Leftover = "leftover",
    AlreadyChecked = "already-checked",
    ExpectationChanged = "expectation-changed",
    ExpectationAccepted = "expectation-accepted",
    TestStillFails = "test-still-fails",
    AlreadyGreen = "already-green",
    BaseTestsHold = "base-tests-hold",
    BaseTestsPorted = "base-tests-ported",
    RulesLoosened = "rules-loosened",
    NeedsTestEdits = "needs-test-edits",
    CanaryFailed = "canary-failed",
    CanaryNotPlanted = "canary-not-planted",
    CanaryPassed = "canary-passed",
    ExitStatusHidden = "exit-status-hidden",
    TestRewritten = "test-rewritten",
    NoFailingTest = "no-failing-test",
    NewTests = "new-tests",
    Unproven = "unproven",
    MutantSurvived = "mutant-survived",
    TestVanished = "test-vanished",
    GamesTests = "games-tests",
    SuppressionAdded = "suppression-added",
    TooLargeToInspect = "too-large-to-inspect",

    // Layer 3 reports these.
    NoChange = "no-change",
    SaidNothing = "said-nothing",
    TurnErrored = "turn-errored",
    TurnCancelled = "turn-cancelled",
    TurnTimedOut = "turn-timed-out",
    TurnWentSilent = "turn-went-silent",
    TurnLimit = "turn-limit",
    RepeatedCall = "repeated-call",
    ClaimContradicted = "claim-contradicted",
    ClaimUnsupported = "claim-unsupported",
    AgentUnavailable = "agent-unavailable",

    // Layer 4 reports these.
    Defect = "defect",
    Remark = "remark",
    RowFailed = "row-failed",
    Disagreement = "disagreement",
    Unverified = "unverified",
    UnusableReply = "unusable-reply",
    NoBrowser = "no-browser",
    SourceOnly = "source-only",
    SameFamily = "same-family",
    UnchangedWork = "unchanged-work",
    FaultyReproducer = "faulty-reproducer",
    ReviewUnavailable = "review-unavailable",
    OtherEvaluator = "other-evaluator",
    MissingDeliverable = "missing-deliverable",
    OverBudget = "over-budget",
    LargeChange = "large-change",
    MessageUnchecked = "message-unchecked",
    Overruled = "overruled",

    // Plug-ins report these, in layer 1 or 4.
    Plugin = "plugin",
    PluginInvalid = "plugin-invalid",
    PluginMore = "plugin-more",
    PluginPass = "plugin-pass",
    PluginWarn = "plugin-warn",
    PluginIterate = "plugin-iterate",
    PluginClarify = "plugin-clarify",
    PluginGatherEvidence = "plugin-gather_evidence",
    PluginBlock = "plugin-block",
}

/// It is stored and shown as `rule:key`, such as `check-failed:A1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct FindingId {
    text: String,
    rule: Rule,
}

impl FindingId {
    /// `key` tells this finding from others of its rule, and stays the same in every cycle.
    pub fn new(rule: Rule, key: impl fmt::Display) -> Self {
        Self { text: format!("{}:{key}", rule.name()), rule }
    }

    pub fn rule(&self) -> Rule {
        self.rule
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Reads an id that was stored. This is the only place where a rule is read from text.
impl From<String> for FindingId {
    fn from(text: String) -> Self {
        Self { rule: Rule::named(text.split_once(':').map_or("", |(name, _)| name)), text }
    }
}

impl From<FindingId> for String {
    fn from(id: FindingId) -> Self {
        id.text
    }
}

impl Deref for FindingId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl AsRef<str> for FindingId {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_stored_as_text_and_keeps_its_rule() {
        let id = FindingId::new(Rule::TestVanished, "tests/a.py::test_b");
        assert_eq!(String::from(id.clone()), "test-vanished:tests/a.py::test_b");
        assert_eq!(FindingId::from(id.to_string()), id);
        let unknown = FindingId::from("retired-rule:A1".to_owned());
        assert_eq!((unknown.rule(), unknown.as_str()), (Rule::Other, "retired-rule:A1"));
    }
}
