//! Jest, whose results the Node script takes from `runCLI`.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::Runner;
use vouchsafe_host::error::Result;

use super::support::{
    node,
    probes::Probes,
    runner::{TestRunner, any_of},
};

pub struct Jest;

impl TestRunner for Jest {
    fn id(&self) -> Runner {
        Runner::new("jest")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        node::attach(probes)
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["-t".into(), any_of(names)]
    }

    fn linked_packages(&self, root: &Path) -> Vec<PathBuf> {
        node::linked_packages(root)
    }
}
