//! Claude Code's logins, in the order in which it prefers them when the user runs it.

use std::{env, path::Path};

use jiff::SignedDuration;
use serde_json::{Value, json};
use vouchsafe_core::{id::digest, settings::AgentSettings, turn::Role};
use vouchsafe_host::process::Spec;

use super::{
    account::{
        Account, Cloud, Moves, Payer, RENEWAL_PROMPT, Redirect, StatusCommand, folder, read_json, variable,
        with_args,
    },
    console_profile,
    saved::{Format, LoginStore, Token, replace_refresh_tokens, time_in_millis},
};
use crate::json::Lenient;

const KEY: &str = "ANTHROPIC_API_KEY";
const CONFIG_FOLDER: &str = "CLAUDE_CONFIG_DIR";
const LOGIN_FOLDER: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";
const CLOUDS: [(&str, Cloud); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", Cloud::Aws),
    ("CLAUDE_CODE_USE_VERTEX", Cloud::Google),
    ("CLAUDE_CODE_USE_FOUNDRY", Cloud::Azure),
];
const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

const FORMAT: Format = Format {
    tokens: |json| {
        let login = &json["claudeAiOauth"];
        if login["refreshToken"].text().is_empty() {
            return Vec::new();
        }
        vec![Token {
            access: login["accessToken"].text().into(),
            expires: time_in_millis(&login["expiresAt"]),
        }]
    },
    remove_refresh_tokens: |json| replace_refresh_tokens(json, &Value::Null),
    renews_within: SignedDuration::from_mins(4),
    // It empties a login whose refresh token was refused.
    refusals: &[],
};

/// Even this command renews a login that has expired, so it is run only when we have found none.
const STATUS: StatusCommand = StatusCommand {
    args: &["auth", "status"],
    says_logged_out: |output| {
        let object = output.find('{').map_or("", |start| &output[start..]);
        let mut values = serde_json::Deserializer::from_str(object).into_iter::<Value>().flatten();
        values.next().is_some_and(|status| status["loggedIn"] == false)
    },
    how_to_log_in: "run `claude` and log in, or set ANTHROPIC_API_KEY",
};

pub(crate) fn account(program: &Spec, agent: &AgentSettings, role: Role) -> Account {
    let config = folder(program, CONFIG_FOLDER, ".claude");
    let (mut account, saved_login) = saved_login(program, &config);

    let settings = [Path::new(MANAGED_SETTINGS), &config.join("settings.json")].map(read_json);
    let in_settings = |name: &str| settings.iter().find_map(|file| file["env"].get(name)).map(text_of);
    let value =
        |name: &str| in_settings(name).or(variable(program, name).map(str::to_owned)).unwrap_or_default();
    let is_on = |name: &str| ["1", "true", "yes", "on"].contains(&value(name).to_lowercase().as_str());
    account.cloud = CLOUDS.iter().find(|(name, _)| is_on(name)).map(|(_, cloud)| *cloud);
    let models = settings.each_ref().map(|file| [&file["model"], &file["effortLevel"]]);
    account.default_model = json!([models, value("ANTHROPIC_MODEL"), value("ANTHROPIC_BASE_URL")]);
    let has_token = !value("CLAUDE_CODE_OAUTH_TOKEN").is_empty();

    let state = read_json(&folder(program, CONFIG_FOLDER, "").join(".claude.json"));
    let key = value(KEY);
    // The server that `base_url` names must get the key, and not the token of the user's subscription.
    let is_key_chosen = agent.base_url.is_some()
        || agent.env.contains_key(KEY)
        || in_settings(KEY).is_some()
        || is_approved(&key, &state);
    account.payer = if let Some(cloud) = account.cloud {
        cloud.payer()
    } else if !value("ANTHROPIC_AUTH_TOKEN").is_empty() {
        Payer::Known("the token in ANTHROPIC_AUTH_TOKEN".into())
    } else if let Some(name) = &agent.api_key_env {
        Payer::key_in(name)
    } else if !key.is_empty() && (is_key_chosen || (saved_login.is_none() && !has_token)) {
        Payer::key_in(KEY)
    } else if settings.iter().any(|file| file["apiKeyHelper"].is_string()) {
        account.withheld = Some(KEY);
        Payer::Known("the API key from your apiKeyHelper".into())
    } else if has_token {
        account.withheld = Some(KEY);
        Payer::Known("the Claude subscription in CLAUDE_CODE_OAUTH_TOKEN".into())
    } else if let Some(payer) = saved_login {
        account.withheld = Some(KEY);
        account.renewal = Some(renewal_command(program));
        payer
    } else if state["primaryApiKey"].is_string() {
        Payer::Known("the API key of your Anthropic Console login".into())
    } else if role == Role::Generator && project_may_log_in() {
        Payer::Unknown
    } else {
        Payer::Ask(STATUS)
    };
    account
}

fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Finds the subscription, or else the profile of a Console login.
fn saved_login(program: &Spec, config: &Path) -> (Account, Option<Payer>) {
    let store = LoginStore {
        format: &FORMAT,
        file: variable(program, LOGIN_FOLDER).map_or(config, Path::new).join(".credentials.json"),
        usual_file: ".claude/.credentials.json".into(),
        keyring: cfg!(target_os = "macos").then(|| keychain_command(program)),
    };
    let login = store.read().map(|saved| saved.json["claudeAiOauth"].clone()).unwrap_or_default();
    let can_be_renewed = !login["refreshToken"].text().is_empty();
    let is_logged_in = can_be_renewed || !login["accessToken"].text().is_empty();
    if (!is_logged_in || variable(program, "ANTHROPIC_PROFILE").is_some())
        && let Some((account, payer)) = console_profile::find(program)
    {
        return (account, Some(payer));
    }
    let payer = match login["subscriptionType"].as_str() {
        _ if !login.is_object() => None,
        // An exported key must not start paying in the night because the subscription was logged out.
        _ if !is_logged_in => Some(Payer::Missing(
            "its subscription is logged out".into(),
            "run `claude` and log in again; to pay by key, name its variable as the agent's `api_key_env`"
                .into(),
        )),
        Some(plan) => Some(Payer::Known(format!("your Claude subscription ({plan})"))),
        None => Some(Payer::Known("your Claude subscription".into())),
    };
    let redirect = Redirect { variable: LOGIN_FOLDER, folder: ".claude", moves: Moves::LoginOnly };
    (
        Account { store: Some(store), redirect: can_be_renewed.then_some(redirect), ..Account::default() },
        payer,
    )
}

/// Claude Code asks once whether to use an exported key, and keeps its last 20 characters with the answer.
fn is_approved(key: &str, state: &Value) -> bool {
    let key = key.trim();
    let end = key.get(key.len().saturating_sub(20)..).unwrap_or(key);
    state["customApiKeyResponses"]["approved"].items().iter().any(|approved| approved == end)
}

/// A generator also loads the settings of the project, which can name a key or a cloud.
fn project_may_log_in() -> bool {
    let here = env::current_dir().unwrap_or_default();
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let settings = read_json(&root.join(".claude/settings.json"));
    let names = CLOUDS.iter().map(|(name, _)| *name).chain([KEY, "ANTHROPIC_AUTH_TOKEN"]);
    settings["apiKeyHelper"].is_string() || names.into_iter().any(|name| settings["env"].get(name).is_some())
}

/// The keychain item of a folder that was moved has a hash of that folder in its name.
fn keychain_command(program: &Spec) -> Spec {
    let moved_by = if program.var(LOGIN_FOLDER).is_some() { LOGIN_FOLDER } else { CONFIG_FOLDER };
    let suffix = variable(program, moved_by).map(|folder| format!("-{}", &digest(folder)[..8]));
    let service = format!("Claude Code-credentials{}", suffix.unwrap_or_default());
    let user = variable(program, "USER").into_iter().flat_map(|user| ["-a", user]);
    program
        .running("/usr/bin/security", ["find-generic-password", "-w", "-s", &service].into_iter().chain(user))
}

/// It makes one request with no tools, hooks or servers. Unlike a command that only reports, it waits for the renewal.
fn renewal_command(program: &Spec) -> Spec {
    let options = [
        ["--model", "haiku"],
        ["--tools", ""],
        ["--setting-sources", "user"],
        ["--settings", r#"{"disableAllHooks":true}"#],
        ["--system-prompt", RENEWAL_PROMPT],
    ];
    let flags = ["--strict-mcp-config", "--no-session-persistence", "-p", RENEWAL_PROMPT];
    let mut spec = with_args(program, options.into_iter().flatten().chain(flags))
        .with_var("CLAUDE_CODE_MAX_RETRIES", "2")
        .with_var("DISABLE_AUTOUPDATER", "1")
        .with_var("ENABLE_CLAUDEAI_MCP_SERVERS", "false");
    spec.env.retain(|name, _| name != KEY);
    spec
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keychain_item_is_named_after_a_folder_that_was_moved() {
        let service = |spec: Spec| keychain_command(&spec).args[3].clone().into_string().unwrap();
        let moved = Spec::default().with_var(CONFIG_FOLDER, "abc");
        assert_eq!(service(Spec::default()), "Claude Code-credentials");
        assert_eq!(service(moved.clone()), "Claude Code-credentials-ba7816bf");
        assert_eq!(service(moved.with_var(LOGIN_FOLDER, "")), "Claude Code-credentials");
    }
}
