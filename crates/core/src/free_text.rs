//! Which parts of a stored record are free text. Only those are masked.
//!
//! Free text is what a command, an agent, a provider or a person wrote, and may quote a secret. Ids, paths,
//! hashes and names are used to find things again, so they are stored as they are.
//!
//! Every pattern here names all the fields of its type, so a new field does not compile until it is put on
//! one side or the other. Write `field: _` for one that is not free text.

use crate::{
    assessment::{Baseline, Checked, Lead, Question, Snapshot},
    command::{CommandRun, Exit},
    contract::Contract,
    event::Event,
    finding::Finding,
    intervention::Overruling,
    queue::{QueueEvent, TaskEnd},
    review::{Defect, Review},
    row::{Evidence, Row},
    run::EarlierWork,
    turn::{AgentCommand, Turn, TurnEnd},
};

/// A value that is free text, or that holds some.
pub trait FreeText {
    fn free_text(&mut self) -> Vec<&mut String>;
}

fn all<const N: usize>(parts: [&mut dyn FreeText; N]) -> Vec<&mut String> {
    parts.into_iter().flat_map(|part| part.free_text()).collect()
}

impl FreeText for String {
    fn free_text(&mut self) -> Vec<&mut String> {
        vec![self]
    }
}

impl<T: FreeText> FreeText for Option<T> {
    fn free_text(&mut self) -> Vec<&mut String> {
        self.iter_mut().flat_map(T::free_text).collect()
    }
}

impl<T: FreeText> FreeText for Vec<T> {
    fn free_text(&mut self) -> Vec<&mut String> {
        self.iter_mut().flat_map(T::free_text).collect()
    }
}

impl FreeText for Event {
    fn free_text(&mut self) -> Vec<&mut String> {
        match self {
            Self::Started(spec) => all([&mut spec.contract, &mut spec.notices, &mut spec.earlier_work]),
            Self::Baselined(baseline) => baseline.free_text(),
            Self::Waiting { until: _, reason } => vec![reason],
            Self::TurnEnded { cycle: _, turn } => turn.free_text(),
            Self::SnapshotTaken(snapshot) => snapshot.free_text(),
            Self::Checked(checked) => checked.free_text(),
            Self::Reviewed(review) => review.free_text(),
            Self::Halted { reason: _, findings } => findings.free_text(),
            Self::Resumed(resumption) => {
                let mut texts = all([&mut resumption.message, &mut resumption.overrulings]);
                texts.extend(resumption.revision.iter_mut().flat_map(|it| it.contract.free_text()));
                texts
            }
            Self::Steered(message) => vec![&mut message.text],
            Self::Overruled { overrulings, accepted: _, branch: _ } => overrulings.free_text(),
            Self::Prepared {}
            | Self::TurnStarted { .. }
            | Self::SessionOpened { .. }
            | Self::Used { .. }
            | Self::Woken {}
            | Self::Finished(_)
            | Self::Concluded {}
            | Self::Landed(_)
            | Self::Seeded { .. } => Vec::new(),
        }
    }
}

impl FreeText for Overruling {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { reason, finding: _ } = self;
        vec![reason]
    }
}

impl FreeText for EarlierWork {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { messages, runs: _, commit: _, seed: _, combined_with: _ } = self;
        messages.iter_mut().map(|message| &mut message.text).collect()
    }
}

impl FreeText for QueueEvent {
    fn free_text(&mut self) -> Vec<&mut String> {
        match self {
            Self::Started(spec) => spec.tasks.iter_mut().map(|task| &mut task.title).collect(),
            Self::TasksAdded { tasks } => tasks.iter_mut().map(|task| &mut task.title).collect(),
            Self::Paused(pause) => vec![&mut pause.reason],
            Self::TaskEnded { task: _, end } => match end {
                TaskEnd::Blocked { reason } | TaskEnd::Fault { reason } => vec![reason],
                TaskEnd::Accepted { .. } | TaskEnd::Skipped { .. } | TaskEnd::Unaccepted { .. } => Vec::new(),
            },
            Self::TaskStarted { .. }
            | Self::RunOpened { .. }
            | Self::Used { .. }
            | Self::Combining { .. }
            | Self::TaskDeferred { .. }
            | Self::TaskReopened { .. }
            | Self::Woken {}
            | Self::Halted { .. }
            | Self::Finished {}
            | Self::Resumed(_) => Vec::new(),
        }
    }
}

/// This is for the copy that reports, commits and pull requests quote, where a pasted key must not appear.
/// The contract that is enforced, and that agents read, is frozen apart and is never masked.
impl FreeText for Contract {
    fn free_text(&mut self) -> Vec<&mut String> {
        let mut texts = all([&mut self.title, &mut self.objective, &mut self.context, &mut self.setup]);
        for criterion in &mut self.criteria {
            texts.push(&mut criterion.text);
            texts.extend(criterion.check.as_mut().map(|check| &mut check.command));
        }
        for scenario in &mut self.scenarios {
            texts.extend(all([&mut scenario.title, &mut scenario.text, &mut scenario.not_applicable]));
        }
        for service in self.services.values_mut() {
            texts.extend(all([&mut service.command, &mut service.ready_command, &mut service.ready_http]));
        }
        texts
    }
}

impl FreeText for Finding {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self {
            message,
            detail,
            action,
            id: _,
            layer: _,
            severity: _,
            effect: _,
            subject: _,
            path: _,
            line: _,
            owner: _,
            preexisting: _,
            cause: _,
            passed: _,
            tests: _,
        } = self;
        all([message, detail, action])
    }
}

impl FreeText for CommandRun {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self {
            command,
            exit,
            excerpt,
            id: _,
            folder: _,
            target: _,
            duration_ms: _,
            passed: _,
            log: _,
            tests: _,
            without_probes: _,
            failed_service: _,
            cause: _,
        } = self;
        let mut texts = vec![command, excerpt];
        if let Exit::NotStarted(reason) = exit {
            texts.push(reason);
        }
        texts
    }
}

impl FreeText for Turn {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self {
            end,
            message,
            commands,
            stand_in: _,
            session: _,
            observed_model: _,
            usage: _,
            duration_ms: _,
        } = self;
        all([end, message, commands])
    }
}

impl FreeText for TurnEnd {
    fn free_text(&mut self) -> Vec<&mut String> {
        match self {
            Self::Errored { detail } => vec![detail],
            Self::RepeatedCall { call, times: _ } => vec![call],
            Self::Fault { fault } => all([&mut fault.detail, &mut fault.hint]),
            Self::Completed
            | Self::Cancelled
            | Self::TimedOut
            | Self::WentSilent
            | Self::TurnLimit
            | Self::Interrupted
            | Self::OverBudget { .. } => Vec::new(),
        }
    }
}

impl FreeText for AgentCommand {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { command, failed: _ } = self;
        vec![command]
    }
}

impl FreeText for Baseline {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { commands, findings, is_provisional: _ } = self;
        all([commands, findings])
    }
}

impl FreeText for Snapshot {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { reverted, left_out, commit: _, tree: _, ignored: _ } = self;
        reverted.free_text().into_iter().chain(left_out.free_text()).collect()
    }
}

impl FreeText for Checked {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self {
            commands,
            rows,
            findings,
            questions,
            leads,
            captures: _,
            strength: _,
            files_changed: _,
            changed: _,
        } = self;
        all([commands, rows, findings, questions, leads])
    }
}

impl FreeText for Question {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { text, unreviewed, id: _ } = self;
        all([text, unreviewed])
    }
}

impl FreeText for Lead {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { text, path: _, line: _ } = self;
        vec![text]
    }
}

impl FreeText for Row {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self { text, reason, evidence, id: _, rubric: _, status: _, score: _ } = self;
        all([text, reason, evidence])
    }
}

impl FreeText for Evidence {
    fn free_text(&mut self) -> Vec<&mut String> {
        // `check` can be a command that the evaluator ran.
        let Self { quote, absent, check, kind: _, path: _, line: _, contact: _ } = self;
        all([quote, absent, check])
    }
}

impl FreeText for Review {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self {
            rows,
            findings,
            defects,
            commands,
            evaluator_commands,
            assumed,
            rubrics: _,
            captures: _,
            stand_in: _,
            panel_fault: _,
            observed_model: _,
            usage: _,
        } = self;
        all([rows, findings, defects, commands, evaluator_commands, assumed])
    }
}

impl FreeText for Defect {
    fn free_text(&mut self) -> Vec<&mut String> {
        let Self {
            summary,
            trigger,
            expected,
            actual,
            impact,
            fix,
            evidence,
            reproducer,
            reproduced,
            id: _,
            row: _,
            also_fails: _,
            severity: _,
            confidence: _,
            owner: _,
            older: _,
        } = self;
        all([summary, trigger, expected, actual, impact, fix, evidence, reproducer, reproduced])
    }
}
