//! Every file of the base that counts as a test, for `vouchsafe check`.

use std::collections::BTreeMap;

use crate::{
    answer_files::AnswerFiles,
    classify::{Classifier, Reason},
    files::Tree,
    harness::invoked::Invoked,
    mixed_files::MixedFile,
    tools::Tools,
};

#[derive(Debug, Default)]
pub struct Overview {
    pub tests: BTreeMap<Reason, Vec<String>>,
    /// The files that would count, by the pattern of `[project] tests` that takes them out.
    pub excluded: BTreeMap<String, Vec<String>>,
}

pub fn of(base: &Tree, classifier: &Classifier, tools: &Tools, invoked: &[Invoked]) -> Overview {
    let answer_files = AnswerFiles::new(base, tools, classifier);
    let partly = |path: &str| {
        if answer_files.contains(path) {
            return Some(Reason::HoldsAnswers);
        }
        let file = MixedFile::of(path, tools, invoked)?;
        file.has_test_side(path, &base.text(path)?, tools).then(|| file.reason())
    };
    let mut overview = Overview::default();
    for path in base.paths() {
        if let Some(pattern) = classifier.excluded_by(path) {
            if classifier.by_convention(base, path).is_some() || partly(path).is_some() {
                overview.excluded.entry(pattern.to_owned()).or_default().push(path.to_owned());
            }
        } else if let Some(reason) =
            classifier.classify(base, path).map(|(_, reason)| reason).or_else(|| partly(path))
        {
            overview.tests.entry(reason).or_default().push(path.to_owned());
        }
    }
    overview
}
