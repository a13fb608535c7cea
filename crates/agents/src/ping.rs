//! One tiny call, which shows whether an agent's login and model really work.

use std::{path::Path, sync::Arc, time::Duration};

use vouchsafe_core::{
    frozen::Assets,
    settings::Settings,
    span::Span,
    turn::{Role, Turn},
};
use vouchsafe_host::{cancel::Cancel, process::Spec, secrets::Secrets};

use crate::{Allowance, OpenError, TurnRequest, catalog::open};

const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_WAIT: Span = Span(Duration::from_secs(5));

pub struct Ping<'a> {
    pub settings: &'a Settings,
    pub assets: &'a Assets,
    pub secrets: Arc<Secrets>,
    pub surroundings: &'a Spec,
    pub scratch: &'a Path,
    /// The folder for its log and its session.
    pub logs: &'a Path,
    pub cancel: &'a Cancel,
}

impl Ping<'_> {
    /// The agent answers as the planner, which can change nothing.
    pub fn send(&self, name: &str) -> Result<Turn, OpenError> {
        let mut settings = self.settings.clone();
        (settings.limits.retries, settings.limits.max_wait) = (1, LONGEST_WAIT);
        let request = TurnRequest {
            role: Role::Planner,
            cycle: 1,
            prompt: self.assets.get("prompts/agent/ping.md").unwrap_or_default(),
            resume: None,
            surroundings: self.surroundings,
            scratch: self.scratch.to_owned(),
            sessions: self.logs.join("sessions"),
            log: self.logs.join("login.log"),
            secrets: self.secrets.clone(),
            assets: self.assets,
            timeout: TIMEOUT,
            idle_timeout: TIMEOUT,
            allowance: Allowance::default(),
            cancel: self.cancel,
            images: &[],
            rows: &[],
            reply_schema: None,
        };
        Ok(open(name, &settings)?.take_turn(&request, &mut |_| {}))
    }
}
