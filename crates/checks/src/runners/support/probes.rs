//! The files and variables that reach into test runners, for one execution of a command.
//!
//! A runner that loads code at start-up gets a script. Any other gets a shim on PATH, which hands its test runs to
//! a second copy of our binary, the relay. Shims also put the scripts back when a recipe overwrites a variable.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use tempfile::TempDir;
use vouchsafe_host::{
    error::{IoContext, Result},
    files,
    process::{Spec, find_program},
};

use crate::overlay;

const SHIM: &str = include_str!("../scripts/shim.sh");
/// It is set inside a runner, so that the runners which tests start are not counted.
pub const IN_RUNNER: &str = "VOUCHSAFE_IN_RUNNER";
/// It names a JSON file with the declared names of the tests to run. A runner may run others too.
pub const ONLY: &str = "VOUCHSAFE_ONLY";
/// A file of this name among the reports says that a probe took part.
const MARK: &str = "probed";
/// If it is set, a runner may stop at the first failure.
pub const STOP_EARLY: &str = "VOUCHSAFE_STOP_EARLY";
/// If it is set, a runner must go on after a failure, since one that is tolerated would hide the tests after it.
pub const KEEP_GOING: &str = "VOUCHSAFE_KEEP_GOING";
/// The binary that shims call as the relay.
pub static RELAY_BINARY: OnceLock<PathBuf> = OnceLock::new();

/// Which calls of a program are relayed. The first argument that is in either list decides.
#[derive(Clone, Copy, Default)]
pub struct Relayed {
    /// If it is empty, every call is relayed.
    pub with: &'static [&'static str],
    pub unless: &'static [&'static str],
}

pub struct Probes {
    folder: TempDir,
    /// The command's surroundings, with the probes in them.
    pub spec: Spec,
    shims: BTreeMap<&'static str, Option<Relayed>>,
    /// The variables that shims restore, each with the entry that it must hold and what separates its entries.
    kept: BTreeMap<&'static str, (String, &'static str)>,
}

impl Probes {
    pub fn new(surroundings: &Spec) -> Result<Self> {
        let parent = surroundings.var("TMPDIR").map_or_else(std::env::temp_dir, PathBuf::from);
        let folder = (parent.canonicalize())
            .and_then(|parent| tempfile::Builder::new().prefix("count-").tempdir_in(parent))
            .doing("create a folder in", &parent)?;
        let mut probes =
            Self { folder, spec: surroundings.clone(), shims: BTreeMap::new(), kept: BTreeMap::new() };
        files::create_private(&probes.reports())?;
        probes.spec.env.retain(|name, _| name != IN_RUNNER && name != ONLY);
        probes.spec.env.insert("VOUCHSAFE_REPORT".into(), probes.own_report().into());
        Ok(probes)
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Each runner process leaves its report here.
    pub fn reports(&self) -> PathBuf {
        self.folder().join("reports")
    }

    /// A file or folder that any command may fill with reports.
    pub fn own_report(&self) -> PathBuf {
        self.folder().join("report.xml")
    }

    /// Whether a script of ours was loaded into some process.
    pub fn took_part(&self) -> bool {
        self.reports().join(MARK).exists()
    }

    /// Writes a file among the probes, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.folder().join(name);
        files::write(&path, contents).map(|()| path)
    }

    /// Puts `first` at the start of a variable that holds a list.
    pub fn prepend(&mut self, name: &str, first: impl Into<OsString>, separator: &str) {
        let mut value = first.into();
        if let Some(rest) = self.spec.var(name).filter(|rest| !rest.is_empty()) {
            value.push(separator);
            value.push(rest);
        }
        self.spec.env.insert(name.into(), value);
    }

    /// The same, and shims put it back where a recipe has overwritten the variable. A variable keeps one entry.
    pub fn keep(&mut self, name: &'static str, first: String, separator: &'static str) {
        self.kept.insert(name, (first, separator));
    }

    /// Restores the probes' variables whenever this program starts.
    pub fn shim(&mut self, program: &'static str) {
        self.shims.entry(program).or_default();
    }

    /// Hands calls of this program to the runners' `intercept`.
    pub fn relay(&mut self, program: &'static str, calls: Relayed) {
        self.shims.insert(program, Some(calls));
    }

    /// Writes the shims. It comes after every runner has attached.
    pub fn finish(&mut self) -> Result<()> {
        let folder = self.folder().join("bin");
        let restore = self.kept.iter().map(|(name, (entry, separator))| {
            let entry = quoted(entry);
            format!("case ${{{name}-}} in *{entry}*) ;; *) export {name}={entry}\"${{{name}:+{separator}${name}}}\" ;; esac\n")
        });
        let restore = format!("vs_restore() {{\n{}:\n}}\n", restore.collect::<String>());
        for (name, relayed) in &self.shims {
            let Some(real) = find_program(name, self.spec.var("PATH")) else { continue };
            let relay = RELAY_BINARY.get().filter(|binary| relayed.is_some() && binary.exists());
            let Relayed { with, unless } = relayed.unwrap_or_default();
            let settings = [
                ("name", quoted(name)),
                ("probes", quoted(self.folder())),
                ("fallback", quoted(&real)),
                ("relay", quoted(relay.cloned().unwrap_or_default())),
                ("with", quoted(with.join(" "))),
                ("unless", quoted(unless.join(" "))),
            ];
            let settings = settings.map(|(name, value)| format!("vs_{name}={value}\n")).concat();
            overlay::put(&folder, Path::new(name), format!("#!/bin/sh\n{settings}{restore}{SHIM}"), 0o755)?;
        }
        if folder.exists() {
            self.prepend("PATH", folder, ":");
        }
        for (name, (entry, separator)) in self.kept.clone() {
            self.prepend(name, entry, separator);
        }
        Ok(())
    }
}

/// Notes that a relayed call was changed, so that its failure may be our doing.
pub fn leave_mark(reports: &Path) {
    let _ = files::write(&reports.join(MARK), "");
}

/// The text as one word of a shell.
pub fn quoted(text: impl AsRef<Path>) -> String {
    format!("'{}'", text.as_ref().to_string_lossy().replace('\'', r"'\''"))
}
