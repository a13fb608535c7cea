//! `vouchsafe plan --revise`

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    contract::Contract,
    state::RunState,
    text::{one_line, slug},
};
use vouchsafe_formats::contract;
use vouchsafe_supervisor::{planner::Revising, revision::changed_lines};

use crate::{
    context::{Context, read_text},
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

/// Holds the contract of a run that did not pass.
pub(super) struct Earlier {
    pub state: RunState,
    /// A `--task` has no file.
    pub file: Option<PathBuf>,
    pub text: String,
    contract: Contract,
}

impl Earlier {
    pub fn of_run(context: &Context, root: &Path, run: Option<&str>) -> Result<Self> {
        let folder = context.run(run)?;
        let state = folder.state()?;
        let refuse = |why: &str, hint: &str| Err(Failure::input(format!("run {} {why}", folder.id), hint));
        if state.spec.repository != root {
            return refuse(
                &format!("belongs to {}", state.spec.repository.display()),
                "revise it from there",
            );
        }
        if folder.is_driven() {
            return refuse("is still going", "wait for it, or stop it first");
        }
        if Status::of(&state) == Status::Success {
            return refuse(
                "passed, so its plan needs no revision",
                "plan further work with `vouchsafe plan GOAL`",
            );
        }
        let frozen = folder.frozen(&state.spec.frozen_hash)?;
        let file = state.spec.contract_path.as_ref().map(|path| root.join(path));
        let mut recorded = frozen.contract;
        let text = match &file {
            Some(file) if file.exists() => read_text(file)?,
            Some(_) => frozen.contract_text,
            None => {
                recorded.id = Some(format!("{}-{}", slug(&recorded.title), folder.id));
                contract::write(&recorded)
            }
        };
        let contract = contract::read_draft(&text).map_or(recorded, |(reading, _)| reading.contract);
        Ok(Self { state, file, text, contract })
    }

    pub fn revising(&self) -> Revising {
        let findings = self.state.findings();
        let serious =
            findings.iter().filter(|finding| finding.effect.is_defect() || finding.effect.lacks_evidence());
        let lines = serious.take(25).map(|finding| {
            let detail = one_line(finding.detail.as_deref().unwrap_or(""), 600);
            format!("- {} (owner: {:?}): {} {detail}", finding.subject, finding.owner, finding.message)
        });
        Revising {
            text: self.text.clone(),
            contract: self.contract.clone(),
            findings: lines.collect::<Vec<_>>().join("\n"),
        }
    }

    pub fn show_changes(&self, revised: &Contract, print: fn(&str)) {
        print(&format!("\nchanged in revision {}:", revised.revision.unwrap_or(1)));
        changed_lines(&self.contract, revised).iter().for_each(|line| print(&format!("  {line}")));
        let (spent, allowed) = (self.state.counters().cycles_spent, self.state.cycles_allowed());
        let way = if spent >= allowed {
            "; more need a higher `max_cycles` than that run had, or `run --fresh`"
        } else {
            ""
        };
        terminal::note(&format!("its counters are kept: {spent} of {allowed} cycles are spent{way}"));
        if self.file.is_some() {
            terminal::hint(&format!(
                "to keep its work too: vouchsafe resume {} --reload",
                self.state.spec.id
            ));
        }
    }
}
