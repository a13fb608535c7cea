//! Commands and webhooks, on a server of the test's own.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc::{self, Receiver},
    thread,
};

use serde_json::Value;
use vouchsafe_testkit::wait_until;

use super::{BackgroundCall, metered_worker, task, task_checking, worker};
use crate::answer::{self, FIX, project};

/// Returns its address, and the head and body of each request.
fn server(status: u16) -> (String, Receiver<(String, String)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<_> =
                (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = String::new();
            reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
            let _ = sender.send((head.join("\n"), body));
            let _ = write!(
                &stream,
                "HTTP/1.1 {status} Mock\r\nconnection: close\r\nretry-after: 0\r\ncontent-length: 0\r\n\r\n"
            );
        }
    });
    (url, requests)
}

#[test]
fn each_kind_of_notifier_hears_of_passes_escalations_and_the_end() {
    let (mut world, (url, requests)) = (project(), server(200));
    worker(&world, "[ $name = a ] || { echo 'BLOCKED: ask <!channel>'; exit; }");
    task(&world, "a", "");
    task_checking(&world, "b", "", "true");
    world.set_env("NTFY_TOKEN", "made-up-token");
    world.config(&format!(
        r#"[notify]
        script = {{ kind = "command", command = ["sh", "-c", "echo $VOUCHSAFE_EVENT >> $NOTES/events; cat > $NOTES/body"] }}
        plain = {{ kind = "webhook", url = "{url}/plain" }}
        slack = {{ kind = "slack", url = "{url}/slack", on = ["escalation"] }}
        phone = {{ kind = "ntfy", url = "{url}/topic", token_env = "NTFY_TOKEN", on = ["queue_end"] }}"#
    ));
    world.vouchsafe(&["run", "tasks"]).says("1 accepted");
    assert_eq!(world.note("events"), "pass\nescalation\nqueue_end\n");
    assert!(world.note("body").contains("\"queue\":\"q-"));

    let requests: Vec<_> = requests.try_iter().collect();
    let to = |path: &str| -> Vec<_> {
        requests.iter().filter(|(head, _)| head.starts_with(&format!("POST /{path}"))).collect()
    };
    let json = |body: &str| serde_json::from_str::<Value>(body).unwrap();
    assert_eq!([to("plain").len(), to("slack").len(), to("topic").len()], [3, 1, 1]);
    assert_eq!(json(&to("plain")[0].1)["verdict"], "PASS");
    assert!(json(&to("slack")[0].1)["text"].as_str().unwrap().contains("ask &lt;!channel&gt;"));
    let (head, body) = to("topic")[0];
    assert!(
        head.contains("title=Queue+ended")
            && head.contains("Bearer made-up-token")
            && body.contains("2 tasks")
    );
}

#[test]
fn a_long_wait_is_news_and_a_short_one_is_not() {
    let world = project();
    metered_worker(&world, "[ -e \"$NOTES/tried\" ] || { touch \"$NOTES/tried\"; refuse 529; }; limit 3600");
    task(&world, "a", "");
    world.config("[limits]\nretry_delay = \"10ms\"");
    world.config("[notify.script]\nkind = \"command\"\ncommand = [\"sh\", \"-c\", \"cat >> $NOTES/bodies\"]");
    let going = BackgroundCall::start(&world, &["run", "tasks/a.md"]);
    wait_until("the wait is told", || world.note("bodies").ends_with('\n'));
    world.vouchsafe(&["stop"]).exits(0);
    going.finish().exits(130);
    let body: Value = serde_json::from_str(&world.note("bodies")).unwrap();
    assert!(body["event"] == "wait" && body["text"].as_str().unwrap().contains("429"), "{body}");
}

#[test]
fn a_notifier_that_fails_never_fails_a_run_or_shows_its_url() {
    let (world, (url, _requests)) = (project(), server(500));
    world.generator(&[FIX]);
    world.config(&format!(
        r#"[notify]
        missing = {{ kind = "command", command = ["no-such-notifier"] }}
        failing = {{ kind = "command", command = ["false"] }}
        unset = {{ kind = "slack", url_env = "NO_SUCH_HOOK" }}
        refusing = {{ kind = "webhook", url = "{url}/private-path" }}"#
    ));
    let ran = answer::run(&world, &[])
        .exits(0)
        .says("`missing` failed")
        .says("`failing` failed")
        .says("NO_SUCH_HOOK");
    assert!(!ran.says("answered 500").to_string().contains("private-path"));
}

#[test]
fn a_message_is_sent_again_when_the_server_asks_to_slow_down() {
    let (world, (url, requests)) = (project(), server(429));
    world.generator(&[FIX]);
    world.config(&format!("[notify.slack]\nkind = 'slack'\nurl = '{url}'"));
    answer::run(&world, &[]).exits(0).says("answered 429");
    assert_eq!(requests.try_iter().count(), 3);
}
