//! Shows the change that a run made.

use vouchsafe_host::store::RunFolder;

use crate::{
    failure::{Failure, Result},
    shown_work::ShownWork,
};

#[derive(Clone, Copy)]
pub enum DiffFormat {
    Stat,
    Readable,
    /// It has binary files too, so that `git apply` takes it.
    Applicable,
}

/// Without a `cycle`, it shows the latest work, even that of an unfinished turn.
pub fn of_run(folder: &RunFolder, cycle: Option<u32>, format: DiffFormat) -> Result<Vec<u8>> {
    let state = folder.state()?;
    let (spec, repo) = (&state.spec, folder.repo(&state)?);
    let wanted = state.cycles.iter().rev().filter(|each| cycle.is_none_or(|number| number == each.number));
    let snapshot =
        wanted.filter_map(|cycle| cycle.snapshot.as_ref()).map(|snapshot| snapshot.commit.clone()).next();
    let unfinished = if state.turn_unfinished && cycle.is_none() {
        repo.resolve(&spec.id.git_ref("unfinished"))?
    } else {
        None
    };
    let commit = unfinished.or(snapshot).ok_or_else(|| {
        let which = cycle.map_or("yet".into(), |number| format!("of cycle {number}"));
        Failure::input(
            format!("run {} has no snapshot {which}", spec.id),
            format!("`vouchsafe report {}` lists its cycles", spec.id),
        )
    })?;
    if repo.resolve(commit.as_str())?.is_none() {
        let message = format!("that attempt of run {} has been removed", spec.id);
        return Err(Failure::input(message, "`clean` keeps no attempt that added a secret or a huge file"));
    }
    let work = ShownWork::of(folder, &state);
    if !matches!(format, DiffFormat::Stat) && !work.is_clean(&repo, &commit)? {
        return Ok(work.patch(&repo, &commit)?.into_bytes());
    }
    let options: &[&str] = match format {
        DiffFormat::Stat => &["--stat"],
        DiffFormat::Readable => &["--patch"],
        DiffFormat::Applicable => &["--patch", "--binary"],
    };
    Ok(repo.patch(&spec.base, &commit, options, &[])?)
}
