//! RSpec, which the Ruby script counts.

use vouchsafe_core::inventory::{Runner, TestResult};
use vouchsafe_host::error::Result;

use super::support::{
    probes::Probes,
    ruby,
    runner::{TestRunner, title},
};

pub struct Rspec;

impl TestRunner for Rspec {
    fn id(&self) -> Runner {
        Runner::new("RSpec")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        ruby::attach(probes, "rspec.rb", include_str!("scripts/rspec.rb"))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        names.iter().flat_map(|name| ["-e".to_owned(), name.to_string()]).collect()
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        match title(test) {
            "(unnamed)" => "",
            title => title,
        }
    }
}
