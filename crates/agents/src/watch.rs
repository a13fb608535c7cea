//! Follows one turn: its clocks, its allowance, its log, and what the agent did.

use std::{
    collections::{HashMap, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;
use vouchsafe_core::{
    fault::Cause,
    settings::Prices,
    span::{Span, millis},
    text::{clip, one_line, printable},
    turn::{AgentCommand, AgentEvent, Turn, TurnEnd},
    usage::Usage,
    verdict::StopReason,
};
use vouchsafe_host::{clock::Instant, log::Log};

use crate::{
    agent::{Observer, TurnRequest},
    fault::{self, Stop},
    repetition::{self, Repetition},
};

const KEPT_COMMANDS: usize = 200;
const COMMAND_CHARS: usize = 2000;
const SUMMARY_CHARS: usize = 200;
const LOGGED_OUTPUT_CHARS: usize = 20_000;

pub(crate) struct Watch<'a> {
    pub request: &'a TurnRequest<'a>,
    observer: Observer<'a>,
    log: Log,
    prices: Option<Prices>,
    began: Instant,
    /// The time spent waiting for the provider, which the turn's timeout does not count.
    paused: Duration,
    last_heard: Instant,
    earlier_usage: Usage,
    attempt_usage: Option<Usage>,
    /// Whether the agent has said or done anything in this attempt.
    progressed: bool,
    session: Option<String>,
    model: Option<String>,
    open_calls: HashMap<String, OpenCall>,
    commands: VecDeque<(String, AgentCommand)>,
    repetition: Repetition,
    stuck_on: Option<String>,
    last_denial: Option<String>,
}

struct OpenCall {
    label: String,
    input_hash: u64,
}

/// How a tool call ended, as far as the agent says.
#[derive(Clone, Copy, Default)]
pub(crate) struct ToolOutcome<'a> {
    pub failed: Option<bool>,
    pub exit_code: Option<i32>,
    pub output: &'a str,
}

impl<'a> Watch<'a> {
    pub fn new(
        request: &'a TurnRequest<'a>,
        observer: Observer<'a>,
        log: Log,
        prices: Option<Prices>,
    ) -> Self {
        let now = Instant::now();
        Self {
            request,
            observer,
            log,
            prices,
            began: now,
            paused: Duration::ZERO,
            last_heard: now,
            earlier_usage: Usage::default(),
            attempt_usage: None,
            progressed: false,
            session: None,
            model: None,
            open_calls: HashMap::new(),
            commands: VecDeque::new(),
            repetition: Repetition::default(),
            stuck_on: None,
            last_denial: None,
        }
    }

    /// Fails when the turn must end now.
    pub fn check(&self) -> Result<(), TurnEnd> {
        let (used, allowance) = (self.usage(), self.request.allowance);
        let over = |reason| Err(TurnEnd::OverBudget { reason });
        if self.request.cancel.is_cancelled() {
            Err(TurnEnd::Interrupted)
        } else if self.time_allowed().is_some_and(|left| left.is_zero()) {
            over(StopReason::Time)
        } else if allowance.cost_usd.is_some_and(|max| used.cost_usd >= max)
            || allowance.tokens.is_some_and(|max| used.tokens() >= max)
        {
            over(StopReason::Cost)
        } else if let Some(call) = &self.stuck_on {
            Err(TurnEnd::RepeatedCall { call: call.clone(), times: repetition::LIMIT })
        } else if self.began.elapsed() >= self.request.timeout + self.paused {
            Err(TurnEnd::TimedOut)
        } else if self.last_heard.elapsed() >= self.request.idle_timeout {
            Err(TurnEnd::WentSilent)
        } else {
            Ok(())
        }
    }

    /// What is left of the run's time.
    pub fn time_allowed(&self) -> Option<Duration> {
        self.request.allowance.time.map(|time| time.saturating_sub(self.began.elapsed()))
    }

    /// Silence while no tool is running is the provider's, not the agent's.
    pub fn blame_silence(&self, end: TurnEnd) -> Stop {
        if end == TurnEnd::WentSilent && self.open_calls.is_empty() {
            let silence = Span(self.request.idle_timeout);
            Stop::Doubtful(fault::of(Cause::Server, format!("nothing came from the model for {silence}")))
        } else {
            end.into()
        }
    }

    /// Notes that the agent is alive.
    pub fn heard(&mut self) {
        self.last_heard = Instant::now();
    }

    /// Waits with the turn's own clocks stopped, until the time has passed or `cut_short` says so.
    pub fn pause(
        &mut self,
        length: Duration,
        reason: &str,
        cut_short: impl Fn() -> bool,
    ) -> Result<(), TurnEnd> {
        let until = Timestamp::now().checked_add(length).unwrap_or(Timestamp::MAX);
        self.note(&format!("[waiting until {until:.0}: {reason}]"));
        self.emit(AgentEvent::Waiting { until, reason: self.masked(reason, 2 * SUMMARY_CHARS) });
        let began = Instant::now();
        // The wall clock goes on while a laptop sleeps, and the other one cannot be set back.
        while Timestamp::now() < until && began.elapsed() < length && !cut_short() {
            self.request
                .cancel
                .sleep(length.min(Duration::from_millis(100)))
                .or(Err(TurnEnd::Interrupted))?;
        }
        self.paused += began.elapsed();
        self.heard();
        Ok(())
    }

    /// Adds up the usage of one attempt, and says whether the agent got anywhere in it.
    pub fn end_attempt(&mut self) -> bool {
        self.earlier_usage = self.usage();
        if self.attempt_usage.take().is_none() && self.progressed {
            self.earlier_usage = self.earlier_usage + Usage::unknown();
        }
        self.open_calls.clear();
        // A provider that kept us waiting and then failed must not use up the agent's time.
        self.paused += self.last_heard.elapsed();
        self.heard();
        std::mem::take(&mut self.progressed)
    }

    pub fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }

    pub fn forget_session(&mut self) {
        self.session = None;
    }

    pub fn opened_session(&mut self, id: &str) {
        if !id.is_empty() && self.session() != Some(id) {
            self.session = Some(id.to_owned());
            self.emit(AgentEvent::Session { id: id.to_owned() });
        }
    }

    pub fn served_by(&mut self, model: &str) {
        let name = one_line(model, SUMMARY_CHARS);
        if !name.is_empty() && self.model.as_ref() != Some(&name) {
            self.model = Some(name.clone());
            self.emit(AgentEvent::Model { name });
        }
    }

    pub fn said(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.progressed = true;
            self.note(text);
            self.emit(AgentEvent::Text { text: self.masked(text, SUMMARY_CHARS) });
        }
    }

    /// `command` is set when the tool runs a shell command.
    pub fn called(&mut self, id: &str, tool: &str, input: &Value, command: Option<&str>) {
        self.progressed = true;
        let subject = ["file_path", "filePath", "path", "pattern", "url", "query", "description"]
            .iter()
            .find_map(|key| input[key].as_str());
        let root = format!("{}/", self.request.surroundings.folder.display());
        let subject = command.or(subject).unwrap_or_default();
        let summary = self.masked(subject.strip_prefix(&root).unwrap_or(subject), SUMMARY_CHARS);
        let tool = one_line(tool, SUMMARY_CHARS);
        let label = if command.is_some() { summary.clone() } else { format!("{tool} {summary}") };
        self.note(&command.map_or_else(|| format!("> {label}"), |command| format!("$ {command}")));

        let mut hasher = DefaultHasher::new();
        (&tool, command.map_or_else(|| input.to_string(), str::to_owned)).hash(&mut hasher);
        self.open_calls.insert(id.to_owned(), OpenCall { label, input_hash: hasher.finish() });
        let command = command.map(|command| clip(&self.request.secrets.redact(command), COMMAND_CHARS));
        if let Some(command) = command.clone() {
            if self.commands.len() == KEPT_COMMANDS {
                self.commands.pop_front();
            }
            self.commands.push_back((id.to_owned(), AgentCommand { command, failed: None }));
        }
        self.emit(AgentEvent::ToolCall { id: id.to_owned(), tool, summary, command });
    }

    pub fn is_open(&self, id: &str) -> bool {
        self.open_calls.contains_key(id)
    }

    pub fn returned(&mut self, id: &str, outcome: ToolOutcome) {
        let ToolOutcome { failed, exit_code, output } = outcome;
        let Some(call) = self.open_calls.remove(id) else { return };
        if !output.trim().is_empty() {
            self.note(&clip(&self.request.secrets.redact(output), LOGGED_OUTPUT_CHARS));
        }
        if failed != Some(false) {
            self.explain_denial(output);
        }
        if let Some((_, command)) = self.commands.iter_mut().rev().find(|(known, _)| known == id) {
            command.failed = command.failed.or(failed);
        }
        if self.repetition.is_stuck_after(call.input_hash, failed == Some(true)) {
            self.stuck_on = Some(call.label);
        }
        self.emit(AgentEvent::ToolResult { id: id.to_owned(), failed, exit_code });
    }

    /// Takes the total of this attempt so far.
    pub fn used(&mut self, usage: Usage) {
        self.attempt_usage = Some(self.prices.map_or(usage, |prices| usage.priced(prices)));
        self.emit(AgentEvent::Usage { usage: self.usage() });
    }

    /// The total of this turn so far.
    pub fn usage(&self) -> Usage {
        self.earlier_usage + self.attempt_usage.unwrap_or_default()
    }

    pub fn notice(&mut self, text: &str) {
        self.note(&format!("[{text}]"));
        self.emit(AgentEvent::Notice { text: self.masked(text, 2 * SUMMARY_CHARS) });
    }

    /// Tells the user what the sandbox refused, once for each refusal.
    pub fn explain_denial(&mut self, output: &str) {
        let denial = self.request.surroundings.confinement.explain(output);
        if let Some(denial) = denial.filter(|denial| self.last_denial.as_ref() != Some(denial)) {
            self.notice(&denial);
            self.last_denial = Some(denial);
        }
    }

    /// Writes to the log only.
    pub fn note(&mut self, text: &str) {
        self.log.line(printable(text).trim_end_matches('\n'));
        self.log.flush();
    }

    pub fn finish(self, end: TurnEnd, message: String, shows_commands: bool) -> Turn {
        Turn {
            end,
            stand_in: None,
            message,
            usage: self.usage(),
            session: self.session,
            observed_model: self.model,
            duration_ms: millis(self.began.elapsed()),
            commands: shows_commands.then(|| self.commands.into_iter().map(|(_, command)| command).collect()),
        }
    }

    fn masked(&self, text: &str, max: usize) -> String {
        one_line(&self.request.secrets.redact(text), max)
    }

    fn emit(&mut self, event: AgentEvent) {
        (self.observer)(&event);
    }
}
