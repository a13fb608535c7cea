//! Reads the names of repositories and issues from URLs.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl Repository {
    /// Reads a remote such as `https://github.com/acme/app.git` or `git@github.com:acme/app`.
    pub fn of_remote(remote: &str) -> Option<Self> {
        let url = match remote.split_once(':') {
            Some((host, path)) if !path.starts_with("//") && !host.contains('/') => {
                format!("ssh://{host}/{path}")
            }
            _ => remote.to_owned(),
        };
        Self::with_rest(&url).filter(|(_, rest)| rest.is_empty()).map(|(repository, _)| repository)
    }

    fn with_rest(url: &str) -> Option<(Self, Vec<String>)> {
        let url = Url::parse(url).ok()?;
        let mut parts = url.path_segments()?.filter(|part| !part.is_empty());
        let (owner, name) = (parts.next()?, parts.next()?);
        let name = name.strip_suffix(".git").unwrap_or(name);
        let host = url.host_str()?.to_lowercase();
        let is_plain = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if ![&host, owner, name].into_iter().all(is_plain) || host.starts_with('-') {
            return None;
        }
        let host = host.strip_prefix("www.").unwrap_or(&host).to_owned();
        Some((Self { host, owner: owner.into(), name: name.into() }, parts.map(str::to_owned).collect()))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.host == other.host && self.to_string().eq_ignore_ascii_case(&other.to_string())
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// An issue as a user names it: `42`, `#42` or its URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueName {
    /// `None` means the project's own.
    pub repository: Option<Repository>,
    pub number: u64,
}

impl FromStr for IssueName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "give an issue's number, or a URL like https://github.com/OWNER/NAME/issues/42";
        let number = |text: &str| text.parse::<u32>().ok().filter(|number| *number > 0).map(u64::from);
        if let Some(number) = number(text.trim().trim_start_matches('#')) {
            return Ok(Self { repository: None, number });
        }
        let (repository, rest) = Repository::with_rest(text.trim()).ok_or(HINT)?;
        match &rest[..] {
            [kind, digits] if kind == "issues" => {
                Ok(Self { repository: Some(repository), number: number(digits).ok_or(HINT)? })
            }
            _ => Err(HINT),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_are_read_in_every_form_that_git_takes() {
        for remote in [
            "https://forge.test/acme/app",
            "https://me:token@WWW.forge.test/acme/app.git/",
            "git@forge.test:acme/app.git",
            "forge.test:/acme/app",
            "ssh://git@forge.test:2222/acme/app.git",
        ] {
            let read = Repository::of_remote(remote).expect(remote);
            assert_eq!((read.host.as_str(), read.to_string().as_str()), ("forge.test", "acme/app"));
        }
        for remote in ["../origin", "/srv/acme/app", "file:///acme/app", "a.test:app", "a.test:{owner}/b", ""]
        {
            assert_eq!(Repository::of_remote(remote), None, "{remote}");
        }
    }

    #[test]
    fn an_issue_is_a_number_or_its_url() {
        assert_eq!(" #42".parse(), Ok(IssueName { repository: None, number: 42 }));
        let named: IssueName = "https://forge.test/acme/app/issues/42/?x=1#issuecomment-7".parse().unwrap();
        assert_eq!((named.repository.unwrap().to_string(), named.number), ("acme/app".into(), 42));
        for text in ["", "0", "-1", "4 2", "99999999999", "https://forge.test/acme/app/pull/42"] {
            assert!(text.parse::<IssueName>().is_err(), "{text}");
        }
    }
}
