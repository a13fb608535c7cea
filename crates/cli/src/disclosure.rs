//! Shows what a run is about to do, while the user is still there.

use vouchsafe_agents::Disclosure;
use vouchsafe_core::{text::list, turn::AgentInfo};
use vouchsafe_supervisor::{RunRequest, reach::undisclosed_reach, request_builder::RequestBuilder};

use crate::{
    config::DEFAULTS,
    failure::Result,
    terminal::{self, PLAIN, QUIET},
};

/// Shows the agents and the limits in force, with where each limit was set.
pub fn show_choices(builder: &RequestBuilder, request: &RunRequest) {
    let describe = |agent: &AgentInfo| match agent.model.as_ref().filter(|model| !agent.name.contains(*model))
    {
        Some(model) => format!("{} ({model})", agent.name),
        None => agent.name.clone(),
    };
    request
        .generator
        .iter()
        .for_each(|generator| terminal::labelled("generator", QUIET, &describe(generator)));
    terminal::labelled(
        "evaluator",
        QUIET,
        &request.evaluator.as_ref().map_or("none: no review".into(), describe),
    );
    show_logins(&Disclosure::of_run(request.generator.as_ref(), request.evaluator.as_ref(), &request.frozen));

    let (in_force, configured) = (
        serde_json::json!(request.frozen.settings.limits),
        serde_json::json!(builder.config.settings.limits),
    );
    let of_generator =
        ["max_cycles", "turn_timeout", "idle_timeout"].iter().filter(|_| request.generator.is_some());
    let limits = of_generator
        .chain(&["check_timeout", "max_time", "max_cost", "max_tokens"])
        .filter(|key| !in_force[key].is_null())
        .map(|key| {
            let source = match builder.config.sources.get(&format!("limits.{key}")) {
                _ if in_force[key] != configured[key]
                    && *key == "max_cycles"
                    && builder.options.max_cycles.is_none() =>
                {
                    " (contract)".into()
                }
                _ if in_force[key] != configured[key] => " (flag)".into(),
                Some(file) if file != DEFAULTS => {
                    format!(" ({})", file.strip_prefix(&builder.files).unwrap_or(file).display())
                }
                _ => String::new(),
            };
            format!("{key} {}{source}", in_force[key].to_string().trim_matches('"'))
        });
    terminal::labelled("limits", QUIET, &limits.collect::<Vec<_>>().join(", "));
    let sandbox = &request.frozen.settings.sandbox;
    if let Ok(enforcement) = vouchsafe_host::sandbox::Enforcement::of(sandbox) {
        terminal::labelled("sandbox", QUIET, &enforcement.describe(sandbox));
    }
    show_withheld(request);
    request.notices.iter().for_each(|notice| terminal::note(notice));
}

/// Names the secret variables that each agent does not get.
fn show_withheld(request: &RunRequest) {
    let (settings, passed) = (&request.frozen.settings, &request.frozen.contract.pass_env);
    let mut agents: Vec<_> =
        request.generator.iter().chain(&request.evaluator).map(|agent| &agent.name).collect();
    agents.dedup();
    for agent in agents {
        let names = vouchsafe_agents::withheld_from(agent, settings, passed).unwrap_or_default();
        if !names.is_empty() {
            let text = format!("{} from {agent} (`pass_env` passes one on)", names.join(", "));
            terminal::labelled("withheld", QUIET, &text);
        }
    }
}

pub fn show_reach(builder: &RequestBuilder, requests: &[&RunRequest]) -> Result<()> {
    if let Some(reach) = undisclosed_reach(builder, requests)? {
        terminal::say(PLAIN, "In this repository, vouchsafe will:");
        for (what, items) in reach {
            terminal::say(PLAIN, &format!("  {what}: {}", list(&items, 20)));
        }
    }
    Ok(())
}

/// Names the login that pays for each agent, and the agents that were passed over.
pub fn show_logins(disclosure: &Disclosure) {
    disclosure.logins.iter().for_each(|login| terminal::labelled("login", QUIET, login));
    disclosure.notices.iter().for_each(|notice| terminal::note(notice));
}
