//! Python's unittest.

use vouchsafe_core::inventory::{Runner, TestResult};
use vouchsafe_host::error::Result;

use super::support::{
    probes::Probes,
    runner::{TestRunner, function},
};

pub struct Unittest;

impl TestRunner for Unittest {
    fn id(&self) -> Runner {
        Runner::new("unittest")
    }

    /// The Python script, which every check gets, is all that it needs.
    fn attach(&self, _probes: &mut Probes) -> Result<()> {
        Ok(())
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        names.iter().flat_map(|name| ["-k".to_owned(), name.to_string()]).collect()
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        function(test)
    }
}
