//! Verdicts that are kept, so that unchanged work is not judged again in the hope of a better score.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::json;
use vouchsafe_agents::Agent;
use vouchsafe_core::{
    assessment::Question,
    finding::{Effect, Finding, Layer},
    frozen::FrozenInputs,
    id::digest,
    review::Review,
    usage::Usage,
};
use vouchsafe_host::{
    error::{IoContext, Result},
    files,
    secrets::Secrets,
};

use super::{brief, hearing::settings_of};

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Where the verdict was first given, for a person.
    origin: String,
    review: Review,
}

const VERSION: u32 = 1;
const MAX_SCRIPT_BYTES: u64 = 2 << 20;

/// The place of one verdict.
pub(super) struct Shelf(PathBuf);

impl Shelf {
    /// `work` identifies the content. Limits and commit ids are left out: changing them must not buy a new verdict.
    pub fn new(
        folder: &Path,
        work: &str,
        frozen: &FrozenInputs,
        questions: &[Question],
        panel: &[&dyn Agent],
    ) -> Self {
        let contract = &frozen.contract;
        let criteria: Vec<_> =
            contract.criteria.iter().map(|criterion| (&criterion.id, &criterion.text)).collect();
        let task =
            json!([contract.title, contract.objective, contract.context, contract.deliverable, criteria]);
        let questions: Vec<_> = questions.iter().map(|question| &question.id).collect();
        let judges: Vec<_> = panel.iter().map(|judge| identity(frozen, *judge)).collect();
        let key = json!([
            work,
            task,
            questions,
            frozen.rubrics,
            frozen.guides,
            frozen.assets.get(brief::TEMPLATE),
            judges
        ]);
        Self(folder.join("verdicts").join(format!("{}.json", digest(key.to_string()))))
    }

    /// A damaged record counts as none.
    pub fn recall(&self) -> Option<Review> {
        let record = serde_json::from_slice::<Record>(&fs::read(&self.0).ok()?).ok()?;
        let Record { version: VERSION, origin, mut review } = record else { return None };
        let message = format!(
            "this work is unchanged since {origin}, so that verdict stands and the evaluator was not asked again"
        );
        review.findings.push(Finding::new(
            Layer::Semantic,
            Effect::Note,
            "unchanged-work",
            "review",
            message,
        ));
        Some(Review { usage: Usage::default(), ..review })
    }

    /// Not knowing is no verdict, and may be asked about again. A confirmed defect is one, even beside gaps.
    pub fn keep(&self, review: &Review, origin: String, secrets: &Secrets) -> Result<()> {
        let has = |wanted: fn(Effect) -> bool| review.findings.iter().any(|finding| wanted(finding.effect));
        if has(Effect::lacks_evidence) && !has(Effect::is_defect) {
            return Ok(());
        }
        let record = Record { version: VERSION, origin, review: review.clone() };
        let mut record = serde_json::to_value(record).map_err(Into::into).doing("write", &self.0)?;
        secrets.redact_json(&mut record);
        files::replace(&self.0, record.to_string())
    }
}

/// A script is another evaluator once it has been edited.
fn identity(frozen: &FrozenInputs, judge: &dyn Agent) -> serde_json::Value {
    let settings = settings_of(frozen, judge);
    let is_script = |path: &&Path| {
        path.is_absolute()
            && path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_SCRIPT_BYTES)
    };
    let scripts = settings.iter().flat_map(|settings| &settings.command).map(Path::new).filter(is_script);
    let scripts: Vec<_> = scripts.filter_map(|path| fs::read(path).ok().map(digest)).collect();
    let program = settings.map(|settings| (&settings.command, &settings.base_url, &settings.env));
    let info = judge.info();
    json!([info.kind, info.model, info.effort, program, scripts])
}
