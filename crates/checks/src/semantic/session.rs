//! Asks one evaluator, and once more about whatever could not be used.

use std::path::PathBuf;

use vouchsafe_agents::{Agent, Allowance, Budget, Observer, RowSpec, TurnRequest};
use vouchsafe_core::{
    finding::{Effect, Finding, Layer},
    rule::Rule,
    text::{count, list, one_line},
    turn::{AgentEvent, Role, Turn, TurnEnd},
};
use vouchsafe_formats::reply;
use vouchsafe_host::{
    error::{HostError, Result},
    files,
};

use super::{
    answers::Answers,
    brief::{self, Brief, OVERFLOW_FILE},
    browser,
    citation::{self, Checker},
    inputs::ReviewInputs,
    items::Item,
};

const REQUESTS: usize = 2;

/// A session is one evaluator's part in a review.
pub(super) struct Session<'a> {
    pub inputs: &'a ReviewInputs<'a>,
    pub evaluator: &'a dyn Agent,
    /// Its position in the panel counts from 0, and tells the members' logs apart.
    pub position: usize,
}

impl Session<'_> {
    pub fn run(&self, budget: &mut Budget, observer: Observer) -> Result<Answers> {
        let Self { inputs, evaluator, position } = *self;
        let mut answers = Answers::new(&evaluator.info().name);
        let (mut asked, mut problems): (Vec<&Item>, _) = (inputs.items.iter().collect(), Vec::new());
        for request in 1..=REQUESTS {
            if asked.is_empty() {
                break;
            }
            let brief = brief::write(inputs, &asked, &problems, Some(evaluator))?;
            let name = if position == 0 { "evaluator".to_owned() } else { format!("panel-{position}") };
            let name = if request == 1 { name } else { format!("{name}-again") };
            let mut used_tools = false;
            let mut watch = |event: &AgentEvent| {
                used_tools |= matches!(event, AgentEvent::ToolCall { .. });
                match event {
                    // The observer gets one running total for the whole review.
                    AgentEvent::Usage { usage } => {
                        observer(&AgentEvent::Usage { usage: budget.spent + *usage })
                    }
                    _ => observer(event),
                }
            };
            let (turn, copy) = self.ask(&name, &brief, &asked, budget.left(), &mut watch)?;
            budget.spent = budget.spent + turn.usage;
            let own_captures =
                browser::own_captures(&copy, &inputs.logs.join(format!("{name}.files")), &inputs.secrets)?;
            answers.captures.extend(own_captures.iter().cloned());
            answers.observed_model = turn.observed_model.clone().or(answers.observed_model.take());
            answers.ran.extend(turn.commands.iter().flatten().map(|ran| ran.command.clone()));
            if request == 1 && !brief.unread.is_empty() {
                answers.findings.push(overflow_note(&brief));
            }
            if let Some(halt) = halt(&turn.end, &answers.evaluator)? {
                answers.halt = Some(halt);
                break;
            }
            let skipped_reading = !brief.unread.is_empty() && turn.commands.is_some() && !used_tools;
            problems = match usable_reply(&turn, &brief, skipped_reading) {
                Ok(reply) => {
                    let ran = answers.ran.clone();
                    let checker = Checker {
                        artifact: inputs.artifact,
                        copy: &copy,
                        checks: &inputs.checked.commands,
                        observations: &inputs.observations(),
                        ran: &ran,
                        seen: &[own_captures, inputs.checked.captures.clone()].concat(),
                    };
                    answers.take(inputs, &checker, reply, &name, &mut asked)?
                }
                Err(problem) => {
                    answers.unusable = Some(problem.clone());
                    vec![problem]
                }
            };
        }
        Ok(answers)
    }

    fn ask(
        &self,
        name: &str,
        brief: &Brief,
        items: &[&Item],
        allowance: Allowance,
        observer: Observer,
    ) -> Result<(Turn, PathBuf)> {
        let Self { inputs, evaluator, .. } = *self;
        let copy = inputs.artifact.prepare_copy()?;
        files::create_private(&copy.scratch)?;
        if !brief.overflow.is_empty() {
            let file = copy.surroundings.folder.join(OVERFLOW_FILE);
            files::remove(&file).and_then(|()| files::write(&file, &brief.overflow))?;
        }
        files::write(&inputs.logs.join(format!("{name}.brief.md")), &brief.prompt)?;
        let scales: Vec<_> =
            items.iter().map(|item| (item.id.as_str(), item.scale.map(|scale| scale.max))).collect();
        let rows: Vec<_> = scales
            .iter()
            .map(|(id, max_score)| RowSpec { id: id.to_string(), max_score: *max_score })
            .collect();
        let limits = &inputs.frozen.settings.limits;
        let request = TurnRequest {
            role: Role::Evaluator,
            cycle: inputs.cycle.max(1),
            prompt: &brief.prompt,
            resume: None,
            surroundings: &copy.surroundings,
            scratch: copy.scratch.clone(),
            sessions: inputs.logs.join(format!("{name}-session")),
            log: inputs.logs.join(format!("{name}.log")),
            secrets: inputs.secrets.clone(),
            assets: &inputs.frozen.assets,
            timeout: limits.turn_timeout.0,
            idle_timeout: limits.idle_timeout.0,
            allowance,
            cancel: inputs.cancel,
            images: &browser::install(&copy, inputs.frozen, inputs.checked)?,
            rows: &rows,
            reply_schema: Some(&reply::schema(&scales)),
        };
        Ok((evaluator.take_turn(&request, observer), copy.surroundings.folder.clone()))
    }
}

/// Returns a finding if the turn ended in a way that asking again would not change.
fn halt(end: &TurnEnd, evaluator: &str) -> Result<Option<Finding>> {
    let finding =
        |effect, rule, message: &str| Finding::new(Layer::Semantic, effect, rule, "evaluator", message);
    Ok(match end {
        TurnEnd::Interrupted => return Err(HostError::Cancelled),
        TurnEnd::Fault { fault } => {
            let message =
                format!("the evaluator {evaluator} is unavailable: {}", one_line(&fault.detail, 400));
            Some(Finding {
                action: fault.hint.clone(),
                cause: Some(fault.cause),
                ..finding(Effect::Unavailable, Rule::AgentUnavailable, &message)
            })
        }
        TurnEnd::OverBudget { .. } => Some(
            finding(Effect::Unknown, Rule::OverBudget, "the run's time or money ran out during the review")
                .with_action("raise the limit, and run `vouchsafe resume`"),
        ),
        _ => None,
    })
}

fn usable_reply(turn: &Turn, brief: &Brief, skipped_reading: bool) -> Result<reply::Reply, String> {
    let is_in_the_work = citation::search_in(&[&brief.prompt, &brief.overflow]);
    match &turn.end {
        TurnEnd::Completed if skipped_reading => {
            Err("it answered without reading the files that did not fit in the brief".to_owned())
        }
        TurnEnd::Completed => reply::read_about(&turn.message, is_in_the_work).map_err(|error| error.message),
        TurnEnd::Errored { detail } => Err(format!("it failed: {}", one_line(detail, 400))),
        TurnEnd::TimedOut | TurnEnd::WentSilent => Err("it ran out of time before it replied".to_owned()),
        _ => Err("it stopped before it replied".to_owned()),
    }
}

fn overflow_note(brief: &Brief) -> Finding {
    let (files, names) = (count(brief.unread.len(), "file"), list(&brief.unread, 5));
    let message = format!(
        "{files} did not fit in the brief, so the evaluator was told to read with its tools: {names}"
    );
    Finding::new(Layer::Semantic, Effect::Note, Rule::LargeChange, "brief", message)
}
