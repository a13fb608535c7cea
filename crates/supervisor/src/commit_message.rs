//! Writes the message of a delivered commit. It comes from the contract, never from the generator, and it leaves
//! out the held-out commands, since a later generator can read it.

use vouchsafe_core::{
    run::RunSpec,
    text::{clip, one_line, printable},
};

pub(crate) fn of(spec: &RunSpec) -> String {
    let contract = spec.contract.as_told();
    let subject =
        one_line(if contract.title.trim().is_empty() { &contract.objective } else { &contract.title }, 72);
    let objective = clip(printable(&contract.objective).trim(), 2000);
    let criteria = contract
        .criteria
        .iter()
        .map(|criterion| format!("\n- {} {}", criterion.id, one_line(&criterion.text, 200)));
    let criteria: String = criteria.collect();
    let paragraphs = [
        if subject.is_empty() { "Carry out a task".into() } else { subject.clone() },
        if objective == subject { String::new() } else { objective },
        if criteria.is_empty() { criteria } else { format!("Acceptance criteria:{criteria}") },
        format!("Vouchsafe-Run: {}\nVouchsafe-Contract: sha256:{}\n", spec.id, spec.contract_hash),
    ];
    paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect::<Vec<_>>().join("\n\n")
}
