//! Tells which reports are about one fault, so that it reaches the generator once.

use vouchsafe_core::{
    id::short_digest,
    review::Defect,
    rule::{FindingId, Rule},
};

use super::citation::without_spaces;

/// Returns the first code that a defect points at, or the first thing that it finds missing.
fn place(defect: &Defect) -> Option<String> {
    defect.evidence.iter().find_map(|cited| {
        let text = cited.quote.as_ref().or(cited.absent.as_ref())?;
        Some(format!("{}\n{}", cited.path.as_ref()?, without_spaces(text)))
    })
}

/// The id comes from its row and the code that it points at, which stay the same while the wording does not.
pub(super) fn identify(defect: &Defect) -> String {
    let place = place(defect).unwrap_or_else(|| defect.summary.clone());
    let kind = if defect.is_blocking() { Rule::Defect } else { Rule::Remark };
    let key = format!("{}:{}", defect.row.as_deref().unwrap_or("change"), &short_digest(place)[..6]);
    FindingId::new(kind, key).into()
}

/// Two reproducers that differ stay apart even at one place, since each has to be run again.
pub(super) fn are_one_fault(one: &Defect, other: &Defect) -> bool {
    let is_at_one_place = || place(one).is_some_and(|own| Some(own) == place(other));
    one.is_blocking()
        && other.is_blocking()
        && match (&one.reproducer, &other.reproducer) {
            (Some(own), Some(others)) => own == others,
            _ => is_at_one_place(),
        }
}

/// Adds `defect` to those that are `known`, as part of one of them if it is the same fault.
pub(super) fn add(known: &mut Vec<Defect>, defect: Defect) {
    let same_id = known.iter().position(|own| own.id == defect.id);
    match same_id.or_else(|| known.iter().position(|own| are_one_fault(own, &defect))) {
        Some(index) => merge(&mut known[index], defect),
        None => known.push(defect),
    }
}

/// The graver of the two leads.
pub(super) fn merge(known: &mut Defect, mut other: Defect) {
    if other.severity < known.severity {
        std::mem::swap(known, &mut other);
    }
    absorb(known, other);
}

/// Keeps in `known` all that `other` adds to it.
pub(super) fn absorb(known: &mut Defect, other: Defect) {
    other.rows().for_each(|row| known.add_row(row));
    for (own, more) in [(&mut known.summary, &other.summary), (&mut known.fix, &other.fix)] {
        if own.is_empty() {
            own.clone_from(more);
        } else if !own.contains(more) {
            *own += &format!(" Also: {more}");
        }
    }
    if known.reproduced.is_none() && other.reproduced.is_some() {
        (known.reproducer, known.reproduced) = (other.reproducer, other.reproduced);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use vouchsafe_core::{finding::Severity, row::Evidence};

    use super::*;

    fn reported((row, line, severity, reproducer): (u8, u8, usize, Option<u8>)) -> Defect {
        let cited =
            Evidence { path: Some("a.py".into()), quote: Some(line.to_string()), ..Evidence::default() };
        let defect = Defect {
            row: Some(format!("A{row}")),
            severity: [Severity::Critical, Severity::Warning, Severity::Suggestion][severity],
            summary: format!("<{row} {line} {severity}>"),
            evidence: vec![cited],
            reproducer: reproducer.map(|number| number.to_string()),
            reproduced: reproducer.map(|_| "failed".into()),
            ..Defect::default()
        };
        Defect { id: identify(&defect), ..defect }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn merging_loses_no_failure_and_adds_none(
            reports in prop::collection::vec((0..4u8, 0..3u8, 0..3usize, prop::option::of(0..2u8)), 0..8),
        ) {
            let (reports, mut known): (Vec<_>, _) = (reports.into_iter().map(reported).collect(), Vec::new());
            reports.iter().for_each(|report| add(&mut known, report.clone()));
            for report in &reports {
                let covers = |own: &Defect| own.severity <= report.severity && own.summary.contains(&report.summary);
                prop_assert!(known.iter().any(covers));
            }
            for row in ["A0", "A1", "A2", "A3"] {
                let is_broken_by = |defects: &[Defect]| defects.iter().any(|defect| defect.breaks(row));
                prop_assert_eq!(is_broken_by(&known), is_broken_by(&reports));
            }
        }
    }
}
