//! Gives a failing test a key that it keeps when it is renamed, so that its corrections go on being counted.

use std::collections::{BTreeMap, HashMap, HashSet};

use vouchsafe_core::{
    id::short_digest,
    inventory::{Inventory, TestOutcome, TestResult},
};

/// A failure that has not been seen to pass since.
struct Open {
    key: String,
    name: String,
    complaint: String,
}

#[derive(Default)]
pub struct Lineage {
    open: BTreeMap<String, Open>,
    /// Every id so far.
    known: HashSet<String>,
}

/// A failure's message without what a rename or an edit nearby changes.
fn complaint(test: &TestResult) -> String {
    let text =
        test.file.iter().fold(test.message.replace(test.name(), ""), |text, file| text.replace(file, ""));
    text.replace(|c: char| c.is_ascii_digit(), "")
}

impl Lineage {
    /// Takes the executions of one command, oldest first.
    pub fn follow(&mut self, inventory: &Inventory) {
        let present = inventory.by_id();
        self.open
            .retain(|id, _| present.get(id.as_str()).is_none_or(|test| test.outcome != TestOutcome::Passed));
        let failing = || inventory.tests.iter().filter(|test| test.outcome == TestOutcome::Failed);
        let mut newcomers: Vec<_> = failing().filter(|test| !self.known.contains(&test.id)).collect();
        let mut vanished: Vec<_> =
            self.open.extract_if(.., |id, _| !present.contains_key(id.as_str())).collect();

        let mut keys = HashMap::new();
        let traits: [fn(&str, &str) -> String; 2] =
            [|name, _| name.to_owned(), |_, complaint| complaint.to_owned()];
        for trait_of in traits {
            let mut by_trait: HashMap<String, Vec<(String, Open)>> = HashMap::new();
            for (id, open) in vanished.drain(..).rev() {
                by_trait.entry(trait_of(&open.name, &open.complaint)).or_default().push((id, open));
            }
            newcomers.retain(|test| {
                let earlier = by_trait.get_mut(&trait_of(test.name(), &complaint(test))).and_then(Vec::pop);
                earlier.map(|(_, open)| keys.insert(&test.id, open.key)).is_none()
            });
            vanished = by_trait.into_values().flatten().collect();
            vanished.sort_by(|a, b| a.0.cmp(&b.0));
        }
        if let ([test], [_], true) = (newcomers.as_slice(), vanished.as_slice(), inventory.is_complete()) {
            keys.extend(vanished.pop().map(|(_, open)| (&test.id, open.key)));
        }

        self.open.extend(vanished);
        for test in failing() {
            let key = keys.remove(&test.id).unwrap_or_else(|| self.key(test));
            self.open.insert(
                test.id.clone(),
                Open { key, name: test.name().to_owned(), complaint: complaint(test) },
            );
        }
        self.known.extend(inventory.tests.iter().map(|test| test.id.clone()));
    }

    /// The id under which the test first failed.
    pub fn key(&self, test: &TestResult) -> String {
        match test.outcome {
            // Another compiler error in the same file is progress.
            TestOutcome::SetupError => format!("{} {}", test.id, short_digest(complaint(test))),
            _ => self.open.get(&test.id).map_or(&test.id, |open| &open.key).clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use vouchsafe_core::inventory::Runner;

    use super::*;

    /// The keys of the last run's failures. Each run lists its failing tests with their messages.
    fn keys(runs: &[&[(&str, &str)]]) -> Vec<String> {
        let (mut lineage, mut tests) = (Lineage::default(), Vec::new());
        for run in runs {
            let failing = |(id, message): &(&str, &str)| TestResult {
                message: message.to_string(),
                ..TestResult::new(Runner::GO, *id, TestOutcome::Failed)
            };
            tests = run.iter().map(failing).collect();
            lineage.follow(&Inventory { tests: tests.clone(), ..Inventory::default() });
        }
        tests.iter().map(|test| lineage.key(test)).collect()
    }

    #[test]
    fn a_key_survives_a_move_a_rename_and_a_cycle_that_did_not_build() {
        let first = [("a::one", "line 3: no rest"), ("a::two", "line 9: negative")];
        assert_eq!(
            keys(&[&first, &[], &[("b::two", "other"), ("b::uno", "line 4: no rest")]]),
            ["a::two", "a::one"]
        );
        assert_eq!(keys(&[&[("a::one", "x")], &[("a::uno", "y")], &[("a::eins", "z")]]), ["a::one"]);
    }

    #[test]
    fn a_new_failure_beside_an_old_one_has_its_own_key() {
        assert_eq!(keys(&[&[("a::one", "x")], &[("a::one", "x"), ("a::two", "x")]]), ["a::one", "a::two"]);
    }
}
