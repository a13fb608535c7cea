//! A person can send messages to a run's generator, and overrule findings. Neither changes what the work is judged
//! by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::Finding;

/// A message is guidance, an answer or feedback. Only the generator reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// A crash can deliver a message twice, and the id keeps it from being recorded twice.
    pub id: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overruling {
    /// This is the id of the finding.
    pub finding: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interventions {
    pub messages: Vec<Message>,
    /// The latest turn began with this many of the messages.
    pub(crate) told: usize,
    /// This many of the messages were given to a turn that ran to its end.
    pub(crate) heard: usize,
    /// A person answered or gave feedback, so a turn follows whatever the last cycle showed.
    pub owes_turn: bool,
    /// A person named another generator when resuming.
    pub chose_generator: bool,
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
        self.overrulings.iter().any(|overruling| overruling.finding == finding.id.as_str())
    }
}
