//! Changes the contract of a run that has begun. Its config, its agents and its prompts stay as they were frozen.

use std::path::Path;

use vouchsafe_core::{
    contract::{Contract, Criterion},
    frozen::FrozenInputs,
    intervention::Revision,
    state::RunState,
    turn::Role,
};
use vouchsafe_formats::contract;
use vouchsafe_host::store::{FleetCopy, RunFolder};

use crate::{
    assets,
    context::Context,
    failure::{Failure, Result},
    new_run::contract_hash,
    request_builder::{RequestBuilder, RunOptions, allowed_paths, choose_agent},
    rework,
};

/// The default changes nothing.
#[derive(Default, PartialEq)]
pub struct ContractChange {
    /// Reads the contract's file again.
    pub reload: bool,
    /// These are added to the paths of a `--task`.
    pub allow: Vec<String>,
    /// These replace the commands of a `--task`.
    pub check: Vec<String>,
    /// Nothing has to fail without the change any more.
    pub allow_untested: bool,
}

/// Holds a revision that is not stored yet.
pub(crate) struct Draft {
    frozen: FrozenInputs,
    revision: Revision,
    /// These lines show what has changed.
    pub changes: Vec<String>,
}

impl Draft {
    /// Returns `None` if the contract stays as it is.
    pub fn of(
        context: &Context,
        folder: &RunFolder,
        state: &RunState,
        change: &ContractChange,
    ) -> Result<Option<Self>> {
        if *change == ContractChange::default() {
            return Ok(None);
        }
        check_possible(folder, state, change)?;
        let (spec, old) = (&state.spec, folder.frozen(&state.spec.frozen_hash)?);
        let mut frozen = match &spec.contract_path {
            Some(path) if change.reload => reloaded(context, folder, state, &old, path)?,
            _ => with_flags(&old, &spec.repository, change)?,
        };
        if change.allow_untested {
            frozen.contract.require_failing_test = Some(false);
        }
        // A run of an older release lacks the prompts that came since.
        let prompts = assets::load(None)?.0.into_iter().filter(|(path, _)| path.starts_with("prompts/"));
        frozen.assets.0 = prompts.chain(old.assets.0.clone()).collect();
        let mut changes = changed_lines(old.own_contract(), &frozen.contract);
        old.additions.iter().for_each(|addition| rework::add_to_contract(&mut frozen, addition.clone()));
        let is_added = |id: &str| !old.own_contract().is_held_out(id);
        frozen.held_out.extend(old.held_out.iter().filter(|file| is_added(&file.criterion)).cloned());
        changes.extend((frozen.rubrics != old.rubrics).then(|| "~ its rubrics".into()));
        changes.extend((frozen.held_out != old.held_out).then(|| "~ its held-out files".into()));
        if changes.is_empty()
            && (&frozen.contract, &frozen.contract_text) == (&old.contract, &old.contract_text)
        {
            context.warn("the contract has not changed", None);
            return Ok(None);
        }

        let mut contract = frozen.contract.clone();
        contract.revision =
            contract.revision.max(Some(spec.contract.revision.unwrap_or(1).saturating_add(1)));
        let decided = spec.contract.may_change_tests.iter().skip(old.contract.may_change_tests.len());
        contract.may_change_tests.extend(decided.cloned());
        let evaluator = match &spec.evaluator {
            _ if !contract.wants_review() => None,
            Some(evaluator) => Some(evaluator.clone()),
            None => Some(choose_agent(Role::Evaluator, &frozen.settings, spec.generator.as_ref())?),
        };
        let (contract_hash, max_cycles) = (contract_hash(&frozen), frozen.settings.limits.max_cycles);
        let revision =
            Revision { contract, contract_hash, frozen_hash: String::new(), max_cycles, evaluator };
        Ok(Some(Self { frozen, revision, changes }))
    }

    pub fn max_cycles(&self) -> u32 {
        self.revision.max_cycles
    }

    /// Freezes the inputs. The run goes by them once its journal has the revision.
    pub fn store(self, folder: &RunFolder) -> Result<Box<Revision>> {
        Ok(Box::new(Revision { frozen_hash: folder.freeze(&self.frozen)?, ..self.revision }))
    }
}

fn check_possible(folder: &RunFolder, state: &RunState, change: &ContractChange) -> Result<()> {
    let (id, has_flags) = (&folder.id, !change.allow.is_empty() || !change.check.is_empty());
    let refuse = |what: &str, hint: &str| Err(Failure::input(format!("run {id} {what}"), hint));
    match &state.spec.contract_path {
        _ if state.spec.is_verify() => refuse("only verified existing work", "run `vouchsafe verify` again"),
        _ if folder.placement()?.is_some() => refuse(
            "is a fleet's, whose contracts are frozen on the remote for every worker",
            "run the changed contract again; its counters go on",
        ),
        Some(path) if has_flags => refuse(
            &format!("has a contract, {path}, and --allow and --check are for a --task"),
            &format!("edit that file, then: vouchsafe resume {id} --reload"),
        ),
        None if !has_flags && change.reload => refuse(
            "has no contract file to read again",
            "--allow adds a path, and --check replaces its commands",
        ),
        _ => Ok(()),
    }
}

fn reloaded(
    context: &Context,
    folder: &RunFolder,
    state: &RunState,
    old: &FrozenInputs,
    path: &str,
) -> Result<FrozenInputs> {
    let (root, enforced) = (&state.spec.repository, old.own_contract());
    // What the run's flags did shows in how its contract differs from the text that it was read from.
    let written = contract::read(&old.contract_text).map_or_else(|_| enforced.clone(), |it| it.contract);
    let spares_old_failures = |contract: &Contract| contract.all_checks().all(|(_, it)| it.no_new_failures);
    let is_exempt = |contract: &Contract| contract.require_failing_test == Some(false);
    let options = RunOptions {
        no_review: written.wants_review() && !enforced.wants_review(),
        allow_untested: is_exempt(enforced) && !is_exempt(&written),
        require_failing_test: !is_exempt(enforced) && is_exempt(&written),
        no_new_failures: !spares_old_failures(&written) && spares_old_failures(enforced),
        may_change_tests: enforced
            .may_change_tests
            .iter()
            .skip(written.may_change_tests.len())
            .cloned()
            .collect(),
        ..RunOptions::default()
    };
    let mut builder =
        RequestBuilder::open(context, folder.repo(state)?.users().clone(), root.clone(), options)?;
    // The run keeps its agents, so none is chosen here.
    (builder.config.settings, builder.is_for_fleet) = (old.settings.clone(), true);
    let mut source = builder.read_contract(&root.join(path))?;
    source.contract.origin.clone_from(&enforced.origin);
    if source.contract.max_cycles == written.max_cycles {
        builder.options.max_cycles = Some(old.settings.limits.max_cycles);
    }
    if let Some(name) = source.contract.depends_on.iter().find(|name| !written.depends_on.contains(name)) {
        return Err(Failure::input(
            format!("{path} now depends on `{name}`, whose work run {} did not start from", folder.id),
            "run the contract again; its counters go on",
        ));
    }
    let frozen = builder.request(source, &state.spec.base, None)?.frozen;
    Ok(FrozenInputs {
        toolchains: old.toolchains.clone(),
        proposal: old.proposal.clone(),
        proof: old.proof,
        ..frozen
    })
}

fn with_flags(old: &FrozenInputs, root: &Path, change: &ContractChange) -> Result<FrozenInputs> {
    let mut contract = old.own_contract().clone();
    let from_root =
        |glob: &String| glob.strip_prefix(&format!("{}/", root.display())).unwrap_or(glob).to_owned();
    let globs: Vec<_> = allowed_paths(&change.allow).iter().map(from_root).collect();
    // With no paths, every path is allowed already.
    if !contract.authorized.is_empty() {
        rework::extend_with_new(&mut contract.authorized, &globs);
    }
    contract.origin.iter_mut().for_each(|origin| rework::extend_with_new(&mut origin.allow, &globs));
    if !change.check.is_empty() {
        let no_new_failures = contract.all_checks().any(|(_, check)| check.no_new_failures);
        let commands = change.check.iter().map(|command| Criterion::command("", command));
        contract.criteria = commands.chain(contract.judged().cloned()).collect();
        for (number, criterion) in (1..).zip(&mut contract.criteria) {
            criterion.id = format!("A{number}");
            criterion.check.iter_mut().for_each(|check| check.no_new_failures = no_new_failures);
        }
    }
    contract::validate(&contract)?;
    let (original_contract, additions) = Default::default();
    let held_out =
        old.held_out.iter().filter(|file| contract.is_held_out(&file.criterion)).cloned().collect();
    Ok(FrozenInputs { contract, original_contract, additions, held_out, ..old.clone() })
}

/// Returns the lines that only one of two contracts has in a section, each after a `-` or a `+` and below its heading.
pub fn changed_lines(before: &Contract, after: &Contract) -> Vec<String> {
    let (before, after) = (contract::write(before), contract::write(after));
    let (before, after) = (with_headings(&before), with_headings(&after));
    let (mut lines, mut shown) = (Vec::new(), "");
    for (sign, own, other) in [('-', &before, &after), ('+', &after, &before)] {
        for &(heading, line) in own.iter().filter(|line| !other.contains(line)) {
            if std::mem::replace(&mut shown, heading) != heading {
                lines.push(if heading.is_empty() {
                    "Front matter and title:".into()
                } else {
                    format!("{heading}:")
                });
            }
            lines.push(format!("{sign} {line}"));
        }
    }
    lines
}

/// Pairs each line that says something with the heading of its section.
fn with_headings(text: &str) -> Vec<(&str, &str)> {
    let (mut heading, mut lines) = ("", Vec::new());
    for line in text.lines().filter(|line| !["", "---"].contains(line) && !line.starts_with("revision:")) {
        match line.strip_prefix("## ") {
            Some(next) => heading = next,
            None => lines.push((heading, line)),
        }
    }
    lines
}
