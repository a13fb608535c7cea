//! A build or set-up step can edit a test just before it runs, and leave the commit's own copy alone.

use std::{collections::BTreeMap, rc::Rc};

use vouchsafe_core::encoding::decode;

use crate::{
    context::Context,
    languages::{self, MAX_SOURCE_BYTES},
    runs::Criterion,
    syntax::{suite::Suite, test_code::TestCode, units::units},
};

/// By file, the names of the tests that failed on the base and that the last command left changed on disk.
pub fn find(context: &Context) -> BTreeMap<String, Vec<String>> {
    let Context { suites, criteria, waiver, .. } = context;
    let (mut on_disk, mut rewritten) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for criterion in criteria.iter().filter(|criterion| criterion.is_met) {
        for test in criterion.base.failed().filter(|test| !waiver.covers_test(&test.id)) {
            let Some(committed) = suites.on_candidate().find(test).map(|code| code.test) else { continue };
            let path = committed.path.as_str();
            let Some(suite) =
                on_disk.entry(path).or_insert_with(|| changed_on_disk(context, criterion, path))
            else {
                continue;
            };
            let is_intact = suite
                .named(&committed.name)
                .any(|ran| TestCode::alone(ran).is_same_as(&TestCode::alone(committed)));
            if !is_intact && !waiver.covers_path(path) {
                rewritten.entry(path.to_owned()).or_default().push(test.name().to_owned());
            }
        }
    }
    rewritten
}

/// The tests of a file as the command left it, if that is not as it was committed.
fn changed_on_disk(context: &Context, criterion: &Criterion, path: &str) -> Option<Suite> {
    let side = context.side;
    let bytes = side.files.repo.read_after(&criterion.candidate.command, path, MAX_SOURCE_BYTES)?;
    let text = decode(&bytes).text;
    if side.candidate.text(path).as_deref() == Some(&text) {
        return None;
    }
    let is_test_file = side.classifier.kind(side.candidate, path).is_some();
    Some(Suite::new(units(&languages::parse(path, &text)?, is_test_file).into_iter().map(Rc::new).collect()))
}
