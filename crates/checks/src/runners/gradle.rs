//! Gradle, whose test tasks write their reports however it was started.

use std::path::Path;

use vouchsafe_core::{
    inventory::{Inventory, Runner, TestResult},
    pattern,
};
use vouchsafe_host::{error::Result, files};

use super::support::{
    jvm,
    probes::{KEEP_GOING, Probes},
    runner::TestRunner,
};

pub struct Gradle;

/// The module of a report such as `app/build/test-results/test/TEST-shop.BillTest.xml`.
fn module_of(report: &str) -> Option<&str> {
    let found = pattern!(r"^((?:.*/)?)[^/]+/test-results/[^/]+/TEST-[^/]+\.xml$").captures(report)?;
    Some(found.get(1)?.as_str()).filter(|module| jvm::is_own_module(module))
}

impl TestRunner for Gradle {
    fn id(&self) -> Runner {
        Runner::new("Gradle")
    }

    /// The build cache would put old results in place of a run.
    fn attach(&self, probes: &mut Probes) -> Result<()> {
        probes.prepend("GRADLE_OPTS", "-Dorg.gradle.caching=false", " ");
        if probes.spec.var(KEEP_GOING).is_some() {
            probes.prepend("GRADLE_OPTS", "-Dorg.gradle.continue=true", " ");
        }
        Ok(())
    }

    fn build_files(&self) -> &[&str] {
        &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
    }

    fn leaves(&self, path: &str) -> bool {
        path.ends_with(".xml") && module_of(path).is_some()
    }

    /// A task that set-up has run is up to date until one of its outputs is gone.
    fn outdate(&self, report: &Path) {
        let _ = files::remove(&report.with_file_name("binary"));
    }

    fn read(&self, report: &Path, root: &str) -> Option<Inventory> {
        jvm::read(report, self.id(), root, module_of(report.strip_prefix(root).ok()?.to_str()?)?)
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        names.iter().flat_map(|name| ["--tests".to_owned(), format!("*.{name}*")]).collect()
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        jvm::method(test)
    }
}
