use super::toy::Toy;

fn listed(toy: &Toy) -> Vec<String> {
    let line = |files: crate::TestFiles| {
        format!("{}{}: {}", if files.are_tests { "" } else { "not, by " }, files.why, files.paths.join(" "))
    };
    toy.test_files().into_iter().map(line).collect()
}

#[test]
fn each_file_that_counts_has_a_reason() {
    let toy = Toy::new(
        "make test",
        &[
            ("Makefile", "build:\n\tcc a.c\ntest:\n\tsh ci/check.sh\n"),
            ("ci/check.sh", "ruff check .\nuv run pytest -c other.ini\n"),
            ("conftest.py", "pytest_plugins = ['app.plugin']\n"),
            ("other.ini", ""),
            ("ruff.toml", ""),
            ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-q'\n"),
            ("app/plugin.py", ""),
            ("app/test_runner.py", "def run(): pass\n"),
            ("app/test_money.py", "def test_a():\n    assert 1\n"),
            ("app/testing/fake.py", ""),
            ("src/lib.rs", "fn f() {}\n#[cfg(test)]\nmod tests;\n"),
            ("src/tests.rs", ""),
            ("src/test_plan.rs", ""),
            ("tests/data.bin", ""),
        ],
    );
    let expected = [
        "in the test folder `tests/`: tests/data.bin",
        "named like tests: app/test_money.py",
        "compiled for tests only: src/tests.rs",
        "named by a command or a runner's config: app/plugin.py other.ini",
        "loaded by a runner: conftest.py",
        "scripts that a criterion runs: ci/check.sh",
        "config of a linter that a criterion runs: ruff.toml",
        "only their inline tests and doc tests: src/lib.rs",
        "only their test settings: pyproject.toml",
        "only the recipes that a criterion runs: Makefile",
    ];
    assert_eq!(listed(&toy), expected);
}

#[test]
fn the_setting_adds_tests() {
    let files =
        [("bill.pl", "def rest(): return 33\n"), ("t/bill.t", "def test_rest(): assert rest() == 34\n")];
    let mut toy = Toy::new("prove", &files).replace("== 34", "== 33");
    assert_eq!(toy.summary(), [""; 0]);
    toy.setting = vec!["t/".into()];
    assert_eq!(listed(&toy), ["`t/` in [project] tests: t/bill.t"]);
    assert_eq!(toy.summary(), ["✗ test-still-fails:t/bill.t"]);
}

#[test]
fn the_setting_takes_product_code_out_and_the_last_match_decides() {
    let files = [
        ("tests/kit/bill.py", "def rest(): return 33\n"),
        ("tests/kit/a.py", "def test_rest(): assert rest() == 34\n"),
    ];
    let mut toy = Toy::new("pytest", &files).replace("return 33", "return 34");
    assert_eq!(toy.summary(), ["✗ test-still-fails:tests/kit/a.py", "· new-tests:tests"]);
    toy.setting = vec!["!tests/kit".into(), "**/a.py".into()];
    assert_eq!(toy.summary(), [""; 0]);
    assert_eq!(
        listed(&toy),
        [
            "`**/a.py` in [project] tests: tests/kit/a.py",
            "not, by `!tests/kit` in [project] tests: tests/kit/bill.py"
        ]
    );
}
