//! A digest sums up several runs: what needs a decision, what passed, and what it cost.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use serde_json::{Value, json};
use vouchsafe_core::{
    id::RunId,
    span::elapsed,
    state::RunState,
    text::{count, one_line},
    usage::Usage,
};

use crate::{
    Extras,
    document::{NextStep, flat},
    json::{SCHEMA_VERSION, usage},
    next_steps::quoted,
    timeline::{Activity, Axis},
    view::View,
};

const TRACK_WIDTH: usize = 40;
const STEPS_SHOWN: usize = 2;

#[derive(Clone, Debug)]
pub struct Digest {
    /// The oldest comes first.
    pub runs: Vec<(RunState, Extras)>,
    pub unstarted: Vec<Unstarted>,
    pub cut_short: Option<CutShort>,
    pub zone: TimeZone,
}

/// Describes a queue that has work left, and is not running.
#[derive(Clone, Debug, Serialize)]
pub struct CutShort {
    pub why: String,
    /// This command continues it.
    pub command: String,
}

/// Describes a task without a readable run, such as one that a failed dependency held back.
#[derive(Clone, Debug, Serialize)]
pub struct Unstarted {
    pub task: String,
    pub reason: String,
    pub next: NextStep,
}

impl Unstarted {
    /// Describes a run or a queue whose journal cannot be read.
    pub fn unreadable(id: &RunId, reason: String) -> Self {
        let command = format!("vouchsafe clean {} --unlanded", quoted(id.as_str()));
        Self {
            task: id.to_string(),
            reason,
            next: NextStep { purpose: "See what removing it would delete".into(), command },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Undecided,
    Accepted,
    Overruled,
    Running,
    /// A later run of the same contract took its place.
    Superseded,
}

impl Group {
    pub const ALL: [Self; 5] =
        [Self::Undecided, Self::Accepted, Self::Overruled, Self::Running, Self::Superseded];

    pub fn title(self) -> &'static str {
        match self {
            Self::Undecided => "Needs your decision",
            Self::Accepted => "Passed",
            Self::Overruled => "Accepted by a person",
            Self::Running => "Still running",
            Self::Superseded => "Run again since",
        }
    }
}

impl Digest {
    pub(crate) fn views(&self) -> impl Iterator<Item = View<'_>> {
        self.runs.iter().map(|(state, extras)| View { state, extras })
    }

    pub(crate) fn group(&self, group: Group) -> Vec<View<'_>> {
        let mut later = BTreeSet::new();
        let mut members = Vec::new();
        for (state, extras) in self.runs.iter().rev() {
            let view = View { state, extras };
            let is_latest = later.insert((&state.spec.counter_key, state.spec.is_verify()));
            let own = match () {
                () if view.passed() => Group::Accepted,
                () if state.is_overruled() => Group::Overruled,
                () if state.outcome.is_none() && extras.running => Group::Running,
                () if is_latest => Group::Undecided,
                () => Group::Superseded,
            };
            members.extend((own == group).then_some(view));
        }
        members.reverse();
        if matches!(group, Group::Accepted | Group::Overruled) {
            members.sort_by_cached_key(|view| Reverse(view.need_of_a_look()));
        }
        members
    }

    /// Returns a line such as "3 passed, 2 need a decision".
    pub fn headline(&self) -> String {
        let undecided = self.group(Group::Undecided).len();
        let parts = [
            (self.group(Group::Accepted).len(), "passed"),
            (self.group(Group::Overruled).len(), "accepted by a person"),
            (undecided, if undecided == 1 { "needs a decision" } else { "need a decision" }),
            (self.group(Group::Running).len(), "still running"),
            (self.unstarted.len(), "without a result"),
        ];
        let parts: Vec<_> =
            parts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        if parts.is_empty() { "No runs".into() } else { parts.join(", ") }
    }

    fn usage(&self) -> Usage {
        self.runs.iter().map(|(state, _)| state.usage()).sum()
    }

    pub(crate) fn axis(&self) -> Option<Axis> {
        let from = self.runs.iter().map(|(state, _)| state.started_at).min()?;
        Some(Axis { from, to: self.runs.iter().map(|(state, _)| state.updated_at).max()? })
    }

    /// Says when the work was done, how much it was, and what it cost.
    pub(crate) fn totals(&self) -> Vec<String> {
        let Some(axis) = self.axis() else { return Vec::new() };
        let clock =
            |at: Timestamp, format| at.to_zoned_datetime(self.zone.clone()).strftime(format).to_string();
        let cycles =
            self.runs.iter().flat_map(|(state, _)| &state.cycles).filter(|cycle| cycle.turn.is_some());
        let work = elapsed(self.runs.iter().map(|(state, _)| state.active_ms).sum());
        vec![
            format!("{} to {}", clock(axis.from, "%a %-d %b %H:%M"), clock(axis.to, "%a %H:%M %Z")),
            format!("{}, {}, {work} of work", count(self.runs.len(), "run"), count(cycles.count(), "cycle")),
            self.usage().to_string(),
        ]
    }

    /// It stands with the first group that has something to land.
    pub(crate) fn land_command(&self, group: Group) -> Option<&'static str> {
        let is_unlanded = |view: &View| {
            view.branch().is_some() && view.state.landed_on().is_none() && view.extras.pull_request.is_none()
        };
        let first = Group::ALL.into_iter().find(|group| self.group(*group).iter().any(is_unlanded));
        (first == Some(group)).then_some("vouchsafe land --passed")
    }

    /// Returns plain lines for a terminal.
    pub fn text(&self) -> String {
        let mut lines = vec![self.headline(), self.totals().join(" · ")];
        if let Some(CutShort { why, command }) = &self.cut_short {
            lines.extend([String::new(), flat(why), format!("  $ {command}")]);
        }
        for group in Group::ALL {
            let views = self.group(group);
            if !views.is_empty() {
                lines.extend([String::new(), group.title().into()]);
                lines.extend(views.into_iter().flat_map(|view| entry(view, group)));
                lines.extend(self.land_command(group).map(|land| format!("  $ {land}")));
            }
        }
        if !self.unstarted.is_empty() {
            lines.extend([String::new(), "Without a result".into()]);
            for Unstarted { task, reason, next } in &self.unstarted {
                lines.extend([
                    format!("  {}: {}", flat(task), flat(reason)),
                    format!("    $ {}", next.command),
                ]);
            }
        }
        lines.extend(self.timeline());
        lines.join("\n").trim_end().to_owned() + "\n"
    }

    fn timeline(&self) -> Vec<String> {
        let Some(axis) = self.axis() else { return Vec::new() };
        let (from, to) = (axis.clock(0.0, &self.zone), axis.clock(1.0, &self.zone));
        let mut lines = vec![
            String::new(),
            "Timeline (= generating, + checking, # reviewing, . waiting)".into(),
            format!("  {from:<0$}{to}", TRACK_WIDTH.saturating_sub(to.len())),
        ];
        for view in self.views() {
            let mut track = [' '; TRACK_WIDTH];
            let cell = |at| ((axis.position(at) * TRACK_WIDTH as f64) as usize).min(TRACK_WIDTH - 1);
            for phase in &view.extras.page.phases {
                track[cell(phase.from)..=cell(phase.to)].fill(match phase.activity {
                    Activity::Generating => '=',
                    Activity::Checking => '+',
                    Activity::Reviewing => '#',
                    Activity::Waiting => '.',
                });
            }
            lines.push(format!("  {}  {}", String::from_iter(track), one_line(&view.title(), 36)));
        }
        lines
    }

    pub fn json(&self) -> Value {
        let object = |(state, extras): &(RunState, Extras)| {
            let mut object = crate::json(state, extras);
            object["size"] = json!(extras.page.size);
            object
        };
        let runs: Vec<_> = self.runs.iter().map(object).collect();
        json!({
            "schema_version": SCHEMA_VERSION,
            "headline": self.headline(),
            "usage": usage(self.usage()),
            "runs": runs,
            "unstarted": self.unstarted,
            "cut_short": self.cut_short,
        })
    }
}

fn entry(view: View, group: Group) -> Vec<String> {
    let state = view.state;
    let mut lines = vec![format!("  {}  {}", view.label(), view.title())];
    let landed = view.state.landed_on().map(|branch| format!(", landed on {}", flat(branch)));
    let size = view.extras.page.size.map(|size| format!("{size}; ")).unwrap_or_default();
    lines.push(format!("    {}: {size}{}{}", state.spec.id, view.budget(), landed.unwrap_or_default()));
    lines.extend(view.extras.pull_request.iter().map(|pull_request| format!("    {pull_request}")));
    lines.extend(view.strength().filter(|_| group != Group::Superseded).map(|line| format!("    {line}")));
    match group {
        Group::Undecided => {
            let advice = view.advice();
            lines.push(format!("    {}", flat(&advice.why)));
            lines.extend(view.error_output().unwrap_or_default().lines().map(|line| format!("    | {line}")));
            lines.extend(
                view.unread_messages().iter().chain(&advice.decision).map(|it| format!("    {}", flat(it))),
            );
            lines.extend(
                advice
                    .next_steps
                    .iter()
                    .take(STEPS_SHOWN)
                    .map(|next_step| format!("    $ {}", next_step.command)),
            );
        }
        Group::Accepted => {
            lines.extend(view.doubts().iter().map(|doubt| format!("    Note: {}", flat(&doubt.text))));
        }
        Group::Running if state.waiting.is_none() => {}
        Group::Overruled | Group::Running => lines.push(format!("    {}", flat(&view.advice().why))),
        Group::Superseded => {}
    }
    lines
}
