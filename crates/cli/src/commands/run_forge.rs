//! The parts of `vouchsafe run` that take tasks from issues, and propose the results.

use vouchsafe_core::forge::IssueName;
use vouchsafe_supervisor::{
    issues::{self, IssueTask},
    request_builder::{ContractSource, RequestBuilder},
};

use super::plan;
use crate::{
    failure::Result,
    options::{Options, words},
    terminal::{self, PLAIN, QUIET},
};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Issues and pull requests")]
pub struct ForgeFlags {
    /// Make a task of this issue: a number or a URL
    #[arg(long, value_name = "ISSUE", conflicts_with_all = ["task", "contracts"])]
    pub issue: Vec<IssueName>,
    /// Make a task of each open issue with this label, unless it has a run or a pull request
    #[arg(long, value_name = "NAME", value_parser = words, conflicts_with_all = ["task", "contracts"])]
    pub label: Option<String>,
    /// Propose each task as a pull request when it passes
    #[arg(long, conflicts_with = "fleet")]
    pub pr: bool,
    /// Open those pull requests as drafts
    #[arg(long, requires = "pr")]
    pub draft: bool,
    /// The branch to propose them for [default: the one that is checked out]
    #[arg(long, value_name = "BRANCH", requires = "pr")]
    pub onto: Option<String>,
}

impl ForgeFlags {
    pub fn names_issues(&self) -> bool {
        !self.issue.is_empty() || self.label.is_some()
    }

    /// Reads the issues, and shows which are taken.
    pub fn take_issues(&self, builder: &RequestBuilder) -> Result<Vec<IssueTask>> {
        let cancel = builder.context.cancel_on_signals()?;
        let selection = issues::select(builder, &self.issue, self.label.as_deref(), &cancel)?;
        for task in &selection.taken {
            terminal::say(PLAIN, &format!("  take  {}", task.heading));
        }
        for (heading, why) in &selection.skipped {
            terminal::say(QUIET, &format!("  skip  {heading}: {why}"));
        }
        Ok(selection.taken)
    }
}

/// The plan comes from a stranger's words, so its commands, paths and settings count only if a person has read them.
pub fn planned(
    builder: &RequestBuilder,
    task: IssueTask,
    options: &Options,
    yes: bool,
) -> Result<Vec<ContractSource>> {
    let contract = &task.source.contract;
    let options = Options {
        task: Some(format!("{}\n\n{}", contract.objective, contract.context)),
        check: contract.checks().map(|(_, check)| check.command.clone()).collect(),
        ..options.clone()
    };
    if !yes {
        return task.replaced_by(builder, &plan::approved(builder.context, &options, false, true)?);
    }
    let plan = plan::unapproved(builder.context, &options)?;
    terminal::note(
        "--yes does not approve a plan that was made from an issue, so only its judged criteria are used",
    );
    Ok(vec![task.with_criteria_of(plan.drafts.iter().map(|draft| &draft.reading.contract))])
}
