//! Hands one notification to one notifier, within a few seconds.

use std::{env, error::Error, time::Duration};

use reqwest::{StatusCode, Url};
use serde_json::{Value, json};
use vouchsafe_core::notify::{Notifier, NotifierKind};
use vouchsafe_host::{
    cancel::Cancel,
    clock::Instant,
    process::{Child, Output, Spec, Streams},
};

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Slack cuts a message at 40,000 characters, and escaping can make one character five.
const SLACK_BYTES: usize = 7_500;
/// ntfy turns a message of 4,096 bytes or more into an attachment, which many servers refuse.
const NTFY_BYTES: usize = 4_000;
/// How often a message is sent again after a 429. Slack takes about one a second, and a queue can end with several.
const RETRIES: usize = 2;

/// The error never holds the URL, which may be a password.
pub(super) fn deliver(notifier: &Notifier, body: &Value) -> Result<(), String> {
    let field = |name: &str| body[name].as_str().unwrap_or_default();
    match notifier.kind {
        NotifierKind::Command => {
            let (program, args) = notifier.command.split_first().ok_or("it has no command")?;
            let folder = env::home_dir().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into());
            let spec = Spec { folder, env: env::vars_os().collect(), ..Spec::default() }
                .running(program, args)
                .with_var("VOUCHSAFE_EVENT", field("event"))
                .with_var("VOUCHSAFE_TITLE", field("title"))
                .with_var("VOUCHSAFE_TEXT", field("text").replace('\0', ""));
            run(&spec, body)
        }
        NotifierKind::Webhook => post(notifier, address(notifier)?, "application/json", body.to_string()),
        NotifierKind::Slack => {
            // Unescaped, an agent's `<!channel>` would wake everybody.
            let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            let text =
                format!("*{}*\n{}", escaped(field("title")), escaped(&shortened(field("text"), SLACK_BYTES)));
            post(notifier, address(notifier)?, "application/json", json!({"text": text}).to_string())
        }
        NotifierKind::Ntfy => {
            let mut url = address(notifier)?;
            // In the query, unlike in a header, a title may be in any script.
            url.query_pairs_mut().append_pair("title", field("title"));
            post(notifier, url, "text/plain; charset=utf-8", shortened(field("text"), NTFY_BYTES))
        }
    }
}

/// Leaves out the middle, since a message ends with the commands to run next.
fn shortened(text: &str, max_bytes: usize) -> String {
    const GAP: &str = "\n…\n";
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let half = (max_bytes - GAP.len()) / 2;
    [&text[..text.floor_char_boundary(half)], GAP, &text[text.ceil_char_boundary(text.len() - half)..]]
        .concat()
}

fn run(spec: &Spec, body: &Value) -> Result<(), String> {
    let mut child = Child::spawn(spec, Streams::Merged).map_err(|error| error.to_string())?;
    child.send(format!("{body}\n"));
    child.close_stdin();
    let (deadline, mut last_output) = (Instant::now() + TIME_LIMIT, String::new());
    loop {
        match child.next(deadline, &Cancel::default()) {
            Output::Lines(_, text) => last_output = text,
            Output::Exited(0) => return Ok(()),
            Output::Exited(code) => return Err(format!("it exited {code}. {last_output}")),
            Output::Deadline | Output::Cancelled => {
                return Err(format!("it took over {}s", TIME_LIMIT.as_secs()));
            }
        }
    }
}

fn variable(name: &str) -> Result<String, String> {
    env::var(name).map(|value| value.trim().to_owned()).map_err(|_| format!("{name} is not set"))
}

fn address(notifier: &Notifier) -> Result<Url, String> {
    let text = notifier.url_env.as_deref().map(variable).transpose()?.or(notifier.url.clone());
    Url::parse(&text.unwrap_or_default()).map_err(|error| format!("its URL cannot be read: {error}"))
}

fn post(notifier: &Notifier, url: Url, content_type: &str, body: String) -> Result<(), String> {
    let token = notifier.token_env.as_deref().map(variable).transpose()?;
    let describe = |error: reqwest::Error| {
        let error = error.without_url();
        std::iter::successors(Some(&error as &dyn Error), |error| (*error).source())
            .last()
            .map(ToString::to_string)
            .unwrap_or_default()
    };
    let client = vouchsafe_agents::http_client(&url).timeout(TIME_LIMIT).build().map_err(describe)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| error.to_string())?;
    let mut retries = 0;
    loop {
        let mut request = client.post(url.clone()).header("content-type", content_type).body(body.clone());
        if let Some(token) = &token {
            request = request.bearer_auth(token);
        }
        let response = runtime.block_on(async { request.send().await }).map_err(describe)?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        // ntfy names no time, and allows another message every five seconds.
        let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let pause = Duration::from_secs(asked.unwrap_or(5));
        if status != StatusCode::TOO_MANY_REQUESTS || retries == RETRIES || pause > TIME_LIMIT {
            return Err(format!("the server answered {status}"));
        }
        tracing::debug!(?pause, "a notifier's server asks us to slow down");
        std::thread::sleep(pause);
        retries += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_its_start_and_its_end_in_any_script() {
        let short = shortened(&format!("Start {} end", "語".repeat(3000)), NTFY_BYTES);
        assert!(short.len() <= NTFY_BYTES && short.starts_with("Start 語") && short.ends_with("語 end"));
        assert_eq!(shortened("Whole", NTFY_BYTES), "Whole");
    }
}
