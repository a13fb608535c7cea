//! Takes a turn to its end through lost sessions, provider faults and usage limits.

use std::{fs, path::Path};

use jiff::Timestamp;
use serde_json::json;
use vouchsafe_core::{
    fault::{Cause, Fault},
    settings::{Limits, Prices},
    text::one_line,
    turn::{AgentInfo, Role, Turn, TurnEnd},
};
use vouchsafe_host::{error, files, log::Log, sandbox::Confinement};

use crate::{
    Agent, Observer, TurnRequest,
    adapter::{Adapter, Call, Stop},
    fault,
    lodging::Belongings,
    retries::Retries,
    set_aside::{self, AgentFiles},
    watch::Watch,
};

const MAX_NEW_SESSIONS: u32 = 2;
const MAX_NAMED_FILES: usize = 30;
const WAKE_FILE: &str = "retry-now";

/// Cuts short the wait of any turn whose [`TurnRequest::sessions`] lies in `folder`, from any process.
pub fn retry_now(folder: &Path) -> error::Result<()> {
    files::replace(&folder.join(WAKE_FILE), Timestamp::now().to_string())
}

fn latest_wake_call(sessions: &Path) -> Option<Vec<u8>> {
    sessions.ancestors().find_map(|folder| fs::read(folder.join(WAKE_FILE)).ok())
}

pub(crate) struct Driver {
    pub info: AgentInfo,
    pub adapter: Box<dyn Adapter>,
    pub prices: Option<Prices>,
    pub limits: Limits,
    pub belongings: Option<&'static Belongings>,
    /// More paths that the agent may write.
    pub state: Vec<String>,
}

impl Agent for Driver {
    fn info(&self) -> &AgentInfo {
        &self.info
    }

    fn take_turn(&self, request: &TurnRequest, observer: Observer) -> Turn {
        let mut surroundings = request.surroundings.clone();
        let log = self
            .lend(&mut surroundings.confinement, &request.scratch)
            .and_then(|()| Log::append_to(&request.log, request.secrets.clone()));
        if request.role == Role::Planner && self.belongings.is_some() {
            surroundings.confinement.make_read_only(&surroundings.folder);
        }
        let request = &TurnRequest { surroundings: &surroundings, ..request.clone() };
        let log = match log {
            Ok(log) => log,
            Err(error) => {
                return Turn { end: TurnEnd::Fault { fault: fault::of_machine(error) }, ..Turn::default() };
            }
        };
        let mut watch = Watch::new(request, observer, log, self.prices);
        let (end, message) = match self.attempt_until_done(request, &mut watch) {
            Ok(message) => (TurnEnd::Completed, message),
            Err(end) => (end, String::new()),
        };
        watch.finish(end, message, self.adapter.shows_commands())
    }
}

impl Driver {
    /// Opens to the agent its scratch folder, its login and the state that its config names.
    fn lend(&self, confinement: &mut Confinement, scratch: &Path) -> error::Result<()> {
        files::create_private(scratch)?;
        let Confinement::Landlock(policy, home) = confinement else { return Ok(()) };
        let state: Vec<_> = self.state.iter().map(|path| home.user.expand(path)).collect();
        state
            .iter()
            .filter_map(|real| home.user.usual_place(real))
            .try_for_each(|usual| home.link(&usual))?;
        for real in
            state.into_iter().chain(self.belongings.map(|belongings| home.user.locate(belongings.login)))
        {
            policy.readable.push(real.clone());
            policy.writable.push(real);
        }
        // The agent may have made its scratch folder a link, and a rule on a link is a rule on its target.
        if !policy.writable.iter().any(|folder| scratch.starts_with(folder)) {
            policy.writable.push(scratch.to_owned());
        }
        Ok(())
    }

    /// One attempt, with the agent's settings and login in the sandbox's home folder.
    fn attempt_lodged(&self, call: Call, watch: &mut Watch) -> Result<String, Stop> {
        let (Some(belongings), Confinement::Landlock(_, home)) =
            (self.belongings, &watch.request.surroundings.confinement)
        else {
            return self.attempt(call, watch);
        };
        belongings.move_in(home).map_err(fault::of_machine)?;
        let result = self.attempt(call, watch);
        belongings.move_out(home).map_err(fault::of_machine)?;
        result
    }

    /// One attempt, during which nothing that a generator planted is loaded.
    fn attempt(&self, call: Call, watch: &mut Watch) -> Result<String, Stop> {
        let request = watch.request;
        let trusted = (request.role == Role::Generator).then(|| request.sessions.join("base-agent-files"));
        let files = AgentFiles { root: &request.surroundings.folder, trusted };
        let failed = |error| {
            fault::of_machine(format!("cannot set agents' files aside in {}: {error}", files.root.display()))
        };
        files.remember().map_err(failed)?;
        if self.adapter.ignores_project_config(request.role) {
            return self.adapter.attempt(call, watch);
        }
        let paths = files.set_aside().map_err(failed)?;
        if paths.is_empty() {
            return self.adapter.attempt(call, watch);
        }
        let paths: Vec<_> =
            paths.iter().take(MAX_NAMED_FILES).map(|path| one_line(&path.to_string_lossy(), 200)).collect();
        let result = request
            .render("set-aside", &json!({"paths": paths, "suffix": set_aside::SUFFIX}))
            .map_err(Stop::from)
            .and_then(|note| {
                self.adapter.attempt(Call { message: &format!("{}\n{note}", call.message), ..call }, watch)
            });
        files.put_back().map_err(failed)?;
        result
    }

    fn attempt_until_done(&self, request: &TurnRequest, watch: &mut Watch) -> Result<String, TurnEnd> {
        let (mut session, mut message) = match request.resume {
            Some((session, message)) => (Some(session.to_owned()), message),
            None => (None, request.prompt),
        };
        let mut retries = Retries::new(&self.limits);
        let mut new_sessions = 0;
        loop {
            watch.check()?;
            let result = self.attempt_lodged(Call { session: session.as_deref(), message }, watch);
            let progressed = watch.end_attempt();
            let (fault, wants_new_session) = match result {
                Ok(message) => return Ok(message),
                Err(Stop::SessionUnusable(why)) => {
                    watch.forget_session();
                    (fault::of(Cause::TooLarge, why), session.is_some() || progressed)
                }
                Err(Stop::End(TurnEnd::Fault { fault })) => {
                    // The provider may object to the session's history, and every `resume` would send that again.
                    let is_history_refused =
                        fault.cause == Cause::Refused && session.is_some() && !progressed;
                    (fault, is_history_refused)
                }
                Err(Stop::Doubtful(fault)) if retries.allows_doubtful(progressed) => (fault, false),
                Err(Stop::Doubtful(fault)) => return Err(TurnEnd::Fault { fault }),
                Err(Stop::End(end)) => return Err(end),
            };
            if wants_new_session && new_sessions < MAX_NEW_SESSIONS {
                watch.notice(&format!("starting a new session: {}", fault.detail));
                watch.forget_session();
                new_sessions += 1;
                (session, message) = (None, request.prompt);
                continue;
            }
            let delay = retries.delay_after(&fault, progressed, watch.time_allowed());
            tracing::debug!(cause = ?fault.cause, progressed, ?delay, "an attempt ended in a fault");
            let Some(delay) = delay else { return Err(TurnEnd::Fault { fault: with_reset_time(fault) }) };
            let earlier_call = latest_wake_call(&request.sessions);
            watch.pause(delay, &fault.detail, || latest_wake_call(&request.sessions) != earlier_call)?;
            if progressed && let Some(id) = watch.session() {
                session = Some(id.to_owned());
                message = request.assets.get("prompts/agent/go-on.md").unwrap_or(message);
            }
        }
    }
}

fn with_reset_time(mut fault: Fault) -> Fault {
    if let (Cause::UsageLimit, Some(at)) = (fault.cause, fault.retry_at) {
        fault.detail += &format!(" (it resets at {at:.0})");
    }
    fault
}
