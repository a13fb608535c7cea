//! Takes a turn to its end through lost sessions, provider faults and usage limits.

use std::{fs, path::Path};

use jiff::Timestamp;
use serde_json::json;
use vouchsafe_core::{
    fault::{Cause, Fault},
    settings::{AgentSettings, Limits},
    text::one_line,
    turn::{AgentInfo, Role, Turn, TurnEnd},
};
use vouchsafe_host::{error, files, log::Log};

use crate::{
    Agent, Observer, TurnRequest,
    access::Access,
    adapter::{Adapter, Call, Stop},
    fault,
    keys::Keys,
    presets::KnownProgram,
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
    pub keys: Keys,
    pub limits: Limits,
    pub settings: AgentSettings,
    pub program: Option<KnownProgram>,
}

impl Agent for Driver {
    fn info(&self) -> &AgentInfo {
        &self.info
    }

    fn take_turn(&self, request: &TurnRequest, observer: Observer) -> Turn {
        let prepared = Access::grant(request, &self.settings, self.program.as_ref())
            .and_then(|access| Ok((access, Log::append_to(&request.log, request.secrets.clone())?)));
        let (mut access, log) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                return Turn { end: TurnEnd::Fault { fault: fault::of_machine(error) }, ..Turn::default() };
            }
        };
        self.keys.withhold(&mut access.surroundings);
        let request = &TurnRequest { surroundings: &access.surroundings, ..request.clone() };
        let mut watch = Watch::new(request, observer, log, self.settings.prices);
        let (end, message) = match self.attempt_until_done(request, &access, &mut watch) {
            Ok(message) => (TurnEnd::Completed, message),
            Err(end) => (end, String::new()),
        };
        watch.finish(end, message, self.adapter.shows_commands())
    }
}

impl Driver {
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

    fn attempt_until_done(
        &self,
        request: &TurnRequest,
        access: &Access,
        watch: &mut Watch,
    ) -> Result<String, TurnEnd> {
        let (mut session, mut message) = match request.resume {
            Some((session, message)) => (Some(session.to_owned()), message),
            None => (None, request.prompt),
        };
        let mut retries = Retries::new(&self.limits);
        let mut new_sessions = 0;
        loop {
            watch.check()?;
            let call = Call { session: session.as_deref(), message };
            let result = access.during(request.cancel, || self.attempt(call, watch));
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
