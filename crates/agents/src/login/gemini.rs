//! Gemini CLI's logins.
//!
//! A Google refresh token can be used any number of times. So the agent gets a whole copy of the login with its
//! settings, and renews that copy by itself.

use std::path::Path;

use serde_json::{Value, json};
use vouchsafe_core::{settings::AgentSettings, turn::Role};
use vouchsafe_host::process::Spec;

use super::account::{Account, Cloud, Payer, folder, read_json, variable};
use crate::json::Lenient;

const KEY: &str = "GEMINI_API_KEY";

pub(crate) fn account(program: &Spec, _: &AgentSettings, _: Role) -> Account {
    let user = folder(program, "GEMINI_CLI_HOME", "");
    let has_file = |name: &str| user.join(name).exists();
    let is_set = |name: &str| variable(program, name).is_some();
    let settings = read_json(&user.join(".gemini/settings.json"));
    // We cannot see into a keyring, settings with comments, or the settings of the whole machine.
    let may_be_hidden = cfg!(target_os = "macos")
        || is_set("DBUS_SESSION_BUS_ADDRESS")
        || (settings == Value::Null && has_file(".gemini/settings.json"))
        || Path::new("/etc/gemini-cli").exists();
    let missing =
        || Payer::Missing("it is not logged in".into(), format!("run `gemini` and log in, or set {KEY}"));
    let mut cloud = None;
    let payer = match settings["security"]["auth"]["selectedType"].text() {
        "oauth-personal" if has_file(".gemini/oauth_creds.json") => {
            Payer::Known("your Google account".into())
        }
        "oauth-personal"
            if is_set("GOOGLE_APPLICATION_CREDENTIALS") || is_set("GOOGLE_CLOUD_ACCESS_TOKEN") =>
        {
            Payer::Known("the Google account in your environment".into())
        }
        "oauth-personal" if !may_be_hidden && !has_file(".gemini/gemini-credentials.json") => missing(),
        "vertex-ai" => {
            cloud = Some(Cloud::Google);
            Cloud::Google.payer()
        }
        "" | "gemini-api-key" if is_set(KEY) => Payer::key_in(KEY),
        "gemini-api-key" if has_file(".gemini/gemini-credentials.json") => {
            Payer::Known("the API key that Gemini CLI saved".into())
        }
        "" | "gemini-api-key" => {
            let files = [".gemini/.env", ".env", ".gemini/gemini-credentials.json"];
            let may_have_key = files.into_iter().any(has_file) || Path::new(".env").exists();
            if may_be_hidden || may_have_key || is_set("GOOGLE_GEMINI_BASE_URL") {
                Payer::Unknown
            } else {
                missing()
            }
        }
        _ => Payer::Unknown,
    };
    let default_model = json!([settings["model"], variable(program, "GEMINI_MODEL")]);
    Account { payer, cloud, default_model, ..Account::default() }
}
