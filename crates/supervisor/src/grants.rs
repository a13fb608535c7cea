//! Only a person lets a check have a secret. This refuses a request in which a model could have asked for one.

use std::{cell::RefCell, collections::BTreeSet, path::Path};

use vouchsafe_core::{contract::Contract, id::CommitId, settings::Settings, text::list};
use vouchsafe_formats::{
    config::Config,
    contract,
    text::{MAX_BYTES, decode},
};
use vouchsafe_host::{
    git::{Blob, Repo},
    secrets::holds_secret,
    site::expand,
};

use crate::{
    config::PROJECT_FILE,
    failure::{Failure, Result},
};

/// Refuses whatever secret the contract or the project's own config asks for, unless the user's config grants it.
/// `author` says who could have written them.
pub(crate) fn refuse_all(contract: &Contract, config: &Config, files: &Path, author: &str) -> Result<()> {
    let mut asked = contract.pass_env.clone();
    asked.extend(copied_by_project(config, files).into_iter().map(|(name, _)| name));
    refuse(asked, &config.settings, author)
}

/// Refuses a secret that the work under judgement asks for itself, by its edits to the contract or the config.
pub(crate) fn refuse_added(
    repo: &Repo,
    [base, head]: [&CommitId; 2],
    (contract, path): (&Contract, Option<&str>),
    config: &Config,
) -> Result<()> {
    let text_at = |commit: &CommitId, path: &str| -> Result<String> {
        Ok(match repo.read_file(commit, Path::new(path), MAX_BYTES as u64)? {
            Some(Blob::Bytes(bytes)) => decode(&bytes).unwrap_or_default(),
            Some(Blob::TooLarge(_)) | None => String::new(),
        })
    };
    let mut asked = Vec::new();
    if let Some(path) = path.filter(|_| !contract.pass_env.is_empty()) {
        let granted_at = |commit| -> Result<Vec<String>> {
            let read = contract::read_draft(&text_at(commit, path)?);
            Ok(read.map(|(reading, _)| reading.contract.pass_env).unwrap_or_default())
        };
        let (before, after) = (granted_at(base)?, granted_at(head)?);
        asked.extend(
            contract.pass_env.iter().filter(|name| after.contains(name) && !before.contains(name)).cloned(),
        );
    }
    for (name, file) in copied_by_project(config, repo.root()) {
        if !text_at(base, &file)?.contains(&format!("${{{name}}}"))
            && text_at(base, &file)? != text_at(head, &file)?
        {
            asked.push(name);
        }
    }
    refuse(asked, &config.settings, "the change that is being judged")
}

/// Returns the secret variables that the project's `[project] env` copies by `${NAME}`, each with the file that
/// does so.
fn copied_by_project(config: &Config, root: &Path) -> Vec<(String, String)> {
    let folder = Path::new(PROJECT_FILE).parent().unwrap_or(root);
    let (key_names, copied) = (config.settings.key_names(), RefCell::new(Vec::new()));
    for (variable, template) in &config.settings.project.env {
        let source = config.sources.get(&format!("project.env.{variable}"));
        let file =
            source.and_then(|file| file.strip_prefix(root).ok()).filter(|file| file.starts_with(folder));
        let Some(file) = file else { continue };
        expand(template, |name| {
            let value = std::env::var_os(name)?;
            if holds_secret(name, &value.to_string_lossy()) || key_names.iter().any(|key| key == name) {
                copied.borrow_mut().push((name.to_owned(), file.to_string_lossy().into_owned()));
            }
            None
        });
    }
    copied.into_inner()
}

pub(crate) fn refuse(asked: Vec<String>, settings: &Settings, author: &str) -> Result<()> {
    // A variable that is not set gives nothing away.
    let is_wanting =
        |name: &String| !settings.sandbox.pass_env.contains(name) && std::env::var_os(name).is_some();
    let names = Vec::from_iter(asked.into_iter().filter(is_wanting).collect::<BTreeSet<_>>());
    if names.is_empty() {
        return Ok(());
    }
    tracing::debug!(?names, author, "refusing secrets that no person granted");
    Err(Failure::input(
        format!(
            "checks would get {}, on the word of {author}; only a person can grant that",
            list(&names, 10)
        ),
        format!("to grant it, the user adds pass_env = {names:?} under [sandbox] in their own config file"),
    ))
}
