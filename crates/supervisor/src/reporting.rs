//! Gathers what a report needs besides the journal, and stores the report.

use std::fs;

use vouchsafe_core::{
    encoding::looks_binary,
    state::RunState,
    web::{Capture, CaptureKind},
};
use vouchsafe_host::{
    error::Result,
    files,
    git::Repo,
    project_secrets::{secrets_for, secrets_of},
    secrets::Secrets,
    store::{FleetCopy, RunFolder, Store},
};
use vouchsafe_report::{ChangeSize, Digest, Extras, PageExtras, Unstarted};

use crate::{
    run_files::{GENERATOR_SITE, correction_file},
    shown_work::ShownWork,
};

const MAX_DELIVERABLE_BYTES: u64 = 1 << 20;
/// One page holds this much of diffs, and as much of screenshots. Its runs share it.
const PAGE_BYTES: usize = 8 << 20;

pub fn extras(store: &Store, folder: &RunFolder, state: &RunState) -> Extras {
    Extras {
        report_path: folder.report(),
        worktree: Some(store.work_folder(&folder.id).join(GENERATOR_SITE))
            .filter(|worktree| worktree.is_dir()),
        deliverable: deliverable(folder, state),
        running: state.outcome.is_none() && folder.is_driven(),
        pull_request: store
            .pull_request_of(folder)
            .ok()
            .flatten()
            .and_then(|it| it.read().ok())
            .map(Into::into),
        is_from_fleet: folder.placement().is_ok_and(|placement| placement.is_some()),
        ..Extras::default()
    }
}

/// Adds what only HTML and the digest show, for a page of `runs` runs.
pub fn page_extras(store: &Store, folder: &RunFolder, state: &RunState, runs: usize) -> Extras {
    let room = PAGE_BYTES / runs.max(1);
    let corrections = state.cycles.iter().filter_map(|cycle| {
        Some((cycle.number, fs::read_to_string(correction_file(folder, cycle.number)).ok()?))
    });
    let page = PageExtras {
        phases: vouchsafe_report::phases(&folder.records().unwrap_or_default()),
        corrections: corrections.collect(),
        size: size(folder, state),
        diff: diff(folder, state, room),
        screenshots: screenshots(state, room),
    };
    Extras { page, ..extras(store, folder, state) }
}

/// A run that cannot be read is listed as such, and hides no other.
pub fn digest(store: &Store, folders: &[RunFolder]) -> Digest {
    let mut digest = Digest {
        runs: Vec::new(),
        unstarted: Vec::new(),
        cut_short: None,
        zone: jiff::tz::TimeZone::system(),
    };
    for folder in folders {
        match folder.state() {
            Ok(state) => {
                let extras = page_extras(store, folder, &state, folders.len());
                digest.runs.push((state, extras));
            }
            Err(error) => digest.unstarted.push(Unstarted::unreadable(&folder.id, error.to_string())),
        }
    }
    digest.runs.sort_by_key(|(state, _)| state.started_at);
    digest
}

pub fn write(store: &Store, folder: &RunFolder, state: &RunState) -> Result<()> {
    files::replace(&folder.report(), vouchsafe_report::markdown(state, &extras(store, folder, state)))
}

/// Returns what to mask in words that are added to a run while it is not running.
pub(crate) fn secrets(folder: &RunFolder, state: &RunState) -> Secrets {
    let frozen = folder.frozen(&state.spec.frozen_hash).unwrap_or_default();
    match Repo::discover(&state.spec.repository) {
        Ok(repo) => secrets_for(&repo, folder, &frozen),
        Err(_) => secrets_of(&state.spec.repository, &frozen),
    }
}

fn deliverable(folder: &RunFolder, state: &RunState) -> Option<String> {
    let path = state.spec.contract.deliverable.as_ref()?.trim_start_matches("./");
    let repo = folder.repo(state).ok()?;
    let text =
        repo.read_file(state.latest_snapshot()?, path.as_ref(), MAX_DELIVERABLE_BYTES).ok()??.into_text()?;
    if looks_binary(&text) {
        return None;
    }
    Some(ShownWork::of(folder, state).file(path, &text))
}

fn size(folder: &RunFolder, state: &RunState) -> Option<ChangeSize> {
    let listing = folder
        .repo(state)
        .ok()?
        .patch(&state.spec.base, state.latest_snapshot()?, &["--numstat"], &[])
        .ok()?;
    let mut size = ChangeSize::default();
    // Each line is like "3\t1\tsrc/a.py", with dashes in place of the numbers for a binary file.
    for line in String::from_utf8_lossy(&listing).lines() {
        let mut numbers = line.split('\t').map(|number| number.parse::<usize>().unwrap_or(0));
        size.files += 1;
        size.added += numbers.next().unwrap_or(0);
        size.removed += numbers.next().unwrap_or(0);
    }
    Some(size)
}

fn diff(folder: &RunFolder, state: &RunState, room: usize) -> Option<String> {
    let repo = folder.repo(state).ok()?;
    let mut patch = ShownWork::of(folder, state).patch(&repo, state.latest_snapshot()?).ok()?;
    if patch.len() > room {
        patch.truncate(patch.floor_char_boundary(room));
        patch.push_str("\n@@ The rest is left out here. `vouchsafe diff` shows all of it.");
        patch.shrink_to_fit();
    }
    Some(patch)
}

fn screenshots(state: &RunState, mut room: usize) -> Vec<(String, Vec<u8>)> {
    let Some((_, case)) = state.cases().next_back() else { return Vec::new() };
    let captures =
        case.checked.captures.iter().chain(case.review.into_iter().flat_map(|review| &review.captures));
    let embed = |capture: &Capture| {
        let size = usize::try_from(capture.path.symlink_metadata().ok().filter(|meta| meta.is_file())?.len())
            .ok()?;
        room = room.checked_sub(size)?;
        Some((format!("{} ({})", capture.subject, capture.contact), fs::read(&capture.path).ok()?))
    };
    captures.filter(|capture| capture.kind == CaptureKind::Screenshot).filter_map(embed).collect()
}
