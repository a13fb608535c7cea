//! The credentials in URLs.

use percent_encoding::percent_decode_str;
use url::Url;
use vouchsafe_core::pattern;

use super::values::MASK;

pub(super) struct Credentials {
    pub user: String,
    pub password: Option<String>,
    /// The host and the parts of the path, such as a database's name.
    pub names: Vec<String>,
}

/// The credentials of each URL in `text`, once with their percent escapes and once without.
pub(super) fn credentials_in(text: &str) -> Vec<Credentials> {
    let mut found = Vec::new();
    let candidates = pattern!(r"[A-Za-z][A-Za-z0-9+.-]*://\S*@\S*").find_iter(text);
    for url in candidates.filter_map(|candidate| parse(candidate.as_str())) {
        let path = url.path_segments().into_iter().flatten();
        let names: Vec<_> = url.host_str().into_iter().chain(path).map(str::to_owned).collect();
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        for form in [str::to_owned, decoded] as [fn(&str) -> String; 2] {
            let (user, password) = (form(url.username()), url.password().map(form));
            found.push(Credentials { user, password, names: names.clone() });
        }
    }
    found
}

/// Database drivers accept more than the standard does: several hosts, or a bare `/` or `#` in the password.
fn parse(text: &str) -> Option<Url> {
    if let Ok(url) = Url::parse(text) {
        return Some(url);
    }
    let (scheme, rest) = text.split_once("://")?;
    let (login, _) = rest.rsplit_once('@')?;
    let login = login.replace('/', "%2F").replace('#', "%23").replace('?', "%3F");
    Url::parse(&format!("{scheme}://{login}@host")).ok()
}

/// A URL without its user and password, either of which can be a token. A user for SSH is only a name.
pub(crate) fn without_credentials(text: &str) -> String {
    let Some(url) = parse(text) else { return text.to_owned() };
    let has_secret = url.password().is_some() || (url.scheme() != "ssh" && !url.username().is_empty());
    match text.rsplit_once('@') {
        Some((_, place)) if has_secret => format!("{}://{MASK}@{place}", url.scheme()),
        _ => text.to_owned(),
    }
}
