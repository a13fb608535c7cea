//! Groups the tests that a replay found broken by file, and decides what each group means.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    classify::Kind, context::Context, replay::BrokenTest, syntax::test_code::TestCode, test_side::Edit,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It failed on the base, and only the edits to the test side make that go away.
    StillFails,
    /// It passed on the base.
    Changed,
    /// `may_change_tests` covers it.
    Allowed,
}

/// The broken tests of one file that have one standing.
pub struct Expectations<'a> {
    pub standing: Standing,
    /// Where no file is known, this is the id of the test or of the criterion.
    pub file: String,
    pub tests: Vec<Expectation<'a>>,
}

pub struct Expectation<'a> {
    pub broken: &'a BrokenTest,
    /// Its code on the base, if that was found.
    pub old: Option<TestCode<'a>>,
    /// The edits that can explain it.
    pub causes: Vec<&'a Edit>,
}

impl BrokenTest {
    pub fn id(&self) -> &str {
        self.test.as_ref().map_or(&self.criterion, |test| &test.id)
    }
}

pub fn group<'a>(context: &'a Context, broken: &[&'a BrokenTest]) -> Vec<Expectations<'a>> {
    let Context { side, suites, waiver, .. } = context;
    let mut groups: BTreeMap<(Standing, String), Vec<Expectation>> = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for &broken in broken.iter().filter(|broken| seen.insert(broken.id())) {
        let old = broken.test.as_ref().and_then(|test| suites.on_base().find(test));
        let file = file_of(context, broken, old.as_ref());
        let mut causes = causes(context, old.as_ref());
        let is_covered = |edit: &&Edit| edit.paths().any(|path| waiver.covers_path(&path));
        let is_allowed = waiver.covers_test(broken.id())
            || file.as_ref().is_some_and(|file| waiver.covers_path(file))
            || !causes.is_empty() && causes.iter().all(is_covered);
        let standing = match (is_allowed, broken.passed_on_base) {
            (true, _) => Standing::Allowed,
            (false, true) => Standing::Changed,
            (false, false) => Standing::StillFails,
        };
        // A new file is to blame where no other can be.
        if causes.is_empty() {
            causes = side.edits.iter().collect();
        }
        let file = file
            .unwrap_or_else(|| if let [edit] = causes[..] { edit.name() } else { broken.id().to_owned() });
        groups.entry((standing, file)).or_default().push(Expectation { broken, old, causes });
    }
    groups.into_iter().map(|((standing, file), tests)| Expectations { standing, file, tests }).collect()
}

fn file_of(context: &Context, broken: &BrokenTest, old: Option<&TestCode>) -> Option<String> {
    let test = broken.test.as_ref()?;
    let container = test.id.split("::").next().filter(|path| context.side.base.has(path));
    old.map(|old| old.test.path.as_str()).or(test.file.as_deref()).or(container).map(str::to_owned)
}

/// Every edit that can have changed a result, except those to the code of other tests.
fn causes<'a>(context: &'a Context, old: Option<&TestCode>) -> Vec<&'a Edit> {
    let used: Option<BTreeSet<_>> = old.map(|old| old.paths().collect());
    let is_used =
        |edit: &Edit| used.as_ref().is_none_or(|used| edit.paths().any(|path| used.contains(path.as_str())));
    let edits = context.side.edits.iter().filter(|edit| !edit.only_adds() && edit.kind != Kind::Lint);
    edits.filter(|edit| edit.kind != Kind::Code || is_used(edit)).collect()
}
