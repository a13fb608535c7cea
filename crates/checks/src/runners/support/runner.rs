//! What a test runner has to provide.
//!
//! There are four ways for its results to reach us, and a runner takes the first that it can:
//!
//! 1. It loads a script of ours, which writes an `.events` file in [`Probes::reports`]. It needs only `attach`.
//! 2. A variable makes it write a report in a format of its own. It needs `read` too.
//! 3. Only its arguments can make it report. It asks for [`Probes::relay`], and needs `intercept`.
//! 4. It writes reports into the checkout unasked. It needs `build_files`, `leaves` and `read`.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::{Inventory, Runner, TestResult};
use vouchsafe_host::{
    error::Result,
    process::{Spec, Stream, Streams},
};

use super::probes::Probes;

pub trait TestRunner: Sync {
    /// Inventories store it, so it never changes.
    fn id(&self) -> Runner;

    /// Arranges for the runner to report, should the command start it. It is called for every command.
    fn attach(&self, probes: &mut Probes) -> Result<()>;

    /// Sees each call of a program that any runner asked to have relayed. If the call is a test run of this
    /// runner, it adapts the arguments and returns a listener. `reports` is a folder that the run may write to.
    fn intercept(&self, _call: &mut Spec, _reports: &Path) -> Option<Box<dyn Listener>> {
        None
    }

    /// For a runner that goes on after a failure only by exiting 0 in the end: a variable, and the option in it that
    /// says so.
    fn ignoring_failures(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// The names of the files by which a checkout may use a runner that writes reports there.
    fn build_files(&self) -> &[&str] {
        &[]
    }

    /// Whether it writes a report at this path from the checkout's root.
    fn leaves(&self, _path: &str) -> bool {
        false
    }

    /// Sees to it that the tests of a report from before the command run again.
    fn outdate(&self, _report: &Path) {}

    /// Reads a file that the command left among the reports or in the checkout, if it is one of this runner's.
    fn read(&self, _report: &Path, _root: &str) -> Option<Inventory> {
        None
    }

    /// The arguments with which it runs the tests of these declared names. It may run more, but never fewer.
    fn select(&self, names: &[&str]) -> Vec<String>;

    /// The name of a test as its source spells it, without the parameters that the runner adds.
    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        title(test)
    }

    /// The places to which the installed packages of the checkout at `root` are links.
    fn linked_packages(&self, _root: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// What the runner could not start, if that is why this test failed.
    fn could_not_start(&self, _test: &TestResult) -> Option<Helper> {
        None
    }
}

/// Follows one relayed test run.
pub trait Listener {
    fn streams(&self) -> Streams {
        Streams::Separate
    }

    /// Reads a line, with its ending, and adds to `shown` what the command would have printed without us.
    fn line(&mut self, stream: Stream, line: &str, shown: &mut String);

    /// `None` if it turned out to be no test run.
    fn finish(self: Box<Self>) -> Option<Inventory>;
}

/// A program that a runner starts for its tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Helper {
    Browser,
    WebServer,
}

/// A test's name without what tells its runs apart: `saves` for `saves [chromium] #2`.
pub fn title(test: &TestResult) -> &str {
    let name = vouchsafe_core::inventory::without_number(test.name());
    match name.rsplit_once(" [") {
        Some((title, _)) if name.ends_with(']') => title,
        _ => name,
    }
}

/// The function that a test's name starts with: `test_a` for `test_a[1]`, and `TestA` for `TestA/sub`.
pub fn function(test: &TestResult) -> &str {
    test.name().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}

/// A regular expression that matches any of the names.
pub fn any_of(names: &[&str]) -> String {
    names.iter().map(|name| regex::escape(name)).collect::<Vec<_>>().join("|")
}
