//! Lists what a run does not show.

use vouchsafe_core::{text::one_line, turn::AgentInfo};

use crate::{document::code, view::View};

impl<'a> View<'a> {
    pub fn acceptance_limits(self) -> Vec<String> {
        let spec = &self.state.spec;
        let mut limits = Vec::new();
        for run in self.commands().iter().filter(|run| run.passed && run.tests.is_none()) {
            if spec.contract.all_checks().any(|(criterion, _)| criterion.id == run.id) {
                let command = code(&run.command);
                limits.push(format!(
                    "{}: the exit status of {command} is all we have; no tests were counted.",
                    run.id
                ));
            }
        }
        limits.extend(spec.contract.scenarios.iter().filter_map(|scenario| {
            Some(format!(
                "{} ({}) is N/A: {}",
                scenario.id,
                scenario.title,
                scenario.not_applicable.as_ref()?
            ))
        }));
        if !spec.contract.wants_review() {
            limits.push("No evaluator read the change, as review was turned off.".into());
        } else if self.case().is_none_or(|case| case.review.is_none()) {
            limits.push("No evaluator has read this commit. Review starts once layers 1 to 3 pass.".into());
        } else {
            limits.push(
                "Reviewed rows are a model's judgement. Its citations were checked; its reasoning was not."
                    .into(),
            );
            let family = |agent: Option<&'a AgentInfo>| agent?.family.as_deref();
            let generator = family(spec.generator.as_ref());
            if generator.is_some() && generator == family(self.evaluator()) {
                limits.push(
                    "Generator and evaluator are of one model family, and may share blind spots.".into(),
                );
            }
        }
        let interventions = &self.state.interventions;
        limits.extend(interventions.overrulings.iter().map(|overruling| {
            format!(
                "A person overruled {}: “{}”",
                code(&overruling.finding),
                one_line(&overruling.reason, 300)
            )
        }));
        limits.extend(interventions.messages.iter().map(|message| {
            let fate =
                if interventions.unheard().contains(message) { "No turn has had" } else { "No check covers" };
            format!("{fate} the user's message “{}”", one_line(&message.text, 300))
        }));
        if !spec.is_verify() && self.state.cycles.last().is_some_and(|cycle| cycle.turn.is_none()) {
            limits.push("The last edits are the user's own, so layer 3 does not apply to them.".into());
        }
        if spec.is_verify() {
            limits.push("How the work was made was not observed, so layer 3 does not apply.".into());
        }
        for cycle in &self.state.cycles {
            if let Some(agent) = cycle.turn.as_ref().and_then(|turn| turn.stand_in.as_ref()) {
                limits.push(format!("Cycle {} was the work of {}.", cycle.number, code(&agent.name)));
            }
        }
        if !spec.sandbox.is_empty() {
            limits.push(format!("Sandbox: {}.", spec.sandbox));
        }
        limits.push("The verdict is about one commit and what the contract asks of it. It is not permission to merge.".into());
        limits
    }
}
