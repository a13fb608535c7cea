//! Sets up a fleet on loopback: Temporal's development server, a bare remote, and machines with homes of their own.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Ran, World, tools, wait_until};

const GLANCE: Duration = Duration::from_millis(200);

pub struct Fleet {
    /// This field comes first, so that the server ends before its folder is removed.
    server: Option<Daemon>,
    /// Holds the server's database and the remote.
    hub: World,
    binary: PathBuf,
    port: u16,
}

/// The process is killed when this is dropped.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    fn start(mut command: Command, log: PathBuf) -> Self {
        let output = File::options().create(true).append(true).open(&log).unwrap();
        let child = command.stdout(output.try_clone().unwrap()).stderr(output).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), log }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(&format!("{} says {text:?}", self.log.display()), || self.output().contains(text));
    }

    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn wake(&self) {
        self.signal(Signal::CONT);
    }

    /// Asks it to end, and returns its exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        self.signal(Signal::TERM);
        wait_until("the process ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Daemon {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), last_lines(&self.output()));
        }
    }
}

fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(40)..].join("\n")
}

impl Fleet {
    /// The server is not started yet. `binary` must have the `fleet` feature.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let binary = binary.into();
        let hub = World::new(&binary);
        hub.git(&["init", "-q", "--bare", "-b", "main", "../remote.git"]);
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { server: None, hub, binary, port }
    }

    pub fn remote(&self) -> PathBuf {
        self.hub.root().join("remote.git")
    }

    /// Runs git in the remote.
    pub fn git(&self, args: &[&str]) -> String {
        self.hub.git(&[&["--git-dir=../remote.git"], args].concat())
    }

    pub fn start_server(&mut self) {
        let mut command = self.temporal(&["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        command.args([
            "--port",
            &self.port.to_string(),
            "--db-filename",
            "../temporal.db",
            "--log-level",
            "error",
        ]);
        command.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
        self.server = Some(Daemon::start(command, self.hub.root().join("temporal.log")));
        wait_until("the server listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        wait_until("the server answers", || Ran::of(&mut self.temporal(&["workflow", "count"])).code == 0);
    }

    pub fn kill_server(&mut self) {
        self.server = None;
    }

    /// Returns a call of Temporal's own tool.
    pub fn temporal(&self, args: &[&str]) -> Command {
        let program = tools().join("bin/temporal");
        assert!(program.exists(), "{} is missing: run .ci/install/fleet.sh", program.display());
        let mut command = self.hub.program(program);
        command
            .args(args)
            .env("TEMPORAL_ADDRESS", self.address())
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Makes another machine, with a clone of whatever the remote has on `main`.
    pub fn machine(&self) -> World {
        let mut world = World::new(&self.binary);
        world.set_env("TEMPORAL_ADDRESS", self.address());
        world.git(&["remote", "add", "origin", &self.remote().to_string_lossy()]);
        if !self.git(&["branch", "--list", "main"]).is_empty() {
            world.git(&["pull", "-q", "origin", "main"]);
        }
        world
    }

    /// Makes a machine that has pushed the project's first commit.
    pub fn first_machine(&self) -> World {
        let world = self.machine();
        world.write("README", "A project\n");
        world.commit("Start");
        world.git(&["push", "-q", "origin", "main"]);
        world
    }

    /// Gives up only when the remote has stopped changing, so that a long queue is no flaky test.
    #[track_caller]
    pub fn wait_while_busy(&self, what: &str, mut happened: impl FnMut() -> bool) {
        let refs = || self.git(&["for-each-ref"]);
        while !happened() {
            let before = refs();
            wait_until(what, || {
                thread::sleep(GLANCE);
                refs() != before || happened()
            });
        }
    }

    /// Waits until the queue's workflow has published its end.
    #[track_caller]
    pub fn wait_for_end(&self, queue: &str) {
        let end = format!("refs/vouchsafe/fleet/queues/{queue}/end");
        self.wait_while_busy("the queue ends", || !self.git(&["for-each-ref", &end]).is_empty());
    }

    /// Counts the records with an end, among all that a run ever had on the remote.
    pub fn ends_of(&self, queue: &str, run: &str) -> usize {
        let state = format!("refs/vouchsafe/fleet/queues/{queue}/runs/{run}/state");
        let changes = self.git(&["log", "--format=", "--patch", &state, "--", "claim.json"]);
        changes.lines().filter(|line| line.starts_with("+{") && !line.contains(r#""end":null"#)).count()
    }
}

impl World {
    /// Writes `tasks/<id>.md`, which needs no review.
    pub fn contract(&self, id: &str, front_matter: &str, check: &str) {
        let body = format!("# Task {id}\n\n## Objective\nDo {id}.\n\n## Acceptance criteria\n- `{check}`\n");
        self.write(
            format!("tasks/{id}.md"),
            format!("---\nid: {id}\nrubrics: []\n{front_matter}\n---\n{body}"),
        );
    }

    pub fn start_worker(&self, name: &str, flags: &[&str]) -> Daemon {
        let command = self.command(&[&["worker", "--name", name], flags].concat());
        Daemon::start(command, self.root().join(format!("{name}.log")))
    }
}
