//! The default files are compiled in here, because only the root package can be published with them.

use include_dir::{Dir, DirEntry, include_dir};
use vouchsafe_core::frozen::Assets;

static FOLDERS: [(&str, Dir); 4] = [
    ("config", include_dir!("$CARGO_MANIFEST_DIR/config")),
    ("prompts", include_dir!("$CARGO_MANIFEST_DIR/prompts")),
    ("rubrics", include_dir!("$CARGO_MANIFEST_DIR/rubrics")),
    ("templates", include_dir!("$CARGO_MANIFEST_DIR/templates")),
];

pub fn files() -> Assets {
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
