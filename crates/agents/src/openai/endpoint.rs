//! HTTP to an OpenAI-compatible server, without ever losing sight of the turn's clocks.

use std::{env, pin::pin};

use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{Client, RequestBuilder, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::runtime::{self, Runtime};
use vouchsafe_core::{
    encoding,
    fault::{Cause, Fault},
    settings::AgentSettings,
    text::list,
};
use vouchsafe_host::cancel::POLL;

use super::{
    address::{Address, Api},
    body::{self, Failure},
};
use crate::{
    OpenError,
    fault::{self, ProviderError, Stop},
    http::http_client,
    json::Lenient,
    watch::Watch,
};

const OPENAI_URL: &str = "https://api.openai.com/v1";
const OPENAI_MODEL: &str = "gpt-6.2-sol";
const NAME_A_MODEL: &str = "name one as AGENT:MODEL, in OPENAI_MODEL, or as the agent's `model`";
const MAX_BODY_BYTES: usize = 64 << 20;

pub(super) struct Endpoint {
    address: Address,
    key: Option<Key>,
}

struct Key {
    variable: String,
    header: Option<String>,
    value: SecretString,
}

impl Key {
    fn read(agent: &str, variable: &str, header: Option<&str>) -> Result<Self, OpenError> {
        let Some(value) = env::var(variable).ok().filter(|value| !value.trim().is_empty()) else {
            // A key that was pasted in place of its variable's name must not be printed.
            let is_a_name =
                variable.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
            let hint = match is_a_name {
                true => format!("export {variable}, or remove `api_key_env` if the server needs no key"),
                false => "`api_key_env` takes the name of a variable, not the key itself".to_owned(),
            };
            let message = format!("the variable that `api_key_env` of the agent `{agent}` names is not set");
            return Err(OpenError::new(message, hint));
        };
        let header = header.filter(|header| !header.eq_ignore_ascii_case("authorization")).map(str::to_owned);
        Ok(Self { variable: variable.to_owned(), header, value: value.trim().into() })
    }
}

impl Endpoint {
    pub fn new(name: &str, settings: &AgentSettings) -> Result<Self, OpenError> {
        if settings.base_url.is_none() && settings.api_key_env.is_none() {
            return Err(OpenError::new(
                format!("the agent `{name}` has neither a server nor a key"),
                "set OPENAI_API_KEY or OPENAI_BASE_URL, or `base_url` or `api_key_env` in the agent's config",
            ));
        }
        let address =
            Address::parse(settings.base_url.as_deref().unwrap_or(OPENAI_URL)).ok_or_else(|| {
                OpenError::new(
                    format!("the base URL of the agent `{name}` is not an HTTP address"),
                    "write it like http://127.0.0.1:8080/v1",
                )
            })?;
        let header = settings.api_key_header.as_deref().or(address.is_azure().then_some("api-key"));
        let key = match &settings.api_key_env {
            Some(variable) => Some(Key::read(name, variable, header)?),
            None => None,
        };
        Ok(Self { address, key })
    }

    pub fn connect(&self) -> Result<Connection<'_>, Fault> {
        let client = http_client(self.address.base()).build().map_err(|error| {
            fault::lasting(root_cause(error), "check the machine's CA certificates and proxy variables")
        })?;
        let runtime =
            runtime::Builder::new_current_thread().enable_all().build().map_err(fault::of_machine)?;
        Ok(Connection { endpoint: self, client, runtime })
    }
}

pub(super) struct Connection<'a> {
    endpoint: &'a Endpoint,
    client: Client,
    runtime: Runtime,
}

impl Connection<'_> {
    pub fn address(&self) -> &Address {
        &self.endpoint.address
    }

    pub fn post(&self, api: Api, body: &Value, watch: &mut Watch) -> Result<String, Failure> {
        let request = self.client.post(self.address().url_of(api));
        let body = body.to_string();
        tracing::debug!(?api, host = self.address().host(), bytes = body.len(), "asking the model");
        self.send(request.header("content-type", "application/json").body(body), watch)
    }

    /// The model to use when none is named. A local server often has just one.
    pub fn default_model(&self, watch: &mut Watch) -> Result<String, Stop> {
        let address = self.address();
        if let Some(model) = address.deployment().or(address.is_openai().then_some(OPENAI_MODEL)) {
            return Ok(model.to_owned());
        }
        // Its list of models takes the key in another header, so asking would blame a good key.
        if address.is_anthropic() {
            return Err(fault::lasting("no model is named", NAME_A_MODEL).into());
        }
        let listing: Value = match self.send(self.client.get(address.below("/models")), watch) {
            Ok(text) => serde_json::from_str(&text).unwrap_or_default(),
            Err(Failure::Provider(error)) if error.status == Some(404) => Value::Null,
            Err(Failure::Provider(error)) => return Err(self.stop_for(error)),
            Err(Failure::Stop(stop)) => return Err(stop),
        };
        let models: Vec<_> = listing["data"].items().iter().map(|model| model["id"].text()).collect();
        match models[..] {
            [only] => Ok(only.to_owned()),
            // A server with no list may not care for the name either.
            [] => Ok("default".to_owned()),
            _ => Err(fault::lasting(
                format!("no model is named, and the server has {}", list(&models, 8)),
                NAME_A_MODEL,
            )
            .into()),
        }
    }

    pub fn stop_for(&self, error: ProviderError) -> Stop {
        error.into_stop(&match &self.endpoint.key {
            Some(key) => format!("check the key in {}", key.variable),
            None => "no key was sent: name its variable as the agent's `api_key_env`".to_owned(),
        })
    }

    fn send(&self, request: RequestBuilder, watch: &mut Watch) -> Result<String, Failure> {
        let request = match &self.endpoint.key {
            Some(Key { header: Some(header), value, .. }) => request.header(header, value.expose_secret()),
            Some(Key { value, .. }) => request.bearer_auth(value.expose_secret()),
            None => request,
        };
        watch.heard();
        let mut response = self.wait(async { request.send().await }, watch)?;
        let mut body = Vec::new();
        while let Some(chunk) = self.wait(response.chunk(), watch)? {
            // A comment only keeps the line open: the model behind it may have stalled.
            if !chunk.starts_with(b":") || chunk.contains(&b'{') {
                watch.heard();
            }
            body.extend(chunk);
            if body.len() > MAX_BODY_BYTES {
                return Err(
                    Stop::Doubtful(fault::of(Cause::Server, "the server's reply does not end")).into()
                );
            }
            if body.trim_ascii_end().ends_with(b"\ndata: [DONE]") {
                break;
            }
        }
        let text = encoding::decode(&body).text.into_owned();
        if response.status().is_success() {
            return Ok(text);
        }
        let stated = serde_json::from_str(&text).ok().and_then(|body| body::error_in(&body));
        let error = stated.unwrap_or(ProviderError { message: text, ..ProviderError::default() });
        tracing::debug!(status = %response.status(), "the server refused the request");
        let retry_at = error.retry_at.or_else(|| retry_after(response.headers()));
        Err(Failure::Provider(ProviderError { status: Some(response.status().as_u16()), retry_at, ..error }))
    }

    fn wait<T>(&self, future: impl Future<Output = reqwest::Result<T>>, watch: &Watch) -> Result<T, Stop> {
        let mut future = pin!(future);
        loop {
            watch.check().map_err(|end| watch.blame_silence(end))?;
            if let Ok(result) = self.runtime.block_on(async { tokio::time::timeout(POLL, &mut future).await })
            {
                return result.map_err(|error| self.broken(error));
            }
        }
    }

    fn broken(&self, error: reqwest::Error) -> Stop {
        let server = self.address().base().origin().ascii_serialization();
        if error.is_builder() {
            fault::lasting(root_cause(error), "check the agent's key and `api_key_header`").into()
        } else if error.is_connect() {
            fault::of(Cause::Unreachable, format!("cannot reach {server}: {}", root_cause(error))).into()
        } else {
            fault::of(Cause::Server, format!("the connection to {server} broke: {}", root_cause(error)))
                .into()
        }
    }
}

/// The innermost cause says the most. The URL may hold a key, and is left out.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

fn retry_after(headers: &HeaderMap) -> Option<Timestamp> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name| header(name)?.parse::<f64>().ok();
    match number("retry-after-ms").map(|millis| millis / 1000.0).or_else(|| number("retry-after")) {
        Some(seconds) => Timestamp::now().checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok(),
        None => DateTimeParser::new().parse_timestamp(header("retry-after")?).ok(),
    }
}
