//! What one request asks of a model, before it is put in the form of either API.

use async_openai::types::chat::FunctionObject;
use serde_json::Value;
use vouchsafe_core::settings::AgentSettings;

use super::{address::Address, history::History};

pub(super) struct Request<'a> {
    pub address: &'a Address,
    pub settings: &'a AgentSettings,
    pub model: &'a str,
    pub session: &'a str,
    pub history: &'a History,
    pub tools: Vec<FunctionObject>,
    /// The JSON Schema that the reply is held to.
    pub schema: Option<&'a Value>,
    /// The options that this server does not take.
    pub refused: &'a [&'static str],
}

impl Request<'_> {
    pub fn may_send(&self, option: &str) -> bool {
        !self.refused.contains(&option)
    }

    /// Most providers cache a prompt by themselves. Claude does only when asked, and so does Qwen on OpenRouter.
    pub fn asks_for_caching(&self) -> bool {
        let model = self.model.to_lowercase();
        let must_ask = model.contains("claude")
            || model.contains("anthropic")
            || (model.starts_with("qwen/") && self.address.host().ends_with("openrouter.ai"));
        must_ask && !self.address.is_anthropic() && self.may_send("cache_control")
    }
}
