//! The commands that are proposed for a project.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Install,
    Build,
    Lint,
    Test,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "setup",
            Self::Build => "build",
            Self::Lint => "lint",
            Self::Test => "test",
        }
    }
}

/// One check, which must work in a clean checkout that only its `setup` prepared.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub kind: Kind,
    pub command: String,
    /// The file that it comes from.
    pub source: String,
    pub setup: Vec<String>,
    /// Why it is only offered in a comment.
    pub left_out: Option<String>,
    /// It is seen to start a known test runner. Otherwise only a name says that it tests.
    pub starts_runner: bool,
    /// The patterns of the linters that it starts.
    pub linters: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposal {
    pub steps: Vec<Step>,
    /// Tests that drive a browser. They need the application running, so they are not among the checks.
    pub browser: Option<String>,
    /// What starts the application.
    pub serve: Option<String>,
    /// What the user should know, such as a step that was not taken.
    pub notes: Vec<String>,
}

impl Proposal {
    pub fn kept(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.left_out.is_none())
    }

    pub fn has_tests(&self) -> bool {
        self.kept().any(|step| step.kind == Kind::Test)
    }

    pub fn checks(&self) -> Vec<String> {
        self.kept().map(|step| step.command.clone()).collect()
    }

    /// What the checks need, each command once.
    pub fn setup(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        self.kept().flat_map(|step| &step.setup).filter(|command| seen.insert(*command)).cloned().collect()
    }
}
