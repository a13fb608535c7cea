//! Codex's logins, in the order in which it prefers them when the user runs it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use vouchsafe_core::{id::digest, settings::AgentSettings, turn::Role};
use vouchsafe_host::process::Spec;

use super::{
    account::{
        Account, Cloud, Moves, Payer, RENEWAL_PROMPT, Redirect, StatusCommand, folder, variable, with_args,
    },
    saved::{Format, LoginStore, Token, replace_refresh_tokens},
};
use crate::json::Lenient;

const KEY: &str = "CODEX_API_KEY";
const FOLDER: &str = "CODEX_HOME";
const STORE_SETTING: &str = "cli_auth_credentials_store";

const FORMAT: Format = Format {
    tokens: |json| {
        let access = json["tokens"]["access_token"].text();
        if json["tokens"]["refresh_token"].text().is_empty() {
            return Vec::new();
        }
        let expires = claims(access)["exp"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
        vec![Token { access: access.into(), expires }]
    },
    // It cannot read a login in which the field is missing.
    remove_refresh_tokens: |json| replace_refresh_tokens(json, &"".into()),
    renews_within: SignedDuration::from_mins(4),
    refusals: &["sign in again"],
};

const STATUS: StatusCommand = StatusCommand {
    args: &["login", "status"],
    says_logged_out: |output| output.contains("Not logged in"),
    how_to_log_in: "run `codex login`, or name the variable that holds a key as the agent's `api_key_env`",
};

pub(crate) fn account(program: &Spec, agent: &AgentSettings, _: Role) -> Account {
    let home = folder(program, FOLDER, ".codex");
    let own_config = read_toml(&home.join("config.toml"));
    let mut config = read_toml(Path::new("/etc/codex/config.toml"));
    config.extend(own_config.clone());
    let config = serde_json::to_value(config).unwrap_or_default();
    let uses_keyring = matches!(config[STORE_SETTING].text(), "keyring" | "auto");
    let store = LoginStore {
        format: &FORMAT,
        usual_file: ".codex/auth.json".into(),
        file: home.join("auth.json"),
        // On macOS, any program but Codex that reads its item makes the system ask the user for a password.
        keyring: (uses_keyring && !cfg!(target_os = "macos")).then(|| keyring_command(program, &home)),
    };
    let saved = store.read();
    let mut account =
        Account { store: Some(store), linked: files_named_in(&config, &home), ..Account::default() };
    if saved.as_ref().is_some_and(|saved| !saved.tokens.is_empty()) {
        account.redirect = Some(Redirect { variable: FOLDER, folder: ".codex", moves: Moves::WholeProgram });
    }
    if uses_keyring && saved.is_some() {
        let mut rewritten = own_config;
        rewritten.insert(STORE_SETTING.into(), "file".into());
        account.rewritten = Some((".codex/config.toml", rewritten.to_string()));
    }

    let profile = &config["profiles"][config["profile"].text()];
    let provider =
        profile["model_provider"].as_str().or(config["model_provider"].as_str()).unwrap_or("openai");
    let provider_table = &config["model_providers"][provider];
    let models = [profile, &config].map(|table| [&table["model"], &table["model_reasoning_effort"]]);
    account.default_model = json!([models, provider, provider_table["base_url"]]);
    let command_names_provider = agent.command.iter().any(|word| {
        word.contains("model_provider") || word.starts_with("--profile") || word == "-p" || word == "--oss"
    });
    let login = saved.map(|saved| saved.json).unwrap_or_default();
    let subscription = login["tokens"].is_object() && login["auth_mode"] != "apikey";
    account.payer = if let Some(name) = &agent.api_key_env {
        Payer::key_in(name)
    } else if agent.base_url.is_some() {
        Payer::Known("its `base_url`, with no key".into())
    } else if command_names_provider {
        account.renewal = Some(renewal_command(program, &config));
        Payer::Known("the provider that its `command` names".into())
    } else if provider.starts_with("amazon-bedrock") {
        account.cloud = Some(Cloud::Aws);
        Cloud::Aws.payer()
    } else if provider != "openai" && provider_table["requires_openai_auth"] != true {
        match provider_table["env_key"].as_str() {
            Some(name) if variable(program, name).is_none() && !home.join(".env").exists() => Payer::Missing(
                format!("its provider `{provider}` needs a key in {name}, which is not set"),
                format!("export {name}"),
            ),
            Some(name) => Payer::Known(format!("the provider `{provider}`, with the key in {name}")),
            None => Payer::Known(format!("the provider `{provider}` in Codex's config")),
        }
    } else if variable(program, KEY).is_some() && (agent.env.contains_key(KEY) || !subscription) {
        Payer::key_in(KEY)
    } else if variable(program, "CODEX_ACCESS_TOKEN").is_some() {
        Payer::Known("the token in CODEX_ACCESS_TOKEN".into())
    } else if subscription {
        account.withheld = Some(KEY);
        account.renewal = Some(renewal_command(program, &config));
        let claims = claims(login["tokens"]["id_token"].text());
        Payer::Known(match claims["https://api.openai.com/auth"]["chatgpt_plan_type"].as_str() {
            Some(plan) => format!("your ChatGPT subscription ({plan})"),
            None => "your ChatGPT subscription".into(),
        })
    } else if login["OPENAI_API_KEY"].is_string() {
        Payer::Known("the API key that `codex login` saved".into())
    } else if fs::read_to_string(home.join(".env")).is_ok_and(|text| text.contains("_API_KEY")) {
        Payer::Unknown
    } else {
        account.needs_own_home = uses_keyring.then_some(
            "install `secret-tool`, with which it can be read from the keyring; \
             or set cli_auth_credentials_store = \"file\" in Codex's config.toml and run `codex login`",
        );
        Payer::Ask(STATUS)
    };
    account
}

fn read_toml(path: &Path) -> toml::Table {
    vouchsafe_core::encoding::decode(&fs::read(path).unwrap_or_default()).text.parse().unwrap_or_default()
}

/// Returns the middle part of a JSON Web Token.
fn claims(token: &str) -> Value {
    let encoded = token.split('.').nth(1).unwrap_or_default().trim_end_matches('=');
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(encoded).unwrap_or_default()).unwrap_or_default()
}

/// Returns the files in Codex's folder that its config refers to, as in `model_catalog_json = "models.json"`.
fn files_named_in(config: &Value, home: &Path) -> Vec<PathBuf> {
    match config {
        Value::Array(items) => items.iter().flat_map(|item| files_named_in(item, home)).collect(),
        Value::Object(fields) => fields.values().flat_map(|value| files_named_in(value, home)).collect(),
        Value::String(text) => {
            let path = Path::new(text.trim_start_matches("~/.codex/").trim_start_matches("./"));
            let is_inside = path.is_relative() && !text.contains("..") && path != Path::new("auth.json");
            Vec::from_iter((is_inside && home.join(path).is_file()).then(|| Path::new(".codex").join(path)))
        }
        _ => Vec::new(),
    }
}

/// The entry is named after Codex's folder, so Codex cannot find it from a private home folder.
fn keyring_command(program: &Spec, home: &Path) -> Spec {
    let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
    let name = format!("cli|{}", &digest(home.to_string_lossy().as_bytes())[..16]);
    program.running("secret-tool", ["lookup", "service", "Codex Auth", "username", &name])
}

/// It makes one request with no servers, hooks or apps. Of the user's config it gets only what leads to the login and
/// the provider.
fn renewal_command(program: &Spec, config: &Value) -> Spec {
    let kept = [STORE_SETTING, "chatgpt_base_url", "openai_base_url"];
    let kept = kept.iter().filter_map(|name| Some(format!("{name}={}", config.get(name)?)));
    let off = ["apps", "plugins", "hooks", "shell_tool"].map(|feature| format!("features.{feature}=false"));
    let settings: Vec<_> = kept.chain(off).chain(["project_doc_max_bytes=0".into()]).collect();
    let args = ["exec", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config"];
    let settings = settings.iter().flat_map(|setting| ["-c", setting]);
    let mut spec = with_args(program, args.into_iter().chain(settings).chain([RENEWAL_PROMPT]));
    spec.env.retain(|name, _| name != KEY);
    spec
}
