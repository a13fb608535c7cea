//! Findings about a generator's files that its commit does not hold.

use std::path::Path;

use vouchsafe_core::{
    finding::{Effect, Finding, Layer, Severity},
    rule::Rule,
    text::{clip, code_span},
};
use vouchsafe_host::git::Refused;

/// This many paths are named in a sentence, or get a finding each. The rest are grouped.
const NAMED: usize = 12;
const MAX_DETAIL_CHARS: usize = 20_000;

/// One defect for each file that git would not stage.
pub fn refused(files: &[Refused]) -> Vec<Finding> {
    let defect = |subject: &str, message: String, detail: &str| {
        Finding::new(Layer::Invariant, Effect::Rejects, Rule::CannotStage, subject, message)
            .with_detail(clip(detail, MAX_DETAIL_CHARS))
            .with_action(
                "Make it a regular, readable file that `git add` accepts, or remove it. \
                 Look at its type, its mode and `.gitattributes`.",
            )
    };
    let (named, rest) = files.split_at(files.len().min(NAMED));
    let mut findings = Vec::new();
    for Refused { path, reason } in named {
        let path = path.to_string_lossy();
        let message = format!("Git cannot add {}, so the commit lacks that change.", code_span(&path));
        findings.push(defect(&path, message, reason).at(path, None));
    }
    if !rest.is_empty() {
        let paths: Vec<_> = rest.iter().map(|file| file.path.to_string_lossy()).collect();
        findings.push(defect(
            "more",
            format!("Git cannot add {} more files.", rest.len()),
            &paths.join("\n"),
        ));
    }
    findings
}

/// A note that names the ignored files, and those inside submodules, and says where they are kept.
pub fn kept(names: &[String], folder: &Path) -> Option<Finding> {
    if names.is_empty() {
        return None;
    }
    let mut listed = names.iter().take(NAMED).map(|name| code_span(name)).collect::<Vec<_>>().join(", ");
    let mut detail = String::new();
    if names.len() > NAMED {
        listed += &format!(" and {} more", names.len() - NAMED);
        detail = clip(&names.join("\n"), MAX_DETAIL_CHARS);
    }
    let message =
        format!("Not in the commit: {listed}. Copies are kept in {}.", code_span(&folder.to_string_lossy()));
    let note = Finding::new(Layer::Invariant, Effect::Note, Rule::LeftOut, "files", message);
    Some(note.with_severity(Severity::Warning).with_detail(detail).with_action(
        "The project ignores them, set-up writes them, or they lie in a submodule. Take what you need from that folder.",
    ))
}
