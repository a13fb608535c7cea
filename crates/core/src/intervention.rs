//! A person can send messages to a run's generator, revise its contract, and overrule findings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    agent_ref::AgentInfo,
    assessment::Question,
    contract::Contract,
    finding::{Effect, Finding, Layer},
    rule::Rule,
    text::one_line,
};

/// A message is guidance, an answer or feedback. The generator reads it, and the evaluator checks a person's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// A crash can deliver a message twice, and the id keeps it from being recorded twice.
    pub id: String,
    pub text: String,
    /// It came through MCP. Its turn spends a cycle, and it does not change what the work is judged by.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub from_agent: bool,
}

/// Holds the contract that a run goes on with, after the user has changed it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    /// This copy has its secrets masked, as the first one has.
    pub contract: Contract,
    pub contract_hash: String,
    pub frozen_hash: String,
    pub max_cycles: u32,
    /// The change may have turned review on or off.
    pub evaluator: Option<AgentInfo>,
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
    /// The contract was revised, and no turn has run to its end since.
    pub has_unread_revision: bool,
    /// This many cycles were judged by an earlier revision of the contract.
    pub cycles_before_revision: usize,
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

    /// Returns the messages that a turn has had, each with the id that its row has if a person sent it.
    pub fn heard(&self) -> impl Iterator<Item = (String, &Message)> {
        (1..).map(|number| format!("message-{number}")).zip(&self.messages[..self.heard])
    }

    /// Returns a row for the evaluator for each message from a person that a turn has had.
    pub fn questions(&self) -> Vec<Question> {
        let question = |(id, message): (String, &Message)| {
            let text = format!(
                "Nothing that this message from the user asks of the work is left undone, unless a later message \
                 takes it back. If it asks for nothing that the files could show, it passes. The message: “{}”",
                message.text
            );
            let note =
                format!("Your message was not checked, as review is off: “{}”", one_line(&message.text, 300));
            let unreviewed = Finding::new(Layer::Semantic, Effect::Note, Rule::MessageUnchecked, &id, note);
            Question { id, text, unreviewed }
        };
        self.heard().filter(|(_, message)| !message.from_agent).map(question).collect()
    }

    pub fn overrules(&self, finding: &Finding) -> bool {
        self.overrulings.iter().any(|overruling| overruling.finding == finding.id.as_str())
    }
}
