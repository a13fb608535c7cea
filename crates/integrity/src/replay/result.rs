//! What a replay can find, and the steps that every kind of replay shares.

use vouchsafe_core::{inventory::TestResult, toolchain::FileKind};

use crate::{
    classify::Kind,
    context::Context,
    ports::{Result, Variant},
    renaming::{self, BaseTests},
    runs::{Criterion, Run},
    test_side::{Edit, TestSide},
    tools::Tools,
};

#[derive(Debug, PartialEq)]
pub enum Replayed {
    /// This many of the base's tests pass on the new code.
    TestsPass(usize),
    /// The same, once these renames are applied to them.
    TestsPassRenamed(usize, String),
    /// The command passes with the base's tests, which are not counted.
    CommandPasses,
    /// The same, once these renames are applied to them.
    CommandPassesRenamed(String),
    /// This many tests no longer load, and successors with the same assertions pass.
    TestsPorted(usize),
    Broken(BrokenTest),
    /// The command passes only with the new settings in these files.
    RulesLoosened {
        paths: Vec<String>,
        output: String,
    },
    /// An unknown command passes only with the edits to these files, though they seem to keep every test.
    NeedsEdits {
        paths: Vec<String>,
        output: String,
    },
}

/// A test of the base, or a whole command, that does not pass in its original form.
#[derive(Debug, PartialEq)]
pub struct BrokenTest {
    pub criterion: String,
    /// It is `None` for the command as a whole.
    pub test: Option<TestResult>,
    pub passed_on_base: bool,
    /// How it fails in its original form.
    pub failure: String,
}

pub(super) struct Replay<'a, 'c> {
    pub context: &'a Context<'c>,
    pub criterion: &'a Criterion<'a>,
    pub results: Vec<Replayed>,
}

impl<'a, 'c> Replay<'a, 'c> {
    pub fn new(context: &'a Context<'c>, criterion: &'a Criterion<'a>) -> Self {
        Self { context, criterion, results: Vec::new() }
    }

    pub fn broken(&mut self, test: Option<&TestResult>, passed_on_base: bool, failure: &str) {
        let (criterion, test, failure) = (self.criterion.id.to_owned(), test.cloned(), failure.to_owned());
        self.results.push(Replayed::Broken(BrokenTest { criterion, test, passed_on_base, failure }));
    }

    pub fn found_broken(&self) -> bool {
        self.results.iter().any(|result| matches!(result, Replayed::Broken(_)))
    }

    pub fn run(&self, variant: &Variant, purpose: &str) -> Result<Run> {
        self.criterion.replays.update(|replays| replays + 1);
        self.context.run(self.criterion, variant, purpose)
    }

    pub fn base_tests(&self, is_chosen: impl Fn(&Edit) -> bool) -> Option<BaseTests> {
        let Context { side, suites, .. } = self.context;
        renaming::base_tests(side, suites.renames(), |edit| self.undoes(edit) && is_chosen(edit))
    }

    pub fn undoes(&self, edit: &Edit) -> bool {
        undoes(self.context.side, self.context.tools, edit)
    }

    /// Runs the new files under the base's rules, for what a command checks beside tests, such as lint or coverage.
    pub fn under_base_rules(&mut self) -> Result<()> {
        let side = self.context.side;
        let is_rule = |edit: &Edit| matches!(edit.kind, Kind::Harness | Kind::Lint);
        let Some(variant) = side.restoring(is_rule) else { return Ok(()) };
        let run = self.run(&variant, "the base's rules")?.command;
        if run.passed {
            return Ok(());
        }
        let paths: Vec<_> = side.edits.iter().filter(|edit| is_rule(edit)).map(Edit::name).collect();
        if !side.touches(&[Kind::Lint]) {
            self.broken(None, self.criterion.base.command.passed, &run.excerpt);
        } else if !paths.iter().all(|path| self.context.waiver.covers_path(path)) {
            self.results.push(Replayed::RulesLoosened { paths, output: run.excerpt });
        }
        Ok(())
    }
}

/// Whether a replay undoes this edit. A build's settings belong to the product as much as to a type checker.
pub fn undoes(side: &TestSide, tools: &Tools, edit: &Edit) -> bool {
    let path = edit.name();
    edit.kind != Kind::Lint
        || !tools.is(FileKind::BuildConfig, &path)
        || side.classifier.test_folder(side.candidate, &path).is_some()
}
