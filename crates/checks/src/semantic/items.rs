//! Lists the rows that an evaluator must answer.

use vouchsafe_core::{
    assessment::Question,
    contract::{Contract, MEETS_OBJECTIVE},
    frozen::FrozenInputs,
    review::Defect,
    row::Row,
    rubric::{Change, Rubric, RubricRow, Rule, Scale},
    text::code_span,
};

pub(super) const DELIVERABLE: &str = "deliverable";
const OBJECTIVE: &str = "objective";

#[derive(Clone, Debug, Default)]
pub(super) struct Item {
    pub id: String,
    pub text: String,
    pub rubric: Option<String>,
    pub scale: Option<Scale>,
    /// This is its weight, and the mark that its rubric's weighted mean must reach.
    pub weighted: Option<(f64, f64)>,
    pub moot_if: Option<String>,
    /// The contract replaced this text.
    pub original: Option<String>,
    /// It is set when the source alone cannot pass it.
    pub needs: Option<vouchsafe_core::web::Proof>,
}

impl Item {
    fn plain(id: &str, text: &str) -> Self {
        Self { id: id.to_owned(), text: text.to_owned(), ..Self::default() }
    }

    pub fn of(rubric: &Rubric, row: &RubricRow) -> Self {
        Self {
            id: rubric.row_id(row),
            text: row.text.clone(),
            rubric: Some(rubric.name.clone()),
            scale: row.scale,
            weighted: match rubric.rule {
                Rule::Weighted { pass_at } => row.weight.map(|weight| (weight, pass_at)),
                _ => None,
            },
            moot_if: row.moot_if.clone(),
            needs: None,
            original: match &row.change {
                Some(Change::Adapted { original }) => Some(original.clone()),
                _ => None,
            },
        }
    }

    /// Says how it is answered, and what passes it. Both agents read the same words.
    pub fn form(&self) -> String {
        let Some(Scale { min, max, threshold }) = self.scale else { return "pass or fail".to_owned() };
        let mut form = format!("score {min}-{max}");
        if let Some(threshold) = threshold {
            form += &format!(", needs {threshold}");
        }
        if let Some((weight, pass_at)) = self.weighted {
            form += &format!(", weighs {weight:.2} in a mean that needs {pass_at}");
        }
        form
    }

    /// Returns its row while nothing is known.
    pub fn row(&self, reason: impl Into<String>) -> Row {
        let text = match &self.original {
            Some(original) => format!("{} (adapted from: {original})", self.text),
            None => self.text.clone(),
        };
        Row {
            id: self.id.clone(),
            text,
            rubric: self.rubric.clone(),
            reason: reason.into(),
            ..Row::default()
        }
    }
}

/// An `open` defect is settled with the row that it broke. One without a row becomes a row itself.
pub(super) fn all(frozen: &FrozenInputs, questions: &[Question], open: &mut [Defect]) -> Vec<Item> {
    let criteria = frozen.contract.judged().map(|criterion| Item::plain(&criterion.id, &criterion.text));
    let deliverable = frozen.contract.deliverable.iter().map(|path| {
        Item::plain(
            DELIVERABLE,
            &format!("{} answers the whole objective, and what it says is so.", code_span(path)),
        )
    });
    let questions = questions.iter().map(|question| Item::plain(&question.id, &question.text));
    let own = criteria.chain(objective(&frozen.contract)).chain(deliverable).chain(questions);
    let mut items: Vec<_> = own.chain(of_rubrics(frozen)).collect();
    for defect in open {
        if !items.iter().any(|item| Some(&item.id) == defect.row.as_ref()) {
            items.push(Item::plain(&defect.id, "This earlier defect is gone."));
            defect.row = Some(defect.id.clone());
        }
    }
    items
}

pub(super) fn of_rubrics(frozen: &FrozenInputs) -> impl Iterator<Item = Item> {
    frozen.rubrics.iter().flat_map(|rubric| {
        rubric.rows.iter().filter(|row| row.ruled_out().is_none()).map(|row| Item::of(rubric, row))
    })
}

/// Criteria seldom cover the whole task. `--task` has this row as a criterion, and `evaluate` may have no task at all.
fn objective(contract: &Contract) -> Option<Item> {
    let Contract { objective, criteria, deliverable, .. } = contract;
    let has_task = !objective.is_empty() || !criteria.is_empty() || deliverable.is_some();
    let has_row = contract.judged().any(|criterion| criterion.text == MEETS_OBJECTIVE);
    (has_task && !has_row).then(|| Item::plain(OBJECTIVE, MEETS_OBJECTIVE))
}

/// Returns the item that a model means by `id`: letter case may differ, and a rubric's name may be left off if no
/// other fits.
pub(super) fn find<'a>(items: &'a [Item], id: &str) -> Option<&'a Item> {
    let id = id.trim_matches(['`', ' ']);
    let is_short_for = |item: &&Item| {
        item.rubric.is_some()
            && item.id.split_once(':').is_some_and(|(_, short)| short.eq_ignore_ascii_case(id))
    };
    let mut shortened = items.iter().filter(is_short_for);
    (items.iter().find(|item| item.id == id))
        .or_else(|| items.iter().find(|item| item.id.eq_ignore_ascii_case(id)))
        .or(shortened.next().filter(|_| shortened.next().is_none()))
}
