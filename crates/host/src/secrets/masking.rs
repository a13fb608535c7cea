//! Learns secrets, finds them in text, and masks them.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use vouchsafe_core::{free_text::FreeText, pattern};

use super::{
    assignments,
    fingerprints::Fingerprints,
    names::{is_about_a_secret, is_secret_name},
    patterns::{self, private_keys, starts_word},
    urls::{Credentials, credentials_in},
    values::{MASK, MIN_NEEDLE_BYTES, Meaning, Strength, is_readable, strength_of},
};

/// No key that a pattern matches is expected to be longer.
const PATTERN_BYTES: usize = 512;

type IsPublic = dyn Fn(&str) -> bool + Send + Sync;

#[derive(Clone, Default)]
pub struct Secrets {
    /// These are the texts to search for.
    known: BTreeMap<String, Meaning>,
    /// An earlier process knew these secrets, and this one does not.
    recalled: Option<Fingerprints>,
    /// URLs name these users, hosts and databases. A password that repeats one is no secret.
    names: BTreeSet<String>,
    is_public: Option<Arc<IsPublic>>,
}

/// One occurrence of a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// This is a text such as "the value of API_TOKEN" or "a GitHub token".
    pub description: String,
    pub place: Range<usize>,
    /// This includes its context, such as the user before a password.
    extent: Range<usize>,
    strength: Strength,
}

impl Secrets {
    /// Learns the secrets in this process's environment. `key_names` are variables that hold keys whatever they are called.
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

    /// Learns the value of a secret variable, and the credentials within the value of any variable.
    pub fn learn(&mut self, name: &str, value: &str) {
        if is_secret_name(name) && !(is_about_a_secret(name) && is_readable(value)) {
            self.add(name, value);
        }
        for credentials in credentials_in(value) {
            self.add_credentials(name, credentials);
        }
        // This matches `Password=abc` in a connection string, and `token=abc` in a query.
        for pair in pattern!(r#"([A-Za-z_]+)=([^\s;&"']+)"#).captures_iter(value) {
            if is_secret_name(&pair[1]) {
                self.add_value(name, &pair[2]);
                self.add_in_context(name, &format!("{}=", &pair[1]), &pair[2], "");
            }
        }
        if value.starts_with('{') {
            for (field, text) in assignments::read(value) {
                if is_secret_name(&field) {
                    self.add(name, &text);
                }
            }
        }
    }

    /// Learns from a `.env` file, or from another file of names and values.
    pub fn learn_file(&mut self, text: &str) {
        for (name, value) in assignments::read(text) {
            self.learn(&name, &value);
        }
    }

    /// Learns a value that is secret whatever its name is.
    pub fn add(&mut self, name: &str, value: &str) {
        let value = value.trim();
        self.add_value(name, value);
        for quote in ["", "\"", "'"] {
            self.add_in_context(name, &format!("{name}={quote}"), value, quote);
        }
        // Output is masked line by line. A line with a space is boilerplate, such as a key's header.
        let lines = value.split('\n').flat_map(|line| line.split("\\n")).map(str::trim);
        for line in lines.filter(|line| *line != value && !line.contains(' ') && line.len() >= 8) {
            self.add_value(name, line);
        }
    }

    fn add_credentials(&mut self, name: &str, Credentials { user, password, names }: Credentials) {
        if let Some(password) = password {
            self.add_value(name, &password);
            self.add_in_context(name, &format!("://{user}:"), &password, "@");
        }
        // A token can stand in the user's place, as in a Sentry DSN.
        if strength_of(&user) == Some(Strength::Key) && !user.contains(['@', '%', '.']) {
            self.add_value(name, &user);
        }
        self.names.extend(names.into_iter().chain([user]));
    }

    fn add_value(&mut self, name: &str, value: &str) {
        let Some(strength) = strength_of(value).filter(|_| !is_reference(value)) else { return };
        // Agents report their work in JSON, where some characters are escaped.
        let quoted = serde_json::Value::from(value).to_string();
        for form in [value, &quoted[1..quoted.len() - 1]] {
            let meaning = Meaning { variable: name.to_owned(), strength, secret: 0..form.len() };
            self.known.entry(form.to_owned()).or_insert(meaning);
        }
    }

    /// Any value, however short or plain, can be masked where it stands beside its name.
    fn add_in_context(&mut self, name: &str, before: &str, value: &str, after: &str) {
        let needle = format!("{before}{value}{after}");
        let is_masked_anyway = strength_of(value) == Some(Strength::Key);
        if !value.is_empty() && !is_masked_anyway && !is_reference(value) && needle.len() >= MIN_NEEDLE_BYTES
        {
            let secret = before.len()..before.len() + value.len();
            let meaning = Meaning { variable: name.to_owned(), strength: Strength::Guessable, secret };
            self.known.entry(needle).or_insert(meaning);
        }
    }

    /// A password that `is_public` accepts is left alone. It is asked only once the password turns up in some
    /// text, and never about a key.
    pub(crate) fn sparing(self, is_public: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { is_public: Some(Arc::new(is_public)), ..self }
    }

    /// Forgets a value that is known to be a name, however random it looks.
    pub(crate) fn forget(&mut self, value: &str) {
        self.known.remove(value);
    }

    /// Also finds what `earlier` describes from now on. Returns the fingerprints of both together.
    pub(crate) fn recall(&mut self, earlier: Fingerprints) -> Fingerprints {
        let (mut all, mut unknown) = (earlier.clone(), earlier);
        for (needle, meaning) in &self.known {
            unknown.remove(needle);
            if meaning.strength == Strength::Key || !self.names.contains(needle) {
                all.add(needle, meaning);
            }
        }
        self.recalled = Some(unknown);
        all
    }

    /// Returns each secret in `text`, from first to last.
    pub fn find(&self, text: &str) -> Vec<Found> {
        let mut matches = self.recalled.as_ref().map(|recalled| recalled.find(text)).unwrap_or_default();
        for (needle, meaning) in self.known.iter().filter(|(needle, _)| text.contains(*needle)) {
            matches
                .extend(text.match_indices(needle).map(|(start, _)| (start..start + needle.len(), meaning)));
        }
        let mut found = Vec::new();
        for (extent, Meaning { variable, strength, secret }) in matches {
            if *strength == Strength::Key || self.is_password_at(text, &extent, *strength) {
                let place = extent.start + secret.start..extent.start + secret.end;
                found.push(Found {
                    description: format!("the value of {variable}"),
                    place,
                    extent,
                    strength: *strength,
                });
            }
        }
        for (kind, place) in patterns::find(text) {
            found.push(Found {
                description: kind.to_owned(),
                extent: place.clone(),
                place,
                strength: Strength::Key,
            });
        }
        // Whether a private key rejects work depends on where it lies, which is for the caller to judge. One that
        // the project holds already is a fixture, which an agent must be able to read and write back.
        let mut keys = private_keys(text);
        keys.retain(|key| !key.runs.last().is_some_and(|run| self.is_public(&text[run.clone()])));
        for place in keys.into_iter().flat_map(|key| key.runs) {
            let description = "a private key".to_owned();
            found.push(Found { description, extent: place.clone(), place, strength: Strength::Guessable });
        }
        found.sort_by_key(|found| found.place.start);
        found
    }

    fn is_password_at(&self, text: &str, extent: &Range<usize>, strength: Strength) -> bool {
        let needle = &text[extent.clone()];
        let runs_on = (needle.starts_with(char::is_alphanumeric) && !starts_word(text, extent.start))
            || (needle.ends_with(char::is_alphanumeric)
                && text[extent.end..].starts_with(char::is_alphanumeric));
        if (runs_on && strength == Strength::Guessable) || self.names.contains(needle) {
            return false;
        }
        !self.is_public(needle)
    }

    fn is_public(&self, text: &str) -> bool {
        self.is_public.as_ref().is_some_and(|is_public| is_public(text))
    }

    /// Does what [`Self::find`] does, without the values that honest work could hold by chance.
    pub fn find_unmistakable(&self, text: &str) -> Vec<Found> {
        let mut found = self.find(text);
        found.retain(|found| found.strength != Strength::Guessable);
        found
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.find(text);
        if found.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(Self::masked(text, &found)) }
    }

    /// Masks an id, such as a test's name, which can be built from a secret. Only unmistakable secrets count,
    /// since the id is used to find the thing again.
    pub fn mask_id(&self, id: &mut String) {
        let found = self.find_unmistakable(id);
        if !found.is_empty() {
            *id = Self::masked(id, &found);
        }
    }

    /// Secrets that overlap get one mask.
    fn masked(text: &str, found: &[Found]) -> String {
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for Found { place, .. } in found {
            if place.start >= done {
                masked.push_str(&text[done..place.start]);
                masked.push_str(MASK);
            }
            done = done.max(place.end);
        }
        masked + &text[done..]
    }

    /// Masks the free text of a record, and leaves its ids and paths alone.
    pub fn mask(&self, record: &mut impl FreeText) {
        for text in record.free_text() {
            if let Cow::Owned(masked) = self.redact(text) {
                *text = masked;
            }
        }
    }

    /// Masks every string in JSON whose fields another program defines, such as a model's conversation.
    pub fn redact_json(&self, value: &mut serde_json::Value) {
        match value {
            serde_json::Value::String(text) => self.mask(text),
            serde_json::Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            serde_json::Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.redact_json(field))
            }
            _ => {}
        }
    }

    /// No secret, with its context, has more bytes than this.
    pub(crate) fn longest(&self) -> usize {
        let recalled = self.recalled.as_ref().map_or(0, Fingerprints::longest);
        self.known.keys().map(String::len).fold(PATTERN_BYTES.max(recalled), usize::max)
    }

    /// Returns the last place, at or before `limit`, where `text` can be cut without cutting a secret.
    pub(crate) fn safe_cut(&self, text: &str, limit: usize) -> usize {
        let mut extents: Vec<_> = self.find(text).into_iter().map(|found| found.extent).collect();
        extents.sort_by_key(|extent| std::cmp::Reverse(extent.start));
        let cut = text.floor_char_boundary(limit);
        extents.iter().fold(cut, |cut, extent| if extent.contains(&cut) { extent.start } else { cut })
    }
}

/// Whether it only names another variable, as `${DB_PASSWORD}` and `$TOKEN` do.
fn is_reference(value: &str) -> bool {
    value.contains("${") || pattern!(r"^\$[A-Z_]+$").is_match(value)
}
