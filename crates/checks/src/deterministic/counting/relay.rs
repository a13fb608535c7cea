//! A re-exec of our binary that runs `cargo test`, `cargo nextest run` or `go test` for a shim.
//!
//! These runners report only on their output. Reading it here, before the command can redirect or filter it,
//! gives one report to a process, and no text that merely looks like a test run is counted.

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use vouchsafe_core::inventory::{Inventory, Runner};
use vouchsafe_formats::test_report::{
    LineReader,
    go::{Event, Go},
    libtest::Libtest,
    nextest::Nextest,
};
use vouchsafe_host::{
    cancel::Cancel,
    clock::Instant,
    files,
    process::{Child, Output, Spec, Stream, Streams},
};

use super::probes::IN_RUNNER;

/// The first argument that makes our binary a relay.
pub const ARGUMENT: &str = "__relay";
pub(super) const EXTENSION: &str = "inventory";
/// The check's own time limit ends the relay long before this.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

static BINARY: OnceLock<PathBuf> = OnceLock::new();

/// From now on, shims call this binary, whose `main` must hand [`ARGUMENT`] to [`main`].
pub fn enable() -> io::Result<()> {
    let binary = env::current_exe()?;
    BINARY.get_or_init(|| binary);
    Ok(())
}

pub(super) fn binary() -> Option<PathBuf> {
    BINARY.get().filter(|binary| binary.exists()).cloned()
}

enum Reader {
    /// It runs no tests.
    Nothing,
    Cargo(Box<Libtest>),
    Nextest {
        reader: Box<Nextest>,
        shows_passes: bool,
    },
    Go {
        reader: Box<Go>,
        /// Then it is no fault that it ran no tests.
        runs_benchmarks: bool,
        wants_json: bool,
        verbose: bool,
    },
}

/// Takes the reports' folder, a program and its arguments, and returns the program's exit status.
pub fn main(mut args: impl Iterator<Item = OsString>) -> i32 {
    let (Some(reports), Some(program)) = (args.next(), args.next()) else { return 2 };
    let folder = env::current_dir().unwrap_or_default();
    let mut spec = Spec {
        confinement: Default::default(),
        program: folder.join(program).into(),
        args: args.collect(),
        folder,
        env: env::vars_os().collect(),
    };
    let mut reader = if Path::new(&spec.program).ends_with("go") {
        adapt_go(&mut spec.args)
    } else {
        adapt_cargo(&mut spec)
    };
    let name = format!("{}-{}.{EXTENSION}", std::process::id(), fastrand::u32(..));
    let report = Path::new(&reports).join(name);
    let save = |inventory: Inventory| {
        let inventory =
            Inventory { foreign_imports: vec![spec.folder.to_string_lossy().into_owned()], ..inventory };
        files::write(&report, serde_json::to_vec(&inventory).unwrap_or_default())
    };
    let mut runner_spec = spec.clone();
    if let Some(runner) = reader.runner() {
        runner_spec = runner_spec.with_var(IN_RUNNER, "1");
        // What stands if this process is killed.
        let gaps = vec![format!("{runner} stopped before the end of its run")];
        let _ = save(Inventory { runners: vec![runner], gaps, ..Inventory::default() });
    }
    let code = pump(&runner_spec, &mut reader).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "cannot start {}: {error}", spec.program.display());
        127
    });
    let _ = reader.finish().map_or_else(|| files::remove(&report), save);
    code
}

fn pump(spec: &Spec, reader: &mut Reader) -> io::Result<i32> {
    // Cargo names a target on stderr and its tests on stdout, so their order matters.
    let streams = match reader {
        Reader::Cargo(_) => Streams::Merged,
        _ => Streams::Separate,
    };
    let (cancel, deadline) = (Cancel::on_signals()?, Instant::now() + NO_LIMIT);
    let mut child = Child::spawn(spec, streams)?;
    child.close_stdin();
    loop {
        match child.next(deadline, &cancel) {
            Output::Lines(stream, text) => {
                let mut shown = String::with_capacity(text.len());
                text.split_inclusive('\n').for_each(|line| reader.pass_on(stream, line, &mut shown));
                // A reader that has gone, such as `head`, does not end the tests.
                let _ = match stream {
                    Stream::Stdout => {
                        io::stdout().write_all(shown.as_bytes()).and_then(|()| io::stdout().flush())
                    }
                    Stream::Stderr => io::stderr().write_all(shown.as_bytes()),
                };
            }
            Output::Exited(code) => return Ok(code),
            Output::Deadline | Output::Cancelled => return Ok(143),
        }
    }
}

impl Reader {
    fn runner(&self) -> Option<Runner> {
        match self {
            Self::Nothing => None,
            Self::Cargo(_) => Some(Runner::Cargo),
            Self::Nextest { .. } => Some(Runner::Nextest),
            Self::Go { .. } => Some(Runner::Go),
        }
    }

    /// Reads a line, and adds to `shown` what the command would have printed without us.
    fn pass_on(&mut self, stream: Stream, line: &str, shown: &mut String) {
        let bare = line.trim_end_matches(['\n', '\r']);
        match self {
            Self::Cargo(reader) => reader.line(bare),
            Self::Nextest { reader, shows_passes } if stream == Stream::Stderr => {
                reader.line(bare);
                if !*shows_passes && reader.is_quoting_a_pass(bare) {
                    return;
                }
            }
            Self::Go { reader, wants_json, verbose, .. } if stream == Stream::Stdout => {
                if let Some(event) = Event::parse(bare) {
                    reader.event(&event);
                    if !*wants_json {
                        let output = event.output.unwrap_or_default();
                        let is_chatter = ["=== ", "--- PASS", "--- SKIP", "PASS\n"]
                            .iter()
                            .any(|start| output.trim_start().starts_with(start));
                        return shown.push_str(if is_chatter && !*verbose { "" } else { &output });
                    }
                }
            }
            _ => {}
        }
        shown.push_str(line);
    }

    fn finish(self) -> Option<Inventory> {
        match self {
            Self::Nothing => None,
            Self::Cargo(reader) => reader.finish(),
            Self::Nextest { reader, .. } => reader.finish(),
            Self::Go { reader, runs_benchmarks, .. } => reader
                .finish()
                .filter(|report| !(runs_benchmarks && report.tests.is_empty() && report.is_complete())),
        }
    }
}

/// Whether one of `options` is there, alone or with `=value`.
fn has(args: &[OsString], options: &[&str]) -> bool {
    args.iter().filter_map(|arg| arg.to_str()?.split('=').next()).any(|arg| options.contains(&arg))
}

/// Takes out `option` with its value.
fn remove(args: &mut Vec<OsString>, option: &str) {
    while let Some(at) = args.iter().position(|arg| has(std::slice::from_ref(arg), &[option])) {
        let length = if args[at] == option { 2 } else { 1 };
        args.drain(at..args.len().min(at + length));
    }
}

/// The place of the first word that is no option, from `start`.
fn subcommand(args: &[OsString], start: usize) -> Option<(usize, &str)> {
    let takes_value = |arg: &OsStr| {
        ["-C", "-Z", "--config", "--color", "--manifest-path", "--config-file", "-P", "--profile"]
            .iter()
            .any(|option| arg == *option)
    };
    (start..args.len())
        .filter(|at| *at == 0 || !takes_value(&args[at - 1]))
        .filter_map(|at| Some((at, args[at].to_str()?)))
        .find(|(_, word)| !word.starts_with(['-', '+']))
}

fn adapt_go(args: &mut Vec<OsString>) -> Reader {
    let Some((at, "test")) = subcommand(args, 0) else { return Reader::Nothing };
    let only_builds =
        args.iter().filter_map(|arg| arg.to_str()).any(|arg| arg == "^$" || arg.ends_with("-run=^$"));
    if only_builds || has(args, &["-c", "-n", "-list", "-fuzz", "-h", "-help", "--help"]) {
        return Reader::Nothing;
    }
    let flags: Vec<OsString> =
        env::var("GOFLAGS").unwrap_or_default().split(' ').map(Into::into).chain(args.clone()).collect();
    // `-C` has to come first. `-count` turns the cache of results off, and the command's own count follows it.
    let after_folder = match args.get(at + 1).and_then(|arg| arg.to_str()) {
        Some("-C") => args.len().min(at + 3),
        Some(arg) if arg.starts_with("-C=") => at + 2,
        _ => at + 1,
    };
    args.splice(after_folder..after_folder, ["-json".into(), "-count=1".into()]);
    Reader::Go {
        reader: Box::default(),
        runs_benchmarks: has(args, &["-bench", "--bench"]),
        wants_json: has(&flags, &["-json", "--json"]),
        verbose: has(&flags, &["-v", "--v", "-test.v"]),
    }
}

fn adapt_cargo(spec: &mut Spec) -> Reader {
    let args = &mut spec.args;
    let prints_json =
        has(args, &["--message-format"]) && args.iter().any(|arg| arg.to_string_lossy().contains("json"));
    if prints_json || has(args, &["--no-run", "--list", "-h", "--help"]) {
        return Reader::Nothing;
    }
    let (at, reader) = match subcommand(args, 0) {
        Some((at, "test" | "t")) => (at, Reader::Cargo(Box::default())),
        Some((at, "nextest")) => {
            let Some((at, "run" | "r")) = subcommand(args, at + 1) else { return Reader::Nothing };
            (at, Reader::Nextest { reader: Box::default(), shows_passes: has(args, &["--success-output"]) })
        }
        _ => return Reader::Nothing,
    };
    let format = args.iter().position(|arg| has(std::slice::from_ref(arg), &["--format"]));
    if format.is_some_and(|at| !args[at..].iter().take(2).any(|arg| arg.to_string_lossy().ends_with("terse")))
        && !has(args, &["pretty"])
    {
        return Reader::Nothing;
    }
    // The tests after a failure are part of the inventory too.
    if !has(args, &["--no-fail-fast", "--nff", "--fail-fast", "--ff", "--max-fail"]) {
        args.insert(at + 1, "--no-fail-fast".into());
    }
    // Quiet runs print dots in place of names.
    args.retain(|arg| arg != "-q" && arg != "--quiet");
    ["--format", "--status-level", "--success-output", "--failure-output"]
        .iter()
        .for_each(|option| remove(args, option));
    let shown = match reader {
        Reader::Nextest { .. } => &[
            ("NEXTEST_STATUS_LEVEL", "all"),
            ("NEXTEST_SUCCESS_OUTPUT", "immediate"),
            ("NEXTEST_FAILURE_OUTPUT", "immediate"),
        ][..],
        _ => &[("CARGO_TERM_QUIET", "false")],
    };
    spec.env.extend(shown.iter().map(|(name, value)| (name.into(), value.into())));
    reader
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapted(command: &str) -> Option<String> {
        let mut words = command.split(' ').map(OsString::from);
        let (program, mut spec) = (words.next()?, Spec { args: words.collect(), ..Spec::default() });
        let reader = if program == "go" { adapt_go(&mut spec.args) } else { adapt_cargo(&mut spec) };
        reader.runner().map(|_| spec.args.join(OsStr::new(" ")).to_string_lossy().into_owned())
    }

    #[test]
    fn test_runs_are_made_to_name_every_test() {
        for (command, expected) in [
            ("cargo +stable -q test -p a -- --format terse", "+stable test --no-fail-fast -p a --"),
            ("cargo nextest -P ci run --status-level=fail --max-fail 2", "nextest -P ci run --max-fail 2"),
            ("go test -C sub -count=3 ./...", "test -C sub -json -count=1 -count=3 ./..."),
        ] {
            assert_eq!(adapted(command).as_deref(), Some(expected));
        }
    }

    #[test]
    fn builds_and_listings_are_not_test_runs() {
        for command in [
            "cargo test --no-run",
            "cargo test -- --list",
            "cargo clippy --profile test",
            "cargo test --message-format json",
            "cargo nextest list",
            "go test -c",
            "go test -run=^$ -bench=. ./...",
            "go vet test",
        ] {
            assert_eq!(adapted(command), None, "{command}");
        }
    }
}
