use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use super::*;

fn all(files: &[(&str, &str)]) -> Vec<Proposal> {
    let paths: Vec<_> = files.iter().map(|(path, _)| path.to_string()).collect();
    let read =
        |wanted: &str| files.iter().find(|(path, _)| *path == wanted).map(|(_, text)| text.to_string());
    proposals(crate::toolchains::bundled(), &paths, &read)
}

fn shown(proposal: &Proposal) -> String {
    format!("{} | {}", proposal.setup().join("; "), proposal.checks().join("; "))
}

fn detected(files: &[(&str, &str)]) -> String {
    shown(&all(files)[0])
}

const CI: &str = ".github/workflows/ci.yml";
const VENV: &str = "python3 -m venv .venv";

/// A workflow with one job, each of whose steps runs one of these.
fn running(scripts: &[&str]) -> String {
    let steps: Vec<_> = scripts.iter().map(|script| serde_json::json!({"run": script})).collect();
    serde_json::json!({"on": "push", "jobs": {"test": {"steps": steps}}}).to_string()
}

#[test]
fn each_kind_of_project_gets_commands_for_a_clean_checkout() {
    let scripts = r#"{"scripts": {"build": "tsc", "test": "jest", "lint": "eslint"}, "devDependencies": {}}"#;
    let pyproject = "[project.optional-dependencies]\ntest = ['pytest']\n[tool.ruff]";
    let typed = "[dependency-groups]\ntests = ['pytest']\ntyping = ['mypy']\n[tool.mypy]\nfiles = ['src']";
    let cmake = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure";
    for (files, expected) in [
        (
            &[("package.json", scripts), ("package-lock.json", "")][..],
            "npm ci | npm run build; npm run lint; npm test",
        ),
        (
            &[
                ("package.json", "{}"),
                ("pnpm-workspace.yaml", ""),
                ("pnpm-lock.yaml", ""),
                ("a/package.json", scripts),
            ],
            "pnpm install --frozen-lockfile; pnpm -r run build | pnpm -r run lint; pnpm -r run test",
        ),
        (
            &[("pyproject.toml", pyproject)],
            "python3 -m venv .venv; .venv/bin/pip install --quiet -e '.[test]' pytest | python -m pytest",
        ),
        (&[("pyproject.toml", pyproject), ("uv.lock", "")], "uv sync --extra test | uv run python -m pytest"),
        (
            &[("pyproject.toml", typed), ("uv.lock", "")],
            "uv sync --group tests --group typing | uv run mypy; uv run python -m pytest",
        ),
        (
            &[("setup.py", ""), ("tests/settings.py", "INSTALLED_APPS = []")],
            "python3 -m venv .venv; .venv/bin/pip install --quiet -e . | python -m django test --settings=tests.settings",
        ),
        (&[("tests/test_a.py", "import unittest")], " | python3 -m unittest discover -s tests"),
        (
            &[("my api/go.mod", ""), ("docs/Cargo.toml", "")],
            " | cd 'my api' && go build ./...; cd 'my api' && go vet ./...; cd 'my api' && go test ./...",
        ),
        (
            &[("package.json", r#"{"packageManager": "yarn@4", "scripts": {"//": [], "test": "ava"}}"#)],
            " | yarn test",
        ),
        (&[("package.json", "{}"), ("bun.lock", ""), ("a.test.ts", "")], " | bun test"),
        (&[("pom.xml", ""), ("mvnw", "")], " | ./mvnw --batch-mode verify"),
        (
            &[("Cargo.toml", "[workspace]")],
            " | cargo build --workspace; cargo clippy --workspace --tests; cargo test --workspace",
        ),
        (
            &[("Gemfile", ""), ("Rakefile", ""), ("spec/a/b_spec.rb", "")],
            "bundle install | bundle exec rspec",
        ),
        (
            &[("composer.json", r#"{"require": {}}"#), ("phpunit.xml", "")],
            "composer install | vendor/bin/phpunit",
        ),
        (&[("test/a.bats", "")], " | bats test"),
        (&[("Makefile", "all:\ntest: all")], " | make test"),
        (&[("Makefile", "test:\n\t./demo"), ("CMakeLists.txt", "enable_testing()")], &format!(" | {cmake}")),
        (&[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)], " | "),
    ] {
        assert_eq!(detected(files), expected);
    }
}

#[test]
fn task_runners_come_before_a_guess() {
    let taskfile =
        "tasks:\n  unit: go test ./...\n  test:\n    deps: [unit]\n  lint:\n    cmds: [{cmd: go vet}]";
    let rakefile =
        "RSpec::Core::RakeTask.new(:unit)\ntask test: %i[unit]\ntask :lint do\n  sh 'rubocop -A'\nend";
    let composer = r#"{"scripts": {"unit": "@php vendor/bin/phpunit", "test": ["@unit"]}}"#;
    for (files, expected) in [
        (
            &[("go.mod", ""), ("Makefile", "GO = go\ntest:\n\t$(GO) test\nlint:\n\tgofmt -w .")][..],
            " | make test",
        ),
        (
            &[("Cargo.toml", ""), ("justfile", "test:\n  cargo test\ncheck:\n  cargo clippy")],
            " | just check; just test",
        ),
        (&[("go.mod", ""), ("Taskfile.yml", taskfile)], " | task lint; task test"),
        (
            &[("Gemfile", ""), ("Rakefile", rakefile), (".rspec", "")],
            "bundle install | bundle exec rake test",
        ),
        (&[("composer.json", composer)], " | composer test"),
    ] {
        assert_eq!(detected(files), expected);
    }
}

const WORKFLOW: &str = r#"
on: {pull_request: , push: {branches: [main]}}
env: {FORCE_COLOR: 1, MODE: strict mode}
defaults: {run: {working-directory: web}}
jobs:
  windows: {runs-on: windows-latest, steps: [{run: npm run test:windows}]}
  coverage: {steps: [{run: npx jest --coverage src}]}
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [macos-latest, ubuntu-latest]
        node: [nightly, 22, 20]
        shard: [1, 2]
        include: [{node: 20, lints: true}]
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get install -y libvips
      - run: npm install jest@20
        if: matrix.node != 22
      - run: |
          npm ci # the lockfile
          if [ -n "$SLOW" ]; then
            npx jest slow
          fi
          npx jest \
            --shard=${{ matrix.shard }}/2
          npx jest flaky || true
          npx jest --seed ${{ github.run_id }}
      - {run: npx eslint ., if: "${{ matrix.lints && !cancelled() }}", env: {MODE: lax}, working-directory: .}
      - {run: npx tsc, continue-on-error: true}
"#;

#[test]
fn a_workflow_gives_its_linux_steps_with_their_matrix_folder_and_variables() {
    let proposal = &all(&[(CI, WORKFLOW)])[0];
    let test = |shard| format!("cd web && MODE='strict mode' npx jest --shard={shard}/2");
    assert_eq!(proposal.checks(), ["MODE=lax npx eslint .".to_owned(), test(1), test(2)]);
    assert_eq!(proposal.steps[1].setup, ["cd web && MODE='strict mode' npm ci"]);
    assert!(proposal.steps[3].left_out.as_ref().unwrap().contains("`coverage`"));
}

#[test]
fn a_check_gets_the_installs_and_builds_that_it_needs() {
    let package = [
        ("package.json", r#"{"scripts": {"build": "tsc", "test": "ava"}, "dependencies": {}}"#),
        ("yarn.lock", ""),
    ];
    for (scripts, expected) in [
        (&["pip install -r dev.txt", "pytest -q"][..], format!("{VENV}; pip install -r dev.txt | pytest -q")),
        (
            &["yarn", "yarn build", "yarn test"],
            "yarn install --frozen-lockfile | yarn build && yarn test".into(),
        ),
        (&["cargo build", "cargo test --version", "cargo test"], " | cargo build; cargo test".into()),
        (
            &["mkdir out && cd out\ncmake ..", "ctest --test-dir out"],
            " | mkdir out && (cd out && cmake ..) && ctest --test-dir out".into(),
        ),
    ] {
        let workflow = running(scripts);
        assert_eq!(detected(&[(CI, &workflow), package[0], package[1]]), expected);
    }
}

#[test]
fn what_cannot_be_copied_from_a_job_is_made_up_for_by_a_guess() {
    let optional =
        running(&["pip install pytest\nif [ -f x ]; then pip install -r requirements.txt; fi", "pytest"]);
    assert_eq!(
        detected(&[(CI, &optional), ("requirements.txt", "")]),
        format!(
            "{VENV}; .venv/bin/pip install --quiet -r requirements.txt pytest; pip install pytest | pytest"
        )
    );
    let configured = running(&["cmake -B out $OPTIONS\nmake -C out test"]);
    assert!(detected(&[(CI, &configured), ("CMakeLists.txt", "add_test()")]).contains("ctest"));
}

#[test]
fn nothing_is_taken_that_rewrites_uses_secrets_deploys_or_publishes() {
    let package = r#"{"scripts": {"lint": "eslint --fix .", "test": "jest", "posttest": "npm publish",
        "test:live": "jest --key $API_TOKEN"}}"#;
    let files = [
        ("package.json", package),
        ("Makefile", "test: ship\n\tpytest\nship:\n\t./x.sh"),
        ("x.sh", "git push"),
    ];
    for script in [
        "npm run lint",
        "npm test",
        "npm run test:live",
        "make test",
        "black .",
        "cargo fmt --all",
        "npx jest -u",
        "mvn -B verify deploy",
        "pytest --key ${{ secrets.KEY }}",
        "pytest | ./unknown",
        "./deploy.sh test",
        "flake8 --exit-zero",
    ] {
        let workflow = running(&[script]);
        let found: Vec<_> = all(&[&files[..], &[(CI, &workflow)]].concat()).iter().map(shown).collect();
        assert_eq!(found, [" | "], "{script}");
    }
    for workflow in [
        "on: push\njobs: {a: {steps: [{run: pytest, env: {KEY: '${{ secrets.KEY }}'}}]}}",
        "on: push\njobs: {a: {environment: live, steps: [{run: pytest}]}}",
        "on: {push: {tags: [v*]}}\njobs: {a: {steps: [{run: pytest}]}}",
    ] {
        assert_eq!(detected(&[(CI, workflow)]), " | ", "{workflow}");
    }
    assert_eq!(detected(&[(CI, &running(&["black --check ."]))]), " | black --check .");
}

const GITLAB: &str = "
variables: {TESTS: tests/unit, PIP_CACHE_DIR: $CI_PROJECT_DIR/.cache}
.python: &python
  before_script: [pip install -e .]
.shared: {script: [cd api]}
lint: {<<: *python, script: ruff check .}
unit:
  extends: .python
  script:
    - !reference [.shared, script]
    - pytest $TESTS
nightly: {script: pytest slow, when: manual}
ship: {stage: deploy, script: pytest smoke}
";

#[test]
fn gitlab_jobs_are_read_with_what_they_extend() {
    let env = "TESTS=tests/unit";
    assert_eq!(
        detected(&[(".gitlab-ci.yml", GITLAB)]),
        format!("{VENV}; {env} pip install -e . | {env} ruff check .; cd api && {env} pytest tests/unit")
    );
}

const TOX: &str = "[tox]\nenvlist =\n  style, format, docs\n  py{311,312}-dj{5,6}\n[testenv]\ncommands =\n  \
    {envpython} -m django test {posargs}\n  docs: sphinx-build\n[testenv:style]\ncommands = flake8\n\
    [testenv:format]\ncommands = black .\n[testenv:docs]\ncommands = sphinx-build";

#[test]
fn tox_runs_one_environment_with_this_machines_python() {
    let setup = "tox -e style --notest; tox -e py-dj5 --notest";
    assert_eq!(
        detected(&[("tox.ini", TOX)]),
        format!("{VENV}; python -m pip install --quiet tox; {setup} | tox -e style; tox -e py-dj5")
    );
    let native = "[tool.tox.env_run_base]\ncommands = [['pytest', {replace = 'posargs'}]]";
    let workflow = running(&["uv sync", "uv run --locked tox run -e py3.9"]);
    assert_eq!(
        detected(&[(CI, &workflow), ("pyproject.toml", native)]),
        "uv sync; uv run --locked tox -e py --notest | uv run --locked tox -e py"
    );
    assert_eq!(detected(&[("tox.ini", "[flake8]\nmax-line-length = 99")]), " | ");
}

#[test]
fn only_the_hooks_that_lint_are_taken_from_pre_commit() {
    let config = "repos:\n- hooks:\n  - id: flake8\n  - id: black\n  - {id: ruff, args: [--fix]}\n  - id: mypy\n  \
        - id: trailing-whitespace\n  - {id: sh, entry: shellcheck, stages: [manual]}";
    let workflow = running(&["mypy", "pre-commit run --all-files", "pytest"]);
    assert_eq!(
        detected(&[(".pre-commit-config.yaml", config), (CI, &workflow)]),
        " | mypy; pre-commit run flake8 --all-files; pytest"
    );
}

#[test]
fn other_sources_follow_in_case_the_first_cannot_start() {
    let files = [(CI, &running(&["bundle exec rspec -w"])[..]), ("Gemfile", ""), ("spec/a_spec.rb", "")];
    assert_eq!(
        all(&files).iter().map(shown).collect::<Vec<_>>(),
        ["bundle install | bundle exec rspec -w", "bundle install | bundle exec rspec", " | rspec"]
    );
    let broken = &all(&[(CI, "jobs: [\n"), ("go.mod", "")])[0];
    assert!(broken.has_tests() && broken.notes[0].contains("ci.yml is not used"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_files_give_commands_of_one_line(at: Index, length in 0..12_usize, put in r#"[{}\[\]()$'"é:,!&|\n -]{0,4}"#) {
        for (path, text) in [(CI, WORKFLOW), (".gitlab-ci.yml", GITLAB), ("tox.ini", TOX)] {
            let start = at.index(text.len());
            let damaged = format!("{}{put}{}", &text[..start], &text[(start + length).min(text.len())..]);
            for proposal in all(&[(path, &damaged)]) {
                prop_assert!(!shown(&proposal).contains('\n'));
            }
        }
    }
}
