//! minitest, which the Ruby script counts.

use vouchsafe_core::inventory::Runner;
use vouchsafe_host::error::Result;

use super::support::{
    probes::Probes,
    ruby,
    runner::{TestRunner, any_of},
};

pub struct Minitest;

impl TestRunner for Minitest {
    fn id(&self) -> Runner {
        Runner::new("minitest")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        ruby::attach(probes, "minitest.rb", include_str!("scripts/minitest.rb"))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec![format!("--name=/{}/", any_of(names))]
    }
}
