//! What an agent is given of the user's for a turn: its settings, its login and the state that its config names.

use std::path::{Path, PathBuf};

use vouchsafe_core::{settings::AgentSettings, turn::Role};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    files,
    pinned_file::PinnedFile,
    process::Spec,
    sandbox::{Confinement, Home, UserHome},
};

use crate::{
    TurnRequest,
    fault::{self, Stop},
    login::{
        account::{Account, Redirect},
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
        let account = program.map(|program| program.account(request.role)).unwrap_or_default();
        let mut surroundings = request.surroundings.clone();
        open_sandbox(&mut surroundings.confinement, &request.scratch, &agent.state, &account)?;
        if request.role == Role::Planner && program.is_some() {
            surroundings.confinement.make_read_only(&surroundings.folder);
        }
        surroundings.env.retain(|name, _| account.withheld.is_none_or(|withheld| name != withheld));

        let private = |root: PathBuf| Some(Home::bare(root, UserHome::from_environment()));
        let home = match (&surroundings.confinement, account.redirect) {
            (Confinement::Landlock(_, home), _) => Some(home.clone()),
            (_, Redirect::LoginFolder(_)) if account.renewal.is_some() => {
                private(request.scratch.join("login"))
            }
            // Its sessions are kept there too, so it must last as long as the run. A wrapper could not see it.
            (Confinement::None, Redirect::WholeFolder(_)) => private(request.sessions.join("home")),
            _ => None,
        };
        if let (
            Some(home),
            Some(program),
            Redirect::LoginFolder(variable) | Redirect::WholeFolder(variable),
        ) = (&home, program, account.redirect)
        {
            files::create_private(&home.root)?;
            surroundings = surroundings.with_var(variable, home.root.join(program.preset.home_files.folder));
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
        match &self.account.store {
            Some(store) => Loan { store, renewal: self.account.renewal(), copy }.during(cancel, attempt),
            None => attempt(),
        }
    }

    /// Returns the place for the copy of the login.
    fn fill_home(&self) -> Result<Option<PinnedFile>> {
        let (Some(program), Some(home)) = (self.program, &self.home) else { return Ok(None) };
        let is_for_login_alone = matches!(self.account.redirect, Redirect::LoginFolder(_))
            && !matches!(self.surroundings.confinement, Confinement::Landlock(..));
        if !is_for_login_alone {
            program.preset.home_files.install(home)?;
        }
        self.account.linked.iter().try_for_each(|usual| home.link(usual))?;
        if let Some((usual, contents)) = &self.account.rewritten {
            files::replace(&home.clear(Path::new(usual))?, contents)?;
        }
        let Some(store) = &self.account.store else { return Ok(None) };
        let usual = Path::new(store.format.usual_file);
        home.clear(usual)?;
        PinnedFile::at(&home.root, usual).map(Some)
    }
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
