//! Turns work that already exists into a request to judge it.

mod from_receipt;

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use vouchsafe_checks::deterministic::held_out;
use vouchsafe_core::{contract::Contract, id::CommitId};
use vouchsafe_formats::text::MAX_BYTES;
use vouchsafe_host::{
    cancel::Cancel,
    files,
    git::{Blob, Repo},
};

use crate::{
    context::Context,
    failure::{Failure, Result},
    new_run::RunRequest,
    request_builder::{RequestBuilder, RunOptions},
};

/// Projects keep config, prompts, rubrics, guides and plug-ins in these folders.
const INPUT_FOLDERS: &[&str] = &[".vouchsafe", ".ade", ".gan", ".claude", ".specify", "gan-harness"];
const SHALLOW_HINT: &str =
    "this clone is shallow: run `git fetch --unshallow`, or in GitHub Actions set `fetch-depth: 0`";

/// Names the work to judge, and what to judge it by.
pub struct VerifyRequest {
    pub contract: Option<PathBuf>,
    /// The work is compared with its merge base with this revision, or else with the default branch.
    pub base: Option<String>,
    /// Without it, the working tree is judged.
    pub head: Option<String>,
    /// The contract and the project's config are read from `base`, so that the change cannot rewrite them.
    pub trust_base: bool,
    pub options: RunOptions,
}

/// Holds a request that is ready to start. Keep it until the run has ended.
pub struct Verification<'a> {
    pub builder: RequestBuilder<'a>,
    pub request: RunRequest,
    _trusted_files: Option<TempDir>,
}

/// Judges a commit again, by the contract and the base that its receipt records.
pub fn by_receipt<'a>(context: &'a Context, revision: &str, options: RunOptions) -> Result<Verification<'a>> {
    let repo = context.repo()?;
    let commit = resolve(&repo, "--receipt", revision)?;
    let builder = RequestBuilder::open(context, repo.clone(), repo.root().to_owned(), options)?;
    Ok(Verification { request: from_receipt::request(&builder, &commit)?, builder, _trusted_files: None })
}

/// `announce` is told of progress, should the project's commands have to be found and tried first.
pub fn against_base<'a>(
    context: &'a Context,
    args: VerifyRequest,
    cancel: &Cancel,
    announce: &(dyn Fn(&str) + Sync),
) -> Result<Verification<'a>> {
    // Uncommitted changes become a commit that must not enter the user's repository unchecked.
    let repo = context.repo()?.with_temporary_objects()?;
    let base_name = &match &args.base {
        Some(name) => name.clone(),
        None => repo.default_branch()?.ok_or_else(|| {
            Failure::input("this repository has no default branch to compare with", "name one with --base")
        })?,
    };
    let target = resolve(&repo, "--base", base_name)?;
    let tip = resolve(&repo, "--head", args.head.as_deref().unwrap_or("HEAD"))?;
    let base = repo.merge_base(&target, &tip)?.ok_or_else(|| {
        let hint = if repo.is_shallow() { SHALLOW_HINT } else { "name a --base that the work branched from" };
        Failure::input(format!("`{base_name}` and the work have no commit in common"), hint)
    })?;
    let named = args.contract.iter().chain(&args.options.config);
    if args.trust_base {
        named.clone().try_for_each(|path| refuse_links(&repo, &context.folder.join(path)))?;
    }
    let named = named.map(|path| PathBuf::from(context.name_in(&repo, path)));
    let input_files: Vec<_> = named.filter(|path| path.is_relative()).collect();

    let mut options = args.options;
    let trusted = args.trust_base.then(|| export_inputs(&repo, &target, &input_files)).transpose()?;
    let files = trusted.as_ref().map_or(repo.root(), TempDir::path).to_owned();
    options.config = options
        .config
        .map(|path| if args.trust_base { files.join(context.name_in(&repo, &path)) } else { path });
    let mut builder = RequestBuilder::open(context, repo.clone(), files, options)?;
    if args.contract.is_none() {
        builder.detect_commands(&base, cancel, announce)?;
    }
    let options = &builder.options;
    let source = match &args.contract {
        Some(path) => builder.read_contract(path)?,
        None => {
            let mut source =
                builder.contract_from_flags(options.task.as_deref().unwrap_or("Verify the change"))?;
            // With no objective and no evaluator named, there is nothing that calls for a review.
            let asks_for_review =
                [&options.task, &options.evaluator, &options.deliverable, &builder.config.settings.evaluator];
            source.contract.rubrics = asks_for_review.iter().all(|given| given.is_none()).then(Vec::new);
            source
        }
    };
    let head = if args.head.is_some() {
        tip
    } else {
        working_commit(&builder, &source.contract, &tip, &input_files)?
    };
    let is_empty = repo.tree_of(&head)? == repo.tree_of(&base)?;
    let mut request = builder.request(source, &base, Some(head))?;
    request.notices.extend(args.base.is_none().then(|| format!("It is compared with {base_name}.")));
    if args.head.is_none() {
        let left_out = |path| format!("The uncommitted work in the submodule `{path}` is not checked.");
        request.notices.extend(repo.edited_submodules()?.into_keys().map(left_out));
    }
    request.notices.extend(is_empty.then(|| "The work does not differ from the base.".into()));
    Ok(Verification { builder, request, _trusted_files: trusted })
}

fn resolve(repo: &Repo, flag: &str, revision: &str) -> Result<CommitId> {
    repo.resolve(revision)?.ok_or_else(|| {
        let remote = revision.split_once('/').filter(|(remote, _)| repo.has_remote(remote).unwrap_or(false));
        let hint = match (remote, repo.is_shallow()) {
            (Some((remote, branch)), is_shallow) => {
                let (flag, more) = if is_shallow {
                    ("--unshallow ", ", as this clone is shallow; in GitHub Actions set `fetch-depth: 0`")
                } else {
                    ("", "")
                };
                format!("run `git fetch {flag}{remote} {branch}:refs/remotes/{revision}`{more}")
            }
            (None, true) => SHALLOW_HINT.to_owned(),
            (None, false) => "name a branch, a tag or a commit, such as main or HEAD~1".to_owned(),
        };
        Failure::input(format!("{flag}: this repository has no commit `{revision}`"), hint)
    })
}

/// Makes the working tree a commit on HEAD, without uncommitted changes to the contract and the config.
fn working_commit(
    builder: &RequestBuilder,
    contract: &Contract,
    head: &CommitId,
    input_files: &[PathBuf],
) -> Result<CommitId> {
    let repo = &builder.repo;
    let copied: Vec<_> = builder
        .config
        .settings
        .project
        .copy
        .iter()
        .map(|path| PathBuf::from(path.trim_start_matches("./")))
        .chain(held_out::in_checkout(contract, repo)?)
        .collect();
    let tree = repo.working_tree(&copied, None)?;
    let is_input =
        |path: &Path| path.starts_with(".vouchsafe") || input_files.iter().any(|file| file == path);
    let (input_changes, work): (Vec<_>, Vec<_>) = repo
        .changes(head, &tree)?
        .into_iter()
        .partition(|change| change.entries().any(|entry| is_input(&entry.path)));
    if work.is_empty() {
        return Ok(head.clone());
    }
    let tree = if input_changes.is_empty() { tree } else { repo.undo(&tree, &input_changes)? };
    Ok(repo.commit_tree(&tree, head, "Uncommitted changes, as `vouchsafe verify` found them\n")?)
}

/// The change could have made a folder on the way a link, and so choose its own contract.
fn refuse_links(repo: &Repo, path: &Path) -> Result<()> {
    let is_in_repo = |link: &Path| {
        link.parent()
            .and_then(|folder| folder.canonicalize().ok())
            .is_some_and(|real| real.starts_with(repo.root()))
    };
    match path.ancestors().skip(1).find(|folder| folder.is_symlink() && is_in_repo(folder)) {
        Some(link) => Err(Failure::input(
            format!("{} is a link in the checkout, which --trust-base cannot trust", link.display()),
            "name the file by the path that --base has for it",
        )),
        None => Ok(()),
    }
}

/// Writes the files that a run is judged by, as `commit` has them, into a folder that stands in for the repository root.
fn export_inputs(repo: &Repo, commit: &CommitId, named: &[PathBuf]) -> Result<TempDir> {
    let folder = tempfile::tempdir()
        .map_err(|error| Failure::fault(format!("cannot make a temporary folder: {error}")))?;
    let paths: Vec<_> =
        INPUT_FOLDERS.iter().map(Path::new).chain(named.iter().map(PathBuf::as_path)).collect();
    let mut blobs = repo.blobs()?;
    for entry in repo.files(commit, &paths)?.iter().filter(|entry| entry.is_file()) {
        if let Blob::Bytes(bytes) = blobs.read(&entry.oid, MAX_BYTES as u64)? {
            files::write(&folder.path().join(&entry.path), bytes)?;
        }
    }
    match named.iter().find(|path| !folder.path().join(path).exists()) {
        Some(path) => Err(Failure::input(
            format!("--base has no {}", path.display()),
            "commit it there first, or leave --trust-base out",
        )),
        None => Ok(folder),
    }
}
