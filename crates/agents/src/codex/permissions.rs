//! What Codex may do while nobody is there to be asked.

use std::{fs, time::Duration};

use serde_json::Value;
use vouchsafe_core::{
    command::Exit,
    turn::{Role, TurnEnd},
};
use vouchsafe_host::{
    namespaces::can_start_sandboxes,
    process::{self, Spec},
    sandbox::Confinement,
};

use crate::{TurnRequest, adapter::Stop, fault, json::Lenient, keys::settings_files};

/// The server that holds an account's connectors.
const CONNECTORS: &str = "codex_apps";
const LISTING_TIMEOUT: Duration = Duration::from_secs(120);

/// A JSON string is also a TOML string.
pub(super) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The options for `codex exec`. `servers` are the MCP servers whose tools a generator may call unasked.
pub(super) fn options(codex: &Spec, request: &TurnRequest, servers: &[String]) -> Result<Vec<String>, Stop> {
    let is_generator = request.role == Role::Generator;
    // With `never` and full access, it approves every MCP call. With these, `exec` refuses whatever it would ask about.
    let mut config =
        vec!["approval_policy=\"on-request\"".to_owned(), "approvals_reviewer=\"user\"".to_owned()];
    // Only in a trusted folder does it load the project's config.
    let trust = if is_generator { "trusted" } else { "untrusted" };
    config.push(format!(
        "projects={{{}={{trust_level=\"{trust}\"}}}}",
        quoted(&codex.folder.to_string_lossy())
    ));
    if !(is_generator && servers.iter().any(|server| server == CONNECTORS)) {
        config.push("features.apps=false".into());
    }

    let mut options = sandbox_options(codex, request.role);
    let (chosen, setting) = if is_generator {
        let mut known = if servers.is_empty() { Vec::new() } else { known_servers(codex, &config, request)? };
        known.retain(|name| servers.contains(name));
        (known, "default_tools_approval_mode=\"approve\"")
    } else {
        options.push("--ignore-rules".into());
        let off = ["features.plugins=false", "project_doc_max_bytes=0", "skills.include_instructions=false"];
        config.extend(off.map(str::to_owned));
        (known_servers(codex, &config, request)?, "enabled=false")
    };
    if !chosen.is_empty() {
        tracing::debug!(servers = ?chosen, setting, "overriding Codex's MCP servers");
        let tables: Vec<_> = chosen.iter().map(|name| format!("{}={{{setting}}}", quoted(name))).collect();
        // Tables that are given as options replace each other, and the user's command may hold one. Dotted keys do not.
        if chosen.iter().any(|name| name.contains('.')) {
            config.push(format!("mcp_servers={{{}}}", tables.join(",")));
        } else {
            config.extend(chosen.iter().map(|name| format!("mcp_servers.{name}.{setting}")));
        }
    }
    options.extend(config.into_iter().flat_map(|setting| ["-c".into(), setting]));
    Ok(options)
}

fn sandbox_options(codex: &Spec, role: Role) -> Vec<String> {
    let mode = |name: &str| vec!["--sandbox".to_owned(), name.to_owned()];
    if let Confinement::Landlock(..) = codex.confinement {
        // Its own sandbox mounts file systems, which Landlock forbids. Ours confines it in that one's place.
        return mode("danger-full-access");
    }
    if codex.args.iter().any(|arg| arg == "-s" || arg.as_encoded_bytes().starts_with(b"--sandbox")) {
        return Vec::new();
    }
    if codex.own_sandbox.is_some() && !can_start_sandboxes() {
        // Every command would fail, and the run has said that nothing is confined.
        return mode("danger-full-access");
    }
    if role == Role::Planner {
        return mode("read-only");
    }
    let mut options = mode("workspace-write");
    options.extend(["-c".into(), "sandbox_workspace_write.network_access=true".into()]);
    let caches = codex.own_sandbox.iter().flat_map(|sandbox| sandbox.writable.iter().cloned());
    for folder in [codex.folder.join(".git")].into_iter().chain(caches.filter(|path| path.is_dir())) {
        options.extend(["--add-dir".into(), folder.to_string_lossy().into_owned()]);
    }
    options
}

/// Codex has no switch for all servers, and refuses a setting for one that it does not know. So we ask it for their names.
fn known_servers(codex: &Spec, config: &[String], request: &TurnRequest) -> Result<Vec<String>, Stop> {
    let of_machine = ["config.toml", "managed_config.toml"].map(|name| format!("/etc/codex/{name}"));
    let mut sources: Vec<_> = of_machine.iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
    sources.extend(codex.args.iter().map(|arg| arg.to_string_lossy().into_owned()));
    sources.push(settings_files(".codex"));
    sources.extend(codex.var("CODEX_HOME").and_then(|home| home.to_str()).map(settings_files));
    if request.role != Role::Generator && !sources.iter().any(|text| text.contains("mcp_servers")) {
        return Ok(Vec::new());
    }

    let mut listing = codex.clone();
    let overrides = config.iter().map(String::as_str).chain(["features.plugins=false"]);
    let words = overrides.flat_map(|setting| ["-c", setting]).chain(["mcp", "list", "--json"]);
    listing.args.extend(words.map(Into::into));
    let (exit, output) = process::gather(&listing, LISTING_TIMEOUT, request.cancel);
    // Warnings on stderr come before the list.
    let mut starts = output.match_indices('[').map(|(start, _)| &output[start..]);
    let list =
        starts.find_map(|text| serde_json::Deserializer::from_str(text).into_iter::<Value>().next()?.ok());
    match (exit, list) {
        (Exit::Code(0), Some(list)) => {
            Ok(list.items().iter().map(|server| server["name"].text().to_owned()).collect())
        }
        (Exit::Cancelled, _) => Err(TurnEnd::Interrupted.into()),
        _ => Err(fault::lasting(
            format!("Codex did not list its MCP servers: {output}"),
            "run `codex mcp list --json`, and fix what it reports",
        )
        .into()),
    }
}
