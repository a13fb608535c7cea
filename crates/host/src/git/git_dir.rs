//! The two git directories of a worktree. They are written by hand, which is quicker than `git init` and
//! takes no template or hook from the user's setup.

use std::{fmt::Write, fs, os::unix::ffi::OsStrExt, path::Path};

use vouchsafe_core::id::CommitId;

use super::{Repo, fields, text};
use crate::{
    error::{IoContext, Result},
    files,
};

const ALTERNATES: &str = "objects/info/alternates";

/// This directory is ours alone. It holds the index through which we snapshot, and reads the user's config for their filters.
pub(super) fn write_private(repo: &Repo, folder: &Path) -> Result<()> {
    let quoted_path = |name: &str| quoted(&repo.common_dir().join(name).to_string_lossy());
    let config = format!(
        "[lfs]\nstorage = {}\n[include]\npath = {}\n{}[core]\nsparseCheckout = false\nuntrackedCache = false\nignoreStat = false\n\
         logAllRefUpdates = false\ntrustctime = true\ncheckStat = default\n[index]\nsparse = false\n[submodule]\nrecurse = false\n\
         [checkout]\nworkers = 0\n",
        quoted_path("lfs"),
        quoted_path("config"),
        format_config(repo),
    );
    write_skeleton(repo, folder, &config, "ref: refs/heads/none")?;
    // git-crypt's filter looks for its keys in whichever git directory is in use.
    let keys = repo.common_dir().join("git-crypt");
    if keys.exists() {
        let _ = std::os::unix::fs::symlink(keys, folder.join("git-crypt"));
    }
    Ok(())
}

/// The `.git` that agents and commands see. It borrows objects, so git works there with only itself writable.
pub(super) fn write_visible(repo: &Repo, folder: &Path, commit: &CommitId, index: &Path) -> Result<()> {
    let borrowed = match repo.borrowed_config.get() {
        Some(config) => config,
        None => borrow_config(repo).map(|config| repo.borrowed_config.get_or_init(|| config))?,
    };
    files::remove(folder)?;
    let identity =
        "[user]\nname = vouchsafe\nemail = vouchsafe@localhost\n[commit]\ngpgsign = false\n[gc]\nauto = 0\n";
    write_skeleton(
        repo,
        folder,
        &[&format_config(repo), identity, borrowed].concat(),
        "ref: refs/heads/work",
    )?;
    files::write(&folder.join("refs/heads/work"), format!("{commit}\n"))?;
    files::write(&folder.join("packed-refs"), &*repo.visible_refs(commit)?)?;
    files::write(&folder.join(ALTERNATES), alternates(repo))?;
    files::copy_keeping_time(index, &folder.join("index"))
}

/// Points an existing visible git directory at the objects again, which may have moved since it was written.
pub(super) fn refresh_visible(repo: &Repo, root: &Path) -> Result<()> {
    let Ok(file) = root.canonicalize().map(|root| root.join(".git").join(ALTERNATES)) else { return Ok(()) };
    // An agent may have made any part of the path a link to somewhere else.
    let is_own = file.canonicalize().is_ok_and(|real| real == file) && file.is_file();
    if is_own && repo.has_private_objects() && fs::read(&file).is_ok_and(|old| old != alternates(repo)) {
        files::replace(&file, alternates(repo))?;
    }
    Ok(())
}

/// It names the user's objects too, since not every git library follows one alternate to the next.
fn alternates(repo: &Repo) -> Vec<u8> {
    let mut folders = vec![repo.objects(), repo.users().objects()];
    folders.dedup();
    folders.iter().flat_map(|folder| [folder.as_os_str().as_bytes(), b"\n"].concat()).collect()
}

fn write_skeleton(repo: &Repo, folder: &Path, config: &str, head: &str) -> Result<()> {
    for name in ["refs", "objects"] {
        fs::create_dir_all(folder.join(name)).doing("create", folder)?;
    }
    for name in ["shallow", "info/attributes", "info/exclude"] {
        match files::read_if_present(&repo.common_dir().join(name))? {
            Some(contents) => files::write(&folder.join(name), contents)?,
            None => files::remove(&folder.join(name))?,
        }
    }
    files::write(&folder.join("HEAD"), format!("{head}\n"))?;
    files::write(&folder.join("config"), [config, &super::file_system::config(folder)].concat())
}

fn format_config(repo: &Repo) -> String {
    match repo.object_format.as_str() {
        "sha1" => "[core]\nrepositoryformatversion = 0\nbare = false\n".into(),
        other => format!(
            "[core]\nrepositoryformatversion = 1\nbare = false\n[extensions]\nobjectformat = {other}\n"
        ),
    }
}

/// It has no remotes, so no credentials.
fn borrow_config(repo: &Repo) -> Result<String> {
    let keys = r"^(filter\.|core\.(autocrlf|eol|precomposeunicode)$)";
    let listing =
        repo.git.attempt(&["config", "--local", "--includes", "-z", "--get-regexp", keys], b"")?.stdout;
    let mut config = String::new();
    for entry in fields(&listing).map(text) {
        let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        let Some((section, name)) = key.rsplit_once('.') else { continue };
        let section = section
            .split_once('.')
            .map_or(section.to_owned(), |(outer, inner)| format!("{outer} {}", quoted(inner)));
        let _ = writeln!(config, "[{section}]\n{name} = {}", quoted(value));
    }
    Ok(config)
}

fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
