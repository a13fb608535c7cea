//! Hands one notification to one notifier, within a few seconds.

use std::{env, error::Error, time::Duration};

use reqwest::Url;
use serde_json::{Value, json};
use vouchsafe_core::notify::{Notifier, NotifierKind};
use vouchsafe_host::{
    cancel::Cancel,
    clock::Instant,
    process::{Child, Output, Spec, Streams},
};

const PATIENCE: Duration = Duration::from_secs(10);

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
            let text = format!("*{}*\n{}", escaped(field("title")), escaped(field("text")));
            post(notifier, address(notifier)?, "application/json", json!({"text": text}).to_string())
        }
        NotifierKind::Ntfy => {
            let mut url = address(notifier)?;
            // In the query, unlike in a header, a title may be in any script.
            url.query_pairs_mut().append_pair("title", field("title"));
            post(notifier, url, "text/plain; charset=utf-8", field("text").to_owned())
        }
    }
}

fn run(spec: &Spec, body: &Value) -> Result<(), String> {
    let mut child = Child::spawn(spec, Streams::Merged).map_err(|error| error.to_string())?;
    child.send(format!("{body}\n"));
    child.close_stdin();
    let (deadline, mut last_words) = (Instant::now() + PATIENCE, String::new());
    loop {
        match child.next(deadline, &Cancel::default()) {
            Output::Lines(_, text) => last_words = text,
            Output::Exited(0) => return Ok(()),
            Output::Exited(code) => return Err(format!("it exited {code}. {last_words}")),
            Output::Deadline | Output::Cancelled => {
                return Err(format!("it took over {}s", PATIENCE.as_secs()));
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
    let client = vouchsafe_agents::http_client(&url).timeout(PATIENCE).build().map_err(describe)?;
    let request = client.post(url).header("content-type", content_type).body(body);
    let request = token.into_iter().fold(request, |request, token| request.bearer_auth(token));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| error.to_string())?;
    let status = runtime.block_on(async { request.send().await }).map_err(describe)?.status();
    if status.is_success() { Ok(()) } else { Err(format!("the server answered {status}")) }
}
