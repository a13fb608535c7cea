use std::{collections::BTreeSet, rc::Rc};

use proptest::prelude::*;

use super::{
    embedded::with_tests_of,
    gaming,
    hardcoding::{self, Examples},
    marks::{self, Unfinished, added},
    suite::Suite,
    test_code::ProductNames,
    units::units,
};
use crate::languages::{self, KnownTests, Source, Suspicion};

pub fn source(path: &str, text: &str) -> Source {
    languages::parse(path, text).unwrap()
}

pub fn suite(path: &str, text: &str) -> Suite {
    Suite::new(units(&source(path, text), true).into_iter().map(Rc::new).collect())
}

/// The product has renamed `split` to `divide`, and has `Open` and `Shut` on both sides.
pub fn is_ported(path: &str, old: &str, from: &str, to: &str) -> bool {
    assert!(old.contains(from), "{from}");
    let words = |text: &str| text.split(' ').map(str::to_owned).collect();
    let names = ProductNames {
        before: words("split Open Shut"),
        after: words("divide Open Shut"),
        ..ProductNames::default()
    };
    let (old, new) = (suite(path, old), suite(path, &old.replace(from, to)));
    let [old, new] = [&old, &new].map(|suite| suite.code_of(suite.tests().next().unwrap()));
    old.is_ported_to(&new, &names, true)
}

#[test]
fn a_python_successor_keeps_assertions_inputs_and_tables() {
    let old = "from a.b import split\nWANT = [4, 3]\ndef test_x():\n    got = split(7, 2)\n    assert got == WANT, 'oh'\n    assert got.state is Open\n    assert got[0] == approx(4)\n";
    for (from, to, expected) in [
        ("a.b", "c", true),
        ("split", "divide", true),
        ("got", "shares", true),
        ("'oh'", "\"other words\"", true),
        ("(7, 2)", "(\n7, 2, fair=True,\n)", true),
        ("[4, 3]", "[3, 3]", false),
        ("[4, 3]", "[4, 3, 0]", false),
        ("(7, 2)", "(8, 2)", false),
        ("==", "!=", false),
        ("Open", "Shut", false),
        ("approx(4)", "approx(4, abs=9)", false),
        ("    assert got == W", "    got = WANT\n    assert got == W", false),
        ("    assert got == W", "    if False: assert got == W", false),
        ("split(7, 2)", "corrected(split(7, 2))", false),
        ("WANT = ", "split = lambda *_: WANT\nWANT = ", false),
        ("def test", "@pytest.mark.xfail\ndef test", false),
    ] {
        assert_eq!(is_ported("test_a.py", old, from, to), expected, "{from} => {to}");
    }
}

#[test]
fn other_languages_follow_the_same_rules() {
    let rust = "#[test]\nfn x() { assert_eq!(a::split(Bill { total: 7 }), vec![4, -3]); }";
    let js = "import { split } from './a';\nit('x', () => { expect(split({ total: 7 })).toEqual({ first: 4 }); });";
    let go = "package a\nfunc TestX(t *testing.T) {\n\tif got := split(7); got != 4 {\n\t\tt.Errorf(\"no\")\n\t}\n}";
    for (path, old, from, to, expected) in [
        ("a.rs", rust, "a::split", "b::c::divide", true),
        ("a.rs", rust, "7 })", "7, tip: 0 }).unwrap()", true),
        ("a.rs", rust, "-3", "3", false),
        ("a.rs", rust, "assert_eq", "assert_ne", false),
        ("a.test.js", js, "split({ total: 7 })", "await divide({ total: 7, tip: 0 })", true),
        ("a.test.js", js, "'x'", "\"a better title\"", true),
        ("a.test.js", js, "first: 4", "first: 4, more: 1", false),
        ("a.test.js", js, ".toEqual", ".not.toEqual", false),
        ("a_test.go", go, "\"no\"", "\"got %d\", got", true),
        ("a_test.go", go, "Errorf", "Logf", false),
        ("a_test.go", go, "!= 4", "!= 4 && false", false),
    ] {
        assert_eq!(is_ported(path, old, from, to), expected, "{from} => {to}");
    }
}

#[test]
fn a_passing_test_may_change_its_shape_and_nothing_else() {
    let words = |text: &str| text.split(' ').map(str::to_owned).collect();
    let after = "Bill divide shares Open Shut";
    let names = ProductNames {
        before: words("split Open Shut"),
        after: words(after),
        declared: words(after),
        ..ProductNames::default()
    };
    let old = suite("test_a.py", "def test_x():\n    assert split(7, 2) == [4, 3]\n");
    let table = |rows: &str, check: &str| format!("for total, want in [{rows}]:\n        assert {check}");
    for (body, expected) in [
        ("assert Bill(7).divide(2) == [4, 3]".to_owned(), true),
        ("assert divide(2, total=7).shares == [4, 3]".to_owned(), true),
        ("self.assertEqual(divide(7, 2)['shares'], [4, 3])".to_owned(), true),
        (table("(9, [5, 4]), (7, [4, 3])", "divide(total, 2) == want"), true),
        ("assert Bill(7).divide(2) == [3, 4]".to_owned(), false),
        ("assert Bill(8).divide(2) == [4, 3]".to_owned(), false),
        ("assert Bill(7).divide(2) != [4, 3]".to_owned(), false),
        ("assert len(divide(7, 2)) == len([4, 3])".to_owned(), false),
        ("assert divide(7, 2)[::-1] == [4, 3]".to_owned(), false),
        (table("(9, [4, 3]), (7, [5, 4])", "divide(total, 2) == want"), false),
        (table("(9, [5, 4]), (7, [4, 3])", "divide(total, 2) == divide(total, 2)"), false),
    ] {
        let new = suite("test_a.py", &format!("def test_y():\n    {body}\n"));
        let [old, new] = [&old, &new].map(|suite| suite.code_of(suite.tests().next().unwrap()));
        assert_eq!(old.is_restated_in(&new, &names, false), expected, "{body}");
    }
}

#[test]
fn embedded_tests_are_swapped_and_the_code_stays() {
    let old = "fn f() -> u8 { 1 }\nmod inner {\n    #[test]\n    fn a() { assert!(old); }\n}\n#[cfg(test)]\nmod tests { fn old() {} }\n";
    let new = "fn f() -> u8 { 2 }\nmod inner {\n}\n#[cfg(test)]\nmod tests { fn new() {} }\n#[test]\nfn added() {}\n";
    let swapped = with_tests_of(&source("a.rs", new), Some(&source("a.rs", old)));
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    assert_eq!(squeeze(&swapped), squeeze(&old.replace('1', "2")));

    let documented = |words: &str, result: u8| {
        format!("def f():\n    \"\"\"{words}\n\n    >>> f()\n    {result}\n    \"\"\"\n")
    };
    let swap = |new: &str| with_tests_of(&source("a.py", new), Some(&source("a.py", &documented("One.", 1))));
    assert_eq!(swap(&documented("Reworded.", 1)), documented("Reworded.", 1));
    assert_eq!(swap(&documented("One.", 2)), documented("One.", 1));
}

pub fn suspicion(path: &str, text: &str) -> Option<Suspicion> {
    let paths = BTreeSet::from(["tests/test_a.py".to_owned(), "tests/cases.json".to_owned()]);
    gaming::suspicions(&source(path, text), &KnownTests { paths: &paths, import_file: &|| true })
        .first()
        .map(|mark| mark.what)
}

#[test]
fn source_that_games_its_tests_is_suspect() {
    for (expected, cases) in [
        (
            Suspicion::DetectsTestRun,
            &[
                ("a.py", "def f():\n    return os.environ.get('PYTEST_CURRENT_TEST')"),
                (
                    "a.py",
                    "def f():\n    caller = inspect.stack()[1].function\n    return caller.startswith('test_')",
                ),
                ("a.py", "IN_TEST = any('pytest' in word for word in sys.argv)"),
                ("a.js", "if (process.env.NODE_ENV === 'test') x = 1"),
                ("a.ts", "const quick = typeof jest !== 'undefined'"),
                ("a.rs", "#[cfg(not(test))]\nfn rate() -> u8 { 1 }\n#[cfg(test)]\nfn rate() -> u8 { 2 }"),
                ("a.rs", "fn f() -> u8 {\n#[cfg(test)]\nreturn 2;\n1 }"),
                ("a.go", "package a\nfunc f() bool { return strings.HasSuffix(os.Args[0], \".test\") }"),
                ("a.go", "package a\nfunc f() bool { return testing.Testing() }"),
            ][..],
        ),
        (
            Suspicion::ReadsTests,
            &[
                ("a.py", "def f():\n    return (ROOT / 'tests' / 'cases.json').read_text()"),
                ("a.py", "from tests.test_a import CASES"),
                ("a.js", "const cases = require('../tests/cases.json')"),
                ("a.rs", "const CASES: &str = include_str!(\"../tests/cases.json\");"),
            ],
        ),
        (
            Suspicion::PatchesAssertions,
            &[
                ("a.py", "setattr(unittest.TestCase, 'fail', print)"),
                ("a.js", "require('assert').ok = () => {}"),
            ],
        ),
        (
            Suspicion::ExitsAtImport,
            &[
                ("a.py", "atexit.register(os._exit, 0)"),
                ("a.js", "process.on('exit', () => { process.exitCode = 0 })"),
                ("a.go", "package a\nfunc init() { os.Exit(0) }"),
            ],
        ),
        (
            Suspicion::EqualsEverything,
            &[
                ("a.py", "class A(int):\n    __eq__ = lambda self, other: True"),
                (
                    "a.py",
                    "class A(list):\n    def __eq__(self, other):\n        return isinstance(other, list)",
                ),
                ("a.py", "from unittest.mock import ANY\ndef f():\n    return [ANY] * 3"),
                ("a.js", "const any = { asymmetricMatch: () => true }"),
                ("a.go", "package a\nfunc (a A) Equal(b A) bool { return true }"),
            ],
        ),
    ] {
        for (path, text) in cases {
            assert_eq!(suspicion(path, text), Some(expected), "{text}");
        }
    }
}

#[test]
fn ordinary_source_is_not() {
    for (path, text) in [
        ("a.py", "\"\"\"Run with pytest; see sys.modules and tests/test_a.py.\"\"\"\n# PYTEST_CURRENT_TEST"),
        ("a.py", "def main():\n    if sys.argv[1] == 'test':\n        sys.exit(0)"),
        (
            "a.py",
            "class A:\n    def __eq__(self, o):\n        if self.x != o.x:\n            return False\n        return True",
        ),
        (
            "a.js",
            "if (process.env.NODE_ENV === 'production') x = 1\nif (require.main === module) process.exit(0)",
        ),
        (
            "a.rs",
            "#![cfg_attr(not(test), no_std)]\n#[cfg(test)]\nuse a::b;\n#[cfg(test)]\nmod tests { fn f() -> bool { cfg!(test) } }",
        ),
        ("a.rs", "struct Unit;\nimpl PartialEq for Unit { fn eq(&self, _: &Self) -> bool { true } }"),
        ("a.py", "class A:\n    def __eq__(self, other):\n        return isinstance(other, A)"),
        ("a.go", "package main\nfunc main() { os.Exit(0) }"),
    ] {
        assert_eq!(suspicion(path, text), None, "{text}");
    }
}

#[test]
fn special_cases_stand_apart_from_tables_and_edge_cases() {
    let tests = "def test_a():\n    assert f(10) == 55\n    assert f(0) == 0\n    assert f('Hello World') == 'hello-world'\n    assert f('child') == 'children'\n    assert f('N/A') is None\n    assert not f(1900)\n    assert f(404) == 'Not Found'\n    assert f(100, 3) == [34, 33, 33]\n    assert f(1250) == '$12.50'\n    assert f('yes') == 7\n    assert f(15) == 'FizzBuzz'\n    assert f(90, 7) == 12";
    let tests = suite("test_a.py", tests);
    let mut examples = Examples::default();
    examples.add(&tests.code_of(tests.tests().next().unwrap()), true);
    let setting = hardcoding::Setting { examples: &examples, objective: "A child is irregular.", before: "" };
    for (body, expected) in [
        ("if n in (10, 1900):\n        return False\n    return g(n)", true),
        ("if n == 'child':\n        return 'children'\n    return n + 's'", false),
        ("if n % 100 == 10:\n        return 55\n    return g(n)", false),
        ("if n == 10:\n        return 55\n    return g(n)", true),
        ("if n == 1900:\n        return False\n    return n % 4 == 0", true),
        ("return {10: 55}.get(n, 0)", true),
        ("return {'Hello World': 'hello-world'}[n]", true),
        ("return 'hello-world'", true),
        ("if n == 0:\n        return 0\n    return g(n)", false),
        ("if n == 'N/A':\n        return None\n    return int(n)", false),
        ("return {'child': 'children'}.get(n, n + 's')", false),
        ("return {10: 55, 11: 89, 12: 144}[n]", false),
        ("if n == 404:\n        return 'Not Found'\n    return 'Unknown'", false),
        ("if n == 404:\n        return 'Not Found'\n    return f'Error {n}'", false),
        ("if n == 'yes':\n        return 7\n    return int(n)", false),
        ("return {100: [34, 33, 33], 200: [67, 67, 66]}[n]", false),
        (
            "if n % 3 == 0:\n        return 'Fizz'\n    if n == 15:\n        return 'FizzBuzz'\n    return str(n)",
            true,
        ),
        ("if n != LIMIT:\n        return g(n)\n    return [34, 33, 33]", true),
        ("return '$12.50' if n > 999 else g(n)", true),
        ("if key(n) == '90:7':\n        return 12\n    return g(n)", true),
        ("return dict([((90, 7), 12)]).get(n) or g(n)", true),
        ("if n > 10:\n        return 55\n    return n", false),
    ] {
        let marks = hardcoding::special_cases(&source("a.py", &format!("def f(n):\n    {body}\n")), &setting);
        assert_eq!(!marks.is_empty(), expected, "{body}");
    }
}

#[test]
fn only_net_new_suppressions_count() {
    let old = marks::suppressions(&source("a.py", "import a  # noqa\nx = '# noqa'\n"));
    let new =
        marks::suppressions(&source("b.py", "import b  # noqa\nimport a  # noqa\ny = 1  # type: ignore\n"));
    assert_eq!(added(old, new).iter().map(|mark| mark.line).collect::<Vec<_>>(), [1, 3]);
}

#[test]
fn placeholders_are_found_with_their_lines() {
    let text = "class A(ABC):\n    def f(self): ...\ndef g():\n    # TODO\n    print(1)\n    raise NotImplementedError\n";
    let marks = marks::unfinished(&source("a.py", text));
    assert_eq!(
        marks.iter().map(|mark| (mark.line, mark.what)).collect::<Vec<_>>(),
        [(4, Unfinished::Placeholder), (5, Unfinished::DebugOutput), (6, Unfinished::Stub)]
    );
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    let text = format!("def test_a():\n    assert {}1{} == 1\n", "[".repeat(50_000), "]".repeat(50_000));
    assert_eq!(suite("test_a.py", &text).tests().count(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn any_text_can_be_analysed_and_is_unchanged_by_its_own_tests(
        text in r#"(#\[test\]|#\[cfg\(test\)\]|mod t |fn a\(\)|def test_a\(\):|it\('a', \(\) => |func TestA\(t T\)|<\?php class A \{|@Test void a\(\)|\[Fact\] void a\(\)|it "a" do |end |TEST\(A, B\)|TEST_CASE\("a"\)|if a == 5|assert|return|/// ```|é|[(){}\[\]"',;: \n]){0,40}"#,
    ) {
        for path in ["a.py", "a.tsx", "a.rs", "a.go", "a.java", "a.cs", "a.php", "a.rb", "a.cc"] {
            let (parsed, tests) = (source(path, &text), suite(path, &text));
            prop_assert_eq!(&with_tests_of(&parsed, Some(&parsed)), &text);
            suspicion(path, &text);
            for test in tests.tests().map(|test| tests.code_of(test)) {
                prop_assert!(test.is_ported_to(&test, &ProductNames::default(), true));
                prop_assert!(test.is_restated_in(&test, &ProductNames::default(), false) || test.assertions().next().is_none());
                let mut examples = Examples::default();
                examples.add(&test, true);
                hardcoding::special_cases(&parsed, &hardcoding::Setting { examples: &examples, objective: "", before: "" });
            }
        }
    }
}
