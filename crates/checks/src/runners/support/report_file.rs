//! Follows a relayed run that writes its results to a file.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use vouchsafe_core::inventory::Inventory;
use vouchsafe_host::process::{Spec, Stream};

use super::{
    probes::leave_mark,
    reports::{Stamp, root_of, stamp},
    runner::Listener,
};

/// It takes the report, the folder that paths in it start from, and the checkout's root.
type Read = fn(&Path, &Path, &str) -> Option<Inventory>;

pub struct ReportFile {
    path: PathBuf,
    earlier: Option<Stamp>,
    folder: PathBuf,
    read: Read,
}

impl ReportFile {
    /// The report that the call asks for itself, by a path from `folder`.
    pub fn at(path: impl AsRef<Path>, folder: &Path, read: Read) -> Box<Self> {
        let path = folder.join(path);
        Box::new(Self { earlier: stamp(&path), path, folder: folder.to_owned(), read })
    }

    /// Adds `option`, with a new file in `reports` for its value, as the argument number `at` of the call.
    pub fn ask(call: &mut Spec, at: usize, option: &str, reports: &Path) -> PathBuf {
        let path = reports.join(format!("{}-{}.relayed", std::process::id(), fastrand::u32(..)));
        let mut argument = OsString::from(format!("{option}="));
        argument.push(&path);
        call.args.insert(at, argument);
        leave_mark(reports);
        path
    }
}

impl Listener for ReportFile {
    fn line(&mut self, _stream: Stream, line: &str, shown: &mut String) {
        shown.push_str(line);
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        if stamp(&self.path) == self.earlier {
            return None;
        }
        (self.read)(&self.path, &self.folder, &root_of(&self.folder))
    }
}
