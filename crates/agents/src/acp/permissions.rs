//! What an ACP agent may do while nobody is there to be asked.

use std::ffi::OsStr;

use agent_client_protocol_schema::v1::{ToolCall, ToolKind};
use serde_json::{Value, json};
use vouchsafe_core::turn::Role;
use vouchsafe_host::process::Spec;

/// The programs that need options of their own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Gemini,
    Opencode,
    Plain,
}

#[derive(Clone, Copy)]
pub(super) struct Permissions<'a> {
    pub dialect: Dialect,
    pub role: Role,
    /// The MCP servers whose tools a generator may call.
    pub servers: &'a [String],
}

impl Permissions<'_> {
    /// Takes away the tools about which the program would not ask.
    pub fn restrict(self, spec: &mut Spec) {
        match self.dialect {
            Dialect::Gemini => restrict_gemini(spec, self.role),
            Dialect::Opencode => restrict_opencode(spec, self.role),
            Dialect::Plain => {}
        }
    }

    /// The answer to a request for permission.
    pub fn allow(self, call: &ToolCall) -> bool {
        if self.may_be_mcp(call) {
            return self.role == Role::Generator && self.servers.iter().any(|server| is_from(call, server));
        }
        match call.kind {
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move | ToolKind::SwitchMode => {
                self.role == Role::Generator
            }
            ToolKind::Read | ToolKind::Search | ToolKind::Think | ToolKind::Fetch => true,
            _ => self.role != Role::Planner,
        }
    }

    /// The protocol does not mark MCP tools. So a tool of no known kind that names no file counts as one.
    fn may_be_mcp(self, call: &ToolCall) -> bool {
        let is_unknown = call.kind == ToolKind::Other && call.locations.is_empty();
        let is_marked = call.tool_call_id.0.starts_with("mcp_") || tool_name(call).starts_with("mcp__");
        match self.dialect {
            Dialect::Gemini => is_marked || gemini_server(call).is_some(),
            // Its own tools of no kind have names such as `skill`, and those of a server are `SERVER_TOOL`.
            Dialect::Opencode => is_unknown && tool_name(call).contains('_'),
            Dialect::Plain => is_marked || is_unknown || gemini_server(call).is_some(),
        }
    }
}

fn tool_name(call: &ToolCall) -> &str {
    call.name.as_deref().unwrap_or(&call.title)
}

fn gemini_server(call: &ToolCall) -> Option<&str> {
    call.meta.as_ref()?.get("gemini-cli")?["mcp"]["server_name"].as_str()
}

/// Agents write `mcp__SERVER__TOOL`, `SERVER_TOOL`, `SERVER/TOOL` or `TOOL (SERVER MCP Server)`.
fn is_from(call: &ToolCall, server: &str) -> bool {
    if let Some(stated) = gemini_server(call) {
        return stated == server;
    }
    let name = tool_name(call);
    match name.strip_prefix("mcp__") {
        Some(rest) => rest.starts_with(&format!("{server}__")),
        None => {
            name.strip_prefix(server).is_some_and(|rest| rest.starts_with(['_', '/', '.', ':']))
                || name.ends_with(&format!("({server} MCP Server)"))
        }
    }
}

/// Only in a trusted folder does it load the project's hooks and servers.
fn restrict_gemini(spec: &mut Spec, role: Role) {
    spec.args.push("--skip-trust".into());
    if role == Role::Generator {
        spec.env.insert("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into());
    } else {
        // An empty list would allow every server.
        spec.args.push("--allowed-mcp-server-names=no-such-server".into());
    }
}

/// OpenCode edits, runs commands and calls MCP tools without asking. So the other roles lose those tools.
fn restrict_opencode(spec: &mut Spec, role: Role) {
    const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
    spec.env.insert("OPENCODE_DISABLE_AUTOUPDATE".into(), "1".into());
    let mut ours = json!({"experimental": {"continue_loop_on_deny": true}});
    if role != Role::Generator {
        let shell = if role == Role::Evaluator { "allow" } else { "deny" };
        // The last rule that matches wins, and `*_*` matches every MCP tool.
        let rules = json!({"*_*": "deny", "edit": "deny", "task": "deny", "bash": shell, "external_directory": "allow"});
        spec.env.insert("OPENCODE_PERMISSION".into(), rules.to_string().into());
        spec.env.insert("OPENCODE_DISABLE_PROJECT_CONFIG".into(), "1".into());
        // An agent's rules come after all others, so with an agent of our own no rule of the user's can undo them.
        ours["agent"] = json!({"vouchsafe": {"mode": "primary", "permission": rules}});
        ours["default_agent"] = "vouchsafe".into();
    }
    let theirs = spec.var(CONFIG).and_then(OsStr::to_str).filter(|text| !text.is_empty()).unwrap_or("{}");
    match serde_json::from_str(theirs) {
        Ok(mut config) => {
            merge(&mut config, ours);
            spec.env.insert(CONFIG.into(), config.to_string().into());
        }
        Err(error) => tracing::debug!(%error, "leaving {CONFIG} as it is, since it is not plain JSON"),
    }
}

fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (Value::Object(fields), Value::Object(more)) => {
            for (key, value) in more {
                merge(fields.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, more) => *into = more,
    }
}
