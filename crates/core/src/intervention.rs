//! What a person adds to a run: words for the generator, and rulings on findings. Neither changes what the work is judged by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::Finding;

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
