//! Finds a checkout's repository on its forge, and the remotes that lead there.

use std::{env, time::Duration};

use vouchsafe_core::forge::Repository;
use vouchsafe_host::{
    cancel::Cancel,
    git::Repo,
    process::{self, Spec},
};

use super::{
    api::Forge,
    github::{GitHub, find_gh},
};
use crate::failure::{Failure, Result};

pub(crate) fn open(repository: &Repository, cancel: &Cancel) -> Result<Box<dyn Forge>> {
    Ok(Box::new(GitHub::open(repository, cancel)?))
}

pub(crate) struct Project {
    pub forge: Box<dyn Forge>,
    /// It holds the issues, and gets the pull requests.
    pub repository: Repository,
    pub default_branch: String,
    pub base_remote: String,
    /// Branches are pushed here. It is a fork, or the project itself.
    pub head_repository: Repository,
    pub head_remote: String,
}

impl Project {
    /// Like `gh`, it takes the remote that `gh repo set-default` chose, or else `upstream`, for the project.
    pub fn find(repo: &Repo, branch: Option<&str>, cancel: &Cancel) -> Result<Self> {
        find_gh()?;
        let mut head_remote = repo.push_remote(branch.unwrap_or_default())?.ok_or_else(|| {
            Failure::input("this repository has no remote", "add one: git remote add origin URL")
        })?;
        let base_remote = match repo.remote_with("gh-resolved", "base")? {
            Some(chosen) => chosen,
            None if repo.has_remote("upstream")? => "upstream".to_owned(),
            None => head_remote.clone(),
        };
        let about = open(&repository_of(repo, &base_remote, cancel)?, cancel)?.describe()?;
        // In a fork's clone, the branch usually follows the project, where the user cannot push.
        if head_remote == base_remote && !about.may_push && repo.has_remote("origin")? {
            head_remote = "origin".to_owned();
        }
        let head_repository = match head_remote == base_remote {
            true => about.repository.clone(),
            false => repository_of(repo, &head_remote, cancel)?,
        };
        let (repository, default_branch) = (about.repository, about.default_branch);
        let forge = open(&repository, cancel)?;
        Ok(Self { forge, repository, default_branch, base_remote, head_repository, head_remote })
    }
}

fn repository_of(repo: &Repo, remote: &str, cancel: &Cancel) -> Result<Repository> {
    for url in repo.remote_urls(remote)? {
        let Some(mut repository) = Repository::of_remote(&url) else { continue };
        if url.starts_with("ssh://") || !url.contains("://") {
            repository.host = behind_ssh_alias(&repository.host, cancel);
        }
        return Ok(repository);
    }
    Err(Failure::input(
        format!("the remote `{remote}` is not a repository on GitHub"),
        format!("point it at one: git remote set-url {remote} https://github.com/OWNER/NAME"),
    ))
}

/// `ssh -G` prints the settings for a host, such as "hostname ssh.github.com", and connects to nothing.
fn behind_ssh_alias(host: &str, cancel: &Cancel) -> String {
    let surroundings = Spec { folder: "/".into(), env: env::vars_os().collect(), ..Spec::default() };
    let (_, said) =
        process::gather(&surroundings.running("ssh", ["-G", host]), Duration::from_secs(10), cancel);
    match said.lines().find_map(|line| line.strip_prefix("hostname ")).unwrap_or(host) {
        "ssh.github.com" => "github.com".to_owned(),
        host => host.to_owned(),
    }
}
