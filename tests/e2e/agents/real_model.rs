//! A real model on loopback. It is too weak to solve or judge anything, so the run must say so.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
};

use vouchsafe_testkit::{World, tools, wait_until};

use super::{FIX, project, write_contract};

struct Llama(Child);

impl Drop for Llama {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn serve(world: &World) -> Llama {
    let port = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().port();
    let template = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/tools/tools.jinja");
    let mut command = world.program(tools().join("bin/llama-server"));
    command.arg("-m").arg(tools().join("model/smollm2.gguf")).args([
        "--host",
        "127.0.0.1",
        "--port",
        &port.to_string(),
    ]);
    command.args([
        "-c",
        "8192",
        "-np",
        "1",
        "-t",
        "1",
        "--temp",
        "0",
        "--jinja",
        "--chat-template-file",
        template,
    ]);
    let llama =
        Llama(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("run .ci/install/model.sh"));
    wait_until("the model is loaded", || {
        let mut reply = String::new();
        let ask = |mut stream: TcpStream| {
            stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut reply))
        };
        TcpStream::connect(("127.0.0.1", port)).and_then(ask).is_ok() && reply.contains(" 200 ")
    });
    world.config(&format!(
        "[agents.smol]\nkind = 'openai'\nbase_url = 'http://127.0.0.1:{port}/v1'\ncontext_window = 8192\nmax_output_tokens = 60\nmax_steps = 2"
    ));
    llama
}

#[test]
#[ignore = "needs llama.cpp and SmolLM2: see .ci/install"]
fn it_calls_a_tool_and_answers_as_an_evaluator_and_the_verdicts_are_truthful() {
    let world = project();
    let _llama = serve(&world);
    let call = r#"<tool_call>
{"name": "read", "arguments": {"path": "answer.txt"}}
</tool_call>"#;
    world.write(".vouchsafe/prompts/brief.md", format!("Read answer.txt. Reply with exactly this:\n{call}"));
    let ran = world
        .vouchsafe(&[super::RUN, &["--generator", "smol", "--max-cycles", "1"]].concat())
        .exits(1)
        .finds("check-failed");
    assert!(ran.json()["usage"]["output_tokens"].as_u64() > Some(0), "{ran}");
    world.vouchsafe(&["logs"]).says("> read answer.txt").says("1\t41");
    world.vouchsafe(&["report", "--format", "text"]).says("Verdict: NEEDS-REMEDIATION").says("smollm2");

    world.write(".vouchsafe/rubrics/tiny.md", "# Tiny\n\n- [ ] The answer is a number.\n");
    write_contract(&world, "rubrics: [tiny]");
    world.generator(&[FIX]);
    let ran = world.vouchsafe(&["run", "task.md", "--evaluator", "smol", "--json"]).exits(3);
    assert_eq!([ran.field("verdict"), ran.field("gate")], ["BLOCKED", "INCOMPLETE"]);
    world.vouchsafe(&["report", "--format", "text"]).says("evaluator: smollm2");
}
