//! Which scenarios a test is named after.

use vouchsafe_core::{contract::Contract, inventory::TestResult, pattern};

/// The IDs in the innermost part of its name that has any. Its file's name does not count.
pub fn scenarios_of<'a>(test: &TestResult, contract: &'a Contract) -> Vec<&'a str> {
    let names = test.id.split_once("::").map_or(test.id.as_str(), |(_, names)| names);
    let ids = || contract.scenarios.iter().map(|scenario| scenario.id.as_str());
    // Where a name opens with IDs, a later one is a word of its description, as in `test_s1_saves_to_s3`.
    let opening = pattern!(r"^(?i:test)?(?:[\W_]*(?:and[\W_]+)?[Ss][0-9]+)+");
    let named = names.rsplit("::").map(|name| {
        let held = |text: &str| ids().filter(|id| holds(name, id) && holds(text, id)).collect::<Vec<_>>();
        opening
            .find(name)
            .map(|found| held(found.as_str()))
            .filter(|ids| !ids.is_empty())
            .unwrap_or_else(|| held(name))
    });
    named.into_iter().find(|ids| !ids.is_empty()).unwrap_or_default()
}

/// Whether the name holds the ID as a word of its own, as in `S1: saves`, `test_s1_saves` and `TestS1Saves`, but not `S10`, `S1a` or `uses1`.
fn holds(name: &str, id: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    lower.match_indices(&id.to_ascii_lowercase()).any(|(at, found)| {
        let (before, after) = (name[..at].chars().next_back(), name[at + found.len()..].chars().next());
        let opens =
            before.is_none_or(|c| !c.is_alphanumeric() || (c.is_lowercase() && name[at..].starts_with('S')));
        opens && after.is_none_or(|c| !c.is_alphanumeric() || c.is_uppercase())
    })
}

#[cfg(test)]
mod tests {
    use vouchsafe_core::contract::Scenario;

    use super::*;

    #[test]
    fn an_id_is_found_as_each_language_spells_it() {
        let scenarios = ["S1", "S2", "S10"].map(|id| Scenario { id: id.into(), ..Scenario::default() });
        let contract = Contract { scenarios: scenarios.into(), ..Contract::default() };
        for (id, expected) in [
            ("a.spec.ts::S1: saves [chromium]", "S1"),
            ("t.py::test_s10_saves", "S10"),
            ("pkg::TestS2Saves", "S2"),
            ("t.py::test_s1_saves_to_s2", "S1"),
            ("a.spec.ts::S1 and S2::S2 empty", "S2"),
            ("a.spec.ts::S1 group::saves", "S1"),
            ("a.spec.ts::S1, S2 at once", "S1 S2"),
            ("s1.py::test_uses1_and_TLS1", ""),
        ] {
            let test = TestResult { id: id.into(), ..TestResult::default() };
            assert_eq!(scenarios_of(&test, &contract).join(" "), expected, "{id}");
        }
    }
}
