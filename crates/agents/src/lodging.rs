//! Puts an agent's own settings and login into a sandboxed site's home folder.
//!
//! It is done anew for each attempt, so whatever the last one planted there is gone.

use std::{fs, io::Write, path::Path};

use vouchsafe_host::{
    error::{IoContext, Result},
    files,
    sandbox::Home,
};

/// Scripts and notes that settings may refer to.
const LOOSE_FILES: &[&str] = &["md", "sh", "py", "js", "mjs", "ts", "toml"];

/// What several agents' programs load from the home folder, beside their own folders.
const COMMON: &[&str] = &[".agents", ".opencode", ".claude/CLAUDE.md", ".claude/skills"];

/// What an agent's program keeps in the home folder.
pub(crate) struct Belongings {
    pub folder: &'static str,
    /// The user's entries in `folder` that it gets to read.
    pub settings: &'static [&'static str],
    /// How the names begin of the entries in `folder` that hold its sessions.
    pub sessions: &'static [&'static str],
    /// Files that it rewrites at every start. It gets a copy.
    pub copied: &'static [&'static str],
    /// The one file of the user's that it can write, as it must to renew its token.
    pub login: &'static str,
}

impl Belongings {
    pub fn move_in(&self, home: &Home) -> Result<()> {
        // A supervisor that was killed could not do it.
        self.move_out(home)?;
        let folder = Path::new(self.folder);
        let names =
            |real: &Path| fs::read_dir(real).into_iter().flatten().flatten().map(|entry| entry.file_name());
        for name in names(&home.folder(folder)?) {
            if !self.sessions.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                home.clear(&folder.join(name))?;
            }
        }
        for usual in names(&home.user.locate(folder)).map(|name| folder.join(name)) {
            let is_loose = usual
                .extension()
                .is_some_and(|extension| LOOSE_FILES.iter().any(|loose| extension == *loose));
            if is_loose || self.settings.iter().any(|name| usual.ends_with(name)) {
                home.link(&usual)?;
            }
        }
        for usual in COMMON.iter().map(Path::new) {
            home.clear(usual)?;
            home.link(usual)?;
        }
        self.copied.iter().try_for_each(|usual| home.copy(Path::new(usual)))?;
        home.link(Path::new(self.login))
    }

    /// A program that saves a renewed token by renaming has replaced our link. Without it the user would be logged out.
    pub fn move_out(&self, home: &Home) -> Result<()> {
        let usual = Path::new(self.login);
        home.folder(usual.parent().unwrap_or(usual))?;
        let (own, real) = (home.root.join(usual), home.user.locate(usual));
        let saved = |path: &Path| path.metadata().and_then(|meta| meta.modified()).ok();
        if !own.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
            return Ok(());
        }
        let renewed = fs::read(&own).doing("read", &own)?;
        let is_whole = serde_json::from_slice::<serde_json::Value>(&renewed).is_ok();
        if is_whole && real.is_file() && saved(&own) >= saved(&real) {
            // In place: the sandboxes of other running agents open this very file, and no successor of it.
            let mut file = fs::OpenOptions::new().write(true).open(&real).doing("open", &real)?;
            file.write_all(&renewed)
                .and_then(|()| file.set_len(renewed.len() as u64))
                .and_then(|()| file.sync_all())
                .doing("write", &real)?;
        }
        files::remove(&own)
    }
}
