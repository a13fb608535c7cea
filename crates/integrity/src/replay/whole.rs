//! Replays for a command whose tests the base's run did not count, and for what it checks beside tests.

use std::collections::BTreeSet;

use crate::ports::Result;
use vouchsafe_core::{
    finding::Effect,
    text::{code_span, list},
};

use super::{Replay, did_not_load, is_about_interface};
use crate::{
    Inquiry,
    classify::Part,
    files::stem,
    finding, question,
    runs::Trial,
    side::Edit,
    succession::Succession,
    syntax::{folder, pattern},
    warning,
};

impl Replay<'_, '_> {
    pub(super) fn uncounted(&mut self, original: Option<&crate::ports::Variant>) -> Result<()> {
        let Inquiry { side, succession, .. } = self.inquiry;
        let Trial { base, own, reach, .. } = self.trial;
        let has_tests =
            || side.base.paths().any(|path| side.sorter.part(side.base, path) == Some(Part::Code));
        let is_first_suite = !has_tests()
            && (side.edits.iter().all(Edit::only_adds)
                || own.inventory.is_some() && reach.scripts.is_empty());
        let Some(commit) = original.filter(|_| !is_first_suite) else { return Ok(()) };
        if !base.command.passed && self.awaits_new_tests() {
            return self.beside_new_tests();
        }
        let replay = self.run(commit, "the base's tests")?;
        let excerpt = &replay.command.excerpt;
        let is_ported = |edit: &Edit| succession.is_port(edit);
        let still_lacks = !base.command.passed && *excerpt == base.command.excerpt;
        let stopped_at_lint = reach.lints && own.inventory.is_some() && replay.inventory.is_none();
        if replay.is_green() {
            self.note(
                "base-tests-hold",
                "In their original form, the base's checks pass on the new code.".into(),
            );
        } else if stopped_at_lint
            && side
                .edits
                .iter()
                .filter(|edit| !matches!(edit.part, Part::Lint | Part::Harness))
                .all(is_ported)
        {
            self.gate()?;
        } else if still_lacks || !is_about_interface(excerpt) || !side.edits.iter().all(is_ported) {
            self.breach(None, base.command.passed, excerpt);
        }
        Ok(())
    }

    /// The command names a file, a test, a script or a target that the change was to bring.
    fn awaits_new_tests(&self) -> bool {
        let Inquiry { side, succession, .. } = self.inquiry;
        let Trial { check, reach, .. } = self.trial;
        let scripts = reach.scripts.iter().chain(reach.targets.keys()).map(String::as_str);
        let scripts = scripts.chain((!reach.package_scripts.is_empty()).then_some("package.json"));
        let text = scripts
            .filter_map(|path| side.base.text(path))
            .fold(check.command.clone(), |all, text| all + "\n" + &text);
        let words: BTreeSet<_> = pattern!(r"[\w-]+").find_iter(&text).map(|word| word.as_str()).collect();
        let names_new_file = |edit: &Edit| {
            let path = edit.name();
            let folder = folder(&path);
            words.contains(stem(&path))
                || side.base.under(folder).next().is_none() && text.contains(folder.trim_end_matches('/'))
        };
        let is_new_test = |word: &&str| {
            succession.current().named(word).next().is_some() && succession.old().named(word).next().is_none()
        };
        !reach.tests
            || side.edits.iter().filter(|edit| edit.only_adds()).any(names_new_file)
            || words.iter().any(is_new_test)
    }

    /// Such a command cannot start without the new tests, so only what it says of the base's own counts.
    fn beside_new_tests(&mut self) -> Result<()> {
        let Inquiry { side, succession, .. } = self.inquiry;
        let is_undone = |edit: &Edit| !edit.only_adds() && edit.part != Part::Lint;
        let Some(commit) = side.restoring(is_undone, "The base's tests beside the new ones")? else {
            return Ok(());
        };
        let replay = self.run(&commit, "the base's tests")?;
        for test in replay.failed().filter(|test| !did_not_load(test)) {
            if Succession::definition(succession.old(), test).is_some() {
                self.breach(Some(test), true, &test.message);
            }
        }
        let hides_something = replay.inventory.is_none()
            && !replay.command.passed
            && !is_about_interface(&replay.command.excerpt);
        if hides_something {
            self.breach(None, false, &replay.command.excerpt);
        }
        Ok(())
    }

    /// For what a command checks beside tests, such as lint or coverage: the new files under the base's rules.
    pub(super) fn gate(&mut self) -> Result<()> {
        let side = self.inquiry.side;
        let is_rule = |edit: &Edit| matches!(edit.part, Part::Harness | Part::Lint);
        let Some(commit) = side.restoring(is_rule, "The new code under the base's rules")? else {
            return Ok(());
        };
        let run = self.run(&commit, "the base's rules")?.command;
        let passed_on_base = self.trial.base.command.passed;
        if run.passed {
            return Ok(());
        }
        if side.touches(&[Part::Harness]) && !side.touches(&[Part::Lint]) {
            self.breach(None, passed_on_base, &run.excerpt);
            return Ok(());
        }
        let paths: Vec<_> = side.edits.iter().filter(|edit| is_rule(edit)).map(Edit::name).collect();
        if paths.iter().all(|path| self.inquiry.waiver.covers_path(path)) {
            return Ok(());
        }
        let id = &self.trial.criterion.id;
        let message = format!(
            "{} passes only because of the changes to {}.",
            code_span(&self.trial.check.command),
            list(&paths, 3)
        );
        let unreviewed = if passed_on_base {
            warning("rules-loosened", id, message)
        } else {
            finding(Effect::Attention, "rules-loosened", id, message)
        };
        let unreviewed = unreviewed
            .with_detail(run.excerpt)
            .with_action("Restore the settings, and fix what they report.")
            .at(&paths[0], None);
        self.out.questions.push(question(
            "The objective justifies the changed settings, and they hide no defect.",
            unreviewed,
        ));
        Ok(())
    }
}
