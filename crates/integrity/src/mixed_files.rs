//! Files that hold some of the product and some of the test side.

use std::collections::BTreeSet;

use regex::Regex;
use vouchsafe_core::toolchain::Manifest;

use crate::{
    classify::Reason,
    harness::{
        build_files,
        invoked::Invoked,
        manifests::{self, Keys},
        recipes,
    },
    languages::{self, Words},
    syntax::embedded,
    tools::Tools,
};

pub enum MixedFile<'a> {
    /// Source that may embed tests or doc tests.
    Source(&'static Words),
    /// A settings file, with the expression that finds its test settings.
    Settings(Regex),
    /// A build file, with the expression that finds the starts of its statements about tests.
    Build(Regex),
    /// A manifest, with the names of the scripts that lead to a check.
    Manifest(&'a Manifest, BTreeSet<String>),
    /// A Makefile or justfile, with the targets that lead to a check.
    Recipes(BTreeSet<String>),
}

impl<'a> MixedFile<'a> {
    pub fn of(path: &str, tools: &'a Tools, invoked: &[Invoked]) -> Option<Self> {
        let targets: BTreeSet<_> =
            invoked.iter().filter_map(|it| it.targets.get(path)).flatten().cloned().collect();
        if !targets.is_empty() {
            Some(Self::Recipes(targets))
        } else if let Some(manifest) = tools.manifest(path).filter(|manifest| !manifest.test_keys.is_empty())
        {
            Some(Self::Manifest(
                manifest,
                invoked.iter().flat_map(|it| &it.package_scripts).cloned().collect(),
            ))
        } else if let Some(settings) = tools.test_settings(path) {
            Some(Self::Settings(settings))
        } else if let Some(starts) = tools.test_statement_starts(path) {
            Some(Self::Build(starts))
        } else {
            languages::of(path).map(|language| Self::Source(language.words()))
        }
    }

    pub fn reason(&self) -> Reason {
        match self {
            Self::Source(_) => Reason::EmbeddedTests,
            Self::Settings(_) | Self::Build(_) | Self::Manifest(..) => Reason::TestKeys,
            Self::Recipes(_) => Reason::Recipes,
        }
    }

    /// The product of `ours` with the test side of `theirs`, which is another version of the file at `path`.
    /// With `lint`, the settings of linters belong to the test side.
    pub fn mix(&self, path: &str, ours: &str, theirs: &str, tools: &Tools, lint: bool) -> String {
        match self {
            Self::Source(words) => {
                let has_tests =
                    |text: &str| words.embedded_tests.matches(text) || words.doc_tests.matches(text);
                if !has_tests(ours) && !has_tests(theirs) {
                    return ours.to_owned();
                }
                match languages::parse(path, ours) {
                    Some(code) => embedded::with_tests_of(&code, languages::parse(path, theirs).as_ref()),
                    None => ours.to_owned(),
                }
            }
            Self::Settings(test_settings) => {
                let found = |text| test_settings.find_iter(text).map(|found| found.as_str());
                if found(ours).eq(found(theirs)) { ours } else { theirs }.to_owned()
            }
            Self::Build(starts) => build_files::with_test_statements_of(ours, theirs, starts),
            Self::Manifest(manifest, scripts) => manifests::with_test_keys_of(
                ours,
                theirs,
                Keys { toolchains: tools, manifest, scripts, lint },
            ),
            Self::Recipes(targets) => recipes::with_targets_of(ours, theirs, targets, tools),
        }
    }

    /// Whether one version of the file has anything on the test side.
    pub fn has_test_side(&self, path: &str, text: &str, tools: &Tools) -> bool {
        match self {
            Self::Source(words) if words.embedded_tests.matches(text) || words.doc_tests.matches(text) => {
                let Some(source) = languages::parse(path, text) else { return false };
                let has_doc_tests =
                    source.language.regions(&source.root).iter().any(|it| !it.examples.is_empty());
                has_doc_tests || !source.test_ranges().is_empty()
            }
            _ => self.mix(path, text, "", tools, false) != text,
        }
    }
}
