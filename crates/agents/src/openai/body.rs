//! What the replies of both APIs have in common: events, and errors in all the shapes that servers give them.

use jiff::Timestamp;
use serde_json::Value;
use vouchsafe_core::{
    fault::{Cause, Fault},
    text::one_line,
};

use crate::{
    fault::{self, ProviderError, Stop},
    json::Lenient,
};

/// Why a request brought no reply.
#[derive(Debug)]
pub(super) enum Failure {
    /// Another request may avoid this one.
    Provider(ProviderError),
    Stop(Stop),
}

impl<T: Into<Stop>> From<T> for Failure {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

/// The payload of each server-sent event, from lines such as `data: {"choices": []}`.
pub(super) fn events(body: &str) -> impl Iterator<Item = &str> {
    body.lines().filter_map(|line| line.strip_prefix("data:")).map(str::trim)
}

/// The failure for a body that holds neither an error nor a whole reply.
pub(super) fn incomplete(body: &str) -> Failure {
    if events(body).next().is_some() {
        return fault::of(Cause::Server, "the stream ended before the reply was whole").into();
    }
    let detail = format!("the server's answer is not a model's reply: {}", one_line(body, 120));
    Stop::Doubtful(Fault::new(
        Cause::Server,
        detail,
        "check the agent's `base_url`, which usually ends in /v1",
    ))
    .into()
}

pub(super) fn check_for_error(body: &Value) -> Result<(), Failure> {
    error_in(body).map_or(Ok(()), |error| Err(Failure::Provider(error)))
}

/// Finds the error in a body, wherever this server puts it.
pub(super) fn error_in(body: &Value) -> Option<ProviderError> {
    let body = body.get(0).unwrap_or(body);
    let stated = [&body["error"], &body["choices"][0]["error"], &body["response"]["error"]]
        .into_iter()
        .find(|error| error.is_object() || !error.text().is_empty());
    let is_an_error = body["object"] == "error" || body["type"] == "error";
    let error = stated.or(is_an_error.then_some(body))?;
    let status = error["code"].as_u64().or_else(|| error["code"].text().parse().ok());
    let mut found = ProviderError {
        status: status.filter(|status| (400..600).contains(status)).map(|status| status as u16),
        code: ["code", "type", "status", "param"].map(|key| error[key].text()).join(" "),
        message: match error.as_str().or(error["message"].as_str()) {
            Some(message) => message.to_owned(),
            None => error.to_string(),
        },
        retry_at: error["resets_at"].as_i64().and_then(|second| Timestamp::from_second(second).ok()),
    };
    // OpenRouter says only "Provider returned error", and passes on the provider's own body as `metadata.raw`.
    let raw = match &error["metadata"]["raw"] {
        Value::Null => return Some(found),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.as_str())),
        other => other.clone(),
    };
    let inner = error_in(&raw).unwrap_or_else(|| ProviderError {
        message: raw.as_str().map_or_else(|| raw.to_string(), str::to_owned),
        ..ProviderError::default()
    });
    found.code += &format!(" {}", inner.code);
    found.message += &format!(": {}", inner.message);
    Some(found)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_providers_own_words_are_found_behind_a_gateways() {
        let upstream = json!({"error": {"type": "overloaded_error", "message": "The real cause"}});
        for raw in [json!("The real cause"), json!(upstream.to_string()), upstream] {
            let body = json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}});
            assert_eq!(error_in(&body).unwrap().message, "Provider returned error: The real cause");
        }
    }
}
