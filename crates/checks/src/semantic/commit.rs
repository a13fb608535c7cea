//! Presents a run's commit as the work under review.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use vouchsafe_core::{assessment::Snapshot, command::CommandRun, id::CommitId, pattern};
use vouchsafe_host::{
    error::{HostError, Result},
    files,
    git::{Blobs, Change, Entry, Mode},
    site::{Running, Site, SiteRole},
};

use super::{
    artifact::{
        Artifact, Convention, MAX_FILE_BYTES, Shown, Unshown, WorkingCopy, agent_file, has_generated_name,
        text_of,
    },
    standards,
};
use crate::CheckContext;

/// A generated file says that it is one within this many lines.
const HEADER_LINES: usize = 10;

pub(super) struct Commit<'a> {
    context: &'a CheckContext<'a>,
    /// This commit has the snapshot's tree on top of the base, so that `git log` shows none of the generator's
    /// words.
    commit: CommitId,
    files: Vec<Shown>,
    logs: PathBuf,
}

impl<'a> Commit<'a> {
    pub fn new(context: &'a CheckContext<'a>, snapshot: &Snapshot, cycle: u32) -> Result<Self> {
        let CheckContext { repo, spec, frozen, .. } = context;
        let mut blobs = repo.blobs()?;
        let changes = repo.changes(&spec.base, &snapshot.commit)?;
        let files = changes.iter().map(|change| show(context, change, &mut blobs)).collect::<Result<_>>()?;
        let commit = repo.commit_tree(&snapshot.tree, &spec.base, "The change under review")?;
        let mut artifact = Self { context, commit, files, logs: context.cycle_logs(cycle).join("review") };
        if let Some(path) = frozen.contract.deliverable.as_deref().map(|path| path.trim_start_matches("./"))
            && let Some(text) = artifact.read(path)
        {
            let change = artifact.files.extract_if(.., |file| file.path == path).next().unwrap_or_default();
            let Shown { heading, lines, path, .. } = Shown::whole(path, &text);
            artifact.files.insert(0, Shown { heading, lines, path, is_generated: false, ..change });
        }
        Ok(artifact)
    }

    /// Checks out the commit's files, and sets them up.
    fn fresh_site(&self) -> Result<Arc<Site>> {
        let site = self.context.workspace.site("review", SiteRole::Reader)?;
        site.check_out(&self.commit)?;
        match site.set_up(&self.commit, &self.logs, self.context.cancel)?.last().filter(|run| !run.passed) {
            None => Ok(site),
            Some(run) => Err(HostError::refused(
                format!("in the evaluator's copy, the set-up command `{}` {}", run.command, run.exit),
                format!("see {}, then run `vouchsafe resume`", run.log.display()),
            )),
        }
    }

    fn serve(&self, site: &Site) -> Result<Running> {
        site.serve(&self.logs.join("service"), self.context.cancel)?.map_err(|service| {
            HostError::refused(
                format!("in the evaluator's copy, the service {} {}", service.name, service.exit),
                format!("see {}, then run `vouchsafe resume`", service.log.display()),
            )
        })
    }
}

impl Artifact for Commit<'_> {
    fn files(&self) -> &[Shown] {
        &self.files
    }

    fn read(&self, path: &str) -> Option<String> {
        text_of(self.context.repo.read_file(&self.commit, Path::new(path), MAX_FILE_BYTES).ok()??).ok()
    }

    fn search(&self, path: &str, text: &str) -> Option<bool> {
        let (repo, paths) = (self.context.repo, [Path::new(if path.is_empty() { "." } else { path })]);
        repo.files(&self.commit, &paths).ok()?.first()?;
        repo.contains_text_under(&self.commit, &paths, text).ok()
    }

    fn conventions(&self) -> Vec<Convention> {
        standards::conventions(self.context.repo, &self.context.spec.base)
    }

    fn prepare_copy(&self) -> Result<WorkingCopy> {
        let site = self.fresh_site()?;
        let tracked = self.context.repo.files(&self.commit, &[])?.into_iter().map(|entry| entry.path);
        // Set-up runs the commit's own scripts, which could have written one too.
        let paths: Vec<_> = tracked.chain(site.worktree().untracked()?).collect();
        let instructions: BTreeSet<_> = paths.iter().filter_map(|path| agent_file(path)).collect();
        instructions.iter().try_for_each(|path| files::remove(&site.root().join(path)))?;
        let resources = self.context.workspace.take_exclusive(self.context.cancel)?;
        // The services start first, so that the variables hold the addresses on which they answered.
        let services = self.serve(&site)?;
        Ok(WorkingCopy {
            surroundings: site.agent_surroundings(),
            scratch: site.temp().join("evaluator"),
            _services: services,
            _resources: resources,
        })
    }

    fn run(&self, id: &str, command: &str, log: &Path) -> Result<CommandRun> {
        let site = self.fresh_site()?;
        let _services = self.serve(&site)?;
        site.run(id, command, &self.commit, log, self.context.cancel)
    }
}

fn show(context: &CheckContext, change: &Change, blobs: &mut Blobs) -> Result<Shown> {
    type Side = Option<(String, Result<String, Unshown>)>;
    let mut side = |entry: &Option<Entry>| -> Result<Side> {
        let Some(entry) = entry else { return Ok(None) };
        let text = match entry.mode {
            Mode::Submodule => Ok(format!("submodule at {}", entry.oid)),
            _ => text_of(blobs.read(&entry.oid, MAX_FILE_BYTES)?),
        };
        Ok(Some((entry.name(), text)))
    };
    let (before, after) = (side(&change.old)?, side(&change.new)?);
    fn readable(side: &Side) -> Option<(&str, &str)> {
        side.as_ref().map(|(path, text)| (path.as_str(), text.as_deref().unwrap_or_default()))
    }
    let mut shown = Shown::change(readable(&before), readable(&after));
    shown.is_generated = is_generated(context, readable(&before), readable(&after))?;
    match (&before, &after) {
        (_, Some((_, Err(why)))) => return Ok(shown.without_text(*why)),
        (Some((_, Err(_))), None) => return Ok(shown),
        _ => {}
    }
    let mode = |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.mode);
    Ok(match (mode(&change.old), mode(&change.new)) {
        (_, Some(Mode::Symlink)) => shown.noting("a symbolic link"),
        (Some(Mode::File), Some(Mode::Executable)) => shown.noting("now executable"),
        (Some(Mode::Executable), Some(Mode::File)) => shown.noting("no longer executable"),
        _ => shown,
    })
}

/// Each side is a path with its text. A header counts only if the base has it too, so that a change cannot hide its
/// code by writing one.
fn is_generated(
    context: &CheckContext,
    before: Option<(&str, &str)>,
    after: Option<(&str, &str)>,
) -> Result<bool> {
    let Some((path, text)) = after.or(before) else { return Ok(false) };
    if has_generated_name(context.frozen.toolchains(), path) {
        return Ok(true);
    }
    // It matches, for example, `// Code generated by stringer. DO NOT EDIT.`, or `# @generated`.
    let mark = pattern!(r"(?i)^\W+(?:@generated\b|.*generated\b.*\bdo not (?:edit|modify))");
    match (text.lines().take(HEADER_LINES).find(|line| mark.is_match(line)), before) {
        (None, _) => Ok(false),
        (Some(_), Some((_, old))) => Ok(old.lines().take(HEADER_LINES).any(|line| mark.is_match(line))),
        (Some(header), None) => context.repo.contains_text(&context.spec.base, header),
    }
}
