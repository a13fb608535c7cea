//! bats, whose results are copied by a script that every bash process loads. Projects often bring their own bats,
//! which a shim would miss.

use std::path::Path;

use vouchsafe_core::inventory::{Inventory, Runner};
use vouchsafe_formats::test_report::bats;
use vouchsafe_host::error::Result;

use super::support::{
    probes::{Probes, quoted},
    reports::{open, read_lines},
    runner::{TestRunner, any_of},
};

pub struct Bats;

impl TestRunner for Bats {
    fn id(&self) -> Runner {
        bats::RUNNER
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        let script = include_str!("scripts/bats.sh").replace("\"$vs_reports\"", &quoted(probes.reports()));
        let theirs = probes.spec.var("BASH_ENV").filter(|file| Path::new(file).is_file());
        let theirs = theirs.map(|file| format!(". {}\n", quoted(file))).unwrap_or_default();
        let path = probes.write("bats.sh", script + &theirs)?;
        probes.spec.env.insert("BASH_ENV".into(), path.into());
        Ok(())
    }

    fn read(&self, report: &Path, root: &str) -> Option<Inventory> {
        if report.extension()? != "bats" {
            return None;
        }
        read_lines(open(report)?, Box::new(bats::Bats::new(root)))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["--filter".into(), any_of(names)]
    }
}
