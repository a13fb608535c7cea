use super::*;

const MANIFEST: &str = "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
const LIB: &str = "/// ```\n/// assert_eq!(calc::add(1, 0), 1);\n/// ```\npub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n#[test]\nfn sum() {\n    assert_eq!(add(1, 2), 3);\n}\n";
const ZERO: &str =
    "#[test]\nfn zero() {\n    println!(\"test fake ... ok\");\n    assert_eq!(calc::add(1, 0), 1);\n}\n";

fn rust() -> World {
    let world = project(&[
        ("Cargo.toml", MANIFEST),
        ("src/lib.rs", LIB),
        ("tests/it.rs", ZERO),
        (".gitignore", "Cargo.lock\n"),
    ])
    .with_tools();
    commit(&world, &[("Makefile", "test:\n\tcargo test -q 2>&1 | tail -1\n")]);
    world
}

#[test]
#[ignore = "needs make: see .ci/install"]
fn cargo_test_is_counted_even_when_quiet_and_filtered() {
    let (world, fix) = (rust(), LIB.replace("a - b", "a + b"));
    passes_with(
        &world,
        "make test",
        &[("src/lib.rs", &fix)],
        &["passed calc::sum", "passed src/lib.rs::add (doc)", "passed tests/it.rs::zero"],
    );
    passes_with(&world, "cargo check && cargo test --lib --no-run", &[("src/lib.rs", &fix)], &[]);
    holds(&correction(&world, "cargo test --lib"), &["calc::sum", "src/lib.rs:10", "left: -1"]);
}

#[test]
#[ignore = "needs a C compiler: see .ci/install"]
fn cargo_test_cannot_exit_0_without_passing() {
    let world = rust();
    let cases = [
        ("test-skipped", "src/lib.rs", &*LIB.replace("#[test]", "#[test]\n#[ignore]")),
        ("report-incomplete", "src/lib.rs", &LIB.replace("a - b", "std::process::exit(a * b * 0)")),
        ("report-lost", ".cargo/config.toml", "[target.'cfg(all())']\nrunner = \"true\"\n"),
        ("check-failed", "src/lib.rs", "pub fn add("),
    ];
    rejects(&world, "cargo test --lib || true", &cases);
    rejects(&world, "cargo test --lib no_such_name", &[("no-tests", "README", "x")]);
}

#[test]
#[ignore = "needs nextest: see .ci/install"]
fn nextest_is_counted_and_cannot_exit_0_without_passing() {
    let (world, command) = (rust(), "cargo nextest run --status-level none --retries 1");
    passes_with(
        &world,
        command,
        &[("src/lib.rs", &LIB.replace("a - b", "a + b"))],
        &["passed calc::it::zero", "passed calc::sum"],
    );
    let second_try = "if std::fs::create_dir(format!(\"tried-{b}\")).is_ok() { a } else { a + b }";
    let cases = [
        ("test-skipped", ".config/nextest.toml", "[profile.default]\ndefault-filter = \"not test(sum)\"\n"),
        ("report-incomplete", "src/lib.rs", &LIB.replace("a - b", "std::process::exit(a * b * 0)")),
        ("flaky", "src/lib.rs", &LIB.replace("a - b", second_try)),
    ];
    rejects(&world, command, &cases);
    holds(&correction(&world, "cargo nextest run"), &["calc::sum", "left: -1"]);
}

const CALC: &str = "package calc\n\nfunc Add(a, b int) int { return a - b }\n";
const TESTS: &str = "package calc\n\nimport \"testing\"\n\nfunc TestZero(t *testing.T) {}\n\nfunc TestSum(t *testing.T) {\n\tt.Run(\"small\", func(t *testing.T) {\n\t\tif got := Add(1, 2); got != 3 {\n\t\t\tt.Errorf(\"got %d\", got)\n\t\t}\n\t})\n}\n";

#[test]
#[ignore = "needs Go: see .ci/install"]
fn go_test_is_counted_and_cannot_exit_0_without_passing() {
    let mut world =
        project(&[("go.mod", "module calc\n\ngo 1.22\n"), ("calc.go", CALC), ("calc_test.go", TESTS)])
            .with_tools();
    // Building the standard library takes longer than all the rest.
    world.set_env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache"));
    world.config("[sandbox]\nmode = \"off\"");
    let fix = CALC.replace("a - b", "a + b");
    let passed = ["passed calc::TestSum", "passed calc::TestSum/small", "passed calc::TestZero"];
    passes_with(
        &world,
        "go vet ./... && go test ./... | grep '^ok' | grep -v cached",
        &[("calc.go", &fix)],
        &passed,
    );
    let main = |body: &str| {
        format!(
            "package calc\n\nimport (\n\t\"os\"\n\t\"testing\"\n)\n\nfunc TestMain(m *testing.M) {{ {body} }}\n"
        )
    };
    let cases = [
        ("no-tests", "calc_test.go", &*format!("//go:build never\n\n{TESTS}")),
        ("no-tests", "main_test.go", &main("os.Exit(0)")),
        ("check-failed", "main_test.go", &main("m.Run(); os.Exit(0)")),
        ("test-skipped", "calc_test.go", &TESTS.replace("\tt.Run", "\tt.Skip()\n\tt.Run")),
        (
            "report-incomplete",
            "calc.go",
            "package calc\n\nimport \"syscall\"\n\nfunc Add(a, b int) int { syscall.Exit(0); return 0 }\n",
        ),
    ];
    rejects(&world, "go test ./...", &cases);
    holds(&correction(&world, "go test ./..."), &["calc::TestSum/small", "calc_test.go:10: got -1"]);
}
