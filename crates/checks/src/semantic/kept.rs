//! Keeps verdicts, so that unchanged work is not judged again in the hope of a better score.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vouchsafe_agents::Agent;
use vouchsafe_core::{
    agent_ref::AgentRef,
    assessment::Checked,
    finding::{Effect, Finding, Layer},
    frozen::FrozenInputs,
    id::digest,
    review::Review,
    rule::Rule,
    settings::AgentKind,
    usage::Usage,
};
use vouchsafe_host::{
    error::{HostError, Result},
    files,
    secrets::Secrets,
};

use super::{brief, browser, items};

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// This tells a person where the verdict was first given.
    origin: String,
    review: Review,
    /// The review looked again at the earlier defects with these ids.
    #[serde(default)]
    rechecked: Vec<String>,
}

const VERSION: u32 = 1;
const MAX_SCRIPT_BYTES: u64 = 2 << 20;

/// Holds all that a verdict depends on. Limits and commit ids are left out, since changing them must not lead to a
/// new verdict.
pub(super) struct Subject<'a> {
    /// It identifies the files under review.
    pub work: &'a str,
    /// This holds anything else that the caller tells the evaluator, or that the verdict depends on.
    pub circumstances: Value,
    pub frozen: &'a FrozenInputs,
    pub checked: &'a Checked,
    pub panel: &'a [&'a dyn Agent],
}

/// Names the file of one verdict.
pub(super) struct KeptVerdict(PathBuf);

impl KeptVerdict {
    pub fn of(folder: &Path, subject: &Subject) -> Result<Self> {
        let at = |mut key: Value| {
            key.sort_all_objects();
            Self(folder.join("verdicts").join(format!("{}.json", digest(key.to_string()))))
        };
        let kept = at(subject.key()?);
        if let Some(older) = subject.key_of_first_release().map(at)
            && !kept.0.exists()
            && older.record().is_some_and(|record| subject.is_answered_by(&record.review))
        {
            // Once it is moved, it can serve no other subject that had the same older key.
            let moved = fs::rename(&older.0, &kept.0);
            tracing::debug!(?moved, "taking over a verdict that 0.1.0 kept");
        }
        Ok(kept)
    }

    /// A damaged record counts as none.
    fn record(&self) -> Option<Record> {
        let record: Record = serde_json::from_slice(&fs::read(&self.0).ok()?).ok()?;
        (record.version == VERSION).then_some(record)
    }

    /// `earlier` has the ids of this run's earlier defects. A pass that never looked at one does not answer for it.
    pub fn load(&self, earlier: &[String]) -> Option<Review> {
        let Record { origin, mut review, rechecked, .. } = self.record()?;
        let is_own = |id: &String| review.defects.iter().any(|defect| defect.id == *id);
        if !has(&review, Effect::is_defect) && !earlier.iter().all(|id| rechecked.contains(id) || is_own(id))
        {
            tracing::debug!("the kept verdict did not look at this run's earlier defects");
            return None;
        }
        let message = format!(
            "this work is unchanged since {origin}, so that verdict stands and the evaluator was not asked again"
        );
        review.findings.push(Finding::new(
            Layer::Semantic,
            Effect::Note,
            Rule::UnchangedWork,
            "review",
            message,
        ));
        Some(Review { usage: Usage::default(), ..review })
    }

    /// An unknown result is not kept, so it may be asked about again. A confirmed defect is kept, even if other
    /// rows are unknown.
    pub fn save(&self, review: &Review, earlier: &[String], origin: String, secrets: &Secrets) -> Result<()> {
        if has(review, Effect::lacks_evidence) && !has(review, Effect::is_defect) {
            return Ok(());
        }
        let mut record =
            Record { version: VERSION, origin, review: review.clone(), rechecked: earlier.to_vec() };
        secrets.mask(&mut record.review);
        files::replace(&self.0, json!(record).to_string())
    }
}

fn has(review: &Review, wanted: fn(Effect) -> bool) -> bool {
    review.findings.iter().any(|finding| wanted(finding.effect))
}

impl Subject<'_> {
    fn key(&self) -> Result<Value> {
        let Self { frozen, checked, .. } = self;
        let identity = |evaluator: &&dyn Agent| {
            vouchsafe_agents::identity(&evaluator.info().name, &frozen.settings)
                .map_err(|error| HostError::refused(error.message, error.hint))
        };
        let evaluators = self.panel.iter().map(identity).collect::<Result<Vec<_>>>()?;
        let rows: Vec<_> =
            self.items().into_iter().map(|item| json!([item.id, item.text, item.needs])).collect();
        let commands: Vec<_> = frozen.contract.all_checks().map(|(_, check)| &check.command).collect();
        let prompts = [brief::TEMPLATE, "prompts/agent/system.md"].map(|path| frozen.assets.get(path));
        let standards = json!([frozen.rubrics, frozen.guides, frozen.rules]);
        let asked = json!([self.task(), rows, commands, checked.leads, standards, prompts]);
        let environment = json!([frozen.setup(), frozen.services(), frozen.settings.project.env]);
        Ok(json!([self.work, self.circumstances, asked, environment, evaluators]))
    }

    fn items(&self) -> Vec<items::Item> {
        let mut items = items::all(self.frozen, &self.checked.questions, &mut []);
        browser::mark(&mut items, self.frozen, self.checked);
        items
    }

    fn task(&self) -> Value {
        let contract = &self.frozen.contract;
        let criteria: Vec<_> =
            contract.criteria.iter().map(|criterion| (&criterion.id, &criterion.text)).collect();
        json!([contract.title, contract.objective, contract.context, contract.deliverable, criteria])
    }

    /// 0.1.0 left much out of its key. Returns none wherever that could make two subjects look the same.
    fn key_of_first_release(&self) -> Option<Value> {
        let frozen = self.frozen;
        if frozen.contract.review.other_family
            || !frozen.rules.is_empty()
            || self.items().iter().any(|item| item.needs.is_some())
        {
            return None;
        }
        let evaluators = self.panel.iter().map(|evaluator| self.evaluator_in_first_release(*evaluator));
        let evaluators = evaluators.collect::<Option<Vec<_>>>()?;
        let questions: Vec<_> = self.checked.questions.iter().map(|question| &question.id).collect();
        let template = frozen.assets.get(brief::TEMPLATE)?;
        Some(json!([self.work, self.task(), questions, frozen.rubrics, frozen.guides, template, evaluators]))
    }

    fn evaluator_in_first_release(&self, evaluator: &dyn Agent) -> Option<Value> {
        let (info, agents) = (evaluator.info(), &self.frozen.settings.agents);
        let reference = AgentRef::parse(&info.name, agents);
        let table = reference.table(agents);
        // It missed the table of `NAME@EFFORT`, and the server of the built-in `openai`.
        if (reference.effort.is_some() && reference.model.is_none())
            || (table.is_none() && info.kind == AgentKind::Openai)
        {
            return None;
        }
        let is_script = |path: &&Path| {
            path.is_absolute()
                && path.metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_SCRIPT_BYTES)
        };
        let scripts = table.iter().flat_map(|table| &table.command).map(Path::new).filter(is_script);
        let scripts: Vec<_> = scripts.filter_map(|path| fs::read(path).ok().map(digest)).collect();
        let program = table.map(|table| (&table.command, &table.base_url, &table.env));
        Some(json!([info.kind, info.model, info.effort, program, scripts]))
    }

    /// The older key had only the ids of the questions, but the review has their words. A pass must also have the
    /// rows that were added since.
    fn is_answered_by(&self, review: &Review) -> bool {
        let has_row = |id: &str, text: Option<&str>| {
            review.rows.iter().any(|row| row.id == id && text.is_none_or(|text| row.text == text))
        };
        self.checked.questions.iter().all(|question| has_row(&question.id, Some(&question.text)))
            && (has(review, Effect::is_defect) || self.items().iter().all(|item| has_row(&item.id, None)))
    }
}
