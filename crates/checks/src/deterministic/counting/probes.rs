//! The files and variables that reach into test runners.
//!
//! Python and Node load a probe at start-up. `cargo` and `go` have no such hook, so a shim on PATH hands their
//! test runs to [`relay`](super::relay). Shims also put the probes back when a recipe overwrites a variable.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use vouchsafe_host::{
    error::{IoContext, Result},
    files,
    process::{Spec, find_program},
};

use super::{Request, origin, relay};
use crate::overlay;

const PYTHON: [(&str, &str); 3] = [
    ("sitecustomize.py", include_str!("probes/sitecustomize.py")),
    ("imports.py", include_str!("probes/imports.py")),
    ("runners.py", include_str!("probes/runners.py")),
];
const NODE: [(&str, &str); 4] = [
    ("preload.cjs", include_str!("probes/preload.cjs")),
    ("report.cjs", include_str!("probes/report.cjs")),
    ("node-test.cjs", include_str!("probes/node-test.cjs")),
    ("vitest.mjs", include_str!("probes/vitest.mjs")),
];
const SHIM: &str = include_str!("probes/shim.sh");
const RELAYED: [&str; 2] = ["cargo", "go"];
const PYTHON_LAUNCHERS: [&str; 8] =
    ["python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "pipenv"];
/// A task runner's cache would replay an old log in place of a run.
const NO_REPLAY: [(&str, &str); 3] =
    [("TURBO_FORCE", "true"), ("NX_SKIP_NX_CACHE", "true"), ("WIREIT_CACHE", "none")];
pub const IN_RUNNER: &str = "VOUCHSAFE_IN_RUNNER";
pub const PYTEST_FALLBACK: &str = "pytest.xml";

pub struct Probes {
    folder: TempDir,
    /// The request's surroundings, with the probes in them.
    pub spec: Spec,
}

impl Probes {
    pub fn lay_out(request: &Request, root: &Path) -> Result<Self> {
        let parent = request.surroundings.var("TMPDIR").map_or_else(std::env::temp_dir, PathBuf::from);
        let folder = (parent.canonicalize())
            .and_then(|parent| tempfile::Builder::new().prefix("count-").tempdir_in(parent))
            .doing("create a folder in", &parent)?;
        let mut probes = Self { folder, spec: request.surroundings.clone() };
        files::create_private(&probes.reports())?;
        probes.spec.env.remove(&OsString::from(IN_RUNNER));
        probes.spec.env.extend(NO_REPLAY.map(|(name, value)| (name.into(), value.into())));
        probes.spec.env.insert("VOUCHSAFE_REPORT".into(), probes.own_report().into());
        if !request.probes {
            return Ok(probes);
        }
        probes.add_python(root, request.other_trees)?;
        // Where the contract names reports, the runners keep exactly the reporters that it relies on.
        if request.reports.is_empty() {
            probes.add_runners()?;
        } else {
            probes.add_shims(&PYTHON_LAUNCHERS, "")?;
        }
        Ok(probes)
    }

    /// Whether a probe was loaded into some process.
    pub fn took_part(&self) -> bool {
        self.reports().join("probed").exists()
    }

    /// Whether, without them, Python would have imported another copy of the project.
    pub fn mended_imports(&self) -> bool {
        self.reports().join("mended").exists()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn reports(&self) -> PathBuf {
        self.folder().join("reports")
    }

    /// A file or folder that any command may fill with JUnit XML or TAP.
    pub fn own_report(&self) -> PathBuf {
        self.folder().join("report.xml")
    }

    fn add_python(&mut self, root: &Path, other_trees: &[PathBuf]) -> Result<()> {
        let folder = self.folder().join("python");
        PYTHON.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text))?;
        let distribution = origin::python_distribution(root).unwrap_or_default();
        let trees =
            [root, Path::new(&distribution)].into_iter().chain(other_trees.iter().map(PathBuf::as_path));
        let trees: Vec<_> = trees.map(|tree| tree.as_os_str().as_encoded_bytes()).collect();
        files::write(&self.folder().join("trees"), trees.join(&0))?;
        files::write(&self.folder().join("pytest-options"), self.pytest_options())?;
        self.prepend("PYTHONPATH", folder, ":");
        Ok(())
    }

    fn pytest_options(&self) -> String {
        format!("--junitxml={} -o junit_family=xunit1", quoted(&self.reports().join(PYTEST_FALLBACK)))
    }

    fn add_runners(&mut self) -> Result<()> {
        // Coverage tools leave out a folder of this name.
        let folder = self.folder().join("node_modules");
        NODE.iter().try_for_each(|(name, text)| files::write(&folder.join(name), text))?;
        let preload = format!("--require {}", serde_json::json!(folder.join(NODE[0].0).to_string_lossy()));
        self.add_shims(&[&PYTHON_LAUNCHERS[..], &RELAYED[..], &["node"][..]].concat(), &preload)?;
        self.prepend("NODE_OPTIONS", preload, " ");
        self.prepend("PYTEST_ADDOPTS", self.pytest_options(), " ");
        Ok(())
    }

    fn add_shims(&mut self, names: &[&str], preload: &str) -> Result<()> {
        let shims = self.folder().join("bin");
        for name in names {
            let Some(real) = find_program(name, self.spec.var("PATH")) else { continue };
            let relay = relay::binary().filter(|_| RELAYED.contains(name)).unwrap_or_default();
            let settings = [
                ("name", Path::new(name)),
                ("probes", self.folder()),
                ("fallback", &real),
                ("relay", &relay),
                ("preload", Path::new(preload)),
            ];
            let settings: String =
                settings.map(|(name, value)| format!("vs_{name}={}\n", quoted(value))).concat();
            overlay::put(&shims, Path::new(name), format!("#!/bin/sh\n{settings}{SHIM}"), 0o755)?;
        }
        if shims.exists() {
            self.prepend("PATH", shims, ":");
        }
        Ok(())
    }

    fn prepend(&mut self, name: &str, first: impl Into<OsString>, separator: &str) {
        let mut value = first.into();
        if let Some(rest) = self.spec.var(name).filter(|rest| !rest.is_empty()) {
            value.push(separator);
            value.push(rest);
        }
        self.spec.env.insert(name.into(), value);
    }
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}
