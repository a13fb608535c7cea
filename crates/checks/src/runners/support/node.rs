//! The scripts that every Node process of a check loads, to attach a reporter if it is a test runner.

use std::path::{Path, PathBuf};

use vouchsafe_host::error::Result;

use super::{probes::Probes, reports::files_in};

/// Writes a script beside the others, where it can require `./report.cjs`. Every Node process calls one whose
/// name ends in `.hook.cjs`.
pub fn write(probes: &Probes, name: &str, text: &str) -> Result<PathBuf> {
    probes.write(&place(name), text)
}

/// Coverage tools leave out a folder of this name.
fn place(name: &str) -> String {
    format!("node_modules/{name}")
}

/// Each Node runner calls it, and the first call does the work.
pub fn attach(probes: &mut Probes) -> Result<()> {
    if probes.folder().join(place("preload.cjs")).exists() {
        return Ok(());
    }
    write(probes, "report.cjs", include_str!("../scripts/report.cjs"))?;
    write(probes, "attach.cjs", include_str!("../scripts/attach.cjs"))?;
    let preload = write(probes, "preload.cjs", include_str!("../scripts/preload.cjs"))?;
    probes.keep("NODE_OPTIONS", format!("--require {}", serde_json::json!(preload.to_string_lossy())), " ");
    probes.shim("node");
    Ok(())
}

pub fn linked_packages(root: &Path) -> Vec<PathBuf> {
    let within_scope = |path: PathBuf| match path.file_name() {
        Some(name) if name.as_encoded_bytes().starts_with(b"@") => files_in(&path),
        _ => vec![path],
    };
    let packages = files_in(&root.join("node_modules")).into_iter().flat_map(within_scope);
    packages.filter(|path| path.is_symlink()).filter_map(|link| link.canonicalize().ok()).collect()
}
