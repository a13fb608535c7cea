//! Loads the default config, prompts, rubrics and templates. A file of the same name under `.vouchsafe/` overrides one.

use std::{fs, path::Path, sync::OnceLock};

use vouchsafe_core::{frozen::Assets, toolchain::Toolchains};
use vouchsafe_formats::toolchains;
use vouchsafe_host::files;

use crate::{
    context::read_text,
    failure::{Failure, Result},
};

static EMBEDDED: OnceLock<fn() -> Assets> = OnceLock::new();

/// The binary calls this once, at its start, to hand over the files that it embeds.
pub fn provide(files: fn() -> Assets) {
    EMBEDDED.get_or_init(|| files);
    Toolchains::set_bundled(|| {
        toolchains::read(&bundled_toolchains(), &[]).expect("a test reads each of them")
    });
}

pub fn bundled() -> Assets {
    EMBEDDED.get().expect("the binary provides its embedded files at its start")()
}

/// Returns the bundled assets, with the overrides of the project at `root` applied.
pub fn load(root: Option<&Path>) -> Result<Assets> {
    let mut assets = bundled();
    let Some(overrides) = root.map(|root| root.join(".vouchsafe")).filter(|folder| folder.is_dir()) else {
        return Ok(assets);
    };
    for (path, text) in &mut assets.0 {
        let own = overrides.join(path);
        if fs::exists(&own).unwrap_or(true) {
            *text = read_text(&own)?;
        }
    }
    Ok(assets)
}

/// Returns the bundled toolchains, as the project at `root` changes and extends them.
pub fn load_toolchains(root: &Path) -> Result<Toolchains> {
    let mut paths = files::entries(&root.join(".vouchsafe").join(toolchains::FOLDER));
    // Editors keep their lock files and backups under names that start with a dot.
    paths.retain(|path| {
        path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
            && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    });
    if paths.is_empty() {
        return Ok(Toolchains::bundled().clone());
    }
    paths.sort();
    let mut own = Vec::new();
    for path in &paths {
        own.push((path.display().to_string(), read_text(path)?));
    }
    toolchains::read(&bundled_toolchains(), &own).map_err(|error| {
        let text = own.iter().find(|(path, _)| Path::new(path) == error.path).map_or("", |(_, text)| text);
        Failure::in_file(&error.path, text, error.error)
    })
}

fn bundled_toolchains() -> Vec<(String, String)> {
    bundled().under(toolchains::FOLDER).map(|(name, text)| (name.to_owned(), text.to_owned())).collect()
}
