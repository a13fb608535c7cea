//! What a run is about to do, shown while the user is still there.

use std::collections::BTreeSet;

use vouchsafe_core::{
    id::digest,
    text::{code_span, list},
    turn::AgentInfo,
};
use vouchsafe_host::files;
use vouchsafe_supervisor::RunRequest;

use crate::{
    config::DEFAULTS,
    failure::Result,
    order::Desk,
    terminal::{self, PLAIN, QUIET},
};

/// The agents and the limits in force, with where each limit was set.
pub fn show_choices(desk: &Desk, order: &RunRequest) {
    let describe = |agent: &AgentInfo| match agent.model.as_ref().filter(|model| !agent.name.contains(*model))
    {
        Some(model) => format!("{} ({model})", agent.name),
        None => agent.name.clone(),
    };
    order.generator.iter().for_each(|generator| terminal::labelled("generator", QUIET, &describe(generator)));
    terminal::labelled(
        "evaluator",
        QUIET,
        &order.evaluator.as_ref().map_or("none: no review".into(), describe),
    );

    let (in_force, configured) =
        (serde_json::json!(order.frozen.settings.limits), serde_json::json!(desk.config.settings.limits));
    let of_generator =
        ["max_cycles", "turn_timeout", "idle_timeout"].iter().filter(|_| order.generator.is_some());
    let limits = of_generator
        .chain(&["check_timeout", "max_time", "max_cost", "max_tokens"])
        .filter(|key| !in_force[key].is_null())
        .map(|key| {
            let source = match desk.config.sources.get(&format!("limits.{key}")) {
                _ if in_force[key] != configured[key]
                    && *key == "max_cycles"
                    && desk.options.max_cycles.is_none() =>
                {
                    " (contract)".into()
                }
                _ if in_force[key] != configured[key] => " (flag)".into(),
                Some(file) if file != DEFAULTS => {
                    format!(" ({})", file.strip_prefix(&desk.files).unwrap_or(file).display())
                }
                _ => String::new(),
            };
            format!("{key} {}{source}", in_force[key].to_string().trim_matches('"'))
        });
    terminal::labelled("limits", QUIET, &limits.collect::<Vec<_>>().join(", "));
    let sandbox = &order.frozen.settings.sandbox;
    if let Ok(enforcement) = vouchsafe_host::sandbox::Enforcement::of(sandbox) {
        terminal::labelled("sandbox", QUIET, &enforcement.describe(sandbox));
    }
    order.notices.iter().for_each(|notice| terminal::note(notice));
}

/// Before the first run in a repository, and whenever any of it changes.
pub fn show_reach(desk: &Desk, orders: &[&RunRequest]) -> Result<()> {
    let of_all = |of_one: fn(&RunRequest) -> Vec<String>| {
        let mut seen = BTreeSet::new();
        orders
            .iter()
            .flat_map(|order| of_one(order))
            .filter(|item| seen.insert(item.clone()))
            .collect::<Vec<_>>()
    };
    let checks = of_all(|order| {
        order.frozen.contract.all_checks().map(|(_, check)| code_span(&check.command)).collect()
    });
    let standing = [
        (
            "set up each worktree with",
            of_all(|order| order.frozen.setup().iter().map(|it| code_span(it)).collect()),
        ),
        (
            "pass to checks",
            of_all(|order| {
                [&order.frozen.settings.sandbox.pass_env[..], &order.frozen.contract.pass_env].concat()
            }),
        ),
        ("copy into each worktree", of_all(copied_files)),
        (
            "reach these hosts, which are not this machine",
            of_all(|order| Vec::from_iter(remote_hosts(order))),
        ),
    ];
    let marker = desk.context.store.repository_folder(&desk.repo).join("disclosed");
    let seen = digest(format!("{standing:?}"));
    if files::read_if_present(&marker)?.is_some_and(|before| before == seen.as_bytes()) {
        return Ok(());
    }
    terminal::say(PLAIN, "In this repository, vouchsafe will:");
    for (what, items) in
        [("check with", checks)].iter().chain(&standing).filter(|(_, items)| !items.is_empty())
    {
        terminal::say(PLAIN, &format!("  {what}: {}", list(items, 20)));
    }
    Ok(files::write(&marker, seen)?)
}

fn copied_files(order: &RunRequest) -> Vec<String> {
    let shown = |path: &String| {
        if order.repo.root().join(path).exists() { path.clone() } else { format!("{path} (not found)") }
    };
    order.frozen.settings.project.copy.iter().map(shown).collect()
}

/// Hosts only: the rest of a URL may hold a password.
fn remote_hosts(order: &RunRequest) -> BTreeSet<String> {
    let settings = &order.frozen.settings;
    let expanded = |value: &str| {
        vouchsafe_host::site::expand(value, |name| std::env::var_os(name)).to_string_lossy().into_owned()
    };
    let variables = settings
        .project
        .env
        .iter()
        .map(|(name, value)| (name.clone(), format!("{name}={}", expanded(value))));
    let commands = order
        .frozen
        .setup()
        .iter()
        .chain(order.frozen.contract.all_checks().map(|(_, check)| &check.command))
        .map(|command| ("a command".to_owned(), command.clone()));
    let copied = settings.project.copy.iter().filter_map(|path| {
        Some((path.clone(), crate::context::read_text(&order.repo.root().join(path)).ok()?))
    });
    let agents = order.generator.iter().chain(&order.evaluator).filter_map(|agent| {
        let url = settings.agents.get(agent.name.split(':').next()?)?.base_url.clone()?;
        Some((format!("agent {}", agent.name), url))
    });
    let mut found = BTreeSet::new();
    for (origin, text) in variables.chain(commands).chain(copied).chain(agents) {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        found.extend(
            lines.flat_map(hosts_in).filter(|host| !is_local(host)).map(|host| format!("{host} ({origin})")),
        );
    }
    found
}

fn hosts_in(line: &str) -> impl Iterator<Item = &str> {
    let setting =
        line.split_once('=').filter(|(name, value)| name.trim().ends_with("HOST") && !value.contains("://"));
    let places = line
        .split("://")
        .skip(1)
        .chain(setting.map(|(_, value)| value.trim().trim_start_matches(['"', '\''])));
    places.filter_map(|place| {
        let word = place.split(|c: char| c.is_whitespace() || "\"'".contains(c)).next()?;
        let authority = word.rsplit('@').next()?.split(['/', '?']).next()?;
        authority
            .strip_prefix('[')
            .map_or_else(|| authority.split(':').next(), |bracketed| bracketed.split(']').next())
    })
}

fn is_local(host: &str) -> bool {
    let is_own_address = host
        .parse::<std::net::IpAddr>()
        .is_ok_and(|address| address.is_loopback() || address.is_unspecified());
    is_own_address
        || host.is_empty()
        || host == "localhost"
        || host.ends_with(".localhost")
        || host.starts_with('$')
}
