//! A policy as Landlock rules.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};

use super::{Enforcement, Policy, resolved};

/// The newest version whose file rights we use. Later ones add rights over devices and sockets, which stay open.
const RIGHTS: ABI = ABI::V3;
const DEVICES: &[&str] = &["null", "zero", "full", "random", "urandom", "ptmx", "pts", "shm", "dri", "kvm"];

/// Version 1 counts as none: it forbids moving a file to another folder, which every build does.
pub(super) fn landlock_support() -> Option<Enforcement> {
    let has = |abi| {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(abi))
            .is_ok()
    };
    has(ABI::V2).then(|| Enforcement::Landlock { stops_truncation: has(ABI::V3) })
}

pub(super) fn restrict_this_thread(policy: &Policy) -> io::Result<()> {
    match restrict(grants(policy)) {
        Ok(RulesetStatus::NotEnforced) => Err(io::Error::other("the kernel does not enforce the sandbox")),
        Ok(_) => Ok(()),
        Err(error) => Err(io::Error::other(format!("cannot set up the sandbox: {error}"))),
    }
}

fn restrict(grants: Vec<(PathBuf, BitFlags<AccessFs>)>) -> Result<RulesetStatus, RulesetError> {
    let mut rules =
        Ruleset::default().handle_access(AccessFs::from_all(RIGHTS))?.scope(Scope::Signal)?.create()?;
    for (path, rights) in grants {
        let Ok(handle) = PathFd::new(&path) else { continue };
        let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(RIGHTS) };
        rules = rules.add_rule(PathBeneath::new(handle, rights))?;
    }
    Ok(rules.restrict_self()?.ruleset)
}

fn grants(policy: &Policy) -> Vec<(PathBuf, BitFlags<AccessFs>)> {
    let mut readable: Vec<_> = policy.readable.iter().map(|path| resolved(path)).collect();
    let mut hidden: Vec<_> = policy.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
    hidden.retain(|path| !readable.contains(path));
    let needed: Vec<_> = policy.needed.iter().filter_map(|path| path.canonicalize().ok()).collect();
    collect_all_but(Path::new("/"), &hidden, &needed, &mut readable);

    let write = AccessFs::from_all(RIGHTS) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let mut grants = vec![(PathBuf::from("/"), AccessFs::ReadDir.into())];
    grants.extend(readable.into_iter().map(|path| (path, AccessFs::from_read(RIGHTS))));
    grants.extend(policy.writable.iter().cloned().chain(devices()).map(|path| (path, write)));
    // Browsers write their own uid_map to set up their sandbox. For root, /proc also holds the kernel's settings.
    if !rustix::process::geteuid().is_root() {
        grants.push(("/proc".into(), AccessFs::WriteFile | AccessFs::Truncate));
    }
    grants
}

fn devices() -> impl Iterator<Item = PathBuf> {
    let is_needed = |name: &str| DEVICES.contains(&name) || name == "tty" || name.starts_with("nvidia");
    let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
    entries.filter(move |entry| is_needed(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

/// Landlock only allows, so a path is hidden by allowing all that lies beside the way to it.
fn collect_all_but(path: &Path, hidden: &[PathBuf], needed: &[PathBuf], allowed: &mut Vec<PathBuf>) {
    if !hidden.iter().any(|hidden| hidden.starts_with(path)) {
        allowed.push(path.to_owned());
    } else if !hidden.iter().any(|hidden| hidden == path) {
        // A rule on a link would be a rule on its target.
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let listed = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
        // Some folders, such as a shared host's /home, can be entered but not listed.
        let on_the_way =
            hidden.iter().chain(needed).filter_map(|far| far.strip_prefix(path).ok()?.iter().next());
        let names: BTreeSet<_> =
            listed.map(|entry| entry.file_name()).chain(on_the_way.map(Into::into)).collect();
        for name in names {
            collect_all_but(&path.join(name), hidden, needed, allowed);
        }
    }
}
