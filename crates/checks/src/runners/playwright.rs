//! Playwright, which the Node script tells to write its JSON report.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::{Inventory, Runner, TestResult};
use vouchsafe_formats::test_report::playwright;
use vouchsafe_host::error::Result;

use super::support::{
    node,
    probes::Probes,
    reports::open,
    runner::{Helper, TestRunner, any_of},
};

/// What `browserType.launch` says when the browser, or a library that it needs, is not installed.
const NO_BROWSER: [&str; 5] = [
    "Executable doesn't exist",
    "executable doesn't exist",
    "Host system is missing dependencies",
    "error while loading shared libraries",
    "is not found at",
];

pub struct Playwright;

impl TestRunner for Playwright {
    fn id(&self) -> Runner {
        Runner::PLAYWRIGHT
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        node::attach(probes)
    }

    fn read(&self, report: &Path, root: &str) -> Option<Inventory> {
        if report.extension()? != "playwright" {
            return None;
        }
        Some(playwright::read(open(report)?, root))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["--grep".into(), any_of(names)]
    }

    fn linked_packages(&self, root: &Path) -> Vec<PathBuf> {
        node::linked_packages(root)
    }

    fn could_not_start(&self, test: &TestResult) -> Option<Helper> {
        let says = |words: &str| test.message.contains(words);
        if says("browserType.launch") && NO_BROWSER.into_iter().any(says) {
            Some(Helper::Browser)
        } else {
            says("config.webServer").then_some(Helper::WebServer)
        }
    }
}
