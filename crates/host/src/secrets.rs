//! Keeps secrets out of what we store and send. Best effort: known values, and a few unmistakable patterns.

use std::{borrow::Cow, path::Path, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::free_text::FreeText;

const MASK: &str = "[redacted]";

/// What it is, literals of which one must occur, and the pattern.
const PATTERNS: &[(&str, &[&str], &str)] = &[
    ("an AWS access key", &["AKIA", "ASIA"], r"(?:AKIA|ASIA)[0-9A-Z]{16}"),
    (
        "a GitHub token",
        &["ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_"],
        r"gh[posur]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,}",
    ),
    ("a GitLab token", &["glpat-"], r"glpat-[A-Za-z0-9_-]{20,}"),
    (
        "a model provider's key",
        &["sk-"],
        r"sk-(?:(?:ant|proj|or|svcacct)-[A-Za-z0-9_-]{24,}|[A-Za-z0-9]{32,})",
    ),
    ("a Slack token", &["xox"], r"xox[abprs]-[0-9]{8,}-[A-Za-z0-9-]{12,}"),
    ("a Google API key", &["AIza"], r"AIza[0-9A-Za-z_-]{35}"),
    ("a Stripe live key", &["k_live_"], r"[sr]k_live_[A-Za-z0-9]{20,}"),
    ("an npm token", &["npm_"], r"npm_[A-Za-z0-9]{36}"),
];

static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    PATTERNS
        .iter()
        .map(|(_, _, pattern)| Regex::new(&format!(r"(?-u:\b)(?:{pattern})")).expect("a valid pattern"))
        .collect()
});

/// Whether a variable of this name is taken to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: &[&str] =
        &["APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PGPASSWORD", "CREDENTIALS", "PAT"];
    // Keys that name things, and open nothing.
    const LABELS: &[&str] =
        &["CACHE", "SORT", "FOREIGN", "PARTITION", "ROUTING", "PROJECT", "PUBLIC", "PUBLISHABLE"];
    let name = name.to_ascii_uppercase();
    let kind_of_key = name.strip_suffix("_KEY").and_then(|rest| rest.rsplit('_').next());
    kind_of_key.is_some_and(|kind| !LABELS.contains(&kind))
        || name.contains("API_KEY")
        || name.contains("ACCESS_KEY")
        || name.split('_').any(|word| WORDS.contains(&word))
}

#[derive(Clone, Default)]
pub struct Secrets {
    /// Where each value comes from, and the value. Longest first, so that no part of one survives another's mask.
    known: Vec<(String, String)>,
}

impl Secrets {
    /// The secrets in this process's environment. `key_names` are variables that hold keys whatever they are called.
    pub fn from_environment(key_names: &[String]) -> Self {
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            if key_names.iter().any(|key| *key == name) {
                secrets.add(&name, &value);
            }
            secrets.learn(&name, &value);
        }
        secrets
    }

    /// Keeps the value of a secret variable, and the password of a URL in any variable.
    pub fn learn(&mut self, name: &str, value: &str) {
        if is_secret_name(name) {
            self.add(name, value);
        }
        let credentials = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = credentials.and_then(|(user, _)| user.split_once(':')) {
            self.add(name, password);
        }
    }

    /// Learns from the `NAME=value` or `name: value` lines of a file such as `.env`.
    pub fn learn_file(&mut self, text: &str) {
        let bare = |text: &str| text.trim().trim_end_matches(',').trim_matches(['"', '\'']).to_owned();
        for (name, value) in text.lines().filter_map(|line| line.split_once(['=', ':'])) {
            self.learn(&bare(name.trim().trim_start_matches("export ")), &bare(value));
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        // Masking a word such as `postgres`, a number or a path would garble every log.
        let is_ordinary = value.len() < 8
            || is_path(value)
            || value.contains("${")
            || (value.len() < 16
                && (value.chars().all(char::is_alphabetic) || value.chars().all(char::is_numeric)));
        if !is_ordinary {
            self.known.push((name.to_owned(), value.to_owned()));
            self.known.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        }
    }

    /// Each secret in `text`: what it is, and the text that matched.
    pub fn find<'a>(&'a self, text: &'a str) -> Vec<(String, &'a str)> {
        let known = self.known.iter().filter(|(_, value)| text.contains(value));
        let mut found: Vec<_> =
            known.map(|(name, value)| (format!("the value of {name}"), value.as_str())).collect();
        for (index, (kind, literals, _)) in PATTERNS.iter().enumerate() {
            if literals.iter().any(|literal| text.contains(literal)) {
                let matches = COMPILED[index].find_iter(text).map(|hit| hit.as_str());
                found.extend(matches.filter(|hit| !is_placeholder(hit)).map(|hit| (kind.to_string(), hit)));
            }
        }
        found
    }

    /// As [`Self::find`], without values that honest text may hold too: `change-me`, or a plain address.
    pub fn find_unmistakable<'a>(&'a self, text: &'a str) -> Vec<(String, &'a str)> {
        let is_words =
            |value: &str| value.len() < 16 && value.chars().all(|c| c.is_alphabetic() || "-_.".contains(c));
        let is_address =
            |value: &str| value.starts_with("http") && value.len() < 64 && !value.contains(['@', '?']);
        let mut found = self.find(text);
        found.retain(|(_, value)| !(is_words(value) || is_address(value) || is_placeholder(value)));
        found
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.find(text);
        found.iter().fold(Cow::Borrowed(text), |text, (_, secret)| text.replace(secret, MASK).into())
    }

    /// Masks the free text of a record, and leaves its ids and paths alone.
    pub fn mask(&self, record: &mut impl FreeText) {
        for text in record.free_text() {
            if let Cow::Owned(masked) = self.redact(text) {
                *text = masked;
            }
        }
    }

    /// Masks every string in a JSON value.
    pub fn redact_json(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => {
                if let Cow::Owned(masked) = self.redact(text) {
                    *text = masked;
                }
            }
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            serde_json::Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.redact_json(field))
            }
            _ => {}
        }
    }
}

/// A key in base64 can begin with a slash too, but it has no dot and names no folder.
fn is_path(value: &str) -> bool {
    let mut folders = Path::new(value).ancestors().filter(|folder| folder.parent().is_some());
    value.starts_with('/') && (value.contains('.') || folders.any(Path::exists))
}

/// A URL without its user and password. Either can be a token.
pub(crate) fn without_credentials(url: &str) -> String {
    let parts = url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    match parts {
        Some((scheme, (user, place))) if scheme != "file" && (scheme != "ssh" || user.contains(':')) => {
            format!("{scheme}://{MASK}@{place}")
        }
        _ => url.to_owned(),
    }
}

/// Made-up keys in docs and tests announce themselves, or repeat a few characters.
fn is_placeholder(key: &str) -> bool {
    let lower = key.to_ascii_lowercase();
    let mut distinct: Vec<_> = key.bytes().rev().take(16).collect();
    distinct.sort_unstable();
    distinct.dedup();
    distinct.len() < 5
        || ["example", "xxxx", "dummy", "fake", "placeholder", "your"].iter().any(|word| lower.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values_and_patterns_are_masked() {
        let mut secrets = Secrets::default();
        secrets.learn_file(
            "export API_TOKEN=\"t0ken-of-mine\"\nDB=postgres://me:hunter2hunter2@db/x\nPASSWORD=postgres\n",
        );
        let aws = ["AKIA", "Q3ZR7TLM2WXB5VNC"].concat();
        let masked = secrets.redact(&format!("t0ken-of-mine hunter2hunter2 postgres {aws}")).into_owned();
        assert_eq!(masked, "[redacted] [redacted] postgres [redacted]");
    }

    #[test]
    fn a_secret_is_told_from_a_path_and_from_a_label() {
        let mut secrets = Secrets::default();
        secrets.learn_file("A_SECRET=/K7MDENG/bPxRfiCY\nB_SECRET=/dev/mine\nCACHE_KEY=build-1234");
        assert_eq!(
            secrets.redact("/K7MDENG/bPxRfiCY /dev/mine build-1234"),
            "[redacted] /dev/mine build-1234"
        );
        assert_eq!(without_credentials("https://token@host/a"), "https://[redacted]@host/a");
        assert_eq!(without_credentials("ssh://git@host/a"), "ssh://git@host/a");
    }

    #[test]
    fn placeholders_and_look_alikes_are_not_secrets() {
        let text =
            format!("AKIAIOSFODNN7EXAMPLE ghp_{} task-0123456789abcdef0123456789abcdef01", "x".repeat(36));
        assert_eq!(Secrets::default().find(&text), []);
        assert!(
            is_secret_name("OPENAI_API_KEY")
                && !is_secret_name("TOKENIZERS_PARALLELISM")
                && !is_secret_name("PATH")
        );
    }
}
