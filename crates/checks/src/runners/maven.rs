//! Maven, whose Surefire and Failsafe plug-ins write their reports however it was started.

use std::path::Path;

use vouchsafe_core::{
    inventory::{Inventory, Runner, TestResult},
    pattern,
};
use vouchsafe_host::error::Result;

use super::support::{jvm, probes::Probes, runner::TestRunner};

pub struct Maven;

/// The module of a report such as `core/target/surefire-reports/TEST-shop.BillTest.xml`.
fn module_of(report: &str) -> Option<&str> {
    let found =
        pattern!(r"^((?:.*/)?)[^/]+/(?:surefire|failsafe)-reports/TEST-[^/]+\.xml$").captures(report)?;
    Some(found.get(1)?.as_str()).filter(|module| jvm::is_own_module(module))
}

impl TestRunner for Maven {
    fn id(&self) -> Runner {
        Runner::new("Maven")
    }

    fn attach(&self, _probes: &mut Probes) -> Result<()> {
        Ok(())
    }

    /// `--fail-at-end` would still skip the modules that depend on a red one.
    fn ignoring_failures(&self) -> Option<(&'static str, &'static str)> {
        Some(("MAVEN_OPTS", "-Dmaven.test.failure.ignore=true"))
    }

    fn build_files(&self) -> &[&str] {
        &["pom.xml"]
    }

    fn leaves(&self, path: &str) -> bool {
        path.ends_with(".xml") && module_of(path).is_some()
    }

    fn read(&self, report: &Path, root: &str) -> Option<Inventory> {
        jvm::read(report, self.id(), root, module_of(report.strip_prefix(root).ok()?.to_str()?)?)
    }

    /// The `*` takes in the runs of a test with parameters. Other modules may have no such test.
    fn select(&self, names: &[&str]) -> Vec<String> {
        vec![format!("-Dtest=#{}*", names.join("*+")), "-Dsurefire.failIfNoSpecifiedTests=false".into()]
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        jvm::method(test)
    }
}
