//! Mocha, to whose runner the Node script listens.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::Runner;
use vouchsafe_host::error::Result;

use super::support::{
    node,
    probes::Probes,
    runner::{TestRunner, any_of},
};

pub struct Mocha;

impl TestRunner for Mocha {
    fn id(&self) -> Runner {
        Runner::new("mocha")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        node::write(probes, "mocha.hook.cjs", include_str!("scripts/mocha.hook.cjs"))?;
        node::attach(probes)
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec![format!("--grep=({})", any_of(names))]
    }

    fn linked_packages(&self, root: &Path) -> Vec<PathBuf> {
        node::linked_packages(root)
    }
}
