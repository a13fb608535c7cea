//! Puts an agent's own settings into a private home folder.
//!
//! It is done anew for each attempt, so whatever the last one planted there is gone.

use std::path::Path;

use vouchsafe_host::{error::Result, files, sandbox::Home};

/// The extensions of scripts and notes that settings may refer to.
const LOOSE_FILES: &[&str] = &["md", "sh", "py", "js", "mjs", "ts", "toml"];

/// What several agents' programs load from the home folder, beside their own folders.
const COMMON: &[&str] = &[".agents", ".opencode", ".claude/CLAUDE.md", ".claude/skills"];

/// What an agent's program keeps in the home folder.
pub(crate) struct HomeFiles {
    pub folder: &'static str,
    /// The user's entries in `folder` that it gets to read.
    pub settings: &'static [&'static str],
    /// The entries in `folder` that hold its sessions have names that begin with one of these.
    pub sessions: &'static [&'static str],
    /// It gets a copy of these files, because it rewrites them or because the sandbox hides them.
    pub copied: &'static [&'static str],
}

impl HomeFiles {
    pub fn install(&self, home: &Home) -> Result<()> {
        let folder = Path::new(self.folder);
        for own in files::entries(&home.folder(folder)?) {
            let name = own.file_name().unwrap_or_default();
            if !self.sessions.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                home.clear(&folder.join(name))?;
            }
        }
        for real in files::entries(&home.user.locate(folder)) {
            let is_loose =
                real.extension().is_some_and(|extension| LOOSE_FILES.iter().any(|loose| extension == *loose));
            if is_loose || self.settings.iter().any(|name| real.ends_with(name)) {
                home.link(&folder.join(real.file_name().unwrap_or_default()))?;
            }
        }
        for usual in COMMON.iter().map(Path::new) {
            home.clear(usual)?;
            home.link(usual)?;
        }
        self.copied.iter().try_for_each(|usual| home.copy(Path::new(usual)))
    }

    /// Some of the copies hold keys, and other commands run with this home folder after the agent.
    pub fn remove_copies(&self, home: &Home) -> Result<()> {
        self.copied.iter().try_for_each(|usual| home.clear(Path::new(usual)).map(drop))
    }
}
