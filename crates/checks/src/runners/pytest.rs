//! pytest, which the Python script counts. Where that is not loaded, pytest's own JUnit report stands in.

use std::path::Path;

use vouchsafe_core::inventory::{Inventory, Runner, TestResult};
use vouchsafe_formats::test_report::junit;
use vouchsafe_host::error::Result;

use super::support::{
    probes::Probes,
    python,
    reports::open,
    runner::{TestRunner, function},
};

pub struct Pytest;

impl TestRunner for Pytest {
    fn id(&self) -> Runner {
        Runner::PYTEST
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        probes.prepend("PYTEST_ADDOPTS", python::pytest_options(probes), " ");
        Ok(())
    }

    fn read(&self, report: &Path, root: &str) -> Option<Inventory> {
        if !report.ends_with(python::PYTEST_FALLBACK) {
            return None;
        }
        Some(junit::read(open(report)?, self.id(), root))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["-k".into(), names.join(" or ")]
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        function(test)
    }
}
