//! Decides what the evaluator can see of a running application, and which rows cannot pass without seeing it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding, Layer},
    frozen::FrozenInputs,
    pattern,
    review::Review,
    row::{Evidence, EvidenceKind},
    rule::Rule,
    text::{list, one_line},
    web::{Capture, CaptureKind, Contact, Proof},
};
use vouchsafe_host::{error::Result, files, secrets::Secrets};

use super::{artifact::WorkingCopy, items::Item};
use crate::deterministic::web::captures;

/// It lies in the evaluator's copy, where every kind of agent can read it.
const FOLDER: &str = ".vouchsafe-browser";
const MAX_IMAGES: usize = 8;
const MAX_IMAGE_BYTES: u64 = 3 << 20;
const MAX_OWN_CAPTURES: usize = 60;

/// These rows of the bundled rubrics are about what a page looks like or does.
const VISUAL_ROWS: &[(Proof, &[&str])] = &[
    (
        Proof::Rendered,
        &[
            "ui-design:coherence",
            "ui-design:originality",
            "ui-design:craft",
            "frontend-design:design-quality",
            "frontend-design:originality",
            "frontend-design:craft",
            "ui-quality:3.2",
            "ui-quality:3.4",
        ],
    ),
    (
        Proof::Exercised,
        &[
            "ui-design:functionality",
            "frontend-design:functionality",
            "accessibility:keyboard_nav",
            "ux-flows:feedback",
            "ui-quality:5.4",
        ],
    ),
    (Proof::Measured, &["accessibility:contrast", "ui-quality:5.3"]),
];

/// Returns whether there is a page to look at: a service answers HTTP, or a test drove a browser.
fn has_application(frozen: &FrozenInputs, checked: &Checked) -> bool {
    let serves_pages =
        frozen.services().iter().any(|(name, service)| name == "app" || service.ready_http.is_some());
    serves_pages || checked.captures.iter().any(|capture| capture.contact != Contact::Source)
}

fn visual_need(row: &str) -> Option<Proof> {
    VISUAL_ROWS.iter().find(|(_, rows)| rows.contains(&row)).map(|(proof, _)| *proof)
}

/// Marks the items that the source alone cannot settle.
pub(super) fn mark(items: &mut [Item], frozen: &FrozenInputs, checked: &Checked) {
    // It matches, for example, "a contrast ratio of 4.5", or "loads within 200 ms".
    let figure = pattern!(
        r"(?i)\bcontrast (?:ratio|of|is|reaches|meets)|\b(?:within|under|less than) [0-9.]+ ?(?:ms|milliseconds|s|seconds?)\b"
    );
    let has_application = has_application(frozen, checked);
    let criteria: BTreeMap<_, _> =
        frozen.contract.judged().map(|criterion| (&criterion.id, criterion)).collect();
    for item in items {
        item.needs = match criteria.get(&item.id) {
            Some(criterion) => criterion
                .evidence
                .or((has_application && figure.is_match(&criterion.text)).then_some(Proof::Measured)),
            None => visual_need(&item.id).filter(|_| has_application),
        };
    }
}

/// Returns why `evidence` does not meet a row's need, if it does not. `seen` is all that a browser captured.
pub(super) fn shortfall(
    needs: Proof,
    evidence: &[Evidence],
    seen: &[Capture],
    own_commands: &[String],
) -> Option<String> {
    let mut observed = evidence.iter().filter(|cited| cited.kind == EvidenceKind::Observed);
    let is_measurement = |cited: &Evidence| {
        let Some(name) = cited.check.as_deref() else { return false };
        let is_own_command = own_commands
            .iter()
            .any(|ran| ran.starts_with(name.trim_end_matches('…')) && !ran.contains(FOLDER));
        is_own_command || cited_by(name, seen).any(|capture| capture.measured)
    };
    let (is_met, wanted) = match needs {
        Proof::Rendered => (observed.any(|cited| cited.contact >= Contact::Rendered), "seen in a browser"),
        Proof::Exercised => (observed.any(|cited| cited.contact == Contact::Exercised), "used in a browser"),
        Proof::Measured => (observed.any(is_measurement), "measured"),
    };
    (!is_met).then(|| format!("this row has to be {wanted}, and none of its evidence was"))
}

/// Returns what a browser captured under the id of a check, a scenario or one of the evaluator's own visits.
pub(super) fn cited_by<'a>(name: &'a str, seen: &'a [Capture]) -> impl Iterator<Item = &'a Capture> {
    let is_cited = move |capture: &&Capture| {
        [&capture.subject, &capture.check].iter().any(|id| !id.is_empty() && id.eq_ignore_ascii_case(name))
    };
    seen.iter().filter(|capture| capture.kind != CaptureKind::ServiceLog).filter(is_cited)
}

/// Returns the screenshots to show, each with its path in the evaluator's copy.
fn screenshots(checked: &Checked) -> impl Iterator<Item = (&Capture, PathBuf)> {
    let is_shown = |capture: &&Capture| {
        capture.kind == CaptureKind::Screenshot
            && capture.path.metadata().is_ok_and(|meta| meta.len() <= MAX_IMAGE_BYTES)
    };
    let shown = checked.captures.iter().filter(is_shown).take(MAX_IMAGES);
    shown.map(|capture| (capture, Path::new(FOLDER).join(capture.path.file_name().unwrap_or_default())))
}

/// Returns what the brief says about the application, or null if there is none.
pub(super) fn brief(frozen: &FrozenInputs, checked: &Checked) -> Value {
    if !has_application(frozen, checked)
        && frozen.contract.judged().all(|criterion| criterion.evidence.is_none())
    {
        return Value::Null;
    }
    let errors =
        checked.captures.iter().filter(|capture| capture.kind == CaptureKind::ConsoleErrors).take(MAX_IMAGES);
    let errors = errors.filter_map(|capture| {
        Some(one_line(&format!("{}: {}", capture.subject, std::fs::read_to_string(&capture.path).ok()?), 400))
    });
    json!({
        "services": frozen.services().keys().map(|name| name.to_uppercase().replace('-', "_")).collect::<Vec<_>>(),
        "browse": format!("{FOLDER}/browse.cjs"),
        "screenshots": screenshots(checked).map(|(capture, path)| json!({"subject": capture.subject, "path": path})).collect::<Vec<_>>(),
        "console_errors": errors.collect::<Vec<_>>(),
    })
}

/// Puts the browser's script and the screenshots in the evaluator's copy, and returns the screenshots.
pub(super) fn install(copy: &WorkingCopy, frozen: &FrozenInputs, checked: &Checked) -> Result<Vec<PathBuf>> {
    if brief(frozen, checked).is_null() {
        return Ok(Vec::new());
    }
    let root = &copy.surroundings.folder;
    files::remove(&root.join(FOLDER))?;
    files::write(&root.join(FOLDER).join("browse.cjs"), include_str!("browse.cjs"))?;
    screenshots(checked)
        .map(|(capture, path)| files::copy(&capture.path, &root.join(&path)).map(|()| root.join(path)))
        .collect()
}

/// Keeps in `folder` what the evaluator's browser recorded in `copy`.
pub(super) fn own_captures(copy: &Path, folder: &Path, secrets: &Secrets) -> Result<Vec<Capture>> {
    let mut seen = Vec::new();
    for name in (1..=MAX_OWN_CAPTURES).map(|number| format!("B{number}")) {
        let mut kept = Vec::new();
        for file in ["trace.zip", "screenshot.png"] {
            let (original, own) =
                (copy.join(FOLDER).join(&name).join(file), folder.join(format!("{name}-{file}")));
            if original.canonicalize().is_ok_and(|real| real == original && real.is_file()) {
                files::copy(&original, &own)?;
                kept.push(own);
            }
        }
        if let (Some(_), found) = captures::of(&kept, &name, secrets)? {
            seen.extend(found);
        }
    }
    Ok(seen)
}

/// Says so when rows about a page were judged without a browser.
pub(super) fn limits(frozen: &FrozenInputs, checked: &Checked, review: &Review) -> Option<Finding> {
    let note = |rule, message| Finding::new(Layer::Semantic, Effect::Note, rule, "evaluator", message);
    if has_application(frozen, checked) {
        let message = "the evaluator drove no browser: it had the source, the tests' evidence and HTTP only";
        return review.captures.is_empty().then(|| note(Rule::NoBrowser, message.to_owned()));
    }
    let visual: Vec<_> =
        review.rows.iter().map(|row| &row.id).filter(|id| visual_need(id).is_some()).collect();
    let message = format!("no application was running, so {} rest on the source alone", list(&visual, 4));
    (!visual.is_empty())
        .then(|| note(Rule::SourceOnly, message).with_action("declare it under `services` to have them seen"))
}
