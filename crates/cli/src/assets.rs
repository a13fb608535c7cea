//! The embedded defaults. A file of the same name under `.vouchsafe/` overrides one.

use std::{fs, path::Path};

use include_dir::{Dir, DirEntry, include_dir};
use vouchsafe_core::frozen::Assets;

use crate::{context::read_text, failure::Result};

static FOLDERS: [(&str, Dir); 4] = [
    ("config", include_dir!("$CARGO_MANIFEST_DIR/config")),
    ("prompts", include_dir!("$CARGO_MANIFEST_DIR/prompts")),
    ("rubrics", include_dir!("$CARGO_MANIFEST_DIR/rubrics")),
    ("templates", include_dir!("$CARGO_MANIFEST_DIR/templates")),
];

pub fn bundled() -> Assets {
    let mut assets = Assets::default();
    let mut pending: Vec<_> = FOLDERS.iter().map(|(name, folder)| (name, folder)).collect();
    while let Some((top, folder)) = pending.pop() {
        for entry in folder.entries() {
            match entry {
                DirEntry::Dir(inner) => pending.push((top, inner)),
                DirEntry::File(file) => {
                    let text = String::from_utf8_lossy(file.contents()).into_owned();
                    assets.0.insert(format!("{top}/{}", file.path().display()), text);
                }
            }
        }
    }
    assets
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
