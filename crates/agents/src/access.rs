//! What an agent is given of the user's for a turn: its settings, its login and the state that its config names.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use vouchsafe_core::{settings::AgentSettings, turn::Role};
use vouchsafe_host::{
    cancel::Cancel,
    error::{IoContext, Result},
    files,
    pinned_file::PinnedFile,
    process::Spec,
    sandbox::{Confinement, Home, UserHome},
};

use crate::{
    TurnRequest,
    fault::{self, Stop},
    login::{
        account::{Account, Moves, REDIRECTED_VARIABLES, Redirect},
        loan::Loan,
    },
    presets::KnownProgram,
};

/// The access of one turn.
pub(crate) struct Access<'a> {
    /// The request's surroundings, as the agent gets them.
    pub surroundings: Spec,
    program: Option<&'a KnownProgram>,
    account: Account,
    /// The private home folder that holds the agent's settings and its copy of the login.
    home: Option<Home>,
}

impl<'a> Access<'a> {
    pub fn grant(
        request: &TurnRequest,
        agent: &AgentSettings,
        program: Option<&'a KnownProgram>,
    ) -> Result<Self> {
        files::create_private(&request.scratch)?;
        let mut account = program.map(|program| program.account(request.role)).unwrap_or_default();
        let mut surroundings = request.surroundings.clone();
        let moved_by_agent = |variable: &str| {
            agent.env.get(variable).filter(|_| REDIRECTED_VARIABLES.contains(&variable)).map(Path::new)
        };
        for variable in REDIRECTED_VARIABLES {
            if let Some(folder) = moved_by_agent(variable) {
                surroundings = surroundings.with_var(variable, folder);
            }
        }
        // A relative path means a folder in the worktree, which holds no login of the user's.
        account.redirect.take_if(|redirect| moved_by_agent(redirect.variable).is_some_and(Path::is_relative));
        open_sandbox(&mut surroundings.confinement, &request.scratch, &agent.state, &account)?;
        if request.role == Role::Planner && program.is_some() {
            surroundings.confinement.make_read_only(&surroundings.folder);
        }
        surroundings.env.retain(|name, _| account.withheld.is_none_or(|withheld| name != withheld));

        let private = |root: PathBuf| Some(Home::bare(root, UserHome::from_environment()));
        let mut home = match (&surroundings.confinement, account.redirect.map(|redirect| redirect.moves)) {
            (Confinement::Landlock(_, home), _) => Some(home.clone()),
            (_, Some(Moves::LoginOnly)) => private(request.scratch.join("login")),
            // Its sessions are kept there too, so it must last as long as the run. A wrapper could not see it.
            (Confinement::None, Some(_)) => private(request.sessions.join("home")),
            _ => None,
        };
        if let (Some(home), Some(redirect)) = (&mut home, account.redirect) {
            files::create_private(&home.root)?;
            if let Some(real) = moved_by_agent(redirect.variable) {
                home.user.move_folder(redirect.folder, real);
            }
            if redirect.moves == Moves::OtherProgramsToo && !is_sandboxed(&surroundings) {
                surroundings = restoring_in_shell(surroundings, redirect.variable, home)?;
            }
            surroundings = surroundings.with_var(redirect.variable, home.root.join(redirect.folder));
        }
        Ok(Self { surroundings, program, account, home })
    }

    /// Runs one attempt with the agent's settings and login in place.
    pub fn during(
        &self,
        cancel: &Cancel,
        attempt: impl FnOnce() -> Result<String, Stop>,
    ) -> Result<String, Stop> {
        let copy = self.fill_home().map_err(fault::of_machine)?;
        let result = match &self.account.store {
            Some(store) => Loan { store, renewal: self.account.renewal(), copy }.during(cancel, attempt),
            None => attempt(),
        };
        if let (Some(program), Some(home)) = (self.program, &self.home)
            && let Err(error) = program.preset.home_files.remove_copies(home)
        {
            tracing::debug!(%error, "the copies of the agent's files could not be removed");
        }
        result
    }

    /// Returns the place for the copy of the login.
    fn fill_home(&self) -> Result<Option<PinnedFile>> {
        let (Some(program), Some(home)) = (self.program, &self.home) else { return Ok(None) };
        // Outside the sandbox, the program finds whatever was not redirected in the user's own home folder.
        match self.account.redirect.filter(|_| !is_sandboxed(&self.surroundings)) {
            Some(Redirect { moves: Moves::LoginOnly, .. }) => {}
            Some(Redirect { moves: Moves::OtherProgramsToo, folder, .. }) => {
                for real in files::entries(&home.user.locate(folder)) {
                    let name = real.file_name().unwrap_or_default();
                    if name != program.preset.name {
                        home.link(&Path::new(folder).join(name))?;
                    }
                }
            }
            _ => program.preset.home_files.install(home)?,
        }
        self.account.linked.iter().try_for_each(|usual| home.link(usual))?;
        if let Some((usual, contents)) = &self.account.rewritten {
            files::replace(&home.clear(Path::new(usual))?, contents)?;
        }
        let Some(store) = &self.account.store else { return Ok(None) };
        home.clear(&store.usual_file)?;
        PinnedFile::at(&home.root, &store.usual_file).map(Some)
    }
}

fn is_sandboxed(surroundings: &Spec) -> bool {
    matches!(surroundings.confinement, Confinement::Landlock(..))
}

/// Gives the agent a `SHELL` that puts `variable` back, so that the commands it runs see what the checks see.
fn restoring_in_shell(surroundings: Spec, variable: &str, home: &Home) -> Result<Spec> {
    let quoted = |value: &OsStr| shlex::try_quote(&value.to_string_lossy()).unwrap_or_default().into_owned();
    let restore = match surroundings.var(variable) {
        Some(value) => format!("export {variable}={}", quoted(value)),
        None => format!("unset {variable}"),
    };
    // Agents run their commands only in a shell like these, and tell its kind by its name.
    let is_usable =
        |shell: &&OsStr| ["bash", "zsh", "sh"].iter().any(|name| Path::new(shell).ends_with(name));
    let shell = surroundings.var("SHELL").filter(is_usable).unwrap_or(OsStr::new("/bin/bash"));
    let script = home.root.join(Path::new(shell).file_name().unwrap_or_default());
    files::replace(
        &script,
        format!("#!/bin/sh\n{restore}\nexport SHELL={}\nexec \"$SHELL\" \"$@\"\n", quoted(shell)),
    )?;
    fs::set_permissions(&script, Permissions::from_mode(0o700)).doing("write", &script)?;
    Ok(surroundings.with_var("SHELL", script))
}

/// Opens to the agent its scratch folder, its cloud's credentials and the `state` that its config names.
fn open_sandbox(
    confinement: &mut Confinement,
    scratch: &Path,
    state: &[String],
    account: &Account,
) -> Result<()> {
    let Confinement::Landlock(policy, home) = confinement else { return Ok(()) };
    for real in state.iter().map(|path| home.user.expand(path)) {
        if let Some(usual) = home.user.usual_place(&real) {
            home.link(&usual)?;
        }
        policy.readable.push(real.clone());
        policy.writable.push(real);
    }
    if let Some(cloud) = account.cloud {
        tracing::debug!(?cloud, "letting the agent read its cloud's credentials");
        for usual in cloud.readable() {
            home.link(Path::new(usual))?;
            policy.readable.push(home.user.locate(usual));
        }
        policy.writable.extend(cloud.writable().iter().map(|usual| home.user.locate(usual)));
    }
    // The agent may have made its scratch folder a link, and a rule on a link is a rule on its target.
    if !policy.writable.iter().any(|folder| scratch.starts_with(folder)) {
        policy.writable.push(scratch.to_owned());
    }
    Ok(())
}
