//! Reads a login where an agent's program has saved it.

use std::{fs, path::PathBuf, thread, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use vouchsafe_core::command::Exit;
use vouchsafe_host::{
    cancel::Cancel,
    process::{self, Spec},
};

const KEYRING_TIMEOUT: Duration = Duration::from_secs(15);
const REREAD_DELAY: Duration = Duration::from_millis(50);

/// How one program writes its login.
pub(crate) struct Format {
    /// Finds the access tokens that can be renewed.
    pub tokens: fn(&Value) -> Vec<Token>,
    pub remove_refresh_tokens: fn(&mut Value),
    /// The program renews a token when it has less than this left.
    pub renews_within: SignedDuration,
    /// What the program prints when the provider has refused its refresh token for good.
    pub refusals: &'static [&'static str],
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Token {
    pub access: String,
    pub expires: Option<Timestamp>,
}

pub(crate) struct LoginStore {
    pub format: &'static Format,
    pub file: PathBuf,
    /// Where that file usually is, from the home folder. The copy goes there.
    pub usual_file: PathBuf,
    /// A command that prints the login, if the system's keyring comes before the file.
    pub keyring: Option<Spec>,
}

pub(crate) struct SavedLogin {
    format: &'static Format,
    pub json: Value,
    pub tokens: Vec<Token>,
    saved_at: Option<Timestamp>,
}

impl LoginStore {
    pub fn read(&self) -> Option<SavedLogin> {
        let (json, saved_at) = match self.read_keyring() {
            Some(json) => (json, None),
            None => {
                let modified = self.file.metadata().and_then(|meta| meta.modified()).ok();
                (self.read_file()?, modified.and_then(|time| time.try_into().ok()))
            }
        };
        Some(SavedLogin { format: self.format, tokens: (self.format.tokens)(&json), json, saved_at })
    }

    pub fn tokens(&self) -> Vec<Token> {
        self.read().map(|saved| saved.tokens).unwrap_or_default()
    }

    /// Returns how often to look for a change. Each look at a keyring starts a process.
    pub fn poll_interval(&self) -> Duration {
        Duration::from_millis(if self.keyring.is_some() { 3000 } else { 100 })
    }

    fn read_keyring(&self) -> Option<Value> {
        match process::gather(self.keyring.as_ref()?, KEYRING_TIMEOUT, &Cancel::default()) {
            (Exit::Code(0), text) => serde_json::from_str(&text).ok(),
            _ => None,
        }
    }

    /// Some programs save in place, so the file can be empty for a moment.
    fn read_file(&self) -> Option<Value> {
        for _ in 0..4 {
            match serde_json::from_slice(&fs::read(&self.file).ok()?) {
                Ok(json) => return Some(json),
                Err(_) => thread::sleep(REREAD_DELAY),
            }
        }
        None
    }
}

impl SavedLogin {
    pub fn without_refresh_tokens(&self) -> String {
        let mut json = self.json.clone();
        (self.format.remove_refresh_tokens)(&mut json);
        json.to_string()
    }

    /// A token with a short life is due when half of it is over. Otherwise each new one would be due at once.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.tokens.iter().filter_map(|token| token.expires).any(|expires| {
            let half_life = self.saved_at.map(|saved| expires.duration_since(saved).abs() / 2);
            let margin = self.format.renews_within.min(half_life.unwrap_or(SignedDuration::MAX));
            expires.duration_since(now) <= margin
        })
    }

    /// Returns whether it has tokens that could be renewed, and all of them have expired.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        !self.tokens.is_empty()
            && self.tokens.iter().all(|token| token.expires.is_some_and(|expires| expires <= now))
    }
}

/// Replaces every string under a key such as `refreshToken` or `refresh_token`, at any depth.
pub(super) fn replace_refresh_tokens(json: &mut Value, blank: &Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| replace_refresh_tokens(item, blank)),
        Value::Object(fields) => {
            for (key, value) in fields {
                if value.is_string() && key.to_lowercase().replace('_', "").ends_with("refreshtoken") {
                    value.clone_from(blank);
                }
                replace_refresh_tokens(value, blank);
            }
        }
        _ => {}
    }
}

/// Reads a time in milliseconds since 1970.
pub(super) fn time_in_millis(value: &Value) -> Option<Timestamp> {
    Timestamp::from_millisecond(value.as_f64()? as i64).ok()
}
