//! Lists what a run will execute, pass on and contact, which the user is shown before it starts.

use std::collections::BTreeSet;

use url::{Host, Url};
use vouchsafe_core::{agent_ref::AgentRef, id::digest, text::code_span};
use vouchsafe_host::files;

use crate::{failure::Result, new_run::RunRequest, request_builder::RequestBuilder};

/// Each entry is an action, such as "pass to checks", with all that it applies to.
pub type Reach = Vec<(&'static str, Vec<String>)>;

/// Returns the reach before the first run in a repository and whenever it changes, and notes that it was shown.
pub fn undisclosed_reach(builder: &RequestBuilder, requests: &[&RunRequest]) -> Result<Option<Reach>> {
    let of_all = |of_one: fn(&RunRequest) -> Vec<String>| {
        let mut seen = BTreeSet::new();
        requests
            .iter()
            .flat_map(|request| of_one(request))
            .filter(|item| seen.insert(item.clone()))
            .collect::<Vec<_>>()
    };
    let checks = of_all(|request| {
        request.frozen.contract.all_checks().map(|(_, check)| code_span(&check.command)).collect()
    });
    let standing = [
        (
            "set up each worktree with",
            of_all(|request| request.frozen.setup().iter().map(|it| code_span(it)).collect()),
        ),
        (
            "pass to checks",
            of_all(|request| {
                [&request.frozen.settings.sandbox.pass_env[..], &request.frozen.contract.pass_env].concat()
            }),
        ),
        ("copy into each worktree", of_all(copied_files)),
        (
            "reach these hosts, which are not this machine",
            of_all(|request| Vec::from_iter(remote_hosts(request))),
        ),
    ];
    let marker = builder.context.store.repository_folder(&builder.repo).join("disclosed");
    let seen = digest(format!("{standing:?}"));
    if files::read_if_present(&marker)?.is_some_and(|before| before == seen.as_bytes()) {
        return Ok(None);
    }
    files::write(&marker, seen)?;
    let all = [("check with", checks)].into_iter().chain(standing);
    Ok(Some(all.filter(|(_, items)| !items.is_empty()).collect()))
}

fn copied_files(request: &RunRequest) -> Vec<String> {
    let shown = |path: &String| {
        if request.repo.root().join(path).exists() { path.clone() } else { format!("{path} (not found)") }
    };
    request.frozen.settings.project.copy.iter().map(shown).collect()
}

/// Only hosts are named, since the rest of a URL may hold a password.
fn remote_hosts(request: &RunRequest) -> BTreeSet<String> {
    let settings = &request.frozen.settings;
    let expanded = |value: &str| {
        vouchsafe_host::site::expand(value, |name| std::env::var_os(name)).to_string_lossy().into_owned()
    };
    let variables = settings
        .project
        .env
        .iter()
        .map(|(name, value)| (name.clone(), format!("{name}={}", expanded(value))));
    let commands = request
        .frozen
        .setup()
        .iter()
        .chain(request.frozen.contract.all_checks().map(|(_, check)| &check.command))
        .map(|command| ("a command".to_owned(), command.clone()));
    let copied = settings.project.copy.iter().filter_map(|path| {
        Some((path.clone(), crate::context::read_text(&request.repo.root().join(path)).ok()?))
    });
    let agents = request.generator.iter().chain(&request.evaluator).filter_map(|agent| {
        let url = AgentRef::parse(&agent.name, &settings.agents).table(&settings.agents)?.base_url.clone()?;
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

/// Returns the hosts in a line such as `psql postgres://me@db.example:5432/app` or `DB_HOST="db.example"`.
fn hosts_in(line: &str) -> impl Iterator<Item = Host> {
    let setting =
        line.split_once('=').filter(|(name, value)| name.trim().ends_with("HOST") && !value.contains("://"));
    let places = line
        .split("://")
        .skip(1)
        .chain(setting.map(|(_, value)| value.trim().trim_start_matches(['"', '\''])));
    places.filter_map(|place| {
        // A line is not a URL: it may quote one, list several hosts, or leave the port to a variable.
        let word = place.split(|c: char| c.is_whitespace() || "\"'".contains(c)).next()?;
        let address = word.rsplit('@').next()?.split([',', ';', ')', '/']).next()?.split(":$").next()?;
        Some(Url::parse(&format!("http://{address}")).ok()?.host()?.to_owned())
    })
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
        Host::Ipv6(address) => address.is_loopback() || address.is_unspecified(),
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost") || name.starts_with('$'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remote_hosts_are_found_in_commands_and_settings() {
        for (line, expected) in [
            ("psql 'postgres://me:p/w@db.example:5432/app'", vec!["db.example"]),
            ("(curl http://a.example:${PORT}/x; curl https://b.example)", vec!["a.example", "b.example"]),
            ("DB_HOST=\"10.0.0.7\"", vec!["10.0.0.7"]),
            ("curl http://[::1]:80 http://localhost:$PORT http://$HOST/ file:///etc", vec![]),
        ] {
            let remote = hosts_in(line).filter(|host| !is_local(host)).map(|host| host.to_string());
            assert_eq!(remote.collect::<Vec<_>>(), expected, "{line}");
        }
    }
}
