//! PHPUnit, which a script that every PHP process loads tells to write its JUnit report.

use std::path::Path;

use vouchsafe_core::inventory::{Inventory, Runner, TestResult};
use vouchsafe_formats::test_report::junit;
use vouchsafe_host::error::Result;

use super::support::{
    probes::Probes,
    reports::open,
    runner::{TestRunner, any_of, function},
};

pub struct Phpunit;

impl TestRunner for Phpunit {
    fn id(&self) -> Runner {
        Runner::new("PHPUnit")
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        let script = probes.write("php/phpunit.php", include_str!("scripts/phpunit.php"))?;
        probes.write("php/vouchsafe.ini", format!("auto_prepend_file = \"{}\"\n", script.display()))?;
        // An empty entry stands for PHP's own folder of settings. An empty variable turns that folder off.
        let mut folders = match probes.spec.var("PHP_INI_SCAN_DIR") {
            Some(folders) if folders.is_empty() => Default::default(),
            folders => [folders.unwrap_or_default(), "".as_ref()].join(std::ffi::OsStr::new(":")),
        };
        folders.push(probes.folder().join("php"));
        probes.spec.env.insert("PHP_INI_SCAN_DIR".into(), folders);
        Ok(())
    }

    fn read(&self, report: &Path, root: &str) -> Option<Inventory> {
        if report.extension()? != "phpunit" {
            return None;
        }
        Some(junit::read_named(open(report)?, self.id(), root, |place| {
            let class = place.class.rsplit('.').next().unwrap_or_default();
            let parts: Vec<_> =
                [place.file, class, place.name].into_iter().filter(|part| !part.is_empty()).collect();
            (Some(place.file.to_owned()).filter(|file| !file.is_empty()), parts.join("::"))
        }))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["--filter".into(), format!("/::({})\\b/", any_of(names))]
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        function(test)
    }
}
