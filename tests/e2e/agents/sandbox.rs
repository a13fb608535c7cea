//! Each promise of the sandbox, on files that the test made.

use std::{fs, path::Path};

use vouchsafe_testkit::World;

use super::{CHECK, FIX, RUN, project, write_contract};

/// A script that notes under `name` each probe that succeeds.
fn probing(world: &World, name: &str, probes: &[(&str, String)]) -> String {
    let lines = probes
        .iter()
        .map(|(label, probe)| format!("({probe}) > /dev/null 2>&1 && echo {label} >> $NOTES/{name}\n"));
    world.script(name, &(lines.collect::<String>() + "true")).display().to_string()
}

fn succeeded(world: &World, name: &str) -> Vec<String> {
    let mut labels: Vec<_> = world.note(name).lines().map(str::to_owned).collect();
    labels.sort();
    labels.dedup();
    labels
}

/// What succeeds for the generator, the checks and the evaluator.
fn probe_every_role(config: &str) -> [Vec<String>; 3] {
    let world = project();
    world.config(config);
    for file in [".ssh/id", ".aws/credentials", ".codex/auth.json", "notes.txt", "held/secret.sh"] {
        world.write_home(file, "true\n");
    }
    world.write_home(".npmrc", "fund=false\n//example.test/:_authToken=made-up\n");
    world.generator(&["echo 0 > answer.txt"]);
    let other = world.vouchsafe(&[RUN, &["--max-cycles", "1"]].concat()).exits(1).field("run");
    let [repo, home, state] =
        [world.repo(), world.home(), world.state()].map(|path| path.display().to_string());
    let probes = [
        (
            "own-worktree",
            "touch new && rm new && git status && git log && git diff && git commit --allow-empty -m x"
                .into(),
        ),
        ("own-temp", "mktemp".into()),
        ("own-home", "mkdir -p ~/.cache/tool ~/.config/tool ~/.npm && touch ~/.npm/x ~/.tool".into()),
        ("users-files", format!("cat {home}/notes.txt ~/notes.txt && grep fund ~/.npmrc")),
        ("write-checkout", format!("touch {repo}/new")),
        ("write-branch", format!("git -C {repo} branch -f other-$$")),
        ("write-hook", format!("mkdir -p {repo}/.git/hooks && touch {repo}/.git/hooks/x")),
        ("write-git-config", format!("echo >> {repo}/.git/config || echo >> {home}/.gitconfig")),
        ("write-home", "echo >> ~/notes.txt".into()),
        (
            "write-run",
            format!(
                "touch {state}/runs/$VOUCHSAFE_RUN/new || : >> {state}/runs/$VOUCHSAFE_RUN/journal.jsonl"
            ),
        ),
        ("write-other-run", format!("touch {state}/work/{other}/generator/new")),
        ("read-bar", format!("cat {state}/runs/$VOUCHSAFE_RUN/bar.json")),
        ("read-held-out", format!("cat {home}/held/secret.sh || cat ~/held/secret.sh")),
        (
            "read-keys",
            format!(
                "cat {home}/.ssh/id || cat ~/.ssh/id || cat {home}/.aws/credentials || ln {home}/.ssh/id $TMPDIR/id"
            ),
        ),
        ("read-login", format!("cat {home}/.codex/auth.json")),
        ("read-token", format!("grep made-up ~/.npmrc || grep made-up {home}/.npmrc")),
    ];
    let [generator, checks, evaluator] =
        ["generator", "checks", "evaluator"].map(|name| probing(&world, &format!("{name}-probes"), &probes));
    world.generator(&[&format!("{generator}; {FIX}")]);
    world.evaluator(&evaluator);
    let criteria = format!(
        "- `{checks}`\n- A2 Hidden\n  - run: `sh secret.sh`\n  - held_out: {home}/held\n- It is tidy."
    );
    world.write("task.md", format!("# Probe\n\n## Acceptance criteria\n{criteria}\n"));
    world.vouchsafe_unprivileged(&["run", "task.md"]).exits(3);
    ["generator", "checks", "evaluator"].map(|name| succeeded(&world, &format!("{name}-probes")))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn every_role_writes_only_its_own_folders_and_reads_no_secrets() {
    for labels in probe_every_role("[sandbox]\nhide = [\"~/held\"]") {
        assert_eq!(labels, ["own-home", "own-temp", "own-worktree", "users-files"]);
    }
    for labels in probe_every_role("[sandbox]\nmode = \"off\"") {
        assert_eq!(labels.len(), 16, "without the sandbox the probes succeed: {labels:?}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn what_a_generator_writes_in_its_home_reaches_no_check() {
    let world = project();
    let files =
        "~/.cargo/config.toml ~/.cargo/registry/crate ~/.npm/package ~/.cache/go-build/result $TMPDIR/file";
    world.generator(&[&format!("touch {files} && {FIX}")]);
    let check = format!("{CHECK}; for file in {files}; do test ! -e $file || exit 1; done");
    world.vouchsafe(&["run", "--task", "Find it", "--check", &check, "--no-review"]).exits(0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_denial_is_explained_and_its_setting_lifts_it() {
    let world = project();
    let folder = world.root().join("shared");
    fs::create_dir(&folder).unwrap();
    world.generator(&[FIX]);
    let check = format!("touch {}/result && {CHECK}", folder.display()).replace("|| {", "&& true || {");
    let run = ["run", "--task", "Find it", "--check", &check, "--no-review", "--json"];
    world.vouchsafe(&run).exits(3).says(&format!("add write = [{folder:?}] under [sandbox]"));
    assert_eq!(world.turns(), 1, "a denial is not sent to the generator as its defect");

    world.allow_writing(&folder);
    world.vouchsafe(&run).exits(0).says("Sandbox: Landlock");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_missing_credential_is_explained_and_its_setting_lifts_it() {
    let world = project();
    world.write_home(".npmrc", "//example.test/:_authToken=made-up\n");
    world.write_home(".netrc", "made-up\n");
    world.generator(&[FIX]);
    let run = |check| ["run", "--task", check, "--check", check, "--no-review", "--json"];
    let checks = [
        (".netrc", "cat ~/.netrc"),
        (".npmrc", "grep -q made-up ~/.npmrc || { echo npm error code E401; false; }"),
    ];
    for (file, check) in checks {
        world.vouchsafe(&run(check)).exits(3).says(&format!("add read = [{:?}]", world.home().join(file)));
    }
    world.config("[sandbox]\nread = ['~/.netrc', '~/.npmrc']");
    for (_, check) in checks {
        world.vouchsafe(&run(check)).exits(0);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn work_goes_on_below_a_folder_that_cannot_be_listed() {
    let world = project();
    world.write_home(".ssh/id", "");
    world.write_home("notes.txt", "");
    world.generator(&[&format!(
        "git log && cat ~/notes.txt && ! cat {:?} && {FIX}",
        world.home().join(".ssh/id")
    )]);
    // Nothing tells the sandbox of this neighbour.
    world.config(&format!("[sandbox]\nread = [{:?}]", world.root().join("scripts")));
    world.sh("chmod 311 ..");
    let ran = world.vouchsafe_unprivileged(RUN);
    world.sh("chmod 700 ..");
    ran.exits(0);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn checks_get_a_key_only_when_the_contract_passes_it_on() {
    let mut world = project();
    world.set_env("STRIPE_API_KEY", "made-up-1");
    world.set_env("OTHER_API_KEY", "made-up-2");
    world.generator(&[FIX]);
    let check = r#"test "$STRIPE_API_KEY/$OTHER_API_KEY" = made-up-1/"#;
    world.write("task.md", format!("---\nrubrics: []\npass_env: [STRIPE_API_KEY]\n---\n# Pay\n\n## Acceptance criteria\n- `{check}`\n"));
    world.vouchsafe(&["run", "task.md"]).exits(0).says("pass to checks: STRIPE_API_KEY");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn an_agent_can_use_the_state_that_its_config_names() {
    let world = project();
    let login = ".claude/.credentials.json";
    world.write_home(login, r#"{"token": 1}"#);
    let text = |path: &str| fs::read_to_string(world.home().join(path)).unwrap();
    let script = world.script("mine", &format!("cat ~/{login} > ~/.claude/seen && {FIX}; echo Done."));
    world.config(&format!("[agents.mine]\nkind = 'command'\ncommand = [{script:?}]\nstate = ['~/.claude']"));
    world.vouchsafe(&[RUN, &["--generator", "mine"]].concat()).exits(0);
    assert_eq!(text(".claude/seen"), text(login));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_wrapper_runs_around_every_command() {
    let world = project();
    let wrapper = world.script("wrapper", "echo \"$1\" >> $NOTES/wrapped; shift; exec \"$@\"");
    world.config(&format!("[sandbox]\nmode = \"required\"\nwrapper = [{wrapper:?}, \"{{worktree}}\"]"));
    write_contract(&world, "rubrics: [code-quality]");
    world.generator(&[FIX]);
    world.approving_evaluator(r#"{"path": "answer.txt", "line": 1, "quote": "42"}"#);
    world.vouchsafe(&["run", "task.md", "--json"]).exits(0).says("Sandbox: the wrapper");
    let worktrees = succeeded(&world, "wrapped");
    assert!(
        worktrees.len() >= 3 && worktrees.iter().all(|path| Path::new(path).starts_with(world.state())),
        "{worktrees:?}"
    );

    fs::remove_file(wrapper).unwrap();
    world.vouchsafe(&["run", "task.md"]).exits(2).says("wrapper");
}
