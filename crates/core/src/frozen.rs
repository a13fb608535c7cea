//! Everything that a run is judged by is frozen before the generator starts.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    assessment::Baseline,
    contract::Contract,
    forge::Proposal,
    plugin::Plugin,
    proof::{ProofSettings, TestRequirement},
    rubric::{Guide, Rubric},
    settings::Settings,
    toolchain::Toolchains,
};

/// The project's standing rules are in this file. Only a person writes there.
pub const RULES_FILE: &str = ".vouchsafe/rules.md";

/// It is stored beside the journal, which holds its hash. It is not in the journal, since config may hold secrets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FrozenInputs {
    pub contract: Contract,
    /// This is the contract's file as it was read. It is empty for `--task`.
    pub contract_text: String,
    /// Flags and the contract's own limits are already applied.
    pub settings: Settings,
    pub assets: Assets,
    /// The contract's changes are already applied.
    pub rubrics: Vec<Rubric>,
    pub guides: Vec<Guide>,
    /// This is the text of [`RULES_FILE`]. Both agents read it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rules: String,
    /// The plug-ins run in this order.
    pub plugins: Vec<Plugin>,
    pub held_out: Vec<HeldFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<Proposal>,
    pub proof: ProofSettings,
    /// This is the contract without `additions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original_contract: Option<Contract>,
    /// These were added to the contract, each time that its work was brought onto another base.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub additions: Vec<Contract>,
    /// The first release froze none. Read them with [`Self::toolchains`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolchains: Option<Toolchains>,
}

/// Holds one file of a held-out check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HeldFile {
    pub criterion: String,
    /// The file is written to this path, from the repository root.
    pub path: PathBuf,
    /// It was read from this file or folder, which generators must not read either. The path may be relative to the
    /// repository root.
    pub source: PathBuf,
    pub executable: bool,
    pub base64: String,
}

impl FrozenInputs {
    pub fn toolchains(&self) -> &Toolchains {
        self.toolchains.as_ref().unwrap_or_else(|| Toolchains::bundled())
    }

    pub fn test_requirement(&self, baseline: &Baseline) -> TestRequirement {
        match self.contract.require_failing_test {
            Some(true) => TestRequirement::Always,
            Some(false) => TestRequirement::Never,
            None => self.proof.requirement.given(&baseline.commands),
        }
    }

    /// Returns whether a change to the product's code needs a test that fails without it.
    pub fn needs_failing_test(&self, baseline: &Baseline) -> bool {
        self.test_requirement(baseline) != TestRequirement::Never
    }

    /// Returns the contract as the user gave it.
    pub fn own_contract(&self) -> &Contract {
        self.original_contract.as_ref().unwrap_or(&self.contract)
    }

    pub fn services(&self) -> crate::web::Services {
        self.settings.services.clone().into_iter().chain(self.contract.services.clone()).collect()
    }

    pub fn setup(&self) -> &[String] {
        self.contract.setup.as_deref().unwrap_or(&self.settings.project.setup)
    }
}

/// Maps a path such as `prompts/brief.md` to a prompt, rubric or template, with the project's overrides applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Assets(pub BTreeMap<String, String>);

impl Assets {
    pub fn get(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(String::as_str)
    }

    /// Returns the files under `folder`, by their path within it.
    pub fn under<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(path, text)| {
            Some((path.strip_prefix(folder)?.strip_prefix('/')?, text.as_str()))
        })
    }
}
