//! Properties of the adapters that read another program's output. The program here prints a file.

use std::{fs, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};
use vouchsafe_core::{
    fault::Cause,
    frozen::Assets,
    settings::{AgentKind, AgentSettings, Settings},
    turn::{AgentCommand, AgentEvent, Role, Turn, TurnEnd},
};
use vouchsafe_host::{cancel::Cancel, process::Spec};

use crate::{
    Allowance, TurnRequest,
    mutation::{ALARMING, damaged, padded, rounds, written},
};

/// The same turn in each protocol: `make test` fails, and the agent talks of rate limits.
fn recordings() -> [(AgentKind, Vec<Value>); 3] {
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    let assistant = |block: Value| json!({"type": "assistant", "message": {"id": "m", "model": "a", "content": [block], "usage": usage}});
    let result = json!({"type": "tool_result", "tool_use_id": "t", "is_error": true, "content": format!("Exit code 2\n{ALARMING}")});
    let claude = vec![
        json!({"type": "system", "subtype": "init", "session_id": "s"}),
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "resetsAt": 1}}),
        assistant(json!({"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make test"}})),
        json!({"type": "user", "message": {"content": [result]}}),
        assistant(json!({"type": "text", "text": ALARMING})),
        json!({"type": "result", "subtype": "success", "is_error": false, "result": ALARMING, "total_cost_usd": 0.5,
               "modelUsage": {"a": {"inputTokens": 100, "outputTokens": 10, "costUSD": 0.5}}}),
    ];
    let command = json!({"id": "t", "type": "command_execution", "command": "/bin/bash -lc 'make test'",
                         "aggregated_output": ALARMING, "exit_code": 2});
    let codex = vec![
        json!({"type": "thread.started", "thread_id": "s"}),
        json!({"type": "item.started", "item": command}),
        json!({"type": "item.completed", "item": command}),
        json!({"type": "item.completed", "item": {"id": "m", "type": "agent_message", "text": ALARMING}}),
        json!({"type": "turn.completed", "usage": usage}),
    ];
    let update = |update: Value| json!({"method": "session/update", "params": {"update": update}});
    let acp = vec![
        json!({"id": 1, "result": {"agentCapabilities": {"loadSession": true}}, "error": null}),
        json!({"id": 2, "result": {"sessionId": "s"}}),
        update(
            json!({"sessionUpdate": "tool_call", "toolCallId": "t", "kind": "execute", "rawInput": {"command": "make test"}}),
        ),
        json!({"id": 3, "method": "session/request_permission",
               "params": {"toolCall": {"toolCallId": "t"}, "options": [{"kind": "allow_once", "optionId": "y"}]}}),
        update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed",
                      "content": [{"type": "content", "content": {"type": "text", "text": ALARMING}}], "rawOutput": {"metadata": {"exit": 2}}})),
        update(
            json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": ALARMING}}),
        ),
        update(json!({"sessionUpdate": "usage_update", "cost": {"amount": 0.5, "currency": "USD"}})),
        json!({"id": 3, "result": {"stopReason": "end_turn", "usage": {"inputTokens": 100, "outputTokens": 10}}}),
    ];
    [(AgentKind::Claude, claude), (AgentKind::Codex, codex), (AgentKind::Acp, acp)]
}

fn turn_from(kind: AgentKind, stream: &[u8]) -> (Turn, Vec<AgentEvent>) {
    turn_with_schema(kind, stream, None)
}

fn turn_with_schema(kind: AgentKind, stream: &[u8], reply_schema: Option<&Value>) -> (Turn, Vec<AgentEvent>) {
    let folder = tempfile::tempdir().unwrap();
    let (root, mut settings) = (folder.path().join("tree"), Settings::default());
    fs::create_dir(&root).and_then(|()| fs::write(root.join("stream"), stream)).unwrap();
    let command = ["/bin/sh", "-c", "exec /bin/cat stream"].map(str::to_owned).into();
    settings.agents.insert("it".into(), AgentSettings { kind, command, ..AgentSettings::default() });
    settings.limits.retries = 0;
    settings.limits.max_wait.0 = Duration::ZERO;
    let request = TurnRequest {
        role: Role::Generator,
        cycle: 1,
        prompt: "Work.",
        resume: None,
        surroundings: &Spec { folder: root, ..Spec::default() },
        scratch: folder.path().join("scratch"),
        sessions: folder.path().join("sessions"),
        log: folder.path().join("log"),
        secrets: Default::default(),
        assets: &Assets::default(),
        timeout: Duration::from_secs(90),
        idle_timeout: Duration::from_secs(90),
        allowance: Allowance::default(),
        cancel: &Cancel::default(),
        images: &[],
        rows: &[],
        reply_schema,
    };
    let mut events = Vec::new();
    let turn =
        crate::open("it", &settings).unwrap().take_turn(&request, &mut |event| events.push(event.clone()));
    (turn, events)
}

#[test]
fn every_protocol_gives_the_same_turn_whatever_is_added_to_it() {
    let mut random = Rng::with_seed(1);
    for (kind, events) in recordings() {
        for _ in 0..rounds(25) {
            let stream = padded(&events, "", &mut random);
            let (turn, _) = turn_from(kind, &stream);
            let commands = vec![AgentCommand { command: "make test".into(), failed: Some(true) }];
            assert_eq!(
                (
                    turn.end,
                    turn.message.as_str(),
                    turn.session.as_deref(),
                    turn.commands,
                    turn.usage.tokens()
                ),
                (TurnEnd::Completed, ALARMING, Some("s"), Some(commands), 110),
                "{}",
                String::from_utf8_lossy(&stream)
            );
        }
    }
}

#[test]
fn a_stream_that_breaks_off_is_never_a_finished_turn() {
    let mut random = Rng::with_seed(2);
    for (kind, events) in recordings() {
        let whole = written(&events, "");
        let line_ends = (0..events.len()).map(|count| written(&events[..count], "").len());
        let anywhere: Vec<_> = (0..20).map(|_| random.usize(..whole.len() - 2)).collect();
        for end in line_ends.chain(anywhere).chain([whole.len() - 2]) {
            assert_ne!(turn_from(kind, &whole[..end]).0.end, TurnEnd::Completed, "{kind:?}, cut at {end}");
        }
    }
}

#[test]
fn a_damaged_stream_ends_in_a_turn_that_the_journal_can_hold_and_a_terminal_can_show() {
    let mut random = Rng::with_seed(3);
    let script = (AgentKind::Command, vec![json!("Done.")]);
    for (kind, events) in recordings().into_iter().chain([script]) {
        for _ in 0..rounds(120) {
            let stream = damaged(&events, "", &mut random);
            let (turn, seen) = turn_from(kind, &stream);
            let case = format!("{turn:?} from {}", String::from_utf8_lossy(&stream));
            assert!(!matches!(turn.end, TurnEnd::TimedOut | TurnEnd::WentSilent), "{case}");
            assert!(turn.usage.cost_usd >= 0.0, "{case}");
            assert!(serde_json::from_value::<Turn>(json!(turn)).is_ok(), "{case}");
            for event in seen {
                if let AgentEvent::Text { text }
                | AgentEvent::Notice { text }
                | AgentEvent::ToolCall { summary: text, .. } = event
                {
                    assert!(!text.contains(char::is_control), "{case}");
                }
            }
        }
    }
}

#[test]
fn a_subagents_json_is_not_taken_for_claudes_reply() {
    let says = |text: &str, parent: Value| json!({"type": "assistant", "parent_tool_use_id": parent, "message": {"content": [{"type": "text", "text": text}]}});
    let events = [
        json!({"type": "system", "subtype": "init", "session_id": "s"}),
        says(r#"{"from": "claude"}"#, Value::Null),
        says(r#"{"from": "a subagent"}"#, json!("toolu_1")),
        json!({"type": "result", "subtype": "success", "result": "That is all."}),
    ];
    let (turn, _) =
        turn_with_schema(AgentKind::Claude, &written(&events, ""), Some(&json!({"type": "object"})));
    assert_eq!(turn.message, r#"{"from": "claude"}"#);
}

#[test]
fn claudes_limit_event_is_a_usage_limit_only_with_a_429() {
    let reset = jiff::Timestamp::now().as_second() + 3 * 24 * 3600;
    for (status, is_limit) in [(json!(429), true), (Value::Null, false)] {
        let events = [
            json!({"type": "system", "subtype": "init", "session_id": "s"}),
            json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": reset}}),
            json!({"type": "result", "subtype": "success", "is_error": true, "terminal_reason": "api_error",
                   "api_error_status": status, "result": "API Error"}),
        ];
        let TurnEnd::Fault { fault } = turn_from(AgentKind::Claude, &written(&events, "")).0.end else {
            panic!("expected a fault")
        };
        assert_eq!((fault.cause == Cause::UsageLimit, fault.retry_at.is_some()), (is_limit, is_limit));
    }
}
