//! Lists what a run does not show.

use vouchsafe_core::{intervention::Message, text::one_line, turn::AgentInfo};

use crate::{
    document::code,
    doubts::{Concern, Doubt},
    view::View,
};

impl<'a> View<'a> {
    pub fn acceptance_limits(self) -> Vec<String> {
        self.limits().into_iter().map(|limit| limit.text).collect()
    }

    pub fn limits(self) -> Vec<Doubt> {
        let (spec, mut limits) = (&self.state.spec, Vec::new());
        let mut add = |concern, text: &str| limits.push(Doubt { concern, text: text.to_owned() });
        for run in self.commands().iter().filter(|run| run.passed && run.tests.is_none()) {
            if spec.contract.all_checks().any(|(criterion, _)| criterion.id == run.id) {
                let (id, command) = (&run.id, code(&run.command));
                add(
                    Concern::Gap,
                    &format!("{id}: the exit status of {command} is all we have; no tests were counted."),
                );
            }
        }
        for scenario in &spec.contract.scenarios {
            if let Some(reason) = &scenario.not_applicable {
                add(Concern::Gap, &format!("{} ({}) is N/A: {reason}", scenario.id, scenario.title));
            }
        }
        if !spec.contract.wants_review() {
            add(Concern::Gap, "No evaluator read the change, as review was turned off.");
        } else if self.case().is_none_or(|case| case.review.is_none()) {
            add(Concern::Gap, "No evaluator has read this commit. Review starts once layers 1 to 3 pass.");
        } else {
            add(
                Concern::General,
                "Reviewed rows are a model's judgement. Its citations were checked; its reasoning was not.",
            );
            let family = |agent: Option<&'a AgentInfo>| agent?.family.as_deref();
            let generator = family(spec.generator.as_ref());
            if generator.is_some() && generator == family(self.evaluator()) {
                add(
                    Concern::General,
                    "Generator and evaluator are of one model family, and may share blind spots.",
                );
            }
        }
        for overruling in &self.state.interventions.overrulings {
            let (finding, reason) = (code(&overruling.finding), one_line(&overruling.reason, 300));
            add(Concern::Serious, &format!("A person overruled {finding}: “{reason}”"));
        }
        for text in self.unread_messages().iter().chain(&self.unchecked_messages()) {
            add(Concern::Serious, text);
        }
        if !spec.is_verify() && self.state.cycles.last().is_some_and(|cycle| cycle.turn.is_none()) {
            add(Concern::Gap, "The last edits are the user's own, so layer 3 does not apply to them.");
        }
        if spec.is_verify() {
            add(Concern::General, "How the work was made was not observed, so layer 3 does not apply.");
        }
        for cycle in &self.state.cycles {
            if let Some(agent) = cycle.turn.as_ref().and_then(|turn| turn.stand_in.as_ref()) {
                add(Concern::Gap, &format!("Cycle {} was the work of {}.", cycle.number, code(&agent.name)));
            }
        }
        if !spec.sandbox.is_empty() {
            add(Concern::General, &format!("Sandbox: {}.", spec.sandbox));
        }
        add(
            Concern::General,
            "The verdict is about one commit and what the contract asks of it. It is not permission to merge.",
        );
        limits
    }

    pub fn unread_messages(self) -> Vec<String> {
        let unheard = self.state.interventions.unheard().iter();
        unheard.map(|message| format!("No turn has had {}", quote(message))).collect()
    }

    /// Returns the messages that a turn has had, and that have no row in the latest review.
    fn unchecked_messages(self) -> Vec<String> {
        let has_row = |id: &str| self.case().is_some_and(|case| case.rows().any(|row| row.id == id));
        let unchecked = self.state.interventions.heard().filter(|(id, _)| !has_row(id));
        unchecked.map(|(_, message)| format!("No check covers {}", quote(message))).collect()
    }
}

fn quote(message: &Message) -> String {
    let sender = if message.from_agent { "an agent's" } else { "the user's" };
    format!("{sender} message “{}”", one_line(&message.text, 300))
}
