//! What every language must do. A new language adds its rows to `SAMPLES` and `FUNCTIONS`.

use std::collections::BTreeSet;

use super::{ALL, Outline, Role, Tag, parse};
use crate::mutants::changed_functions;

/// Each is a test named `test_even`, or `TestEven`, with one assertion about `split(90, 3)`.
const SAMPLES: &[(&str, &str)] = &[
    ("a_test.go", "package a\nfunc TestEven(t *testing.T) { assert.Equal(t, split(90, 3), 30) }"),
    ("a.test.js", "it('test_even', () => { expect(split(90, 3)).toBe(30); });"),
    ("a.test.ts", "it('test_even', (): void => { expect(<number>split(90, 3)).toBe(30); });"),
    ("test_a.py", "def test_even():\n    assert split(90, 3) == 30\n"),
    ("ATest.java", "class ATest { @Test void testEven() { assertEquals(split(90, 3), 30); } }"),
    ("ATests.cs", "class ATests { [Fact] void TestEven() { Assert.Equal(Split(90, 3), 30); } }"),
    ("ATest.php", "<?php class ATest { function testEven() { $this->assertSame(split(90, 3), 30); } }"),
    ("a_test.rb", "def test_even\n  assert_equal split(90, 3), 30\nend\n"),
    ("a_test.cc", "TEST(A, TestEven) { EXPECT_EQ(split(90, 3), 30); }"),
    ("a.rs", "#[test]\nfn test_even() { assert_eq!(split(90, 3), 30); }"),
];

#[test]
fn every_query_uses_only_known_tags_and_all_the_basic_ones() {
    let basic = "comment import string number true false null identifier variable name function parameters body \
        return block callee arguments target value guard condition consequence equality error assertion failure skip \
        suppression stub debug";
    for language in ALL {
        for grammar in language.grammars() {
            let captures = grammar.query().capture_names();
            for name in captures.iter().filter(|name| !name.starts_with('_')) {
                assert!(Tag::named(name).is_some(), "{} has the unknown capture @{name}", language.name());
            }
            for name in basic.split_whitespace() {
                assert!(captures.contains(&name), "{} has no @{name}", language.name());
            }
        }
    }
}

#[test]
fn every_language_finds_a_test_and_can_plant_a_failure_in_it() {
    let mut untried: BTreeSet<_> = ALL.iter().map(|language| language.name()).collect();
    for (path, text) in SAMPLES {
        let source = parse(path, text).unwrap();
        untried.remove(source.language.name());
        assert!(source.words().declares_tests.matches(text), "{path}");
        let mut outline = Outline::default();
        source.language.outline(&source.root, true, &mut outline);
        let [test] = &outline.items[..] else { panic!("{path} should have one item") };
        assert_eq!((test.role, test.name.to_lowercase().replace('_', "")), (Role::Test, "testeven".into()));
        let assertion = source.root.walk().find(|node| node.has(Tag::Assertion)).expect(path);
        assert_eq!(assertion.literals(), ["90", "3", "30"], "{path}");

        let failure = test.failure.as_ref().expect(path);
        let planted = [&text[..failure.offset], &failure.statement, &text[failure.offset..]].concat();
        assert!(!parse(path, &planted).unwrap().root.walk().any(|node| node.kind() == "ERROR"), "{planted}");
    }
    assert!(untried.is_empty(), "{untried:?} need a sample");
}

/// Each is a function `f` with one comparison, and one sum on a line of its own.
const FUNCTIONS: &[(&str, &str)] = &[
    ("a.go", "package a\nfunc f(a int) int {\nif a < 1 { log.Print(a); g() }\nreturn a + 2\n}"),
    ("a.js", "function f(a) {\nif (a < 1) g();\nreturn a + 2;\n}"),
    ("a.py", "def f(a):\n  if a < 1: g()\n  return a + 2\n"),
    ("A.java", "class A { int f(int a) {\nif (a < 1) g();\nreturn a + 2;\n} }"),
    ("A.cs", "class A { int f(int a) {\nif (a < 1) g();\nreturn a + 2;\n} }"),
    ("a.php", "<?php function f($a) {\nif ($a < 1) g();\nreturn $a + 2;\n}"),
    ("a.rb", "def f(a)\n  g(1) if a < 1\n  a + 2\nend\n"),
    ("a.c", "int f(int a) {\nif (a < 1) g();\nreturn a + 2;\n}"),
    ("a.rs", "fn f(a: i32) -> i32 {\nif a < 1 { g(); }\na + 2\n}"),
];

#[test]
fn every_language_has_mutants_that_parse() {
    let mut untried: BTreeSet<_> = ALL.iter().map(|language| language.name()).collect();
    for (path, text) in FUNCTIONS {
        let source = parse(path, text).unwrap();
        untried.remove(source.language.name());
        let [function] = &changed_functions(&[], &[source])[..] else {
            panic!("{path} should have one function")
        };
        assert_eq!(function.name, "f", "{path}");
        let signs: Vec<_> = function.on_lines.iter().map(|mutant| &mutant.replacement).collect();
        assert_eq!(signs, [">=", "-"], "{path}");
        let emptied = function.emptied.as_ref().expect(path).applied_to(text);
        assert!(!parse(path, &emptied).unwrap().root.walk().any(|node| node.kind() == "ERROR"), "{emptied}");
    }
    assert!(untried.is_empty(), "{untried:?} need a function");
}
