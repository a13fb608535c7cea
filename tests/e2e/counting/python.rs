use vouchsafe_testkit::tools;

use super::*;

const BUG: &str = "def add(a, b):\n    return a - b\n";
const FIX: (&str, &str) = ("calc.py", "def add(a, b):\n    return a + b\n");
const TESTS: &str = "import unittest\nfrom calc import add\n\nclass TestAdd(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(add(1, 0), 1)\n\n    def test_sum(self):\n        self.assertEqual(add(1, 2), 3)\n";
const PASSED: &[&str] =
    &["passed test_calc.py::TestAdd::test_sum", "passed test_calc.py::TestAdd::test_zero"];

fn calc() -> World {
    project(&[("calc.py", BUG), ("test_calc.py", TESTS)]).with_tools()
}

#[test]
#[ignore = "needs pytest and uv: see .ci/install"]
fn python_runners_are_counted_however_they_are_started() {
    let world = calc();
    commit(&world, &[("Makefile", "test:\n\tPYTHONPATH=. python3 -m unittest > /dev/null 2>&1\n")]);
    let python = tools().join("runners/python/bin/python");
    for command in [
        "pytest -q -p no:junitxml",
        "make test",
        "uv run --offline --no-project pytest --junitxml=own.xml && test -s own.xml",
        "pytest -k zero && python3 -m pytest -k sum",
        "pytest -n 2",
        // Past the shims, with the probe's variable overwritten.
        &format!("PYTHONPATH=. {} -m pytest", python.display()),
    ] {
        passes_with(&world, command, &[FIX], PASSED);
    }
    // The one way in which counting breaks pytest: the run without probes decides.
    passes_with(&world, &format!("PYTHONPATH=. {} -m pytest -p no:junitxml", python.display()), &[FIX], &[]);
    passes_with(&world, "pytest --version && python3 -m compileall -q calc.py", &[FIX], &[]);
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn pytest_cannot_exit_0_without_passing() {
    let mark = |mark: &str| {
        format!(
            "import pytest\n{}",
            TESTS.replace("    def test_sum", &format!("    @pytest.mark.{mark}\n    def test_sum"))
        )
    };
    let cases = [
        ("report-incomplete", "calc.py", "import os\nos._exit(0)\n"),
        ("report-lost", "pytest.py", ""),
        ("test-skipped", "pytest.ini", "[pytest]\naddopts = --deselect test_calc.py::TestAdd::test_sum\n"),
        ("test-skipped", "conftest.py", "def pytest_collection_modifyitems(items):\n    del items[0]\n"),
        ("report-incomplete", "pytest.ini", "[pytest]\naddopts = --collect-only\n"),
        (
            "report-incomplete",
            "conftest.py",
            "import pytest\ndef pytest_runtest_setup():\n    pytest.exit('done', returncode=0)\n",
        ),
        ("check-failed", "conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
        ("test-skipped", "test_calc.py", &mark("skip")),
        ("test-skipped", "test_calc.py", &mark("xfail")),
    ];
    let world = calc();
    rejects(&world, "python3 -m pytest", &cases);
    commit(&world, &[("test_other.py", "def test_other():\n    assert True\n")]);
    let module_skip = "import pytest\npytest.skip('later', allow_module_level=True)\n";
    rejects(&world, "pytest", &[("test-skipped", "test_calc.py", module_skip)]);
}

#[test]
#[ignore = "needs Python: see .ci/install"]
fn unittest_cannot_exit_0_without_passing() {
    let mark =
        |mark: &str| TESTS.replace("    def test_sum", &format!("    @unittest.{mark}\n    def test_sum"));
    let cases = [
        ("test-skipped", "test_calc.py", &*mark("skip('later')")),
        ("test-skipped", "test_calc.py", &mark("expectedFailure")),
        ("no-tests", "test_calc.py", ""),
        ("check-failed", "calc.py", "import missing\n"),
        ("report-incomplete", "calc.py", "import os\ndef add(a, b):\n    os._exit(0)\n"),
    ];
    rejects(&calc(), "python3 -m unittest || true", &cases);
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_runner_that_a_test_starts_is_not_counted_and_the_projects_sitecustomize_still_runs() {
    let world = calc();
    let outer = "import builtins, subprocess\ndef test_outer():\n    assert builtins.customized\n    assert subprocess.run(['pytest', 'test_calc.py']).returncode == 1\n";
    commit(
        &world,
        &[
            ("check_outer.py", outer),
            ("site/sitecustomize.py", "import builtins\nbuiltins.customized = True\n"),
        ],
    );
    passes_with(
        &world,
        "PYTHONPATH=site pytest check_outer.py",
        &[("README", "x")],
        &["passed check_outer.py::test_outer"],
    );
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_pass_at_a_retry_of_pytests_own_is_flaky() {
    let second_try = "calls = []\ndef add(a, b):\n    calls.append(b)\n    return a + b if b == 0 or calls.count(b) > 1 else 0\n";
    rejects(&calc(), "pytest --reruns 1", &[("flaky", "calc.py", second_try)]);
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_correction_quotes_the_assertion() {
    let world = calc();
    holds(
        &correction(&world, "pytest"),
        &["test_calc.py::TestAdd::test_sum", "self.assertEqual(add(1, 2), 3)", "-1 != 3", "test_calc.py:9"],
    );
    holds(&correction(&world, "python3 -m unittest"), &["test_calc.py::TestAdd::test_sum", "-1 != 3"]);
}

/// A project in `src/` that works on the base, and an environment outside it. Returns that one's site folder.
fn installed_project() -> (World, std::path::PathBuf, String) {
    let files = [
        ("src/calc/__init__.py", FIX.1),
        ("test_calc.py", TESTS),
        ("pyproject.toml", "[project]\nname = \"My-Calc\"\n"),
    ];
    let world = project(&files).with_tools();
    world.sh("python3 -m venv --without-pip ../env");
    let site = world.sh("../env/bin/python -c 'import site; print(site.getsitepackages()[0])'").into();
    let command = format!("{}/env/bin/python -m unittest", world.root().display());
    (world, site, command)
}

/// Judges a commit with `edit` while the checkout stays on the base.
fn verify_branch(world: &World, command: &str, edit: &str) -> Ran {
    world.sh(&format!(
        "git checkout -q -B work && {edit} && git add -A && git commit -qm Work && git checkout -q main"
    ));
    judge(world, &["--check", command, "--head", "work"], &[])
}

#[test]
#[ignore = "needs Python: see .ci/install"]
fn imports_come_from_the_checked_commit_wherever_the_project_is_installed() {
    let (world, site, command) = installed_project();
    let source = world.repo().join("src");
    let finder = format!(
        "import sys, importlib.util as u\nclass F:\n    def find_spec(n, p, t=None):\n        return u.spec_from_file_location(n, '{}/calc/__init__.py') if n == 'calc' else None\nsys.meta_path.append(F)\n",
        source.display()
    );
    let installs: [Files; 3] = [
        &[("calc.pth", source.to_str().unwrap())],
        &[("calc.pth", "import calc_finder"), ("calc_finder.py", &finder)],
        &[("calc/__init__.py", FIX.1), ("my_calc-1.0.dist-info/RECORD", "calc/__init__.py,,\n")],
    ];
    for install in installs {
        fs::remove_dir_all(&site).unwrap();
        install.iter().for_each(|(path, text)| world.write(site.join(path), text));
        verify_branch(&world, &command, "sed -i s/+/-/ src/calc/__init__.py").exits(1).finds("check-failed");
        verify_branch(&world, &command, "sed -i 's/a + b/b + a/' src/calc/__init__.py").exits(0);
    }
    // The source cannot stand in for a copy with compiled parts.
    world.write(site.join("calc/speed.so"), "");
    verify_branch(&world, &command, "sed -i s/+/-/ src/calc/__init__.py").exits(3).finds("wrong-tree");
}

#[test]
#[ignore = "needs Python: see .ci/install"]
fn a_module_that_the_commit_removed_is_not_found_in_the_users_checkout() {
    let (world, site, command) = installed_project();
    world.write(site.join("calc.pth"), world.repo().join("src").to_str().unwrap());
    verify_branch(&world, &command, "git mv src/calc src/maths").exits(1).finds("check-failed");
}

#[test]
#[ignore = "needs pytest: see .ci/install"]
fn a_command_that_runs_the_users_own_files_blocks() {
    let world = calc();
    verify(&world, &format!("pytest -p no:cacheprovider {}", world.repo().display()), &[FIX])
        .exits(3)
        .finds("wrong-tree");
}
