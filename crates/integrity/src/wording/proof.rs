//! What holds the change, and what does not.

use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding},
    rule::Rule,
    text::list,
};

use super::basics::{finding, question};
use crate::{
    mutants::Mutant,
    proof::{Proof, Unproven},
};

pub fn proof(proof: Proof) -> Checked {
    let statement = "The task asks for nothing that this project's tests could show, as in a refactor. If it \
        does, this row fails, and the fix is a test that fails without the change.";
    Checked {
        findings: proof.survivors.iter().map(survivor).collect(),
        questions: proof.unproven.iter().map(|why| question(statement, unproven(why))).collect(),
        strength: Some(proof.strength),
        ..Checked::default()
    }
}

fn unproven(why: &Unproven) -> Finding {
    let rejection = |message: String| finding(Effect::Rejects, Rule::Unproven, "tests", message);
    match why {
        Unproven::Untested(paths) => rejection(format!(
            "The code in {} changed, and no test or command goes from failing to passing.",
            list(paths, 3)
        ))
        .with_action(
            "Add a test that the contract's commands run, which fails on the old code and passes on yours.",
        ),
        Unproven::Hollow(mutants) => {
            let message = "The new tests fail on the base only because a name is missing: they pass when the \
                changed functions do nothing.";
            let lines: Vec<_> =
                mutants.iter().map(|it| format!("{}: {}", place(it), it.description)).collect();
            rejection(message.to_owned()).with_detail(lines.join("\n")).with_action(
                "Add a test that calls the real code, without mocking it, and asserts the results that the task asks for.",
            )
        }
    }
}

fn survivor(mutant: &Mutant) -> Finding {
    let message = format!("{}: no test failed when {}.", place(mutant), mutant.description);
    finding(Effect::Note, Rule::MutantSurvived, &place(mutant), message).at(&mutant.path, Some(mutant.line))
}

fn place(mutant: &Mutant) -> String {
    format!("{}:{}", mutant.path, mutant.line)
}
