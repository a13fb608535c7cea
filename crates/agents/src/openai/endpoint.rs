//! HTTP to an OpenAI-compatible server, without ever losing sight of the turn's clocks.

use std::{env, pin::pin};

use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{Client, RequestBuilder, Url, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::runtime::{self, Runtime};
use vouchsafe_core::{fault::Cause, settings::AgentSettings, turn::Fault};
use vouchsafe_host::cancel::POLL;

use super::reply::{self, Reply};
use crate::{
    OpenError,
    adapter::Stop,
    fault::{self, ProviderError},
    json::Lenient,
    watch::Watch,
};

const OPENAI_URL: &str = "https://api.openai.com/v1";
const OPENAI_MODEL: &str = "gpt-5.5";
const MAX_BODY_BYTES: usize = 64 << 20;

pub(super) struct Endpoint {
    base: Url,
    key: Option<Key>,
}

struct Key {
    variable: String,
    header: Option<String>,
    value: SecretString,
}

pub(super) enum Failure {
    Provider(ProviderError),
    Stop(Stop),
}

impl<T: Into<Stop>> From<T> for Failure {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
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
        let base = Url::parse(settings.base_url.as_deref().unwrap_or(OPENAI_URL).trim());
        let base = base.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            OpenError::new(
                format!("the base URL of the agent `{name}` is not an HTTP address"),
                "write it like http://127.0.0.1:8080/v1",
            )
        })?;
        let key = settings.api_key_env.as_ref().map(|variable| {
            let value =
                env::var(variable).ok().filter(|value| !value.trim().is_empty()).ok_or_else(|| {
                    OpenError::new(
                        format!("the variable that `api_key_env` of the agent `{name}` names is not set"),
                        // A key that was pasted in place of its variable's name must not be printed.
                        match variable
                            .chars()
                            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
                        {
                            true => format!(
                                "export {variable}, or remove `api_key_env` if the server needs no key"
                            ),
                            false => {
                                "`api_key_env` takes the name of a variable, not the key itself".to_owned()
                            }
                        },
                    )
                })?;
            let header =
                settings.api_key_header.clone().or_else(|| is_azure(&base).then(|| "api-key".to_owned()));
            let header = header.filter(|header| !header.eq_ignore_ascii_case("authorization"));
            Ok(Key { variable: variable.clone(), header, value: value.trim().into() })
        });
        Ok(Self { key: key.transpose()?, base })
    }

    pub fn connect(&self) -> Result<Connection<'_>, Fault> {
        let client = crate::http_client(&self.base).build().map_err(|error| {
            fault::lasting(root_cause(error), "check the machine's CA certificates and proxy variables")
        })?;
        let runtime =
            runtime::Builder::new_current_thread().enable_all().build().map_err(fault::of_machine)?;
        Ok(Connection { endpoint: self, client, runtime })
    }

    /// Keeps the base's query, where Azure has its `api-version`.
    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/{path}",
            self.base.path().trim_end_matches('/').trim_end_matches("/chat/completions")
        ));
        url
    }
}

fn is_azure(url: &Url) -> bool {
    url.host_str().is_some_and(|host| host.ends_with(".azure.com"))
        || url.query_pairs().any(|(name, _)| name == "api-version")
}

pub(super) struct Connection<'a> {
    endpoint: &'a Endpoint,
    client: Client,
    runtime: Runtime,
}

impl Connection<'_> {
    pub fn complete(&self, body: &Value, watch: &mut Watch) -> Result<Reply, Failure> {
        let request = self.client.post(self.endpoint.url("chat/completions"));
        let text =
            self.send(request.header("content-type", "application/json").body(body.to_string()), watch)?;
        reply::read(&text).map_err(Failure::Provider)
    }

    /// The model to use when none is named: a local server often has just one.
    pub fn default_model(&self, watch: &mut Watch) -> Result<String, Stop> {
        if self.is_openai() {
            return Ok(OPENAI_MODEL.to_owned());
        }
        let listing: Value = match self.send(self.client.get(self.endpoint.url("models")), watch) {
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
                format!("no model is named, and the server has {}", vouchsafe_core::text::list(&models, 8)),
                "name one as AGENT:MODEL, in OPENAI_MODEL, or as the agent's `model`",
            )
            .into()),
        }
    }

    /// OpenAI refuses the old name for its newer models, and many other servers do not know the new one.
    pub fn output_limit_option(&self) -> &'static str {
        if self.is_openai() || is_azure(&self.endpoint.base) { "max_completion_tokens" } else { "max_tokens" }
    }

    pub fn stop_for(&self, error: ProviderError) -> Stop {
        error.into_stop(&match &self.endpoint.key {
            Some(key) => format!("check the key in {}", key.variable),
            None => "no key was sent: name its variable as the agent's `api_key_env`".to_owned(),
        })
    }

    fn is_openai(&self) -> bool {
        self.endpoint.base.host_str() == Some("api.openai.com")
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
        let text = String::from_utf8_lossy(&body).into_owned();
        if response.status().is_success() {
            return Ok(text);
        }
        let stated = serde_json::from_str(&text).ok().and_then(|body| reply::error_in(&body));
        let error = stated.unwrap_or(ProviderError { message: text, ..ProviderError::default() });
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
        let server = self.endpoint.base.origin().ascii_serialization();
        if error.is_builder() {
            fault::lasting(root_cause(error), "check the agent's key and `api_key_header`").into()
        } else if error.is_connect() {
            fault::of(Cause::Unreachable, format!("cannot reach {server}: {}", root_cause(error))).into()
        } else {
            fault::of(Cause::Unreachable, format!("the connection to {server} broke: {}", root_cause(error)))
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
