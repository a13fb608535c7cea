//! What every language must do. A new language adds its row to `SAMPLES`.

use std::collections::BTreeSet;

use super::{ALL, Outline, Role, Tag, parse};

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
