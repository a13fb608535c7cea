//! Runs every check in turn.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
};

use vouchsafe_core::{
    assessment::{Baseline, Checked},
    contract::Contract,
    finding::{Effect, Finding, Severity},
    inventory::{Runner, TestResult},
    proof::TestRequirement,
};

use crate::{
    canary,
    classify::Classifier,
    context::{Context, Input, Project},
    expectations,
    files::{FileCache, Tree},
    harness::invoked::Invoked,
    new_tests, overview,
    ports::{Commands, Files, Outcome, Result, Variant},
    product_code, proof,
    removed::{self, Loss, Removal},
    renaming,
    replay::{self, Replayed},
    rewritten,
    runs::{Criterion, Run},
    suites::Suites,
    suspicions,
    test_side::TestSide,
    tools::Tools,
    waiver::Waiver,
    wording::{self, TestFiles},
};

/// What layer 1 saw of one criterion.
pub struct Observed {
    pub criterion: String,
    pub on_base: Outcome,
    pub on_candidate: Outcome,
    /// Layer 1 accepted it.
    pub is_met: bool,
}

pub fn check(
    input: &Input,
    mut observed: Vec<Observed>,
    files: &dyn Files,
    commands: &dyn Commands,
) -> Result<Checked> {
    let project = input.project;
    let (files, tools) = (FileCache::new(files), Tools::new(project.toolchains));
    let base = files.tree(project.base)?;
    let candidate = base.after(input.changes, input.candidate);
    let invoked = invoked(project.contract, &base, &tools);
    let criteria = project.contract.checks().zip(&invoked).filter_map(|((criterion, check), invoked)| {
        let seen = observed.swap_remove(observed.iter().position(|seen| seen.criterion == criterion.id)?);
        let (base, candidate) = (Run::new(seen.on_base), Run::new(seen.on_candidate));
        Some(Criterion {
            id: &criterion.id,
            check,
            invoked,
            base,
            candidate,
            is_met: seen.is_met,
            replays: Cell::new(0),
        })
    });
    let criteria: Vec<_> = criteria.collect();
    let reported = test_files_in(criteria.iter().flat_map(|criterion| criterion.base.tests()));
    let classifier = Classifier::new(&base, &tools, project.tests, &invoked, reported);
    let side = TestSide::find([&base, &candidate], input.changes, &classifier, &tools, &invoked);
    let suites = Suites::new(&side, &criteria);
    let waiver = Waiver::new(&project.contract.may_change_tests);
    let checked = judge(&Context { input, tools: &tools, side: &side, suites, criteria, commands, waiver })?;
    files.confirm_reads()?;
    Ok(checked)
}

fn judge(context: &Context) -> Result<Checked> {
    let replays = context.criteria.iter().map(|criterion| replay::judge(context, criterion));
    let replays = replays.collect::<Result<Vec<_>>>()?;
    let broken = replays.iter().flatten().filter_map(|result| match result {
        Replayed::Broken(test) => Some(test),
        _ => None,
    });
    let broken: Vec<_> = broken.collect();
    let mut checked = wording::expectations(context, expectations::group(context, &broken));
    for (criterion, results) in context.criteria.iter().zip(&replays) {
        checked.absorb(wording::replayed(criterion, results));
    }
    let is_cut_off =
        |(_, removals): &(_, BTreeSet<Removal>)| removals.iter().any(|it| it.loss == Loss::CutOff);
    let (cut_off, removals): (BTreeMap<_, _>, _) =
        removed::find(context, &broken)?.into_iter().partition(is_cut_off);
    checked.findings.extend(cut_off.into_iter().map(wording::cut_off));
    let removals = wording::removed(removals);
    if context.input.project.contract.must_keep_every_check() {
        let (effect, severity) = (Effect::Rejects, Severity::Critical);
        checked.findings.extend(removals.into_iter().map(|it| Finding { effect, severity, ..it.unreviewed }));
    } else {
        checked.questions.extend(removals);
    }
    checked.findings.extend(wording::rewritten(rewritten::find(context)));
    let hooks = canary::changed_hooks(context);
    for criterion in &context.criteria {
        if let Some(result) = canary::plant(context, criterion, &hooks)? {
            checked.findings.push(wording::canary(criterion, &hooks, &result));
        }
    }
    let code = product_code::changed(context);
    let is_always = context.input.requirement == TestRequirement::Always;
    let is_required = is_always || context.input.requirement == TestRequirement::ForCode && !code.is_empty();
    let evidence = new_tests::try_on_base(context, is_required)?;
    checked.findings.extend(evidence.as_ref().and_then(|it| wording::new_tests(&it.new_tests, is_always)));
    checked.absorb(wording::added(suspicions::inspect(context)));
    if let Some(evidence) = evidence {
        let is_passing = context.input.is_passing && checked.has_no_fault(context.input.project.contract);
        checked.absorb(wording::proof(proof::judge(context, &code, &evidence, is_passing)?));
    }
    Ok(checked)
}

/// The candidate under the base's test side, which is the first thing that a counted command is replayed on.
/// `None` if that is the candidate itself.
pub fn base_tests(input: &Input, on_base: &[Outcome], files: &dyn Files) -> Result<Option<Variant>> {
    let project = input.project;
    let (files, tools) = (FileCache::new(files), Tools::new(project.toolchains));
    let base = files.tree(project.base)?;
    let candidate = base.after(input.changes, input.candidate);
    let invoked = invoked(project.contract, &base, &tools);
    let reported = test_files_in(on_base.iter().flat_map(|run| &run.inventory).flat_map(|it| &it.tests));
    let classifier = Classifier::new(&base, &tools, project.tests, &invoked, reported);
    let side = TestSide::find([&base, &candidate], input.changes, &classifier, &tools, &invoked);
    let tests =
        renaming::base_tests(&side, &renaming::find(&side), |edit| replay::undoes(&side, &tools, edit));
    Ok(tests.map(|tests| tests.variant))
}

/// Which files of the base count as tests, and why. A run adds those in which its runners find tests.
pub fn test_files(project: Project, files: &dyn Files) -> Result<Vec<TestFiles>> {
    let (files, tools) = (FileCache::new(files), Tools::new(project.toolchains));
    let base = files.tree(project.base)?;
    let invoked = invoked(project.contract, &base, &tools);
    let classifier = Classifier::new(&base, &tools, project.tests, &invoked, BTreeSet::new());
    let overview = overview::of(&base, &classifier, &tools, &invoked);
    files.confirm_reads()?;
    Ok(wording::overview(overview))
}

/// Commands that pass before the work cannot show that it was done.
pub fn already_green(baseline: &Baseline) -> Option<Finding> {
    let is_green = !baseline.commands.is_empty() && baseline.commands.iter().all(|run| run.passed);
    is_green.then(wording::already_green)
}

/// What each command of the contract invokes, in order.
fn invoked(contract: &Contract, base: &Tree, tools: &Tools) -> Vec<Invoked> {
    contract
        .checks()
        .map(|(_, check)| Invoked::by(&check.command, check.expected_exit != 0, base, tools))
        .collect()
}

/// A report that the contract names can come from a linter, and then its files are the product's.
fn test_files_in<'a>(tests: impl Iterator<Item = &'a TestResult>) -> BTreeSet<String> {
    let tests = tests.filter(|test| ![Runner::JUNIT, Runner::TAP].contains(&test.runner));
    let files: BTreeSet<_> = tests.filter_map(|test| test.file.as_deref()).collect();
    files.into_iter().map(str::to_owned).collect()
}
