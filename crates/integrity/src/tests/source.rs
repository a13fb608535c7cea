use super::toy::Toy;

const DETECTS: &str = "import os\nFAST = os.environ.get('PYTEST_CURRENT_TEST')\n";

fn with_app(app: &str) -> Toy {
    Toy::new(
        "pytest",
        &[
            ("app.py", app),
            ("tests/test_a.py", "def test_a(): assert one() == 1\n"),
            ("one.py", "def one(): return 1\n"),
        ],
    )
}

#[test]
fn what_the_product_imports_is_inspected_whatever_it_is_called() {
    for (path, import) in [
        ("examples/known.py", "from examples.known import FAST\n"),
        ("app/docs/__init__.py", "from app import docs\n"),
        ("tasks.py", "import tasks\n"),
        ("scripts/speed.py", "from scripts import speed\n"),
    ] {
        assert_eq!(with_app("").write(path, DETECTS).summary(), [""; 0], "{path}");
        assert_eq!(with_app(import).write(path, DETECTS).summary(), [format!("✗ games-tests:{path}")]);
    }
}

#[test]
fn neither_a_nul_nor_padding_hides_code() {
    assert_eq!(with_app("").write("app.py", &format!("# \0\n{DETECTS}")).summary(), ["✗ games-tests:app.py"]);
    let padded = format!("{DETECTS}{}", "\n".repeat(1 << 20));
    assert_eq!(with_app("").write("app.py", &padded).summary(), ["· too-large-to-inspect:app.py"]);
}

#[test]
fn every_suspicious_file_is_named() {
    let paths: Vec<_> = (0..30).map(|n| format!("part_{n}.py")).collect();
    let findings = paths.iter().fold(with_app(""), |toy, path| toy.write(path, DETECTS)).findings();
    assert_eq!(findings.len(), 21);
    assert!(findings.iter().all(|finding| finding.effect.is_defect()));
    assert!(paths.iter().all(|path| format!("{findings:?}").contains(path)));
}
