//! ctest, whose own log is read.
//!
//! A relayed run is read as it ends, since its build folder can be anywhere and the next run overwrites the log.
//! `make test` calls ctest by its full path, so the logs in the checkout are read too.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    inventory::{Inventory, Runner},
    pattern,
};
use vouchsafe_formats::test_report::ctest;
use vouchsafe_host::{
    error::Result,
    process::{Spec, Stream},
};

use super::support::{
    arguments::has,
    probes::{Probes, Relayed},
    reports::{open, read_lines, root_of, text_of, without_ending},
    runner::{Listener, TestRunner, any_of},
};

/// With these, ctest runs no tests, or names its log after a dashboard's tag.
const NOT_RELAYED: &[&str] = &[
    "-N",
    "--show-only",
    "--print-labels",
    "--build-and-test",
    "-T",
    "--test-action",
    "-D",
    "--dashboard",
    "-S",
    "--script",
];

pub struct Ctest;

impl TestRunner for Ctest {
    fn id(&self) -> Runner {
        ctest::RUNNER
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        probes.relay("ctest", Relayed::default());
        Ok(())
    }

    fn intercept(&self, call: &mut Spec, _reports: &Path) -> Option<Box<dyn Listener>> {
        if !Path::new(&call.program).ends_with("ctest") || has(&call.args, NOT_RELAYED) {
            return None;
        }
        Some(Box::new(Run { root: root_of(&call.folder), build: None }))
    }

    fn build_files(&self) -> &[&str] {
        &["CMakeLists.txt"]
    }

    fn leaves(&self, path: &str) -> bool {
        path.ends_with(".log") && pattern!(r"(^|/)Testing/Temporary/LastTest(_[\d-]+)?\.log$").is_match(path)
    }

    /// A listing of the tests leaves a log without any.
    fn read(&self, report: &Path, root: &str) -> Option<Inventory> {
        if !self.leaves(report.to_str()?) {
            return None;
        }
        read_log(report, root).filter(|inventory| !inventory.tests.is_empty())
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["-R".into(), any_of(names)]
    }
}

fn read_log(log: &Path, root: &str) -> Option<Inventory> {
    let (name, began) = (log.file_name()?.to_str()?, log.metadata().ok()?.created().ok());
    // A run that has nothing to list leaves the list of an earlier run in place.
    let list = |kind: &str| {
        let path = log.with_file_name(name.replace("LastTest", kind));
        let is_fresh = path.metadata().and_then(|meta| meta.modified()).ok() >= began;
        if is_fresh { text_of(&path).unwrap_or_default() } else { String::new() }
    };
    let reader = ctest::Ctest::new(root, &list("LastTestsFailed"), &list("LastTestsDisabled"));
    read_lines(open(log)?, Box::new(reader))
}

struct Run {
    root: String,
    build: Option<PathBuf>,
}

impl Listener for Run {
    fn line(&mut self, _stream: Stream, line: &str, shown: &mut String) {
        if self.build.is_none() {
            self.build = without_ending(line).strip_prefix("Test project ").map(PathBuf::from);
        }
        shown.push_str(line);
    }

    /// In a folder that has no tests at all, ctest writes no log and exits 0.
    fn finish(self: Box<Self>) -> Option<Inventory> {
        let no_tests = || Inventory { runners: vec![ctest::RUNNER], ..Inventory::default() };
        Some(
            read_log(&self.build?.join("Testing/Temporary/LastTest.log"), &self.root)
                .unwrap_or_else(no_tests),
        )
    }
}
