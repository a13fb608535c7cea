//! Tells from a variable's name whether it holds a secret.

use vouchsafe_core::pattern;

use super::patterns;

/// These count anywhere in a name, as in `NGROK_AUTHTOKEN` and `DBPASSWORD`.
const PARTS: &[&str] =
    &["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "PASSCODE", "CREDENTIAL", "APIKEY", "ACCESSKEY"];
/// These hold one of the [`PARTS`] by chance.
const LOOK_ALIKES: &[&str] = &["TOKENIZ", "TOKENIS", "TIKTOKEN", "SECRETAR", "PASSWORDLESS"];
/// These count as the last word only, as in `DB_PW` and `REDIS_AUTH`, since `PW_TEST_REPORTER` is a setting.
const ENDINGS: &[&str] = &["PW", "AUTH", "AUTHORIZATION", "BEARER", "JWT", "CREDS", "COOKIE", "WEBHOOK"];
/// A key of one of these kinds opens nothing, as in `CACHE_KEY`. The last few are the rest of an ordinary word.
const HARMLESS_KEYS: &[&str] = &[
    "CACHE",
    "SORT",
    "FOREIGN",
    "PARTITION",
    "ROUTING",
    "PROJECT",
    "PUBLIC",
    "PUBLISHABLE",
    "PUB",
    "CONFIG",
    "IDEMPOTENCY",
    "HOT",
    "MON",
    "TUR",
    "TURN",
    "DON",
    "VAL",
];
/// After `KEY`, these say that the value only describes a key, as in `REDIS_KEY_PREFIX`.
const ABOUT_KEYS: &[&str] =
    &["ID", "NAME", "PREFIX", "PATH", "FILE", "DIR", "SIZE", "LENGTH", "TYPE", "VAULT", "CHECKING", "VALUE"];
/// A name that ends in one of these is of a setting about a secret, as `PASSWORD_RESET_PATH` is.
const SETTINGS: &str = "NAME PATH FILE DIR URL URI ENDPOINT ROUTE ISSUER AUDIENCE HEADER FIELD PREFIX TYPE MODEL \
    ALGORITHM HASHER ENCODING SCOPE SCOPES REGION BACKEND PROVIDER CLASS TABLE TEMPLATE SUBJECT";
/// With one of these, `TOKENS` are a model's, as in `MAX_OUTPUT_TOKENS`.
const QUANTITIES: &[&str] = &["MAX", "MIN", "NUM", "LIMIT", "BUDGET", "COUNT", "PER"];

/// Whether a variable of this name is taken to hold a secret, in any letter case and with any separator.
pub fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    let has = |word: &str| words.iter().any(|own| own == word);
    let Some(last) = words.last() else { return false };

    let mut joined = words.concat();
    for look_alike in LOOK_ALIKES {
        joined = joined.replace(look_alike, "_");
    }
    if QUANTITIES.iter().any(|word| has(word)) {
        joined = joined.replace("TOKENS", "_");
    }
    // The shell's own `PWD` and `OLDPWD` are folders, and `GIT_ASKPASS` is a program.
    let is_password = |word: &String| match word.strip_suffix("PASS") {
        Some(kind) => word == last && !["BY", "COM", "ASK"].contains(&kind) && !has("ASK"),
        None => word.ends_with("PWD") && !["PWD", "OLDPWD"].contains(&name),
    };
    PARTS.iter().any(|part| joined.contains(part))
        || ENDINGS.contains(&last.as_str())
        || has("PAT")
        || words.iter().any(is_password)
        || joined.ends_with("WEBHOOKURL")
        || joined.ends_with("SENTRYDSN")
        || names_a_key(&words)
}

/// Whether the name says where a secret is or how it is used. A webhook's address is the secret itself.
pub(super) fn is_about_a_secret(name: &str) -> bool {
    let words = words_of(name);
    words.last().is_some_and(|last| SETTINGS.split(' ').any(|setting| setting == last))
        && !words.concat().contains("HOOK")
}

/// Whether a variable must be withheld: by its name, unless it is a switch or a count, or by a key in its value.
pub fn holds_secret(name: &str, value: &str) -> bool {
    let is_setting = pattern!(r"^(?i:true|false|yes|no|on|off|\d{1,3})$").is_match(value);
    (is_secret_name(name) && !is_setting) || !patterns::find(value).is_empty()
}

/// `npm_config__authToken` gives `NPM`, `CONFIG`, `AUTH` and `TOKEN`. Numbers are dropped.
fn words_of(name: &str) -> Vec<String> {
    let spaced = pattern!(r"([a-z])([A-Z])").replace_all(name, "$1 $2");
    let words = spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.map(str::to_uppercase).collect()
}

fn names_a_key(words: &[String]) -> bool {
    words.iter().enumerate().any(|(index, word)| {
        let Some(joined_kind) = word.strip_suffix("KEY").or(word.strip_suffix("KEYS")) else { return false };
        let kind = match joined_kind {
            "" if index == 0 => return false,
            "" => &words[index - 1],
            kind => kind,
        };
        let is_described = words[index + 1..].iter().any(|next| ABOUT_KEYS.contains(&next.as_str()));
        !HARMLESS_KEYS.contains(&kind) && !is_described
    })
}
