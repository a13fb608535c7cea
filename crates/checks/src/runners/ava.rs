//! AVA, whose events the Node script follows.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::Runner;
use vouchsafe_host::error::Result;

use super::support::{node, probes::Probes, runner::TestRunner};

pub struct Ava;

impl TestRunner for Ava {
    fn id(&self) -> Runner {
        Runner::new("ava")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        node::write(probes, "ava.hook.cjs", include_str!("scripts/ava.hook.cjs"))?;
        node::attach(probes)
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        names.iter().map(|name| format!("--match=*{name}*")).collect()
    }

    fn linked_packages(&self, root: &Path) -> Vec<PathBuf> {
        node::linked_packages(root)
    }
}
