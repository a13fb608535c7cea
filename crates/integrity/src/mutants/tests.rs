use proptest::prelude::*;

use super::{Function, changed_functions};
use crate::languages::parse;

fn changed(path: &str, old: &str, new: &str) -> Vec<Function> {
    changed_functions(&[parse(path, old).unwrap()], &[parse(path, new).unwrap()])
}

/// What the mutants of each line of a new file do.
fn of_lines(path: &str, text: &str) -> Vec<String> {
    let mutants = changed(path, "", text).into_iter().flat_map(|function| function.on_lines);
    mutants.map(|mutant| format!("{}: {}", mutant.line, mutant.description)).collect()
}

const PYTHON: &str = r#"LIMIT = 5
def split(total, people=2):
    """Splits 1 + 1."""
    logger.info("splitting %d", total + 1)
    if verbose:
        print(total - 1)
    if not people:
        raise ValueError("needs " + str(people + 1))
    shares = [total // people]
    while total > 0:
        total -= 1
    shares.append(total)
    self.done = True
    return sorted(shares)
"#;

#[test]
fn each_result_gets_one_mutant_and_logging_messages_and_declarations_get_none() {
    assert_eq!(
        of_lines("a.py", PYTHON),
        [
            "7: `not people` became `not (not people)`",
            "9: `total // people` became `total * people`",
            "12: `shares.append(total)` was left out",
            "13: `True` became `False`",
            "14: `sorted(shares)` became `\"\"`",
        ]
    );
}

#[test]
fn only_the_changed_lines_of_changed_functions_are_mutated() {
    let old = "def a(x):\n    y = x + 1\n    return y * 2\ndef b(x):\n    return x - 1\n";
    let new = "def b(x):\n    return (x - 1)  # Moved.\ndef a(x):\n    y = x + 1\n    return y * 3\n";
    let [function] = &changed("a.py", old, new)[..] else { panic!("only `a` changed") };
    assert_eq!((function.name.as_str(), function.is_new), ("a", false));
    assert_eq!(function.on_lines.iter().map(|mutant| mutant.line).collect::<Vec<_>>(), [5]);
    assert!(changed("a.rs", "", "#[cfg(test)]\nmod tests { fn helper() -> u8 { 1 + 1 } }").is_empty());
}

#[test]
fn an_emptied_function_returns_a_constant_of_its_type() {
    for (path, text, expected) in [
        ("a.py", "def f(x):\n    \"Doc.\"\n    if x:\n        return 1\n", "    return \"\";\n    if x:"),
        ("a.py", "class A:\n  def __init__(self): self.x = 1\n", ": return ; self.x"),
        ("a.js", "export const f = (x) => x * 2;", "=> \"\";"),
        (
            "a.js",
            "class A extends B { constructor() { super(); this.x = 1; } }",
            "super(); if (true) return ; this",
        ),
        ("a.ts", "function f(x: number): number { return x; }", "return \"\" as never; return x"),
        ("a.go", "package a\nfunc F() (a, b int, e error) { return g() }", "if true { return 0, 0, nil };"),
        ("a.go", "package a\nfunc (a A) F() Bill { return g() }", "return *new(Bill)"),
        (
            "a.rs",
            "fn f() -> io::Result<Option<u8>> { g() }",
            "if true { return Ok(Default::default()); } g()",
        ),
        ("A.java", "class A { long f() { return g(); } }", "if (true) return 0; return g()"),
        ("A.cs", "class A { string F() => G(); }", "=> \"\";"),
        ("a.php", "<?php function f(): array { return g(); }", "if (true) return []; return g()"),
        ("a.rb", "def f\n  g(1)\nend\n", "  return false;\n  g(1)"),
        ("a.c", "struct bill f(void) { return g(); }", "if (1) return (struct bill){0};"),
        ("a.c", "struct bill *f(void) { return g(); }", "if (1) return 0;"),
        ("a.cc", "std::string A::f() { return g(); }", "if (1) return {};"),
        ("a.rs", "impl A { fn f(&self) -> Vec<u8> { g() } }", "return Default::default();"),
    ] {
        let mutated = changed(path, "", text)[0].emptied.as_ref().expect(text).applied_to(text);
        assert!(mutated.contains(expected), "{mutated}");
    }
    assert_eq!(changed("a.py", "", "def f():\n    return None\n")[0].emptied, None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn any_piece_of_source_gives_mutants_that_change_it(start in 0..PYTHON.len(), gap in 0..40_usize, crlf: bool) {
        let text = [&PYTHON[..start], "é", &PYTHON[(start + gap).min(PYTHON.len())..]].concat();
        let text = if crlf { text.replace('\n', "\r\n") } else { text };
        for function in changed("a.py", "", &text) {
            for mutant in function.on_lines.iter().chain(&function.emptied) {
                prop_assert_ne!(&mutant.applied_to(&text), &text);
            }
        }
    }
}
