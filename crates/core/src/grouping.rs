//! Keeps a long list of findings readable without losing any.

use crate::{
    finding::Finding,
    text::{count, list},
};

/// How many findings of one rule are shown one by one.
pub const SHOWN: usize = 20;
/// How many subjects a group names. Its message counts them all.
const NAMED: usize = 1000;

/// Past the first few findings of a rule and effect, the rest become one finding with the subject `more`.
pub fn grouped(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut shown, mut groups) = (Vec::<Finding>::new(), Vec::<Vec<Finding>>::new());
    for finding in findings {
        let is_alike = |other: &Finding| other.rule() == finding.rule() && other.effect == finding.effect;
        if let Some(group) = groups.iter_mut().find(|group| is_alike(&group[0])) {
            group.push(finding);
        } else if shown.iter().filter(|other| is_alike(other)).count() < SHOWN {
            shown.push(finding);
        } else {
            groups.push(vec![finding]);
        }
    }
    shown.extend(groups.iter().map(|group| summary(group)));
    shown
}

fn summary(group: &[Finding]) -> Finding {
    let first = &group[0];
    let message =
        format!("The same holds for {}. The first: {}", count(group.len(), "more path"), first.message);
    let subjects: Vec<_> = group.iter().map(|finding| &finding.subject).collect();
    let mut summary = Finding::new(first.layer, first.effect, first.rule(), "more", message)
        .with_severity(first.severity)
        .with_detail(list(&subjects, NAMED));
    summary.owner = first.owner;
    summary.action.clone_from(&first.action);
    summary
}
