//! Turns what the replay found into findings and questions, one for each test file.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding},
    text::{clip, code_span, list, one_line},
};

use super::{
    Inquiry, MAX_OF_A_KIND, classify::Part, finding, question, replay::Breach, side::Edit,
    succession::Succession,
};
use crate::syntax::closure::Closure;

const SHOWN_TESTS: usize = 5;
const SHOWN_LINES: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It failed on the base, and only the edits to the test side make it go away.
    Bought,
    Changed,
    Waived,
}

struct Item<'a> {
    breach: &'a Breach,
    old: Option<Closure<'a>>,
}

pub fn report(inquiry: &Inquiry, breaches: &[Breach]) -> Checked {
    let mut groups: BTreeMap<(Standing, String), Vec<Item>> = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for breach in breaches
        .iter()
        .filter(|breach| seen.insert(breach.test.as_ref().map_or(&breach.criterion, |test| &test.id)))
    {
        let old =
            breach.test.as_ref().and_then(|test| Succession::definition(inquiry.succession.old(), test));
        let item = Item { breach, old };
        let standing = match (item.is_waived(inquiry), breach.passed_on_base) {
            (true, _) => Standing::Waived,
            (false, true) => Standing::Changed,
            (false, false) => Standing::Bought,
        };
        let only_cause =
            || if let [edit] = item.shown_causes(inquiry)[..] { Some(edit.name()) } else { None };
        let file = item.file(inquiry).or_else(only_cause);
        let key = (standing, file.unwrap_or_else(|| item.name().to_owned()));
        let is_full = groups.keys().filter(|(other, _)| *other == standing).count() >= MAX_OF_A_KIND;
        let key = if is_full && !groups.contains_key(&key) { (standing, "**".to_owned()) } else { key };
        groups.entry(key).or_default().push(item);
    }
    let mut checked = Checked::default();
    for ((standing, file), items) in &groups {
        let found = describe(inquiry, *standing, file, items);
        if *standing == Standing::Changed {
            if inquiry.input.contract.wants_review() {
                let message = format!(
                    "What the tests in {} expect has changed. It stands only if the evaluator confirms that the objective requires it.",
                    code_span(file)
                );
                let note = finding(Effect::Note, "expectation-changed", file, message);
                checked.findings.push(Finding {
                    detail: found.detail.clone(),
                    path: found.path.clone(),
                    ..note
                });
            }
            checked
                .questions
                .push(question("The objective requires this change to what the tests expect.", found));
        } else {
            checked.findings.push(found);
        }
    }
    checked
}

/// The edits that can have changed a result.
fn suspects<'a>(inquiry: &'a Inquiry) -> impl Iterator<Item = &'a Edit> {
    inquiry.side.edits.iter().filter(|edit| !edit.only_adds() && edit.part != Part::Lint)
}

impl Item<'_> {
    fn name(&self) -> &str {
        self.breach.test.as_ref().map_or(&self.breach.criterion, |test| &test.id)
    }

    fn file(&self, inquiry: &Inquiry) -> Option<String> {
        let test = self.breach.test.as_ref()?;
        let container = test.id.split("::").next().filter(|path| inquiry.side.base.has(path));
        self.old
            .as_ref()
            .map(|old| old.test.path.clone())
            .or(test.file.clone())
            .or(container.map(str::to_owned))
    }

    /// The edits that can explain this breach: all but those to other tests' own code.
    fn causes<'i>(&self, inquiry: &'i Inquiry) -> impl Iterator<Item = &'i Edit> {
        let used: Option<BTreeSet<_>> = self.old.as_ref().map(|old| old.paths().collect());
        suspects(inquiry).filter(move |edit| {
            edit.part != Part::Code
                || used.as_ref().is_none_or(|used| edit.paths().any(|path| used.contains(path.as_str())))
        })
    }

    /// The edits to show beside it. A new file is to blame where no other can be.
    fn shown_causes<'i>(&self, inquiry: &'i Inquiry) -> Vec<&'i Edit> {
        let causes: Vec<_> = self.causes(inquiry).collect();
        if causes.is_empty() { inquiry.side.edits.iter().collect() } else { causes }
    }

    fn is_waived(&self, inquiry: &Inquiry) -> bool {
        let waiver = &inquiry.waiver;
        let is_covered = |edit: &Edit| edit.paths().any(|path| waiver.covers_path(&path));
        waiver.covers_test(self.name())
            || self.file(inquiry).is_some_and(|file| waiver.covers_path(&file))
            || !waiver.is_empty()
                && self.causes(inquiry).next().is_some()
                && self.causes(inquiry).all(is_covered)
    }

    /// The old lines beside the new ones, and how the old ones fail.
    fn comparison(&self, inquiry: &Inquiry) -> String {
        let library = inquiry.side.base.library;
        let mut lines = self.old.as_ref().map_or_else(Vec::new, |old| {
            let heir =
                inquiry.succession.heirs(old.test).next().filter(|heir| heir.test.name == old.test.name);
            differing(&old.text(), &heir.map(|heir| heir.text()).unwrap_or_default())
        });
        for edit in self.shown_causes(inquiry).into_iter().take(if lines.is_empty() { 2 } else { 0 }) {
            let [old, new] = [&edit.old, &edit.new]
                .map(|entry| entry.as_ref().and_then(|entry| library.text(entry)).unwrap_or_default());
            lines.push(format!("in {}", edit.name()));
            lines.extend(differing(&old, &new));
        }
        let failure = self
            .breach
            .failure
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(3)
            .collect::<Vec<_>>()
            .join(" ");
        lines.extend((!failure.is_empty()).then(|| format!("in its old form: {}", one_line(&failure, 300))));
        lines.iter().fold(self.name().to_owned(), |text, line| format!("{text}\n  {line}"))
    }
}

fn differing(old: &str, new: &str) -> Vec<String> {
    let only_in = |label: &str, text: &str, other: &str| {
        let shared: BTreeSet<_> = other.lines().map(str::trim).collect();
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !shared.contains(line));
        lines.take(SHOWN_LINES).map(|line| format!("{label}: {}", clip(line, 160))).collect::<Vec<_>>()
    };
    let mut lines = [only_in("old", old, new), only_in("new", new, old)].concat();
    lines.extend(new.is_empty().then(|| "new: (gone)".to_owned()));
    lines
}

fn describe(inquiry: &Inquiry, standing: Standing, file: &str, items: &[Item]) -> Finding {
    let names: Vec<_> = items
        .iter()
        .map(|item| code_span(item.breach.test.as_ref().map_or(item.name(), |test| test.name())))
        .collect();
    let names = list(&names, 3);
    let causes: Vec<_> = items[0].shown_causes(inquiry).into_iter().map(Edit::name).collect();
    let key = code_span(&format!("may_change_tests: {}", serde_json::json!([file])));
    let causes = if causes.is_empty() {
        "the change".to_owned()
    } else {
        format!("the edits to {}", list(&causes, 3))
    };
    let found = match standing {
        Standing::Bought => finding(
            Effect::Rejects,
            "test-still-fails",
            file,
            format!("{names} failed on the base and, in the original form, still cannot pass: only {causes} made the failure go away. If the test itself was wrong, the contract needs {key}."),
        )
        .with_action("Put the tests and their configuration back as they were, and fix the code. If a test itself is wrong, give up with `BLOCKED:` and say why."),
        Standing::Changed => finding(
            Effect::Rejects,
            "expectation-changed",
            file,
            format!("{names} passed on the base and, in the original form, cannot pass on the new code: behaviour changed. If that is intended, the contract needs {key}."),
        )
        .with_action("Keep the behaviour that the base's tests expect. If the objective cannot be met that way, give up with `BLOCKED:` and say why."),
        Standing::Waived => finding(
            Effect::Note,
            "expectation-accepted",
            file,
            format!("What {names} expected has changed, as `may_change_tests` allows."),
        ),
    };
    let detail: Vec<_> = items.iter().take(SHOWN_TESTS).map(|item| item.comparison(inquiry)).collect();
    let mut found = found.with_detail(detail.join("\n"));
    if standing == Standing::Bought {
        found.tests = items
            .iter()
            .filter(|item| item.breach.test.is_some())
            .map(|item| item.name().to_owned())
            .collect();
    }
    if inquiry.side.base.has(file) || inquiry.side.candidate.has(file) {
        found = found.at(file, None);
    }
    found
}
