//! The reports that runners such as Maven write into the checkout unasked.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::{
    inventory::Inventory,
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_host::outline::{Folder, Outline};

use crate::runners::{
    self,
    support::{
        reports::{Stamp, stamp},
        runner::TestRunner,
    },
};

pub struct Left<'a> {
    root: &'a Path,
    toolchains: &'a Toolchains,
    outline: &'a Outline,
    /// The runners that have a build file in the checkout.
    runners: Vec<&'static dyn TestRunner>,
    /// The reports that were there before the command ran, and so are not its work.
    earlier: Vec<Stamp>,
}

impl<'a> Left<'a> {
    pub fn before_the_run(root: &'a Path, toolchains: &'a Toolchains, outline: &'a Outline) -> Self {
        let (mut runners, mut earlier) = (runners::ALL.to_vec(), Vec::new());
        let folders = folders_of(root, toolchains, outline);
        let holds = |wanted: &&str| folders.iter().any(|folder| folder.files().any(|name| name == *wanted));
        runners.retain(|runner| runner.build_files().iter().any(holds));
        for runner in &runners {
            for report in files_in(&folders).filter(|file| is_report(*runner, file, root) && file.is_file()) {
                runner.outdate(&report);
                earlier.extend(stamp(&report));
            }
        }
        earlier.sort_unstable();
        Self { root, toolchains, outline, runners, earlier }
    }

    pub fn after_the_run(self) -> Vec<Inventory> {
        if self.runners.is_empty() {
            return Vec::new();
        }
        let is_fresh =
            |file: &Path| stamp(file).is_some_and(|stamp| self.earlier.binary_search(&stamp).is_err());
        let read = |file: &Path| {
            let runner = self.runners.iter().find(|runner| is_report(**runner, file, self.root))?;
            if file.is_file() && is_fresh(file) {
                runner.read(file, &self.root.to_string_lossy())
            } else {
                None
            }
        };
        let mut files: Vec<_> = files_in(&folders_of(self.root, self.toolchains, self.outline)).collect();
        files.sort();
        files.iter().filter_map(|file| read(file)).collect()
    }
}

/// Caches are left out, since one such as Cargo's `target` can hold more files than all the rest.
fn folders_of(root: &Path, toolchains: &Toolchains, outline: &Outline) -> Vec<Arc<Folder>> {
    let markers: Vec<_> = toolchains.patterns(FileKind::CacheMarkers).collect();
    let is_skipped = |folder: &Path| {
        toolchains.is(FileKind::Packages, &folder.file_name().unwrap_or_default().to_string_lossy())
            || markers.iter().any(|marker| folder.join(marker).exists())
    };
    outline.walk(root, |folder| folder == root || !is_skipped(folder)).collect()
}

fn files_in(folders: &[Arc<Folder>]) -> impl Iterator<Item = PathBuf> {
    folders.iter().flat_map(|folder| folder.files().map(|name| folder.path.join(name)))
}

fn is_report(runner: &dyn TestRunner, file: &Path, root: &Path) -> bool {
    file.strip_prefix(root).ok().and_then(Path::to_str).is_some_and(|path| runner.leaves(path))
}
