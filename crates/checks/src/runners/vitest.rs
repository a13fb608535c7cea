//! Vitest, to which the Node script adds a reporter.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::Runner;
use vouchsafe_host::error::Result;

use super::support::{
    node,
    probes::Probes,
    runner::{TestRunner, any_of},
};

pub struct Vitest;

impl TestRunner for Vitest {
    fn id(&self) -> Runner {
        Runner::new("vitest")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        node::write(probes, "vitest.mjs", include_str!("scripts/vitest.mjs"))?;
        node::attach(probes)
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["-t".into(), any_of(names)]
    }

    fn linked_packages(&self, root: &Path) -> Vec<PathBuf> {
        node::linked_packages(root)
    }
}
