//! Queues, crashes, people who step in, and notifications. The agents are scripts.

mod conflicts;
mod crashes;
mod faults;
mod journals;
mod live_queue;
mod messages;
mod notifications;
mod pool;
mod providers;
mod queue;
mod revising;
mod soak;
mod stepping_in;

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    process::{Child, Stdio},
};

use serde_json::Value;
use vouchsafe_testkit::{Ran, World, wait_until};

/// Sets `$name` to the task's, keeps the prompt as the note `prompt-NAME`, and adds the name to the note `turns`.
const READ_TASK: &str = r#"cat > "$TMPDIR/prompt"
name=$(sed -n '/Make [a-z0-9-]*\.txt/{s/.*Make \([a-z0-9-]*\)\.txt.*/\1/p;q;}' "$TMPDIR/prompt")
cp "$TMPDIR/prompt" "$NOTES/prompt-$name"
echo "$name" >> "$NOTES/turns"
await() { until [ -e "$NOTES/$1" ]; do sleep 0.05; done; }"#;

/// What a script needs to pass for Claude Code, which unlike a `command` agent reports costs and limits.
const STREAM: &str = r#"
reply() { echo '{"type":"assistant","message":{"id":"'$1'","model":"mock","content":[{"type":"text","text":"Working."}],"usage":{"input_tokens":1000}}}'; }
refuse() { echo '{"type":"result","subtype":"success","is_error":true,"terminal_reason":"api_error","api_error_status":'$1',"result":"API Error '$1'"}'; exit 1; }
limit() { echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$(($(date +%s) + $1))'}}'; refuse 429; }
finish() { echo '{"type":"result","subtype":"success","result":"Done.","model_usage_since_last_result":{"mock":{"inputTokens":1000,"costUSD":1}}}'; }
echo '{"type":"system","subtype":"init","session_id":"session-'$name'"}'"#;

/// Whether the fault test and the soak take their long forms.
fn is_long() -> bool {
    std::env::var_os("VOUCHSAFE_TEST_LONG").is_some()
}

/// Writes `tasks/NAME.md`, which asks for the file `NAME.txt`.
fn task(world: &World, name: &str, front_matter: &str) {
    task_checking(world, name, front_matter, &format!("test -f {name}.txt"));
}

fn task_checking(world: &World, name: &str, front_matter: &str, check: &str) {
    let body = format!("# Make {name}.txt\n\n## Acceptance criteria\n- A1 `{check}`\n");
    world.write(
        format!("tasks/{name}.md"),
        format!("---\nid: {name}\nrubrics: []\n{front_matter}\n---\n{body}"),
    );
}

/// A generator that runs `script`, and then makes the task's file.
fn worker(world: &World, script: &str) {
    world.agent("worker", &format!("{READ_TASK}\n{script}\necho $name > $name.txt\necho Done."));
    world.config("generator = \"worker\"");
}

/// The same, with the functions of [`STREAM`]. A turn costs a dollar and 1000 tokens.
fn metered_worker(world: &World, script: &str) {
    // A session that goes on is not told the task again.
    let recall = r#"name=${name:-$(echo "$*" | sed -n 's/.*--resume session-\([a-z0-9-]*\).*/\1/p')}"#;
    let start = READ_TASK.replacen("\ncp ", &format!("\n{recall}\ncp "), 1);
    let path = world.script(
        "metered",
        &format!(
            "{}\n{start}{STREAM}\n{script}\necho $name > $name.txt\nfinish",
            crate::answer::CLAUDE_PREFLIGHT
        ),
    );
    world.config(&format!("[agents.metered]\nkind = \"claude\"\ncommand = [{path:?}]"));
    world.config("generator = \"metered\"");
}

fn signal(world: &World, note: &str) {
    fs::write(world.notes().join(note), "").unwrap();
}

fn await_note(world: &World, note: &str) {
    wait_until(note, || world.notes().join(note).exists());
}

/// The tasks that had a turn, sorted, each once for every turn.
fn turns(world: &World) -> String {
    let mut names: Vec<_> = world.note("turns").lines().map(str::to_owned).collect();
    names.sort();
    names.join(" ")
}

/// A call of vouchsafe in the background. It is killed if the test fails.
struct BackgroundCall(Option<Child>);

impl BackgroundCall {
    fn start(world: &World, args: &[&str]) -> Self {
        Self(Some(world.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }

    fn kill(self) {}
}

impl Drop for BackgroundCall {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// Runs vouchsafe with `input` on its standard input.
fn piped(world: &World, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let file = world.root().join("input");
    fs::write(&file, input).unwrap();
    Ran::of(world.command(args).stdin(fs::File::open(file).unwrap()))
}

/// The `--json` objects of a queue, by task.
fn results(ran: &Ran) -> BTreeMap<String, Value> {
    let objects = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    objects.map(|object| (object["task"].as_str().unwrap_or_default().to_owned(), object)).collect()
}

fn journals(world: &World) -> Vec<PathBuf> {
    let runs = fs::read_dir(world.state().join("runs")).into_iter().flatten().flatten();
    runs.map(|run| run.path().join("journal.jsonl")).collect()
}

/// The command lines of the processes that have this world's environment. Empty without `/proc`.
fn processes(world: &World) -> Vec<String> {
    let mark = format!("NOTES={}", world.notes().display());
    let read = |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let all = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    let ours = all.filter(|process| read(process.join("environ")).split('\0').any(|entry| entry == mark));
    ours.map(|process| read(process.join("cmdline")).replace('\0', " ")).collect()
}
