//! Gathers the secrets of a project and of a run: from variables, from files, and from what the run knew before.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use vouchsafe_core::{
    encoding::decode,
    frozen::FrozenInputs,
    run::RunSpec,
    toolchain::{FileKind, Toolchains},
};

use crate::{
    error::{IoContext, Result},
    files,
    git::Repo,
    secrets::{Fingerprints, Secrets, is_secret_name},
    store::RunFolder,
    trace,
};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// An ignored or copied folder can be huge, so only this many of its entries are looked at, to this depth.
const MAX_ENTRIES: usize = 5_000;
const MAX_DEPTH: usize = 3;
/// Within a copied folder, other files are code or data, where `token = next()` is no secret.
const SETTINGS_EXTENSIONS: &[&str] =
    &["json", "yml", "yaml", "toml", "ini", "cfg", "conf", "properties", "tfvars", "key", "pem", "txt"];

/// Returns what to mask for a task in the checkout at `root`, when there is no run to ask.
pub fn secrets_of(root: &Path, frozen: &FrozenInputs) -> Secrets {
    sparing_public(gather(root, frozen, &dotenv_files_around(root)), root, "HEAD".to_owned(), frozen)
}

/// Returns the ignored `.env` files of the checkout that `folder` is in, if it is in one.
pub(crate) fn dotenv_files_around(folder: &Path) -> Vec<PathBuf> {
    Repo::discover(folder).and_then(|repo| ignored_dotenv_files(&repo)).unwrap_or_default()
}

/// Returns what to mask while a run works. The run keeps their fingerprints, and knows those that it kept before.
pub(crate) fn for_run(
    repo: &Repo,
    run: &RunFolder,
    frozen: &FrozenInputs,
    dotenv_files: &[PathBuf],
) -> Result<Secrets> {
    let mut secrets = gather(repo.root(), frozen, dotenv_files);
    // A plan or a trial has worktrees too, but no folder among the runs.
    if run.path.is_dir() {
        let (path, earlier) = (fingerprints_file(run), stored_fingerprints(run));
        let all = secrets.recall(earlier.clone().unwrap_or_else(Fingerprints::new));
        if earlier.as_ref() != Some(&all) {
            files::replace(&path, serde_json::to_vec(&all).map_err(Into::into).doing("write", &path)?)?;
        }
    }
    Ok(sparing_public(secrets, repo.root(), run.id.git_ref("base"), frozen))
}

/// Returns what to mask when a run's work is shown. It is the same in every shell.
///
/// Returns `None` for a run that has no fingerprints: one from 0.1.0, or from another machine.
pub fn recorded_secrets(run: &RunFolder, spec: &RunSpec) -> Option<Secrets> {
    let mut secrets = Secrets::default();
    secrets.recall(stored_fingerprints(run)?);
    let frozen = run.frozen(&spec.frozen_hash).unwrap_or_default();
    Some(sparing_public(secrets, &spec.repository, spec.base.to_string(), &frozen))
}

/// Returns what to mask in whatever is added to a stored run: all that this shell knows, and all that the run knew.
pub fn secrets_for(repo: &Repo, run: &RunFolder, frozen: &FrozenInputs) -> Secrets {
    let mut secrets = gather(repo.root(), frozen, &ignored_dotenv_files(repo).unwrap_or_default());
    if let Some(earlier) = stored_fingerprints(run) {
        secrets.recall(earlier);
    }
    sparing_public(secrets, repo.root(), run.id.git_ref("base"), frozen)
}

fn fingerprints_file(run: &RunFolder) -> PathBuf {
    run.path.join("fingerprints.json")
}

fn stored_fingerprints(run: &RunFolder) -> Option<Fingerprints> {
    Fingerprints::read(&fs::read(fingerprints_file(run)).ok()?)
}

fn gather(root: &Path, frozen: &FrozenInputs, dotenv_files: &[PathBuf]) -> Secrets {
    let settings = &frozen.settings;
    let mut secrets = Secrets::from_environment(&settings.key_names());
    let of_agents = settings.agents.values().flat_map(|agent| &agent.env);
    for (name, value) in settings.project.env.iter().chain(of_agents) {
        secrets.learn(name, value);
    }
    let holds_settings = |path: &Path| {
        is_dotenv(path)
            || path.extension().is_none_or(|end| SETTINGS_EXTENSIONS.iter().any(|known| end == *known))
    };
    let (folders, mut copied): (Vec<_>, Vec<_>) =
        settings.project.copy.iter().map(|path| root.join(path)).partition(|path| path.is_dir());
    copied.extend(files_under(folders, holds_settings));
    for file in copied.iter().chain(dotenv_files) {
        learn_from(file, &mut secrets);
    }
    secrets.forget(&root.file_name().unwrap_or_default().to_string_lossy());
    secrets
}

fn learn_from(file: &Path, secrets: &mut Secrets) {
    let is_small = file.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_FILE_BYTES);
    let Some(bytes) = is_small.then(|| fs::read(file).ok()).flatten() else {
        tracing::debug!(file = %file.display(), "no secrets were read from a file that is missing or too large");
        return;
    };
    let text = decode(&bytes).text;
    secrets.learn_file(&text);
    // A file such as `master.key` or `db_password.txt` is the secret itself.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_one_value = !text.trim().trim_end_matches('=').contains([' ', '\n', '=', '{']);
    if text.contains("PRIVATE KEY-----\n") || (is_one_value && is_secret_name(&name)) {
        secrets.add(&name, &text);
    }
}

/// Returns the `.env` files that git ignores, in this checkout and in the main one if this is a linked worktree.
pub(crate) fn ignored_dotenv_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let main = repo.common_dir().parent().filter(|main| *main != repo.root() && main.join(".git").is_dir());
    let main = main.and_then(|main| Repo::discover(main).ok());
    let mut ignored = Vec::new();
    for checkout in main.iter().chain([repo]) {
        ignored.extend(checkout.ignored()?.iter().map(|path| checkout.root().join(path)));
    }
    // Git also lists a folder that is not ignored itself, if all that it holds is.
    let (folders, mut found): (Vec<_>, Vec<_>) = ignored.into_iter().partition(|path| path.is_dir());
    found.retain(|path| is_dotenv(path));
    found.extend(files_under(folders, is_dotenv));
    found.sort();
    found.dedup();
    Ok(found)
}

/// This is true of `.env`, `.env.local`, `.envrc`, `prod.env` and `.dev.vars`, but not of `.env.example`.
pub fn is_dotenv(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_template = ["example", "sample", "template", "dist"].iter().any(|end| name.ends_with(end));
    !is_template && (name.starts_with(".env") || name.ends_with(".env") || name.starts_with(".dev.vars"))
}

fn files_under(folders: Vec<PathBuf>, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let holds_packages = |folder: &Path| {
        let toolchains = Toolchains::bundled();
        toolchains.is(FileKind::Packages, &folder.file_name().unwrap_or_default().to_string_lossy())
            || toolchains.patterns(FileKind::CacheMarkers).any(|marker| folder.join(marker).exists())
    };
    let mut found = Vec::new();
    for folder in folders {
        // The trailing slash makes the walk enter a folder that is a link.
        let (mut walk, top) = (files::walk(&folder.join("")), folder.components().count());
        for _ in 0..MAX_ENTRIES {
            let Some((path, kind)) = walk.next() else { break };
            if kind.is_dir() && (path.components().count() - top >= MAX_DEPTH || holds_packages(&path)) {
                walk.skip_folder();
            } else if is_wanted(&path) && path.is_file() {
                found.push(path);
            }
        }
    }
    found
}

/// A password that the project already shows is a name, and masking it would only do harm. The project shows its
/// own path, its task, and the names and contents of the files at `base`.
fn sparing_public(secrets: Secrets, root: &Path, base: String, frozen: &FrozenInputs) -> Secrets {
    let spelling = |text: &str| text.to_lowercase().replace('-', "_");
    let contract = serde_json::to_string(&frozen.contract).unwrap_or_default();
    let own_words = spelling(&format!("{}\n{contract}\n{}", root.display(), frozen.contract_text));
    let (root, answers) = (root.to_owned(), Mutex::new(HashMap::new()));
    secrets.sparing(move |password| {
        let answers = || answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = answers().get(password) {
            return *answer;
        }
        let answer = own_words.contains(&spelling(password))
            || trace::muted(|| is_in_base(&root, &base, password)).unwrap_or(false);
        answers().insert(password.to_owned(), answer);
        answer
    })
}

fn is_in_base(root: &Path, base: &str, text: &str) -> Result<bool> {
    let repo = Repo::discover(root)?;
    let commit = match repo.resolve(base)? {
        Some(commit) => Some(commit),
        None => repo.resolve("HEAD")?,
    };
    let Some(commit) = commit else { return Ok(false) };
    Ok(repo.contains_text(&commit, text)?
        || repo.files(&commit, &[])?.iter().any(|file| file.name().contains(text)))
}
