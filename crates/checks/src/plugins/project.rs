//! A Spec Kit project on disk: its artifacts and its result files. No path may leave it or pass through a link.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Component, Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use vouchsafe_core::plugin::Phase;
use vouchsafe_formats::{
    error::ReadError,
    evaluator_result::{self, EvaluatorResult, compose},
    text::MAX_BYTES,
};

const CONSTITUTION: &str = ".specify/memory/constitution.md";

/// Returns the real place of `path`, which need not exist. `root` is canonical, and a relative `path` starts there.
pub fn inside(root: &Path, path: &Path) -> Result<PathBuf, ReadError> {
    let refuse = |problem: &str| {
        ReadError::new(format!("{} {problem}", path.display()))
            .with_hint("use a plain path within the project")
    };
    let mut place = root.to_owned();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = place.pop(),
            Component::CurDir => {}
            part => place.push(part),
        }
        if place.is_symlink() {
            // The way to the project may hold links, as /tmp does on macOS.
            let real =
                place.canonicalize().ok().filter(|real| !place.starts_with(root) && root.starts_with(real));
            place = real.ok_or_else(|| refuse("is a symbolic link, or leads through one"))?;
        }
    }
    if place.starts_with(root) { Ok(place) } else { Err(refuse("is outside the project")) }
}

/// Returns the feature that is being worked on: as Spec Kit recorded it, or by the branch, or else the one with the
/// highest number.
pub fn feature_folder(root: &Path, branch: Option<&str>) -> Option<String> {
    let recorded = fs::read(root.join(".specify/feature.json")).ok().and_then(|json| {
        Some(
            serde_json::from_slice::<serde_json::Value>(&json).ok()?["feature_directory"]
                .as_str()?
                .to_owned(),
        )
    });
    let named = |name: &str| format!("specs/{name}");
    let listed = fs::read_dir(root.join("specs"))
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    let latest = listed.filter_map(|entry| entry.file_name().into_string().ok()).max_by_key(|name| {
        (name.split('-').next().and_then(|number| number.parse::<u64>().ok()), name.clone())
    });
    let chosen = std::env::var("SPECIFY_FEATURE").ok().filter(|name| !name.is_empty());
    let candidates =
        [chosen.as_deref().map(named), recorded, branch.map(named), latest.as_deref().map(named)];
    candidates
        .into_iter()
        .flatten()
        .find(|folder| inside(root, Path::new(folder)).is_ok_and(|place| place.is_dir()))
}

/// Returns what a phase produces.
pub fn artifacts_of(phase: Phase, feature: Option<&str>) -> Result<Vec<String>, ReadError> {
    let names: &[&str] = match phase {
        Phase::AfterConstitution => return Ok(vec![CONSTITUTION.to_owned()]),
        Phase::AfterImplement | Phase::AfterConverge => return Ok(vec![".".to_owned()]),
        Phase::AfterSpecify | Phase::AfterClarify => &["spec.md"],
        Phase::AfterPlan => &["plan.md"],
        Phase::AfterChecklist => &["checklists"],
        Phase::AfterTasks | Phase::AfterTaskstoissues => &["tasks.md"],
        Phase::AfterAnalyze => &["spec.md", "plan.md", "tasks.md"],
    };
    let feature = feature.ok_or_else(|| {
        ReadError::new(format!("found no artifacts for {phase}: there is no feature folder under specs/"))
            .with_hint("name the files to evaluate, or give --feature-dir")
    })?;
    Ok(names.iter().map(|name| format!("{feature}/{name}")).collect())
}

/// Returns, by file name, each result of `phase` or the reason why it is none.
pub fn results(folder: &Path, phase: Phase) -> BTreeMap<String, Result<EvaluatorResult, String>> {
    let names = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let read = |name: String| {
        let result = read_plain(&folder.join(&name)).map_err(|cause| format!("cannot read it: {cause}"));
        (
            name,
            result.and_then(|bytes| {
                evaluator_result::read_for(phase, &bytes).map_err(|error| error.to_string())
            }),
        )
    };
    names.filter(|name| compose::is_input(name, phase)).map(read).collect()
}

/// Returns the phase in the name of the newest result.
pub fn latest_phase(folder: &Path) -> Option<Phase> {
    let names = fs::read_dir(folder).ok()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let dated = names.filter_map(|name| {
        let mut parts = name.strip_suffix(".json")?.rsplit('-');
        Some((parts.next()?.to_owned(), evaluator_result::word::<Phase>(parts.next()?).ok()?))
    });
    dated.max_by(|(one, _), (other, _)| one.cmp(other)).map(|(_, phase)| phase)
}

pub fn read_plain(file: &Path) -> io::Result<Vec<u8>> {
    if !file.symlink_metadata()?.is_file() {
        return Err(io::Error::other("it is a link or a folder, not a file"));
    }
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes `<stem>-<time>.<ending>`. A name that is taken moves the time on, so the newest file always sorts last.
pub fn save(folder: &Path, stem: &str, ending: &str, text: &str) -> io::Result<PathBuf> {
    let mut time = Timestamp::now();
    loop {
        let file = folder.join(format!("{stem}-{}.{ending}", time.strftime("%Y%m%dT%H%M%SZ")));
        match create(&file, text) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && folder.is_dir() => {
                time += SignedDuration::from_secs(1)
            }
            written => return written.map(|()| file),
        }
    }
}

/// It never overwrites a file.
pub fn create(file: &Path, text: &str) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(file)?.write_all(text.as_bytes())
}
