//! Our own small agent, for any server that speaks OpenAI's Responses API or its chat completions.

mod address;
mod body;
mod chat;
mod conversation;
mod endpoint;
mod file_tools;
mod history;
mod reply;
mod request;
mod responses;
mod shell;
mod tools;
mod truncation;

use serde_json::json;
use vouchsafe_core::{settings::AgentSettings, turn::Role, usage::Usage};

use self::{
    conversation::{Conversation, Learned},
    endpoint::Endpoint,
    history::History,
    tools::Toolbox,
};
use crate::{
    OpenError,
    adapter::{Adapter, Call},
    fault::Stop,
    sessions,
    watch::Watch,
};

const DEFAULT_WINDOW: u64 = 128_000;

pub(crate) struct Openai {
    endpoint: Endpoint,
    settings: AgentSettings,
}

impl Openai {
    pub fn new(name: &str, settings: AgentSettings) -> Result<Self, OpenError> {
        Ok(Self { endpoint: Endpoint::new(name, &settings)?, settings })
    }
}

impl Adapter for Openai {
    fn attempt(&self, call: Call, watch: &mut Watch) -> Result<String, Stop> {
        let request = watch.request;
        let toolbox = Toolbox::new(request)?;
        let (id, mut history) = match call.session {
            Some(id) => {
                let history = sessions::load(request, id);
                (id.to_owned(), history.ok_or_else(|| Stop::SessionUnusable("its history is gone".into()))?)
            }
            None => {
                let values = json!({"role": request.role, "tools": toolbox.signatures()});
                let system = request.render("system", &values)?;
                let window = self.settings.context_window.unwrap_or(DEFAULT_WINDOW);
                (format!("{:016x}", fastrand::u64(..)), History::new(system, window))
            }
        };
        history.instruct(call.message);
        let connection = self.endpoint.connect()?;
        if call.session.is_none() {
            history.show_images(toolbox.images_of_the_prompt());
            if connection.address().is_anthropic() {
                watch.notice(
                    "Anthropic's compatibility endpoint caches no prompt, so every step costs the full price; \
                     an agent of the kind `claude` takes the same key, and does cache",
                );
            }
        }
        watch.opened_session(&id);
        let model = match &self.settings.model {
            Some(model) => model.clone(),
            None => connection.default_model(watch)?,
        };
        let (usage, server) = (Usage::default(), Learned::default());
        Conversation { settings: &self.settings, connection, model, toolbox, id, history, usage, server }
            .run(watch)
    }

    fn ignores_project_config(&self, _: Role) -> bool {
        true
    }
}
