//! A login to the Anthropic Console, which Claude Code shares with Anthropic's other tools as a named profile.

use std::{fs, path::Path};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use vouchsafe_host::process::Spec;

use super::{
    account::{Account, Moves, Payer, Redirect, folder, variable},
    saved::{Format, LoginStore, Token, replace_refresh_tokens},
};
use crate::json::Lenient;

const REDIRECT: Redirect =
    Redirect { variable: "ANTHROPIC_CONFIG_DIR", folder: ".config/anthropic", moves: Moves::LoginOnly };

const FORMAT: Format = Format {
    tokens: |json| {
        if json["refresh_token"].text().is_empty() {
            return Vec::new();
        }
        let expires = json["expires_at"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
        vec![Token { access: json["access_token"].text().into(), expires }]
    },
    remove_refresh_tokens: |json| replace_refresh_tokens(json, &Value::Null),
    // Any earlier, and the program might renew in the background and exit before it has saved the result.
    renews_within: SignedDuration::from_secs(20),
    refusals: &["invalid_grant"],
};

pub(super) fn find(program: &Spec) -> Option<(Account, Payer)> {
    let config = match variable(program, REDIRECT.variable) {
        Some(moved) => moved.into(),
        None => folder(program, "XDG_CONFIG_HOME", ".config").join("anthropic"),
    };
    let active = fs::read_to_string(config.join("active_config")).unwrap_or_else(|_| "default".into());
    let name = variable(program, "ANTHROPIC_PROFILE").unwrap_or(active.trim());
    let file = Path::new("credentials").join(Path::new(&format!("{name}.json")).file_name()?);
    let usual = Path::new(REDIRECT.folder);
    let store =
        LoginStore { format: &FORMAT, file: config.join(&file), usual_file: usual.join(file), keyring: None };
    store.read()?;
    let linked = ["configs", "active_config"].map(|name| usual.join(name)).into();
    let account = Account { store: Some(store), redirect: Some(REDIRECT), linked, ..Account::default() };
    Some((account, Payer::Known(format!("your Anthropic Console profile `{name}`"))))
}
