//! Names what the supervisor keeps for a run besides its journal, and reads the inputs that the run goes by.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use vouchsafe_core::{frozen::FrozenInputs, settings::AgentSettings, state::RunState};
use vouchsafe_host::{
    error::{IoContext, Result},
    files,
    store::RunFolder,
};

use crate::context::read_text;

pub(crate) const GENERATOR_SITE: &str = "generator";

/// Returns the file that holds what the generator was told for that cycle, besides the brief.
pub(crate) fn correction_file(folder: &RunFolder, cycle: u32) -> PathBuf {
    folder.logs().join(format!("cycle-{cycle}/correction.md"))
}

/// Defines a generator that was chosen on `resume`. It is kept outside the journal, since it may hold secrets.
pub(crate) fn chosen_generator_file(folder: &RunFolder) -> PathBuf {
    folder.path.join("generator-v1.json")
}

/// Returns the frozen inputs, with what the user decided when resuming.
pub(crate) fn inputs_in_force(folder: &RunFolder, state: &RunState) -> Result<FrozenInputs> {
    let mut frozen = folder.frozen(&state.spec.frozen_hash)?;
    let path = chosen_generator_file(folder);
    if let Some(json) = files::read_if_present(&path)? {
        let chosen: BTreeMap<String, AgentSettings> =
            serde_json::from_slice(&json).map_err(Into::into).doing("read", &path)?;
        frozen.settings.agents.extend(chosen);
    }
    apply_decisions(state, &mut frozen);
    Ok(frozen)
}

pub(crate) fn apply_decisions(state: &RunState, frozen: &mut FrozenInputs) {
    frozen.contract.may_change_tests.clone_from(&state.spec.contract.may_change_tests);
    // The user's choice holds for the later cycles too.
    if state.interventions.chose_generator {
        frozen.settings.stronger_generator = None;
    }
}

/// Returns whether the contract's file now differs from the text that was frozen. One that is gone is not edited.
pub(crate) fn is_edited(root: &Path, path: &str, frozen: &FrozenInputs) -> bool {
    read_text(&root.join(path)).is_ok_and(|text| text != frozen.contract_text)
}
