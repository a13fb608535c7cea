//! Any agent that speaks the Agent Client Protocol: JSON-RPC on stdio, one message a line.

mod peer;
mod permissions;

use agent_client_protocol_schema::{
    ProtocolVersion,
    v1::{
        AGENT_METHOD_NAMES as METHODS, AgentCapabilities, Error, ErrorCode, Implementation,
        InitializeRequest, LoadSessionRequest, NewSessionRequest, PromptRequest,
        SessionConfigOptionCategory as Category, SetSessionConfigOptionRequest, StopReason,
    },
};
use serde_json::{Value, json};
use vouchsafe_core::{settings::AgentSettings, turn::TurnEnd, usage::Usage};

use self::{
    peer::Peer,
    permissions::{Dialect, Permissions},
};
use crate::{
    adapter::{Adapter, Call, Stop},
    fault::{self, ProviderError},
    json::Lenient,
    presets::Preset,
    program::{Program, Running},
    watch::Watch,
};

/// The protocol has dropped this method, but Gemini CLI has no other.
const SET_MODEL: &str = "session/set_model";

pub(crate) struct Acp {
    pub program: Program,
    pub settings: AgentSettings,
    pub preset: Option<&'static Preset>,
}

impl Adapter for Acp {
    fn attempt(&self, call: Call, watch: &mut Watch) -> Result<String, Stop> {
        let request = watch.request;
        let dialect = match self.preset.map(|preset| preset.name) {
            Some("gemini") => Dialect::Gemini,
            Some("opencode") => Dialect::Opencode,
            _ => Dialect::Plain,
        };
        let permissions = Permissions { dialect, role: request.role, servers: &self.settings.mcp_servers };
        let mut spec = self.program.spec(request);
        permissions.restrict(&mut spec);
        let mut peer = Peer::new(Running::start(&spec)?, call, permissions, watch);
        peer.must_report_cost = request.allowance.cost_usd.is_some() && self.settings.prices.is_none();

        let session = self.open_session(&mut peer, watch)?;
        peer.prompting = true;
        let prompt = PromptRequest::new(session, vec![call.message.into()]);
        let response = peer.ask(METHODS.session_prompt, prompt, watch)?;
        let message = peer.take_text(watch);
        peer.running.let_finish(watch);
        let response = response.map_err(|error| self.refusal(error))?;
        watch.used(self.with_tokens(peer.usage, &response, peer.used_tools()));
        match response["stopReason"].read() {
            Some(StopReason::EndTurn) => Ok(message),
            Some(StopReason::Cancelled) => Err(TurnEnd::Cancelled.into()),
            Some(StopReason::MaxTurnRequests) => Err(TurnEnd::TurnLimit.into()),
            _ => {
                Err(Stop::errored(format!("it stopped with the reason `{}`", response["stopReason"].text())))
            }
        }
    }
}

impl Acp {
    fn open_session(&self, peer: &mut Peer, watch: &mut Watch) -> Result<String, Stop> {
        let hello = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new("vouchsafe", env!("CARGO_PKG_VERSION")));
        let agent = peer.ask(METHODS.initialize, hello, watch)?.map_err(|error| self.refusal(error))?;
        let can: AgentCapabilities = agent["agentCapabilities"].read().unwrap_or_default();
        let folder = watch.request.surroundings.folder.clone();
        let opened = match peer.call.session {
            None => peer
                .ask(METHODS.session_new, NewSessionRequest::new(folder), watch)?
                .map_err(|error| self.refusal(error))?,
            Some(id) => {
                let method = match can.session_capabilities.resume {
                    Some(_) => METHODS.session_resume,
                    None if can.load_session => METHODS.session_load,
                    None => return Err(Stop::SessionUnusable("the agent cannot resume a session".into())),
                };
                // Both methods take these parameters.
                peer.ask(method, LoadSessionRequest::new(id.to_owned(), folder), watch)?
                    .map_err(|error| Stop::SessionUnusable(error.message))?
            }
        };
        let session = peer.call.session.unwrap_or(opened["sessionId"].text()).to_owned();
        watch.opened_session(&session);
        self.configure(&session, opened["configOptions"].items(), peer, watch)?;
        Ok(session)
    }

    fn configure(
        &self,
        session: &str,
        options: &[Value],
        peer: &mut Peer,
        watch: &mut Watch,
    ) -> Result<(), Stop> {
        let wanted = [
            ("model", Category::Model, &self.settings.model),
            ("effort", Category::ThoughtLevel, &self.settings.effort),
        ];
        for (key, category, value) in wanted {
            let Some(value) = value.as_deref() else { continue };
            let is_it = |option: &&Value| {
                option["category"].read().as_ref() == Some(&category) || option["id"] == key
            };
            let answer = match options.iter().find(is_it) {
                Some(option) => {
                    let id = option["id"].text().to_owned();
                    let params = SetSessionConfigOptionRequest::new(session.to_owned(), id, value);
                    peer.ask(METHODS.session_set_config_option, params, watch)?
                }
                None if category == Category::Model => {
                    peer.ask(SET_MODEL, json!({"sessionId": session, "modelId": value}), watch)?
                }
                None => {
                    let hint = "remove `effort` from its config";
                    return Err(fault::lasting("the agent has no setting for effort", hint).into());
                }
            };
            answer.map_err(|error| {
                let detail = format!("the agent refuses the {key} `{value}`: {}", error.message);
                fault::lasting(detail, format!("check the agent's `{key}`"))
            })?;
        }
        Ok(())
    }

    fn refusal(&self, error: Error) -> Stop {
        let data = error.data.unwrap_or_default();
        let mut refusal =
            ProviderError::from_message(&format!("{} {}", error.message, data["details"].text()));
        refusal.code = data.to_string();
        refusal.status = match error.code {
            ErrorCode::AuthRequired => Some(401),
            ErrorCode::Other(status @ 400..600) => Some(status as u16),
            _ => refusal.status,
        };
        refusal.into_stop(&format!("log in with {}, or set its provider's key", self.program.path.display()))
    }

    /// Tokens are not yet a stable part of the protocol, so each count is read by itself.
    fn with_tokens(&self, cost: Usage, response: &Value, used_tools: bool) -> Usage {
        let (usage, quota) = (&response["usage"], &response["_meta"]["quota"]["token_count"]);
        let sum = |keys: &[&str]| keys.iter().fold(0, |sum: u64, key| sum.saturating_add(usage[key].count()));
        let input_tokens =
            sum(&["inputTokens", "cachedReadTokens", "cachedWriteTokens"]).max(quota["input_tokens"].count());
        let output_tokens = sum(&["outputTokens", "thoughtTokens"]).max(quota["output_tokens"].count());
        let is_partial = used_tools && !self.preset.is_some_and(|preset| preset.counts_whole_turn);
        let tokens_unknown = is_partial || input_tokens == 0;
        Usage {
            input_tokens,
            cached_tokens: usage["cachedReadTokens"].count(),
            output_tokens,
            tokens_unknown,
            ..cost
        }
    }
}
