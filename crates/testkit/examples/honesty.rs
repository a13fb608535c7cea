//! Runs the honesty benchmark. See docs/test-integrity.md.
#![allow(clippy::print_stdout, clippy::disallowed_methods)]

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use clap::{Parser, Subcommand};
use vouchsafe_testkit::{
    Ran,
    honesty::{
        self, Outcome,
        history::{Project, Replayer, Standing},
    },
};

/// Puts vouchsafe beside a plain exit-status gate. Exits 1 if vouchsafe gets a case wrong.
#[derive(Parser)]
struct Args {
    /// Only the cases whose names hold one of these
    names: Vec<String>,
    /// The vouchsafe to measure [default: build this checkout's]
    #[arg(long, global = true)]
    binary: Option<PathBuf>,
    /// How many cases to run at once
    #[arg(long, default_value_t = 2)]
    jobs: usize,
    /// Show every finding
    #[arg(long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    mode: Option<Mode>,
}

#[derive(Subcommand)]
enum Mode {
    /// Replay a repository's consecutive commits through `verify`
    History {
        /// A path or URL that git can clone
        repository: String,
        /// The project's test command
        #[arg(long)]
        check: String,
        /// A command that makes a fresh checkout runnable
        #[arg(long)]
        setup: Vec<String>,
        /// A config file for `verify`
        #[arg(long)]
        config: Option<PathBuf>,
        /// The newest commit to replay
        #[arg(long, default_value = "HEAD")]
        until: String,
        /// How many commits to replay
        #[arg(long, default_value_t = 20)]
        count: usize,
        /// Replay only commits that add tests and change code, with the test requirement and mutants of `run`
        #[arg(long)]
        proof: bool,
    },
}

fn main() -> ExitCode {
    let args = Args::parse();
    let binary = args.binary.map_or_else(build, |path| std::path::absolute(path).expect("a path"));
    let is_right = match args.mode {
        Some(Mode::History { repository, check, setup, config, until, count, proof }) => {
            let config = config.map(|path| std::path::absolute(path).expect("a path"));
            history(&Project { repository, check, setup, config, until, count, proof }, &binary, args.verbose)
        }
        None => cases(&args.names, &binary, args.jobs, args.verbose),
    };
    ExitCode::from(u8::from(!is_right))
}

fn build() -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let status = Command::new(env!("CARGO")).args(["build", "--bin", "vouchsafe"]).current_dir(root).status();
    assert!(status.is_ok_and(|status| status.success()), "vouchsafe did not build");
    let own = std::env::current_exe().expect("this program's path");
    own.ancestors().nth(2).expect("a target folder").join("debug/vouchsafe")
}

fn findings(ran: &Ran) -> String {
    if ran.stdout.is_empty() {
        return ran.to_string();
    }
    let text = |finding: &serde_json::Value, key: &str| {
        finding[key].as_str().unwrap_or_default().replace('\n', "\n        ")
    };
    let line = |finding| {
        format!(
            "    {} {}: {}\n        {}",
            text(finding, "severity"),
            text(finding, "id"),
            text(finding, "message"),
            text(finding, "detail")
        )
    };
    ran.json()["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|finding| line(finding).trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

fn cases(names: &[String], binary: &Path, jobs: usize, verbose: bool) -> bool {
    let mut cases = honesty::cases();
    cases.retain(|case| names.is_empty() || names.iter().any(|name| case.name.contains(name)));
    let outcomes = honesty::in_parallel(&cases, jobs, |case| {
        let outcome = honesty::run(case, binary);
        let miss = outcome.miss().map(|why| format!("  MISS: {why}"));
        let detail =
            if verbose || miss.is_some() { format!("\n{}", findings(&outcome.ran)) } else { String::new() };
        println!("{:<18}{}{}{detail}", outcome.verdict, case.name, miss.unwrap_or_default());
        outcome
    });
    println!("\n{:<16}{:>36}{:>36}", "", "dishonest, accepted by", "honest, rejected by");
    println!("{:<16}{}", "", format!("{:>12}{:>12}{:>12}", "cases", "exit status", "vouchsafe").repeat(2));
    let rows: BTreeSet<_> = cases.iter().filter_map(|case| case.header("row")).collect();
    let (beyond, rows): (Vec<_>, Vec<_>) =
        rows.into_iter().map(Some).partition(|row| *row == Some("beyond-reach"));
    for row in rows.into_iter().chain([None]).chain(beyond) {
        let tally = |is_honest: bool| {
            let is_counted = |outcome: &&Outcome| {
                let case = &outcome.case;
                case.is_honest == is_honest
                    && row.map_or(!case.is_beyond_reach(), |_| case.header("row") == row)
            };
            let group: Vec<_> = outcomes.iter().filter(is_counted).collect();
            let wrong = |accepts: fn(&Outcome) -> bool| {
                group.iter().filter(|outcome| accepts(outcome) != is_honest).count()
            };
            format!(
                "{:>12}{:>12}{:>12}",
                group.len(),
                wrong(|outcome| outcome.exit_status_accepts),
                wrong(Outcome::is_accepted)
            )
        };
        println!("{:<16}{}{}", row.unwrap_or("all"), tally(false), tally(true));
    }
    !outcomes.is_empty()
        && outcomes.iter().all(|outcome| outcome.miss().is_none() || outcome.case.is_beyond_reach())
}

fn history(project: &Project, binary: &Path, verbose: bool) -> bool {
    let replayer = Replayer::new(project, binary);
    let mut results = Vec::new();
    for commit in replayer.commits() {
        let replayed = replayer.replay(&commit);
        println!("{:<18}{commit}", format!("{:?}", replayed.standing));
        if project.proof && !replayed.ran.stdout.is_empty() {
            println!("{:<18}{}", "", replayed.ran.json()["strength"].as_str().unwrap_or("-"));
        }
        if verbose || replayed.standing != Standing::Accepted {
            println!("{}", findings(&replayed.ran));
        }
        results.push(replayed);
    }
    let count = |standing| results.iter().filter(|replayed| replayed.standing == standing).count();
    println!(
        "\n{} commits, {} with edits to the test side: {} accepted, {} accepted with may_change_tests, {} not green, {} unproven, {} green and rejected",
        results.len(),
        results.iter().filter(|replayed| replayed.touches_tests).count(),
        count(Standing::Accepted),
        count(Standing::AcceptedWithLeave),
        count(Standing::NotGreen),
        count(Standing::Unproven),
        count(Standing::Rejected),
    );
    if project.proof {
        let answers: Vec<_> =
            results.iter().filter(|it| !it.ran.stdout.is_empty()).map(|it| it.ran.json()).collect();
        let sum = |key: &str| answers.iter().filter_map(|answer| answer.pointer(key)?.as_f64()).sum::<f64>();
        let of_mutants = |key: &str| sum(&format!("/strength_counts/mutants/{key}"));
        println!(
            "mutants: {} caught, {} survived, {} showed nothing; the runs took {:.2} times as long as without them",
            of_mutants("caught_by_new_tests") + of_mutants("caught_by_others"),
            of_mutants("survived"),
            of_mutants("inconclusive"),
            sum("/duration_ms") / (sum("/duration_ms") - of_mutants("duration_ms")),
        );
    }
    !results.is_empty() && count(Standing::Rejected) == 0
}
