//! The sandbox of one site.

use std::{
    ffi::OsStr,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use vouchsafe_core::settings::Sandbox;

use super::{
    handle::Site,
    shared::{HOMES, Shared, SiteRole},
    version_managers,
};
use crate::{
    error::{HostError, IoContext, Result},
    files,
    process::{Env, Spec},
    sandbox::{self, Confinement, Enforcement, Home, OwnSandbox, Policy, UserHome},
    store::Store,
};

/// The folder of all sites' temporary folders. No site can read another's.
pub(super) fn temp_folders() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("vs-{user}"));
    files::create_private(&folder)?;
    if folder.symlink_metadata().doing("find", &folder)?.uid() != user {
        return Err(HostError::refused(
            format!("{} belongs to another user", folder.display()),
            "set TMPDIR to another folder",
        ));
    }
    Ok(folder)
}

/// Points the tools that would write elsewhere at the site's own folders.
pub(super) fn adjust(site: &Site, env: &mut Env) {
    let Confinement::Landlock(_, home) = &site.confinement else { return };
    home.move_into(env);
    // It signs with the keys that are hidden.
    if !site.shared.sandbox.pass_env.iter().any(|name| name == "SSH_AUTH_SOCK") {
        env.remove(OsStr::new("SSH_AUTH_SOCK"));
    }
    sandbox::dotnet::adjust(&site.outline, site.root(), env);
    sandbox::java::adjust(&site.outline, site.root(), &home.root, &site.temp, env);
}

pub(super) fn of(
    shared: &Shared,
    name: &str,
    site_role: SiteRole,
    root: &Path,
    temp: &Path,
) -> Result<Confinement> {
    let role = match site_role {
        SiteRole::Generator => "generator",
        SiteRole::Checks => "checks",
        SiteRole::Reader => "readers",
    };
    let mut readable = version_managers::prepare(shared, name, root)?;
    readable.extend(shared.repo.has_private_objects().then(|| shared.repo.objects()));
    let plan = SandboxPlan {
        settings: &shared.sandbox,
        store: &shared.store,
        project: shared.repo.root(),
        private: shared.private_paths.iter().cloned().chain(temp.parent().map(Path::to_owned)).collect(),
        readable,
        caches: Path::new(&shared.repo.key()).join(role),
        home: shared.folder.join(HOMES).join(name),
    };
    plan.confine(&shared.enforcement, root, temp)
}

/// Confines a process that belongs to no run, so that it can write only in `writable` and in `scratch`,
/// which gets its HOME and TMPDIR.
pub fn confine_alone(
    spec: Spec,
    settings: &Sandbox,
    store: &Store,
    writable: &Path,
    scratch: &Path,
) -> Result<Spec> {
    let temp = scratch.join("tmp");
    files::create_private(&temp)?;
    let plan = SandboxPlan {
        settings,
        store,
        project: &spec.folder,
        private: crate::project_secrets::dotenv_files_around(".".as_ref()),
        readable: Vec::new(),
        caches: "no-run".into(),
        home: scratch.join("home"),
    };
    let confinement = plan.confine(&Enforcement::of(settings)?, writable, &temp)?;
    let is_unconfined = matches!(confinement, Confinement::None);
    let own_sandbox =
        is_unconfined.then(|| OwnSandbox::new(settings, &temp, vec![store.home().join("runs")]));
    let mut spec = Spec { confinement, own_sandbox, pass_env: settings.pass_env.clone(), ..spec }
        .with_var("TMPDIR", temp);
    if let Confinement::Landlock(_, home) = &spec.confinement {
        home.move_into(&mut spec.env);
        spec.env.remove(OsStr::new("SSH_AUTH_SOCK"));
    }
    Ok(spec)
}

/// What a sandbox is built from.
struct SandboxPlan<'a> {
    settings: &'a Sandbox,
    store: &'a Store,
    project: &'a Path,
    /// Hidden beside the credentials and the store.
    private: Vec<PathBuf>,
    /// What it needs from among the hidden folders, such as the run's own git objects.
    readable: Vec<PathBuf>,
    /// Within the store's caches.
    caches: PathBuf,
    home: PathBuf,
}

impl SandboxPlan<'_> {
    fn confine(self, enforcement: &Enforcement, root: &Path, temp: &Path) -> Result<Confinement> {
        let (settings, store) = (self.settings, self.store.home());
        match enforcement {
            Enforcement::Off | Enforcement::Unavailable => return Ok(Confinement::None),
            Enforcement::Wrapper => return Ok(sandbox::wrapper(&settings.wrapper, root, temp)),
            Enforcement::Landlock { .. } => {}
        }
        let user = UserHome::from_environment();
        let paths = |list: &[String]| -> Vec<PathBuf> { list.iter().map(|path| user.expand(path)).collect() };
        let (mut writable, readable) = (paths(&settings.write), paths(&settings.read));

        let mut hidden = user.credentials();
        hidden.extend(paths(&settings.hide));
        hidden.extend(self.private);
        hidden.extend(self.store.work_roots());
        hidden.extend(["runs", "caches"].map(|folder| store.join(folder)));
        if !self.project.starts_with(store) && !user.locate("").starts_with(store) {
            hidden.push(store.to_owned());
        }

        let caches = store.join("caches").join(self.caches);
        sandbox::seed_caches(&user, self.project, &caches)?;
        let lent = [&writable[..], &readable[..]].concat();
        let needed = vec![self.project.to_owned(), user.locate("")];
        let home = Home::open(self.home, user, &caches, &lent, self.project)?;
        let readable = readable.into_iter().chain(self.readable).collect();
        writable.extend([root.to_owned(), temp.to_owned(), home.root.clone(), caches]);
        Ok(Confinement::Landlock(Box::new(Policy { writable, readable, hidden, needed }), home))
    }
}
