//! `node --test`, which the Node script starts again with one more reporter.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::Runner;
use vouchsafe_host::error::Result;

use super::support::{
    node,
    probes::Probes,
    runner::{TestRunner, any_of},
};

pub struct NodeTest;

impl TestRunner for NodeTest {
    fn id(&self) -> Runner {
        Runner::new("node")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        node::write(probes, "node-test.cjs", include_str!("scripts/node-test.cjs"))?;
        node::attach(probes)
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["--test-name-pattern".into(), any_of(names)]
    }

    fn linked_packages(&self, root: &Path) -> Vec<PathBuf> {
        node::linked_packages(root)
    }
}
