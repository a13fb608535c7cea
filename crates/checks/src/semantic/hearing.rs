//! Asks one evaluator, and once more about whatever could not be used.

use std::{path::PathBuf, sync::Arc, time::Instant};

use vouchsafe_agents::{Agent, Allowance, Observer, RowSpec, TurnRequest};
use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding, Layer},
    frozen::FrozenInputs,
    review::Defect,
    settings::AgentSettings,
    text::{count, list, one_line},
    turn::{AgentEvent, Role, Turn, TurnEnd},
    usage::Usage,
};
use vouchsafe_formats::reply;
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    files,
    secrets::Secrets,
};

use super::{
    agenda::Item,
    artifact::Artifact,
    brief::{self, Brief, OVERFLOW_FILE},
    citation::{self, Checker},
    eyes,
    testimony::Testimony,
};

const REQUESTS: usize = 2;

/// All that an evaluator is given. Nothing here can hold a word of the generator's.
pub(super) struct Hearing<'a> {
    pub frozen: &'a FrozenInputs,
    pub artifact: &'a dyn Artifact,
    pub checked: &'a Checked,
    pub items: Vec<Item>,
    /// Defects of earlier cycles. `reproduced` is set on those whose reproducer still fails.
    pub open: Vec<Defect>,
    pub cycle: u32,
    pub logs: PathBuf,
    pub secrets: Arc<Secrets>,
    pub cancel: &'a Cancel,
}

/// What is left of an allowance, as turns use it up.
pub(super) struct Purse {
    allowance: Allowance,
    opened: Instant,
    pub spent: Usage,
}

impl Purse {
    pub fn new(allowance: Allowance) -> Self {
        Self { allowance, opened: Instant::now(), spent: Usage::default() }
    }

    fn left(&self) -> Allowance {
        Allowance {
            time: self.allowance.time.map(|time| time.saturating_sub(self.opened.elapsed())),
            cost_usd: self.allowance.cost_usd.map(|cost| (cost - self.spent.cost_usd).max(0.0)),
            tokens: self.allowance.tokens.map(|tokens| tokens.saturating_sub(self.spent.tokens())),
        }
    }
}

/// The config of `NAME` or `NAME:MODEL`.
pub(super) fn settings_of<'a>(frozen: &'a FrozenInputs, evaluator: &dyn Agent) -> Option<&'a AgentSettings> {
    let (agents, name) = (&frozen.settings.agents, &evaluator.info().name);
    agents.get(name).or_else(|| agents.get(name.split_once(':')?.0))
}

impl Hearing<'_> {
    /// `seat` tells the logs of a panel's members apart.
    pub fn hear(
        &self,
        evaluator: &dyn Agent,
        seat: usize,
        purse: &mut Purse,
        observer: Observer,
    ) -> Result<Testimony> {
        let mut testimony = Testimony::new(&evaluator.info().name);
        let window = settings_of(self.frozen, evaluator).and_then(|settings| settings.context_window);
        let (mut asked, mut problems): (Vec<&Item>, _) = (self.items.iter().collect(), Vec::new());
        for request in 1..=REQUESTS {
            if asked.is_empty() {
                break;
            }
            let brief = brief::write(self, &asked, &problems, window)?;
            let name = if seat == 0 { "evaluator".to_owned() } else { format!("panel-{seat}") };
            let name = if request == 1 { name } else { format!("{name}-again") };
            let mut used_tools = false;
            let mut watch = |event: &AgentEvent| {
                used_tools |= matches!(event, AgentEvent::ToolCall { .. });
                match event {
                    // One running total for the whole review.
                    AgentEvent::Usage { usage } => {
                        observer(&AgentEvent::Usage { usage: purse.spent + *usage })
                    }
                    _ => observer(event),
                }
            };
            let (turn, copy) = self.ask(evaluator, &name, &brief, &asked, purse.left(), &mut watch)?;
            purse.spent = purse.spent + turn.usage;
            let looks = eyes::looks(&copy, &self.logs.join(format!("{name}.files")), &self.secrets)?;
            testimony.captures.extend(looks.iter().cloned());
            testimony.observed_model = turn.observed_model.clone().or(testimony.observed_model.take());
            testimony.ran.extend(turn.commands.iter().flatten().map(|ran| ran.command.clone()));
            if request == 1 && !brief.unread.is_empty() {
                testimony.findings.push(overflow_note(&brief));
            }
            if let Some(halt) = halt(&turn.end, &testimony.judge)? {
                testimony.halt = Some(halt);
                break;
            }
            let skipped_reading = !brief.unread.is_empty() && turn.commands.is_some() && !used_tools;
            problems = match usable_reply(&turn, &brief, skipped_reading) {
                Ok(reply) => {
                    let ran = testimony.ran.clone();
                    let checker = Checker {
                        artifact: self.artifact,
                        copy: &copy,
                        checks: &self.checked.commands,
                        ran: &ran,
                        seen: &[looks, self.checked.captures.clone()].concat(),
                    };
                    testimony.take(self, &checker, reply, &name, &mut asked)?
                }
                Err(problem) => {
                    testimony.unusable = Some(problem.clone());
                    vec![problem]
                }
            };
        }
        Ok(testimony)
    }

    fn ask(
        &self,
        evaluator: &dyn Agent,
        name: &str,
        brief: &Brief,
        items: &[&Item],
        allowance: Allowance,
        observer: Observer,
    ) -> Result<(Turn, PathBuf)> {
        let room = self.artifact.lay_out()?;
        files::create_private(&room.scratch)?;
        if !brief.overflow.is_empty() {
            let file = room.surroundings.folder.join(OVERFLOW_FILE);
            files::remove(&file).and_then(|()| files::write(&file, &brief.overflow))?;
        }
        files::write(&self.logs.join(format!("{name}.brief.md")), &brief.prompt)?;
        let scales: Vec<_> =
            items.iter().map(|item| (item.id.as_str(), item.scale.map(|scale| scale.max))).collect();
        let rows: Vec<_> = scales
            .iter()
            .map(|(id, max_score)| RowSpec { id: id.to_string(), max_score: *max_score })
            .collect();
        let limits = &self.frozen.settings.limits;
        let request = TurnRequest {
            role: Role::Evaluator,
            cycle: self.cycle.max(1),
            prompt: &brief.prompt,
            resume: None,
            surroundings: &room.surroundings,
            scratch: room.scratch.clone(),
            sessions: self.logs.join(format!("{name}-session")),
            log: self.logs.join(format!("{name}.log")),
            secrets: self.secrets.clone(),
            assets: &self.frozen.assets,
            timeout: limits.turn_timeout.0,
            idle_timeout: limits.idle_timeout.0,
            allowance,
            cancel: self.cancel,
            images: &eyes::furnish(&room, self.frozen, self.checked)?,
            rows: &rows,
            reply_schema: Some(&reply::schema(&scales)),
        };
        Ok((evaluator.take_turn(&request, observer), room.surroundings.folder.clone()))
    }
}

/// An end after which asking again is no use.
fn halt(end: &TurnEnd, judge: &str) -> Result<Option<Finding>> {
    let finding =
        |effect, rule, message: &str| Finding::new(Layer::Semantic, effect, rule, "evaluator", message);
    Ok(match end {
        TurnEnd::Interrupted => return Err(HostError::Cancelled),
        TurnEnd::Fault { fault } => {
            let message = format!("the evaluator {judge} is unavailable: {}", one_line(&fault.detail, 400));
            Some(Finding {
                action: fault.hint.clone(),
                cause: Some(fault.cause),
                ..finding(Effect::Unavailable, "agent-unavailable", &message)
            })
        }
        TurnEnd::OverBudget { .. } => Some(
            finding(Effect::Unknown, "over-budget", "the run's time or money ran out during the review")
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
    Finding::new(Layer::Semantic, Effect::Note, "large-change", "brief", message)
}
