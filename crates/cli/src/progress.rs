//! Shows live progress: a line for each result and, on a terminal, a status line that keeps moving.

use std::{
    io::IsTerminal,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use vouchsafe_core::{
    assessment::Baseline,
    command::{CommandRun, Trend},
    event::Event,
    finding::{Effect, Finding},
    row::Status,
    rule::Rule,
    span::{elapsed, millis},
    state::RunState,
    text::{code_span, count, list, one_line},
    turn::{AgentEvent, Role},
    usage::Usage,
};
use vouchsafe_supervisor::Progress;

use crate::{
    output::Output,
    terminal::{self, BAD, GOOD, PLAIN, QUIET, WARNING},
};

/// In a pipe, an agent's actions get at most one line in this time.
const PIPED_ACTION_GAP: Duration = Duration::from_secs(10);
const SHOWN_FINDINGS: usize = 8;

pub struct Live {
    began: Instant,
    output: Output,
    status_line: Option<ProgressBar>,
    now: Mutex<Now>,
}

#[derive(Default)]
struct Now {
    cycle: String,
    step: String,
    action: String,
    settled: Usage,
    this_turn: Usage,
    action_shown: Option<Instant>,
}

impl Live {
    pub fn start(state: &RunState, output: &Output) -> Self {
        Self::having_spent(state.usage(), output)
    }

    pub fn having_spent(settled: Usage, output: &Output) -> Self {
        let is_terminal =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let status_line = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .ok()
            .filter(|_| is_terminal)
            .map(|style| {
                let line = ProgressBar::new_spinner().with_style(style);
                line.enable_steady_tick(Duration::from_millis(120));
                line
            });
        Self {
            began: Instant::now(),
            output: output.clone(),
            status_line,
            now: Mutex::new(Now { settled, ..Now::default() }),
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut Now) -> T) -> T {
        let mut now = self.now.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut now);
        if let Some(line) = &self.status_line {
            let usage = Some(now.settled + now.this_turn).filter(|usage| *usage != Usage::default());
            let parts = [
                &now.cycle,
                &usage.map(|usage| usage.to_string()).unwrap_or_default(),
                &now.step,
                &now.action,
            ];
            line.set_message(
                parts
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .map(|part| one_line(part, 160))
                    .collect::<Vec<_>>()
                    .join(" · "),
            );
        }
        result
    }

    fn line(&self, style: Style, text: &str) {
        let print = || terminal::say(style, &format!("{:>7}  {text}", elapsed(millis(self.began.elapsed()))));
        self.status_line.as_ref().map_or_else(print, |line| line.suspend(print));
    }

    fn show_baseline(&self, baseline: &Baseline) {
        for run in baseline.commands.iter().filter(|run| !run.passed) {
            let is_error = |line: &&str| {
                ["error:", "error[", "fatal:", "missing"]
                    .iter()
                    .any(|mark| line.to_lowercase().contains(mark))
            };
            let error = run.excerpt.lines().find(is_error);
            let why = match run.tests.as_ref().filter(|tests| !tests.failures.is_empty()) {
                Some(tests) if tests.setup_errors == 0 || error.is_none() => Some(list(&tests.failures, 5)),
                _ => error.or(run.excerpt.lines().last()).map(str::to_owned),
            };
            let why = why.map(|why| format!(": {}", one_line(&why, 300))).unwrap_or_default();
            self.line(WARNING, &format!("on the base, {} {}{why}", label(run), run.exit));
        }
        // A red linter was announced as soon as it had run.
        let is_news = |finding: &&Finding| finding.effect == Effect::Note && finding.rule() != Rule::LintRed;
        self.show_findings(baseline.findings.iter().filter(is_news));
    }

    fn show_commands(&self, state: &RunState, commands: &[CommandRun]) {
        for run in commands.iter().filter(|run| run.passed) {
            let on_base = state.baseline.as_ref().and_then(|baseline| baseline.of(&run.id));
            let trend = on_base.map(|base| format!(" ({})", Trend::between(base, run))).unwrap_or_default();
            let tests = run
                .tests
                .as_ref()
                .map(|tests| format!(" {}", count(tests.passed as usize, "test")))
                .unwrap_or_default();
            self.line(GOOD, &format!("  ✓ {} passed{tests}{trend}", label(run)));
        }
    }

    fn show_findings<'a>(&self, findings: impl IntoIterator<Item = &'a Finding>) {
        let findings: Vec<_> = findings.into_iter().collect();
        for finding in findings.iter().take(SHOWN_FINDINGS) {
            let (style, mark) = match finding.effect {
                Effect::Note if finding.passed => (GOOD, '✓'),
                Effect::Note => (QUIET, '·'),
                effect if effect.is_defect() => (BAD, '✗'),
                _ => (WARNING, '?'),
            };
            self.line(style, &format!("  {mark} {}: {}", finding.layer, one_line(&finding.message, 300)));
        }
        if findings.len() > SHOWN_FINDINGS {
            self.line(QUIET, &format!("  and {} more in the report", findings.len() - SHOWN_FINDINGS));
        }
    }

    /// It says nothing until the cycle has its verdict.
    fn show_verdict(&self, state: &RunState) {
        let Some((cycle, case)) = state.cases().next_back().filter(|(_, case)| !case.awaits_review()) else {
            return;
        };
        if !state.spec.is_verify() {
            self.line(PLAIN.bold(), &format!("cycle {}: {}", cycle.number, case.judge().verdict));
        }
    }
}

fn label(run: &CommandRun) -> String {
    format!("{} {}", run.id, code_span(&one_line(&run.command, 100)))
}

impl Progress for Live {
    fn recorded(&self, state: &RunState, event: &Event) {
        self.output.event(state, event);
        match event {
            Event::TurnStarted { cycle } => {
                let cycle = format!("cycle {cycle} of {}", state.cycles_allowed());
                let step = format!(
                    "{} is working",
                    state.spec.generator.as_ref().map_or("the generator", |agent| &agent.name)
                );
                self.line(PLAIN.bold(), &format!("{cycle}: {step}"));
                self.update(|now| (now.cycle, now.step, now.action) = (cycle, step, String::new()));
            }
            Event::TurnEnded { turn, .. } => {
                let said = Some(one_line(&turn.message, 160))
                    .filter(|said| !said.is_empty())
                    .map(|said| format!(": \"{said}\""));
                let (time, said) = (elapsed(turn.duration_ms), said.unwrap_or_default());
                self.line(PLAIN, &format!("  turn ended ({time}, {}){said}", turn.usage));
            }
            Event::Baselined(baseline) => self.show_baseline(baseline),
            Event::Waiting { until, reason } => {
                let until = terminal::clock(*until);
                self.line(WARNING, &format!("  waiting until {until}: {}", one_line(reason, 200)));
            }
            Event::Steered(message) => {
                self.line(PLAIN, &format!("  from you: {}", one_line(&message.text, 160)))
            }
            Event::Checked(checked) => {
                self.show_commands(state, &checked.commands);
                self.show_findings(
                    state.cases().next_back().into_iter().flat_map(|(_, case)| case.findings()),
                );
                self.show_verdict(state);
            }
            Event::Reviewed(review) => {
                let passed = review.rows.iter().filter(|row| row.settled_status() == Status::Pass).count();
                let applicable = review.rows.iter().filter(|row| row.status != Status::NotApplicable).count();
                let style = if passed == applicable { GOOD } else { WARNING };
                self.line(
                    style,
                    &format!("  review: {passed} of {} passed ({})", count(applicable, "row"), review.usage),
                );
                self.show_findings(&review.findings);
                self.show_verdict(state);
            }
            _ => {}
        }
        if matches!(event, Event::TurnEnded { .. } | Event::Reviewed(_)) {
            self.update(|now| (now.settled, now.this_turn) = (state.usage(), Usage::default()));
        }
    }

    fn doing(&self, what: &str) {
        self.update(|now| (now.step, now.action) = (what.to_owned(), String::new()));
        if self.status_line.is_none() {
            self.line(QUIET, &format!("  {}", one_line(what, 160)));
        }
    }

    fn agent(&self, _: Role, event: &AgentEvent) {
        let action = match event {
            AgentEvent::ToolCall { tool, summary, .. } => one_line(&format!("{tool}: {summary}"), 160),
            AgentEvent::Notice { text } => return self.line(WARNING, &format!("  {}", one_line(text, 300))),
            AgentEvent::Usage { usage } => return self.update(|now| now.this_turn = *usage),
            _ => return,
        };
        let is_due = self.update(|now| {
            now.action.clone_from(&action);
            let is_due = now.action_shown.is_none_or(|shown| shown.elapsed() >= PIPED_ACTION_GAP);
            now.action_shown = if is_due { Some(Instant::now()) } else { now.action_shown };
            is_due
        });
        if is_due && self.status_line.is_none() {
            self.line(QUIET, &format!("  {action}"));
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.status_line.iter().for_each(ProgressBar::finish_and_clear);
    }
}
