//! Our own small agent, for any server that speaks OpenAI's chat completions.

mod endpoint;
mod file_tools;
mod history;
mod reply;
mod shell;
mod tools;

use async_openai::types::chat::{
    ChatCompletionStreamOptions, CreateChatCompletionRequest, ResponseFormat, ResponseFormatJsonSchema,
};
use serde_json::{Value, json};
use vouchsafe_core::{
    settings::AgentSettings,
    turn::{Role, TurnEnd},
    usage::Usage,
};

use self::{
    endpoint::{Connection, Endpoint, Failure},
    history::History,
    reply::Reply,
    tools::Toolbox,
};
use crate::{
    OpenError,
    adapter::{Adapter, Call, Stop},
    sessions,
    watch::Watch,
};

const DEFAULT_STEPS: u32 = 200;
const DEFAULT_WINDOW: u64 = 128_000;
/// How often in one turn the model is asked again after a reply that was empty or cut short.
const MAX_NUDGES: u32 = 2;
/// Options that we can do without, when a server's error names them.
const OPTIONAL: [&str; 3] = ["stream_options", "response_format", "stream"];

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
        let toolbox = Toolbox::new(request, self.settings.api_key_env.as_deref())?;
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
        if call.session.is_none() {
            history.show_images(toolbox.images_of_the_prompt());
        }
        watch.opened_session(&id);
        let connection = self.endpoint.connect()?;
        let model = match &self.settings.model {
            Some(model) => model.clone(),
            None => connection.default_model(watch)?,
        };
        let (usage, refused) = (Usage::default(), Vec::new());
        Conversation { settings: &self.settings, connection, model, toolbox, id, history, usage, refused }
            .run(watch)
    }

    fn ignores_project_config(&self, _: Role) -> bool {
        true
    }
}

struct Conversation<'a> {
    settings: &'a AgentSettings,
    connection: Connection<'a>,
    model: String,
    toolbox: Toolbox<'a>,
    id: String,
    history: History,
    usage: Usage,
    /// The options that this server does not take.
    refused: Vec<&'static str>,
}

impl Conversation<'_> {
    fn run(mut self, watch: &mut Watch) -> Result<String, Stop> {
        let request = watch.request;
        let (mut nudges, mut schema) = (0, None);
        for _ in 0..self.settings.max_steps.unwrap_or(DEFAULT_STEPS) {
            let reply = self.ask(schema, watch)?;
            watch.said(&reply.text);
            self.history.add_reply(&reply);
            self.toolbox.output_bytes = self.history.room_for_output();
            for call in &reply.calls {
                watch.check()?;
                self.history.add_result(call, self.toolbox.run(call, watch)?);
            }
            self.history.show_images(self.toolbox.take_images());
            sessions::save(request, &self.id, &self.history)?;
            if !reply.calls.is_empty() {
                continue;
            }
            let is_whole = !reply.cut_short && !reply.text.trim().is_empty();
            if request.reply_schema.is_some() && schema.is_none() && !(is_whole && reply.holds_an_object()) {
                // Servers that hold a model to a schema let it call no tool, so the schema comes only now.
                schema = request.reply_schema;
            } else if is_whole || schema.is_some() || nudges == MAX_NUDGES {
                return Ok(reply.text);
            } else {
                nudges += 1;
            }
            let values = json!({"cut_short": reply.cut_short, "wants_json": schema.is_some()});
            self.history.nudge(&request.render("again", &values)?);
        }
        Err(TurnEnd::TurnLimit.into())
    }

    /// One reply, after as many requests as it takes to fit what the server accepts.
    fn ask(&mut self, schema: Option<&Value>, watch: &mut Watch) -> Result<Reply, Stop> {
        self.history.fit();
        loop {
            watch.check()?;
            let body = self.body(schema);
            let error = match self.connection.complete(&body, watch) {
                Ok(reply) => {
                    watch.served_by(&reply.model);
                    self.usage = self.usage + reply.usage_or_at_least(self.history.bytes());
                    watch.used(self.usage);
                    return Ok(reply);
                }
                Err(Failure::Stop(stop)) => return Err(stop),
                Err(Failure::Provider(error)) => error,
            };
            if matches!(error.status, Some(400 | 422)) {
                let named = OPTIONAL
                    .into_iter()
                    .find(|option| body.get(option).is_some() && error.mentions(&[option]));
                if let Some(option) = named.or(body.get("response_format").map(|_| "response_format")) {
                    self.refused.push(option);
                    continue;
                }
            }
            if error.mentions(&["image"]) && self.history.drop_images() {
                continue;
            }
            match self.connection.stop_for(error) {
                Stop::SessionUnusable(_) if self.history.shrink() => {
                    watch.notice("the context is full: leaving out old steps")
                }
                stop => return Err(stop),
            }
        }
    }

    fn body(&self, schema: Option<&Value>) -> Value {
        let options = CreateChatCompletionRequest {
            model: self.model.clone(),
            stream: Some(true),
            stream_options: Some(ChatCompletionStreamOptions {
                include_usage: Some(true),
                include_obfuscation: None,
            }),
            tools: schema.is_none().then(|| self.toolbox.definitions()),
            response_format: schema.map(|schema| ResponseFormat::JsonSchema {
                json_schema: ResponseFormatJsonSchema {
                    name: "reply".into(),
                    schema: schema.clone(),
                    ..Default::default()
                },
            }),
            ..CreateChatCompletionRequest::default()
        };
        // The rest does not fit the library's types: providers add fields to messages, and levels of effort.
        let mut body = json!(options);
        body["messages"] = self.history.messages();
        if let Some(effort) = &self.settings.effort {
            body["reasoning_effort"] = effort.as_str().into();
        }
        if let Some(max) = self.settings.max_output_tokens {
            body[self.connection.output_limit_option()] = max.into();
        }
        if let Some(body) = body.as_object_mut() {
            body.retain(|option, _| !self.refused.iter().any(|refused| option.starts_with(refused)));
        }
        body
    }
}
