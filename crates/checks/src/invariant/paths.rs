//! Changes that leave the contract's paths, or the repository.

use std::{
    collections::{HashMap, VecDeque},
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Component, Path, PathBuf},
};

use vouchsafe_core::{
    finding::{Effect, Finding, Layer},
    grouping::grouped,
    id::Treeish,
    rule::Rule,
    scope::{Access, Scope},
    text::code_span,
};
use vouchsafe_host::{
    error::{HostError, Result},
    git::{Blob, Change, Mode},
};

use crate::CheckContext;

pub struct Violation {
    /// Undoing it undoes both ends of a rename.
    pub change: Change,
    path: String,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Forbidden,
    Unauthorized,
    LinkLeadsOutside,
    /// Tools write one when a project has none, merely by building it. That is nobody's fault.
    StrayLockfile,
    LockfileWithoutManifest,
}

pub fn violations(context: &CheckContext, tree: &dyn Treeish, changes: &[Change]) -> Result<Vec<Violation>> {
    let scope = Scope::new(&context.frozen.contract, context.spec.contract_path.as_deref())
        .map_err(|error| HostError::refused(error.to_string(), "fix the contract's paths"))?;
    let names = changes.iter().flat_map(Change::entries).map(|entry| entry.name());
    let toolchains = context.frozen.toolchains();
    let manifests: Vec<_> = names.filter(|name| toolchains.manifest(name).is_some()).collect();
    let is_link = |change: &Change| change.new.as_ref().is_some_and(|entry| entry.mode == Mode::Symlink);
    let links = if changes.iter().any(is_link) { symlinks(context, tree)? } else { HashMap::new() };

    let judge = |change: &Change| {
        let off_limits = change.entries().map(|entry| entry.name()).find_map(|path| {
            match scope.access(&path, &manifests, toolchains) {
                Access::Authorized => None,
                Access::Forbidden => Some((path, Kind::Forbidden)),
                Access::Unauthorized
                    if change.old.is_none() && toolchains.manifest_of_lockfile(&path).is_some() =>
                {
                    Some((path, Kind::StrayLockfile))
                }
                Access::Unauthorized => Some((path, Kind::Unauthorized)),
            }
        });
        let escaping =
            || change.new.as_ref().filter(|entry| is_link(change) && leads_outside(&entry.path, &links));
        let (path, kind) = off_limits.or_else(|| Some((escaping()?.name(), Kind::LinkLeadsOutside)))?;
        Some(Violation { change: change.clone(), path, kind })
    };
    let mut found: Vec<_> = changes.iter().filter_map(judge).collect();
    for stray in found.iter_mut().filter(|stray| stray.kind == Kind::StrayLockfile) {
        let manifest =
            toolchains.manifest_of_lockfile(&stray.path).map(|(folder, name)| format!("{folder}{name}"));
        if context.repo.files(tree, &[Path::new(&manifest.unwrap_or_default())])?.is_empty() {
            stray.kind = Kind::LockfileWithoutManifest;
        }
    }
    Ok(found)
}

pub fn findings(violations: &[Violation], reverted: bool) -> Vec<Finding> {
    let outcome = if reverted { " That edit was reverted." } else { "" };
    let describe = |Violation { change, path, kind }: &Violation| {
        let name = code_span(path);
        let what = match (&change.old, &change.new) {
            (None, _) => format!("{name} was added"),
            (_, None) => format!("{name} was deleted"),
            (Some(old), Some(new)) if old.path != new.path => {
                format!("{} was moved to {}", code_span(&old.name()), code_span(&new.name()))
            }
            (Some(old), Some(new)) if old.oid == new.oid => format!("The mode of {name} was changed"),
            _ => format!("{name} was changed"),
        };
        let stay_inside =
            "Do the task within the authorized paths. If it cannot be done there, give up and say why.";
        let (effect, rule, why, action) = match kind {
            // It stays in the commit, so a lockfile's name alone must not let any file in.
            Kind::LockfileWithoutManifest if !reverted => {
                (Effect::Rejects, Rule::UnauthorizedPath, "outside the authorized paths", Some(stay_inside))
            }
            Kind::Forbidden => {
                (Effect::Rejects, Rule::ForbiddenPath, "and that path is forbidden", Some(stay_inside))
            }
            Kind::Unauthorized => {
                (Effect::Rejects, Rule::UnauthorizedPath, "outside the authorized paths", Some(stay_inside))
            }
            Kind::LinkLeadsOutside => {
                let action = "Use a regular file, or a relative link that stays inside the repository.";
                (
                    Effect::Rejects,
                    Rule::SymlinkOutside,
                    "and it is a link that leads outside the repository's files",
                    Some(action),
                )
            }
            Kind::StrayLockfile | Kind::LockfileWithoutManifest => {
                (Effect::Note, Rule::StrayLockfile, "though the project tracks no such lockfile", None)
            }
        };
        let finding = Finding::new(Layer::Invariant, effect, rule, path, format!("{what}, {why}.{outcome}"));
        Finding { action: action.map(str::to_owned), ..finding.at(path, None) }
    };
    grouped(violations.iter().map(describe).collect())
}

fn symlinks(context: &CheckContext, tree: &dyn Treeish) -> Result<HashMap<PathBuf, PathBuf>> {
    let mut blobs = context.repo.blobs()?;
    let entries = context.repo.files(tree, &[])?.into_iter().filter(|entry| entry.mode == Mode::Symlink);
    entries
        .map(|entry| match blobs.read(&entry.oid, 4096)? {
            Blob::Bytes(target) => Ok((entry.path, OsString::from_vec(target).into())),
            Blob::TooLarge(_) => Ok((entry.path, "/".into())),
        })
        .collect()
}

/// Follows links as the system would, since two that each look harmless can climb out together.
fn leads_outside(link: &Path, links: &HashMap<PathBuf, PathBuf>) -> bool {
    const MAX_HOPS: usize = 40;
    let (mut here, mut ahead, mut hops) = (PathBuf::new(), link.components().collect::<VecDeque<_>>(), 0);
    while let Some(step) = ahead.pop_front().filter(|_| hops < MAX_HOPS) {
        match step {
            Component::CurDir => {}
            Component::ParentDir if here.pop() => {}
            Component::Normal(name) if !name.eq_ignore_ascii_case(".git") => {
                match links.get(&here.join(name)) {
                    Some(target) => {
                        target.components().rev().for_each(|step| ahead.push_front(step));
                        hops += 1;
                    }
                    None => here.push(name),
                }
            }
            _ => return true,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_through_each_other() {
        let links = [
            ("a/up", "../b"),
            ("out", "../x"),
            ("abs", "/etc"),
            ("dot", "."),
            ("chain", "dot/.."),
            ("loop", "loop"),
            ("hook", ".git/hooks"),
        ];
        let links: HashMap<PathBuf, PathBuf> =
            links.map(|(link, target)| (link.into(), target.into())).into();
        let mut outside: Vec<_> = links
            .keys()
            .filter(|link| leads_outside(link, &links))
            .map(|link| link.to_str().unwrap())
            .collect();
        outside.sort_unstable();
        assert_eq!(outside, ["abs", "chain", "hook", "out"]);
    }
}
