use vouchsafe_testkit::{World, is_alive};

use super::{RUN, project};

const CONTRACT: &str = r#"---
rubrics: []
max_cycles: 2
services:
  app: {command: sh app.sh, ready_command: test -s "$TMPDIR/page", after: [db], ready_timeout: 60s}
---
# Serve the answer
## Acceptance criteria
- `grep -x "42 at $VOUCHSAFE_PORT_APP with db $VOUCHSAFE_PORT_DB" "$TMPDIR/page"`
"#;
const APP: &str = r#"echo $$ >> "$NOTES/pids"; echo listening
echo "$(cat answer) at $PORT with db $(cat "$TMPDIR/db")" > "$TMPDIR/page"; exec sleep 600"#;

fn served(app: Option<&str>) -> World {
    let world = project(CONTRACT);
    world.config(
        r#"[services.db]
        command = 'echo $PORT > "$TMPDIR/db"; exec sleep 600'
        ready_command = 'test -s "$TMPDIR/db"'
        for_generator = true"#,
    );
    world.write("answer", "41\n");
    app.iter().for_each(|app| world.write("app.sh", app));
    world.commit("Start");
    world
}

#[test]
fn services_start_in_order_from_the_checked_commit_and_are_stopped() {
    let world = served(Some(APP));
    world
        .generator(&[r#"echo 42 > answer; cat "$TMPDIR/db" > "$NOTES/own-db"; ls "$TMPDIR" > "$NOTES/own""#]);
    world.vouchsafe(RUN).exits(0);
    assert!(world.note("pids").lines().count() >= 2 && !world.note("pids").lines().any(is_alive));
    assert!(
        !world.note("own-db").is_empty() && !world.note("own").contains("page"),
        "the generator gets only its own"
    );
    assert!(world.prompt(1).contains("$VOUCHSAFE_URL_APP"));
}

#[test]
fn a_service_that_the_change_broke_is_a_defect_with_its_log() {
    let world = served(Some(APP));
    world.generator(&[
        "echo 'echo error: no route >&2; exit 7' > app.sh",
        "git checkout -q app.sh; echo 42 > answer",
    ]);
    world.vouchsafe(RUN).exits(0);
    let correction = world.prompt(2);
    assert!(
        correction.contains("the service app, `sh app.sh`, exited 7")
            && correction.contains("error: no route"),
        "{correction}"
    );
}

#[test]
fn a_service_that_fails_on_the_base_too_blocks_unless_it_is_yet_to_be_written() {
    let world = served(Some("echo 'error: no licence'; exit 1"));
    world.generator(&["echo 42 > answer"]);
    world.vouchsafe(RUN).exits(3).finds("service-unavailable:app").stops_for("environment");

    let world = served(None);
    world.generator(&["echo 42 > answer", &format!("cat > app.sh <<'END'\n{APP}\nEND")]);
    assert_eq!(world.vouchsafe(RUN).exits(0).json()["cycles"], 2);
}

#[test]
#[ignore = "needs Node and IPv6: see .ci/install"]
fn a_service_that_listens_on_ipv6_alone_is_found() {
    let contract = "---\nrubrics: []\nservices:\n  app: {command: node app.js, ready_http: /, ready_timeout: 60s}\n---\n\
        # Serve\n## Acceptance criteria\n- `node get.js`\n";
    let world = project(contract).with_tools();
    world.write(
        "app.js",
        "require('http').createServer((_, reply) => reply.end()).listen(process.env.PORT, '::1')",
    );
    world.write(
        "get.js",
        "fetch(process.env.VOUCHSAFE_URL_APP).then(reply => process.exit(reply.ok ? 0 : 1))",
    );
    world.commit("Start");
    world.generator(&["echo 42 > answer"]);
    world.vouchsafe(RUN).exits(0);
}
