//! The agent's loop: ask the model, run its tool calls, and repeat until it has none.

use serde_json::{Value, json};
use vouchsafe_core::{fault::Cause, settings::AgentSettings, turn::TurnEnd, usage::Usage};

use super::{
    address::Api,
    body::Failure,
    chat,
    endpoint::Connection,
    history::History,
    reply::Reply,
    request::Request,
    responses,
    tools::Toolbox,
    truncation::{TokenCounts, Verdict},
};
use crate::{
    fault::{self, ProviderError, Stop},
    sessions,
    watch::Watch,
};

const DEFAULT_STEPS: u32 = 200;
/// How often in one turn the model is asked again after a reply that was empty or cut short.
const MAX_NUDGES: u32 = 2;
/// The name under which a refused schema is remembered, whichever API refused it.
const SCHEMA: &str = "response_format";
/// A server says one of these when the model is served by the other API. The last two are Azure's.
const WRONG_API: &[&str] =
    &["/responses", "responses api", "operationnotsupported", "operation is unsupported"];
/// A server says one of these when it objects to the reasoning that was sent back, or misses some.
const BAD_REASONING: &[&str] = &[
    "reasoning_content",
    "reasoning_details",
    "'reasoning'",
    ".reasoning",
    "encrypted",
    "signature",
    "item with id",
];

pub(super) struct Conversation<'a> {
    pub settings: &'a AgentSettings,
    pub connection: Connection<'a>,
    pub model: String,
    pub toolbox: Toolbox<'a>,
    pub id: String,
    pub history: History,
    pub usage: Usage,
    pub server: Learned,
}

/// What an attempt has found out about the server.
#[derive(Default)]
pub(super) struct Learned {
    switched_api: bool,
    refused_options: Vec<&'static str>,
    wants_reasoning_everywhere: bool,
    refusals_of_reasoning: u32,
    counts: TokenCounts,
    has_unclear_counts: bool,
}

impl Conversation<'_> {
    pub fn run(mut self, watch: &mut Watch) -> Result<String, Stop> {
        let request = watch.request;
        let (mut nudges, mut schema) = (0, None);
        for _ in 0..self.settings.max_steps.unwrap_or(DEFAULT_STEPS) {
            let reply = self.ask(schema, watch)?;
            watch.said(reply.text());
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
            let is_whole = !reply.cut_short && !reply.text().is_empty();
            if request.reply_schema.is_some() && schema.is_none() && !(is_whole && reply.holds_an_object()) {
                // Servers that hold a model to a schema let it call no tool, so the schema comes only now.
                schema = request.reply_schema;
            } else if is_whole || schema.is_some() || nudges == MAX_NUDGES {
                return Ok(reply.text().to_owned());
            } else {
                nudges += 1;
            }
            let values = json!({"cut_short": reply.cut_short, "wants_json": schema.is_some()});
            self.history.nudge(&request.render("again", &values)?);
        }
        Err(TurnEnd::TurnLimit.into())
    }

    /// Gets one reply, after as many requests as it takes to fit what the server accepts.
    fn ask(&mut self, schema: Option<&Value>, watch: &mut Watch) -> Result<Reply, Stop> {
        // Servers may leave earlier reasoning out of their count once a user has spoken.
        if self.history.fit() || !self.history.ends_in_a_result() {
            self.server.counts.restart();
        }
        loop {
            watch.check()?;
            match self.send(schema, watch) {
                Ok(reply) => {
                    watch.served_by(&reply.model);
                    self.usage = self.usage + reply.usage_or_at_least(self.history.bytes());
                    watch.used(self.usage);
                    if reply.filtered {
                        return Err(fault::of(
                            Cause::Refused,
                            "the provider's content filter ended the reply",
                        )
                        .into());
                    }
                    if self.was_read_whole(&reply, watch)? {
                        return Ok(reply);
                    }
                }
                Err(Failure::Stop(stop)) => return Err(stop),
                Err(Failure::Provider(error)) if self.adapt_to(&error, schema.is_some(), watch) => {
                    tracing::debug!(status = ?error.status, code = error.code, "asking again in another form");
                }
                Err(Failure::Provider(error)) => return Err(self.connection.stop_for(error)),
            }
            self.server.counts.restart();
        }
    }

    fn api(&self) -> Api {
        let first = self.connection.address().first_api();
        if self.server.switched_api { first.other() } else { first }
    }

    fn request<'a>(&'a self, schema: Option<&'a Value>) -> Request<'a> {
        let (address, refused) = (self.connection.address(), &self.server.refused_options);
        Request {
            address,
            settings: self.settings,
            // Azure takes the deployment's name as the model, except in a URL that has it already.
            model: address.deployment().filter(|_| self.api() == Api::Responses).unwrap_or(&self.model),
            session: &self.id,
            history: &self.history,
            tools: if schema.is_some() { Vec::new() } else { self.toolbox.definitions() },
            schema: schema.filter(|_| !refused.contains(&SCHEMA)),
            refused,
        }
    }

    fn send(&mut self, schema: Option<&Value>, watch: &mut Watch) -> Result<Reply, Failure> {
        // One refusal may be about old reasoning alone. After two, the server takes none.
        if self.server.refusals_of_reasoning >= 2 {
            self.history.drop_reasoning();
        } else if self.server.wants_reasoning_everywhere {
            self.history.fill_in_reasoning();
        }
        let (api, request) = (self.api(), self.request(schema));
        match api {
            Api::Chat => chat::read(&self.connection.post(api, &chat::body(&request), watch)?),
            Api::Responses => {
                responses::read(&self.connection.post(api, &responses::body(&request), watch)?)
            }
        }
    }

    /// Changes the next request so that it may avoid the error. Returns false when nothing is left to change.
    fn adapt_to(&mut self, error: &ProviderError, has_schema: bool, watch: &mut Watch) -> bool {
        if error.mentions(&["image"]) && self.history.drop_images() {
            return true;
        }
        if error.cause() == Cause::TooLarge {
            let is_smaller = self.history.shrink();
            if is_smaller {
                watch.notice("the request is too large: leaving out old steps");
            }
            return is_smaller;
        }
        if !matches!(error.status, Some(400 | 404 | 405 | 422 | 501)) {
            return false;
        }
        let api = self.api();
        // Azure lacks the newer API in some regions, and so do many gateways.
        let is_missing = api == Api::Responses && !matches!(error.status, Some(400 | 422));
        let is_wrong_api = is_missing || error.mentions(WRONG_API);
        let optional = if api == Api::Chat { chat::OPTIONAL } else { responses::OPTIONAL };
        let server = &mut self.server;
        let is_sent = |option: &&str| !server.refused_options.contains(option);
        if let Some(option) =
            optional.iter().copied().filter(is_sent).find(|option| error.mentions(&[option]))
        {
            server.refused_options.push(option);
        } else if error.mentions(&["reasoning_content"])
            && !server.wants_reasoning_everywhere
            && self.history.fill_in_reasoning()
        {
            server.wants_reasoning_everywhere = true;
        } else if error.mentions(BAD_REASONING) && self.history.drop_reasoning() {
            server.refusals_of_reasoning += 1;
        } else if is_wrong_api && !server.switched_api {
            server.switched_api = true;
        } else if has_schema && is_sent(&SCHEMA) {
            server.refused_options.push(SCHEMA);
        } else {
            return false;
        }
        true
    }

    /// A reply to a prompt that the server has cut is of no use, since the brief is the first thing to go.
    fn was_read_whole(&mut self, reply: &Reply, watch: &mut Watch) -> Result<bool, Stop> {
        // Claude refuses a prompt that is too long, and gateways disagree on how to count its cached tokens.
        if reply.usage.tokens_unknown || self.request(None).asks_for_caching() {
            return Ok(true);
        }
        let (words, tokens) = (self.history.words(), reply.usage.input_tokens);
        let seen = format!("the server counted only {tokens} tokens in a prompt of {words} words");
        let advice = "raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama), and set the agent's `context_window` to match";
        match self.server.counts.judge(words, tokens) {
            Verdict::Whole => Ok(true),
            Verdict::Unclear => {
                if !std::mem::replace(&mut self.server.has_unclear_counts, true) {
                    watch.notice(&format!("{seen}; if it cuts prompts short, {advice}"));
                }
                Ok(true)
            }
            Verdict::Cut { context } => {
                let cut = format!("the server silently cuts its context at about {context} tokens");
                tracing::debug!(words, tokens, context, "the server cut the prompt");
                if !self.history.shrink_to(context) {
                    return Err(Stop::SessionUnusable(format!("{cut}, and the task does not fit: {advice}")));
                }
                watch.notice(&format!("{cut}, so old steps are left out; to keep them, {advice}"));
                Ok(false)
            }
        }
    }
}
