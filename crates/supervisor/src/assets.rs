//! The default config, prompts, rubrics and templates. A file of the same name under `.vouchsafe/` overrides one.

use std::{fs, path::Path, sync::OnceLock};

use vouchsafe_core::frozen::Assets;

use crate::{context::read_text, failure::Result};

static EMBEDDED: OnceLock<fn() -> Assets> = OnceLock::new();

/// The binary calls this once, at its start, to hand over the files that it embeds.
pub fn provide(files: fn() -> Assets) {
    EMBEDDED.get_or_init(|| files);
}

pub fn bundled() -> Assets {
    EMBEDDED.get().expect("the binary provides its embedded files at its start")()
}

/// The bundled assets, with those that the project at `root` overrides replaced.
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
