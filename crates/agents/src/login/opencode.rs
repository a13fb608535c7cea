//! OpenCode's logins: one file with an entry for each provider.

use jiff::SignedDuration;
use serde_json::Value;
use vouchsafe_core::{settings::AgentSettings, text::list, turn::Role};
use vouchsafe_host::process::Spec;

use super::{
    account::{
        Account, Cloud, Moves, Payer, RENEWAL_PROMPT, Redirect, folder, read_json, variable, with_args,
    },
    saved::{Format, LoginStore, Token, time_in_millis},
};
use crate::json::Lenient;

const REDIRECT: Redirect =
    Redirect { variable: "XDG_DATA_HOME", folder: ".local/share", moves: Moves::OtherProgramsToo };

const FORMAT: Format = Format {
    tokens: |json| {
        let entries = json.as_object().into_iter().flat_map(|entries| entries.values());
        let token = |entry: &Value| Token {
            access: entry["access"].text().into(),
            expires: time_in_millis(&entry["expires"]),
        };
        entries.filter(|entry| is_renewed(entry)).map(token).collect()
    },
    remove_refresh_tokens: |json| {
        let entries = json.as_object_mut().into_iter().flat_map(|entries| entries.values_mut());
        entries.filter(|entry| is_renewed(entry)).for_each(|entry| entry["refresh"] = "".into());
    },
    renews_within: SignedDuration::ZERO,
    refusals: &["Token refresh failed: 400", "Token refresh failed: 401"],
};

/// GitHub Copilot's entry has no expiry, and its `refresh` is the token that every request carries.
fn is_renewed(entry: &Value) -> bool {
    let never_expires = entry["expires"] == 0 && entry["access"] == entry["refresh"];
    entry["type"] == "oauth" && !entry["refresh"].text().is_empty() && !never_expires
}

pub(crate) fn account(program: &Spec, agent: &AgentSettings, _: Role) -> Account {
    let file = folder(program, REDIRECT.variable, REDIRECT.folder).join("opencode/auth.json");
    let store = LoginStore {
        format: &FORMAT,
        usual_file: ".local/share/opencode/auth.json".into(),
        file,
        keyring: None,
    };
    let logins = store.read().map(|saved| saved.json).unwrap_or_default();
    let model = agent.model.clone().or_else(|| configured_model(program));
    let provider = model.as_deref().and_then(|model| model.split_once('/')).map(|(provider, _)| provider);
    let cloud = match provider {
        Some("amazon-bedrock") => Some(Cloud::Aws),
        Some("google-vertex" | "google-vertex-anthropic") => Some(Cloud::Google),
        _ => None,
    };
    let saved: Vec<_> = logins.as_object().into_iter().flat_map(|entries| entries.keys()).collect();
    let payer = match (cloud, provider) {
        (Some(cloud), _) => cloud.payer(),
        (None, Some(name)) => Payer::Known(match logins[name]["type"].text() {
            "oauth" => format!("your {name} subscription"),
            "" => format!("the provider `{name}`, with the key in its variable or in OpenCode's config"),
            _ => format!("the key that OpenCode saved for `{name}`"),
        }),
        (None, None) if saved.is_empty() => Payer::Unknown,
        (None, None) => {
            Payer::Known(format!("the provider of its default model (logins: {})", list(&saved, 5)))
        }
    };
    let may_renew = provider.is_none_or(|name| is_renewed(&logins[name]));
    let redirect = (may_renew && !store.tokens().is_empty()).then_some(REDIRECT);
    let renewal = may_renew.then(|| renewal_command(program, model.as_deref()));
    Account {
        payer,
        store: Some(store),
        renewal,
        redirect,
        cloud,
        default_model: model.into(),
        ..Account::default()
    }
}

fn configured_model(program: &Spec) -> Option<String> {
    let inline =
        variable(program, "OPENCODE_CONFIG_CONTENT").and_then(|text| serde_json::from_str(text).ok());
    let config = folder(program, "XDG_CONFIG_HOME", ".config").join("opencode");
    let files = ["opencode.jsonc", "opencode.json", "config.json"].map(|name| read_json(&config.join(name)));
    inline.into_iter().chain(files).find_map(|config: Value| Some(config["model"].as_str()?.to_owned()))
}

/// It makes one request with every tool refused. The user's plug-ins stay on, as some logins are theirs to renew.
fn renewal_command(program: &Spec, model: Option<&str>) -> Spec {
    let model = model.into_iter().flat_map(|model| ["--model", model]);
    let args = ["run", "--title", "Login renewal"].into_iter().chain(model).chain([RENEWAL_PROMPT]);
    with_args(program, args)
        .with_var("OPENCODE_PERMISSION", r#"{"*":"deny"}"#)
        .with_var("OPENCODE_DISABLE_AUTOUPDATE", "1")
        .with_var("OPENCODE_DISABLE_PROJECT_CONFIG", "1")
}
