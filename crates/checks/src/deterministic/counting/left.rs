//! The reports that runners such as Maven write into the checkout unasked.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    inventory::Inventory,
    toolchain::{FileKind, Toolchains},
};

use crate::runners::{
    self,
    support::{
        reports::{Stamp, files_under, stamp},
        runner::TestRunner,
    },
};

pub struct Left<'a> {
    root: &'a Path,
    toolchains: &'a Toolchains,
    /// The runners that have a build file in the checkout.
    runners: Vec<&'static dyn TestRunner>,
    /// The reports that were there before the command ran, and so are not its work.
    earlier: Vec<Stamp>,
}

impl<'a> Left<'a> {
    pub fn before_the_run(root: &'a Path, toolchains: &'a Toolchains) -> Self {
        let files = files_of(root, toolchains);
        let (mut runners, mut earlier) = (runners::ALL.to_vec(), Vec::new());
        runners.retain(|runner| {
            runner
                .build_files()
                .iter()
                .any(|name| files.iter().any(|file| file.file_name() == Some(name.as_ref())))
        });
        for runner in &runners {
            for report in files.iter().filter(|file| is_report(*runner, file, root)) {
                runner.outdate(report);
                earlier.extend(stamp(report));
            }
        }
        earlier.sort_unstable();
        Self { root, toolchains, runners, earlier }
    }

    pub fn after_the_run(self) -> Vec<Inventory> {
        if self.runners.is_empty() {
            return Vec::new();
        }
        let is_fresh =
            |file: &Path| stamp(file).is_some_and(|stamp| self.earlier.binary_search(&stamp).is_err());
        let read = |file: &Path| {
            let runner = self.runners.iter().find(|runner| is_report(**runner, file, self.root))?;
            if is_fresh(file) { runner.read(file, &self.root.to_string_lossy()) } else { None }
        };
        files_of(self.root, self.toolchains).iter().filter_map(|file| read(file)).collect()
    }
}

/// Caches are left out, since one such as Cargo's `target` can hold more files than all the rest.
fn files_of(root: &Path, toolchains: &Toolchains) -> Vec<PathBuf> {
    let markers: Vec<_> = toolchains.patterns(FileKind::CacheMarkers).collect();
    files_under(root, toolchains, |folder| markers.iter().any(|marker| folder.join(marker).exists()))
}

fn is_report(runner: &dyn TestRunner, file: &Path, root: &Path) -> bool {
    file.strip_prefix(root).ok().and_then(Path::to_str).is_some_and(|path| runner.leaves(path))
}
