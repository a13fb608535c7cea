//! What must not reach Temporal, the remote or a generator.

use vouchsafe_testkit::{Ran, wait_until};

use crate::setup::{runs, start, submit};

const KEY: &str = "made-up-key-0123456789abcdef";

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn history_holds_no_text_the_remote_no_key_and_a_generator_no_held_out_check() {
    let (fleet, submitter) = start();
    submitter.write("held/exam.sh", "grep -qx quokka answer # wombat\n");
    submitter.write(
        "tasks/platypus.md",
        "---\nrubrics: []\n---\n# Find the platypus\n## Acceptance criteria\n- `test -f answer`\n\
         - It passes the exam\n  - run: `sh held/exam.sh`\n  - held_out: held/exam.sh\n",
    );
    let queue = submit(&submitter, &[]);

    // A clone by path copies every object of the remote.
    let careless = fleet.machine();
    careless.sh(&format!("rm -rf .git README; git clone -q {:?} .", fleet.remote()));
    careless.generator(&["true"]);
    let mut refusing = careless.start_worker("careless", &[]);
    wait_until("it is refused", || submitter.vouchsafe(&["status"]).stderr.contains("git clone --no-local"));
    refusing.terminate();

    let mut machine = fleet.machine();
    machine.set_env("MOCK_API_KEY", KEY);
    let search = format!(
        "git cat-file --batch-all-objects --batch; git --git-dir={remote:?} log --all -p; \
         for git in {state:?}/repositories/*/fleet/records.git; do git --git-dir=$git log --all -p; done; cat {state:?}/runs/*/*",
        remote = fleet.remote(),
        state = machine.state(),
    );
    machine.generator(&[
        &format!("({search}) > $NOTES/found 2>&1; echo {KEY} | tee answer"),
        "echo quokka > answer",
    ]);
    let _worker = machine.start_worker("worker", &[]);
    fleet.wait_for_end(&queue);
    let run = &runs(&submitter, &queue)["tasks/platypus.md"];
    assert_eq!((run["verdict"].as_str(), run["cycles"].as_u64()), (Some("PASS"), Some(2)), "{run}");

    let seen = String::from_utf8_lossy(&std::fs::read(machine.notes().join("found")).unwrap()).into_owned()
        + &machine.prompt(2);
    assert!(seen.contains("A project") && !seen.contains("wombat"), "{seen}");
    let stored = fleet.git(&["cat-file", "--batch-all-objects", "--batch"]);
    assert!(stored.contains("quokka") && !stored.contains(KEY));
    let show = ["workflow", "show", "--detailed", "--workflow-id", &format!("vouchsafe-{queue}")];
    let history = Ran::of(&mut fleet.temporal(&show)).exits(0).stdout;
    assert!(history.contains(run["commit"].as_str().unwrap()), "the payloads are not decoded: {history}");
    for word in ["platypus", "quokka", "answer", "exam", KEY] {
        assert!(!history.contains(word), "{word} is in {history}");
    }
}
