//! A remote that several machines share, and that carries commits of the project and records about them.
//!
//! Records are kept in a git directory of their own. Worktrees borrow the objects of the user's repository,
//! so a record that was fetched there could be read by every generator.

use std::{
    collections::BTreeMap,
    fmt::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use vouchsafe_core::id::CommitId;

use super::{Blob, Git, Repo, git_dir, remotes, text};
use crate::{
    cancel::Cancel,
    error::{HostError, Result},
    files,
    secrets::without_credentials,
    store::Lock,
};

const MAX_RECORD_BYTES: u64 = 256 << 20;
const FETCH: &[&str] = &[
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--no-auto-maintenance",
    "--refmap=",
];
const PUSH: &[&str] = &["push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];

#[derive(Clone, Debug)]
pub struct Exchange {
    project: Repo,
    records: Repo,
    folder: PathBuf,
    remote: String,
}

/// Maps each file's path to its contents.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

impl Exchange {
    /// `remote` is a name or a URL. The records' git directory is `folder`, and reads the user's config for access.
    pub fn open(project: &Repo, remote: &str, folder: &Path) -> Result<Self> {
        files::create_private(folder)?;
        let _one_at_a_time = Lock::take(&folder.join("opening"), &Cancel::default())?;
        // The config names the repository's path, which differs after a move.
        let config = text(&files::read_if_present(&folder.join("config"))?.unwrap_or_default());
        if !folder.join("HEAD").exists() || !config.contains(&*project.common_dir().to_string_lossy()) {
            git_dir::write_private(project, folder)?;
        }
        let records = project.through(project.git.clone().with("GIT_DIR", folder));
        Ok(Self { project: project.clone(), records, folder: folder.to_owned(), remote: remote.to_owned() })
    }

    pub fn repo(&self) -> &Repo {
        &self.project
    }

    /// The same exchange, which sends and brings commits through `project`, such as one with a run's own objects.
    pub fn through(&self, project: Repo) -> Self {
        Self { project, ..self.clone() }
    }

    pub fn remote(&self) -> &str {
        &self.remote
    }

    /// Names the remote for messages, without the password or token that a URL may hold.
    pub fn name(&self) -> String {
        without_credentials(&self.remote)
    }

    /// The remote's folder, if it is on this machine.
    pub fn local_folder(&self) -> Result<Option<PathBuf>> {
        let url = self.project.git.ask(&["ls-remote", "--get-url", "--", &self.remote])?.unwrap_or_default();
        Ok(self.project.root().join(url.trim_start_matches("file://")).canonicalize().ok())
    }

    /// Fetches the records whose refs start with one of `prefixes`, and returns them as the remote has them now.
    pub fn fetch(&self, prefixes: &[&str], cancel: &Cancel) -> Result<BTreeMap<String, CommitId>> {
        // Two fetches of one ref would fail on each other's lock.
        let _one_at_a_time = Lock::take(&self.folder.join("fetching"), cancel)?;
        let refspecs: Vec<_> = prefixes.iter().map(|prefix| format!("+{prefix}*:{prefix}*")).collect();
        self.transfer(&self.records.git, &[FETCH, &["--prune", "--no-filter"]].concat(), &refspecs, cancel)?;
        self.fetched(prefixes)
    }

    /// Returns the records as the last [`Self::fetch`] left them.
    pub fn fetched(&self, prefixes: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        let mut args = vec!["for-each-ref".to_owned(), "--format=%(refname) %(objectname)".to_owned()];
        args.extend(prefixes.iter().flat_map(|prefix| [format!("{prefix}*"), format!("{prefix}*/**")]));
        let listing = text(&self.records.git.run(&args)?);
        let refs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(refs.map(|(name, oid)| (name.to_owned(), CommitId::new(oid))).collect())
    }

    /// Makes a record of the files of `parent` with `changed` laid over them. Nothing is sent yet.
    pub fn write(&self, parent: Option<&CommitId>, changed: &Files, message: &str) -> Result<CommitId> {
        let (now, length) = (jiff::Timestamp::now().as_second(), message.len());
        let mut head = format!(
            "commit refs/draft\nmark :1\ncommitter vouchsafe <vouchsafe@localhost> {now} +0000\ndata {length}\n{message}\n"
        );
        head.extend(parent.map(|parent| format!("from {parent}\n")));
        let mut stream = head.into_bytes();
        for (path, contents) in changed {
            stream
                .extend(format!("M 100644 inline \"{}\"\ndata {}\n", escaped(path), contents.len()).bytes());
            stream.extend(contents);
            stream.push(b'\n');
        }
        // The reset leaves no ref behind, on which writers could collide.
        stream.extend(b"\nget-mark :1\nreset refs/draft\n");
        self.records.git.feed(&["fast-import", "--quiet"], &stream).map(|output| CommitId::new(text(&output)))
    }

    /// The files of a record that are at or under `paths`; all of them if there are none.
    pub fn read(&self, record: &CommitId, paths: &[&Path]) -> Result<Files> {
        let (mut blobs, mut read) = (self.records.blobs()?, Files::new());
        for entry in self.records.files(record, paths)?.into_iter().filter(|entry| entry.is_file()) {
            if let Blob::Bytes(contents) = blobs.read(&entry.oid, MAX_RECORD_BYTES)? {
                read.insert(entry.path, contents);
            }
        }
        Ok(read)
    }

    /// Compare-and-swap: sets the remote's ref to `new` if it is at `old`, and says whether it did.
    /// After an error the outcome is unknown, and the same call may be made again.
    pub fn swap(
        &self,
        git_ref: &str,
        old: Option<&CommitId>,
        new: &CommitId,
        cancel: &Cancel,
    ) -> Result<bool> {
        let lease = format!("--force-with-lease={git_ref}:{}", old.map_or("", CommitId::as_str));
        let options = [PUSH, &[&lease]].concat();
        let Err(error) = self.transfer(&self.records.git, &options, &[format!("{new}:{git_ref}")], cancel)
        else {
            return Ok(true);
        };
        // Servers word a lost race in many ways, and a reply can be lost. The ref itself tells.
        match self.fetch(&[git_ref], cancel)?.get(git_ref) {
            Some(now) if now == new => Ok(true),
            now if now == old => Err(error),
            _ => Ok(false),
        }
    }

    /// Sends commits of the project. Each gets the ref `<prefix><id>`, which therefore never moves.
    pub fn push_commits(&self, prefix: &str, commits: &[&CommitId], cancel: &Cancel) -> Result<()> {
        let refspecs: Vec<_> = commits.iter().map(|commit| format!("{commit}:{prefix}{commit}")).collect();
        if refspecs.is_empty() { Ok(()) } else { self.transfer(&self.project.git, PUSH, &refspecs, cancel) }
    }

    /// Brings those of `commits` that the project lacks. No ref holds them yet.
    pub fn fetch_commits(&self, prefix: &str, commits: &[&CommitId], cancel: &Cancel) -> Result<()> {
        let refspecs: Vec<_> =
            self.lacking(commits)?.iter().map(|commit| format!("{prefix}{commit}")).collect();
        refspecs.chunks(500).try_for_each(|some| self.transfer(&self.project.git, FETCH, some, cancel))
    }

    /// Returns those of `commits` that the project does not have.
    pub fn lacking(&self, commits: &[&CommitId]) -> Result<Vec<CommitId>> {
        let asked: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        // A partial clone would otherwise fetch whatever it is asked about.
        let git = self.project.git.clone().with("GIT_NO_LAZY_FETCH", "1");
        let answers = text(&git.feed(&["cat-file", "--batch-check"], asked.as_bytes())?);
        Ok(answers.lines().filter_map(|line| line.strip_suffix(" missing")).map(CommitId::new).collect())
    }

    fn transfer(&self, git: &Git, options: &[&str], refspecs: &[String], cancel: &Cancel) -> Result<()> {
        let mut args = vec!["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"];
        args.extend(options.iter().copied().chain(["--", &self.remote]));
        args.extend(refspecs.iter().map(String::as_str));
        remotes::transfer(&git.spec(&args), cancel, |said| {
            let detail =
                said.trim_start_matches("fatal: ").lines().map(str::trim).find(|line| !line.is_empty());
            let detail = detail.unwrap_or_default().replace(&self.remote, &self.name());
            HostError::Remote { remote: self.name(), detail }
        })
    }
}

fn escaped(path: &Path) -> String {
    path.as_os_str().as_bytes().iter().fold(String::new(), |mut octal, byte| {
        let _ = write!(octal, "\\{byte:03o}");
        octal
    })
}
