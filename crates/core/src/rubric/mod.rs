//! Defines one model for every dialect of rubric, and the changes that a contract may make to it.

mod scoring;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rubric {
    pub name: String,
    /// It was read from this file of the project. A bundled rubric has none.
    pub source: Option<String>,
    /// This is the hash of the file's text.
    pub hash: String,
    pub applies_to: String,
    /// This says what the scores mean, and holds whatever else the file tells an evaluator.
    pub guidance: String,
    pub rule: Rule,
    pub rows: Vec<RubricRow>,
}

/// Says how rows become a verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Each row must reach its own threshold.
    Thresholds,
    /// Every row must reach the same threshold.
    Axes,
    /// Every row must pass. With at least `attention_from` of them passed, the gaps are not critical.
    Checklist { attention_from: f64 },
    /// The weighted mean must reach `pass_at`.
    Weighted { pass_at: f64 },
    /// The file is in no known dialect, and is one row.
    #[default]
    Whole,
}

impl Rule {
    pub fn dialect(self) -> &'static str {
        match self {
            Self::Thresholds => "thresholds",
            Self::Axes => "axes",
            Self::Checklist { .. } => "checklist",
            Self::Weighted { .. } => "weighted",
            Self::Whole => "unknown",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RubricRow {
    /// It does not include the rubric's name.
    pub id: String,
    pub text: String,
    /// Without a scale, the row passes or fails.
    pub scale: Option<Scale>,
    /// It counts only under [`Rule::Weighted`].
    pub weight: Option<f64>,
    /// When this holds, the row is met.
    pub moot_if: Option<String>,
    /// A critical row is not counted in N, and its failure outweighs any score.
    pub critical: bool,
    pub change: Option<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub min: u32,
    pub max: u32,
    pub threshold: Option<f64>,
}

impl Scale {
    pub fn holds(self, score: f64) -> bool {
        (f64::from(self.min)..=f64::from(self.max)).contains(&score)
    }
}

/// Says what the contract did to a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    NotApplicable { reason: String },
    Adapted { original: String },
}

/// Holds what a contract asks of the review, beyond naming rubrics. Rows are keyed as `rubric:row`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReviewTerms {
    pub extra_rows: BTreeMap<String, String>,
    /// Each row comes with its reason.
    pub not_applicable: BTreeMap<String, String>,
    pub adapted_rows: BTreeMap<String, String>,
    /// If this is left out, guides are chosen before the run.
    pub guides: Option<Vec<String>>,
    /// The evaluator must be of another model family than the generator.
    pub other_family: bool,
    /// These agents judge beside the evaluator.
    pub panel: Vec<String>,
}

impl ReviewTerms {
    pub fn changed_rows(&self) -> impl Iterator<Item = &str> {
        let maps = [&self.extra_rows, &self.not_applicable, &self.adapted_rows];
        maps.into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }
}

/// Tells the evaluator how to exercise a kind of feature.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guide {
    pub name: String,
    /// It was read from this file of the project. A bundled guide has none.
    pub source: Option<String>,
    pub hash: String,
    pub applies_to: String,
    pub setup: String,
    pub how_to_use: String,
    pub what_to_check: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChangeError {
    #[error("there is no row {0}")]
    NoSuchRow(String),
    #[error("the extra row {0} has the id of a row that exists")]
    Taken(String),
    #[error("{0} is changed in two ways")]
    Twice(String),
    #[error("{0} needs a text, or a reason if it is ruled N/A")]
    Blank(String),
}

impl Rubric {
    pub fn row_id(&self, row: &RubricRow) -> String {
        format!("{}:{}", self.name, row.id)
    }

    /// Applies the contract's changes to this rubric's rows.
    pub fn amend(&mut self, terms: &ReviewTerms) -> Result<(), ChangeError> {
        let prefix = format!("{}:", self.name);
        let own = |changes: &BTreeMap<String, String>| -> Result<Vec<(String, String)>, ChangeError> {
            let own = changes.iter().filter_map(|(key, text)| Some((key, key.strip_prefix(&prefix)?, text)));
            own.map(|(key, id, text)| match (id.trim(), text.trim()) {
                ("", _) | (_, "") => Err(ChangeError::Blank(key.clone())),
                (id, text) => Ok((id.to_owned(), text.to_owned())),
            })
            .collect()
        };
        for (id, text) in own(&terms.extra_rows)? {
            if self.rows.iter().any(|row| row.id.eq_ignore_ascii_case(&id)) {
                return Err(ChangeError::Taken(format!("{prefix}{id}")));
            }
            self.rows.push(RubricRow { id, text, change: Some(Change::Added), ..RubricRow::default() });
        }
        for (id, reason) in own(&terms.not_applicable)? {
            self.unchanged_row(&id)?.change = Some(Change::NotApplicable { reason });
        }
        for (id, text) in own(&terms.adapted_rows)? {
            let row = self.unchanged_row(&id)?;
            row.change = Some(Change::Adapted { original: std::mem::replace(&mut row.text, text) });
        }
        Ok(())
    }

    fn unchanged_row(&mut self, id: &str) -> Result<&mut RubricRow, ChangeError> {
        let key = format!("{}:{id}", self.name);
        match self.rows.iter_mut().find(|row| row.id.eq_ignore_ascii_case(id)) {
            None => Err(ChangeError::NoSuchRow(key)),
            Some(row) if row.change.is_some() => Err(ChangeError::Twice(key)),
            Some(row) => Ok(row),
        }
    }
}

impl RubricRow {
    /// Returns why the contract ruled this row out.
    pub fn ruled_out(&self) -> Option<&str> {
        match &self.change {
            Some(Change::NotApplicable { reason }) => Some(reason),
            _ => None,
        }
    }
}
