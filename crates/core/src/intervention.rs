//! What a person adds to a run: words for the generator, and rulings on findings. Neither moves the bar.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    event::Resumption,
    finding::{Effect, Finding},
    state::{Cycle, RunState},
};

/// Guidance, an answer or feedback. Only the generator reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// Keeps a message that is delivered twice, around a crash, from being recorded twice.
    pub id: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overruling {
    /// The finding's id.
    pub finding: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interventions {
    pub messages: Vec<Message>,
    /// How many of them the latest turn began with.
    pub(crate) told: usize,
    /// How many of them a whole turn has had.
    pub(crate) heard: usize,
    /// A person answered or gave feedback, so a turn follows whatever the last cycle showed.
    pub owes_turn: bool,
    pub overrulings: Vec<Overruling>,
}

impl Interventions {
    pub(crate) fn receive(&mut self, message: &Message) {
        if self.messages.iter().all(|known| known.id != message.id) {
            self.messages.push(message.clone());
        }
    }

    pub fn unheard(&self) -> &[Message] {
        &self.messages[self.heard..]
    }

    pub fn overrules(&self, finding: &Finding) -> bool {
        self.overrulings.iter().any(|overruling| overruling.finding == finding.id)
    }
}

impl RunState {
    pub(crate) fn intervene(&mut self, resumption: &Resumption, was_accepted: bool) {
        let limits = &mut self.spec.limits;
        limits.max_time = resumption.max_time.or(limits.max_time);
        limits.max_cost = resumption.max_cost.or(limits.max_cost);
        limits.max_tokens = resumption.max_tokens.or(limits.max_tokens);
        // Acceptance resets a contract's counters, so a reopened run has all its cycles again.
        if was_accepted {
            self.cycles_added = self.cycle_number() + resumption.add_cycles;
        }
        if let Some(generator) = &resumption.generator {
            (self.spec.generator, self.session) = (Some(generator.clone()), None);
        }
        if let Some(text) = &resumption.message {
            self.interventions.messages.push(Message { id: String::new(), text: text.clone() });
            self.interventions.owes_turn = true;
        }
        if resumption.edits && self.cycles.last().is_none_or(|cycle| cycle.snapshot.is_some()) {
            self.cycles.push(Cycle { number: self.cycle_number() + 1, ..Cycle::default() });
            self.cycles_added += 1;
            (self.turn_unfinished, self.interventions.owes_turn) = (false, false);
        }
    }

    /// The findings that keep the latest checked commit from passing, and that nobody has overruled.
    pub fn objections(&self) -> Vec<&Finding> {
        let findings = self.cases().next_back().into_iter().flat_map(|(_, case)| case.findings());
        findings
            .filter(|finding| finding.effect != Effect::Note && !self.interventions.overrules(finding))
            .collect()
    }

    pub fn is_overruled(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.overruled)
    }
}
