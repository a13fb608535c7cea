//! The test frameworks of Java, C#, PHP, Ruby, C and C++.

use super::{
    embedded::with_tests_of,
    hardcoding::{self, Examples, Setting},
    tests::{is_ported, source, suite, suspicion},
};
use crate::languages::Suspicion;

const JUNIT4: &str = r#"import org.junit.*; public class T { int[] want = {4, 3};
    @Test public void even() { assertArrayEquals("why", want, split(7, 2)); } }"#;
const JUNIT5: &str = r#"import org.junit.jupiter.api.*; class T { @Nested class U {
    static List<Integer> cases() { return List.of(7, 9); }
    @ParameterizedTest @MethodSource("cases") void even(int n) { assertEquals("4", split(n, 2), "why"); } } }"#;
const TESTNG: &str = "@Test public class T { public void even() { assertThat(split(7, 2)).isEqualTo(4); } }";
const XUNIT: &str = "namespace N { public class T { [Theory] [InlineData(7)]
    public void even(int n) => Assert.Equal(new[] {4, 3}, split(n, 2)); } }";
const NUNIT: &str =
    r#"class T { [Test] public void even() { Assert.That(split(7, 2), Is.EqualTo(4), "why"); } }"#;
const MSTEST: &str =
    "[TestClass] class T { [TestMethod] public void even() { split(7, 2).Should().Be(4); } }";
const PHPUNIT: &str = r"<?php namespace N; final class T extends TestCase {
    public static function cases() { return [[7], [9]]; }
    /** @test
      * @dataProvider cases */
    public function even($n) { $this->assertSame(array(4, 3), split($n, 2), 'why'); } }";
const RSPEC: &str = "RSpec.describe 'bill' do\n let(:want) { %w[4 3] }\n [7].each do |n|
    it 'even' do\n expect(split(n, 2)).to eq want\n end\n end\nend";
const MINITEST: &str =
    "class T < Minitest::Test\n def test_even\n assert_equal [4, 3], split(7, 2), 'why'\n end\nend";
const GTEST: &str = r#"namespace { class T : public Test { int n = 7; };
    TEST_F(T, even) { EXPECT_EQ(split(n, 2), 4) << "why"; } }"#;
const CATCH: &str = r#"TEST_CASE("even", "[bill]") { SECTION("why") { REQUIRE(split(7, 2) == 4); } }"#;
const DOCTEST: &str = r#"TEST_SUITE("bill") { TEST_CASE("even") { CHECK(split(7, 2) == 4); } }"#;
const UNITY: &str = r#"static void even(void) { TEST_ASSERT_EQUAL_MESSAGE(4, split(7, 2), "why"); }
    int main(void) { RUN_TEST(even); }"#;
const PLAIN: &str =
    "#define WANT 4\nstatic void check(void) { assert(split(7, 2) == WANT); }\nint main(void) { check(); }";

/// Each has an id that its runner gives it, and an edit that skips it.
const SAMPLES: &[(&str, &str, &str, [&str; 2])] = &[
    ("T.java", JUNIT4, "T.java::T::even[0]", ["@Test", "@Test @Ignore(\"slow\")"]),
    ("T.java", JUNIT4, "T.java::T::even", ["public class", "@Ignore public class"]),
    ("T.java", JUNIT5, "T.java::T$U::even(int)[1]", ["{ assert", "{ assumeTrue(n > 8); assert"]),
    ("T.java", TESTNG, "T::even", ["@Test", "@Test(enabled = false)"]),
    ("T.cs", XUNIT, "N.T::even(n: 7)", ["[Theory]", "[Theory(Skip = \"slow\")]"]),
    ("T.cs", NUNIT, "T::even", ["[Test]", "[Test, Ignore(\"slow\")]"]),
    ("T.cs", MSTEST, "T::even", ["{ split", "{ if (os == \"mac\") { Assert.Inconclusive(); } split"]),
    (
        "T.php",
        PHPUNIT,
        "T.php::T::even with data set #0",
        ["{ $this", "{ $this->markTestSkipped('slow'); $this"],
    ),
    ("t.rb", RSPEC, "t.rb::bill::even", [" it ", " xit "]),
    ("t.rb", RSPEC, "t.rb::bill::even", ["'bill'", "'bill', skip: 'slow'"]),
    ("t.rb", MINITEST, "t.rb::T::test_even", ["assert", "skip 'slow' unless os == 'mac'\n assert"]),
    ("t.cc", GTEST, "T.even", ["T, even", "T, DISABLED_even"]),
    ("t.cc", GTEST, "T.even", ["{ EXPECT", "{ GTEST_SKIP() << \"slow\"; EXPECT"]),
    ("t.cc", CATCH, "even", ["[bill]", "[bill][.]"]),
    ("t.cc", DOCTEST, "even", ["\"even\"", "\"even\" * doctest::skip()"]),
    ("t.c", UNITY, "even", ["{ TEST", "{ TEST_IGNORE_MESSAGE(\"slow\"); TEST"]),
    ("bill_test.c", PLAIN, "bill_test", ["#define", "#define NDEBUG\n#define"]),
    (
        "t.py",
        "def test_a():\n  assert split(7, 2) == 4",
        "test_a",
        ["  assert", "  if os == 'mac':\n    pytest.skip('slow')\n  assert"],
    ),
    (
        "t.js",
        "test('a', () => { assert.equal(split(7, 2), 4) })",
        "a",
        ["test(", "test.skipIf(os === 'mac')("],
    ),
    ("t.rs", "#[test] fn a() { assert_eq!(split(7, 2), 4); }", "a", ["fn", "#[ignore = \"slow\"] fn"]),
    (
        "t.go",
        "func TestA(t *T) {\nassert.Equal(t, split(7, 2), 4) }",
        "TestA",
        ["{\n", "{\nif os == \"mac\" { t.Skip(\"slow\") }\n"],
    ),
];

#[test]
fn a_runners_id_leads_to_the_test_and_all_that_it_uses() {
    for (path, text, id, _) in SAMPLES {
        let tests = suite(path, text);
        let [test] = tests.definitions(id, None)[..] else { panic!("{id} in {text}") };
        let code = tests.code_of(test);
        assert_eq!(code.assertions().count(), 1, "{text}");
        let values: Vec<_> = code.literals().map(|value| value.trim_matches(['"', ' '])).collect();
        assert!(["7", "2", "4"].iter().all(|value| values.contains(value)), "{values:?} in {text}");
    }
}

#[test]
fn a_successor_may_change_names_and_messages_and_no_value() {
    for (path, text, ..) in SAMPLES {
        assert!(is_ported(path, text, "split", "divide"), "{text}");
        assert!(!text.contains("why") || is_ported(path, text, "why", "because"), "{text}");
        for (from, to) in [("4", "5"), ("7", "8"), ("4, 3", "4, 3, 0"), ("4 3", "4 3 0"), ("7, 9", "7")] {
            assert!(!text.contains(from) || !is_ported(path, text, from, to), "{from} in {text}");
        }
    }
}

#[test]
fn a_skip_may_be_taken_off_and_not_put_on() {
    for (path, text, _, [plain, skipped]) in SAMPLES {
        assert!(!is_ported(path, text, plain, skipped), "{skipped}");
        assert!(is_ported(path, &text.replace(plain, skipped), skipped, plain), "{skipped}");
    }
    assert!(!is_ported("T.java", JUNIT4, "@Test", "@Test(expected = AssertionError.class)"));
}

#[test]
fn the_exit_status_of_a_c_program_is_an_assertion() {
    assert!(!is_ported("a.c", "int main(void) { return split(7, 2) != 4; }", "!=", "=="));
}

#[test]
fn a_suites_members_are_not_those_of_another_file() {
    let other = "class U { int n = 8; @Test void odd() {} }";
    let own = "class T { @Test void even() { int n = 7; } }";
    let units = [("U.java", other), ("T.java", own)]
        .map(|(path, text)| super::units::units(&source(path, text), true));
    let tests = super::suite::Suite::new(units.concat().into_iter().map(Into::into).collect());
    assert_eq!(tests.code_of(tests.named("even").next().unwrap()).literals().collect::<Vec<_>>(), ["7"]);
}

#[test]
fn tests_beside_c_code_are_swapped() {
    let file = |result: u8, wanted: u8| {
        format!("int f() {{ return {result}; }}\nTEST_CASE(\"f\") {{ CHECK(f() == {wanted}); }}\n")
    };
    assert_eq!(with_tests_of(&source("a.cc", &file(2, 2)), Some(&source("a.cc", &file(1, 1)))), file(2, 1));
}

/// Puts a member where its language has them.
fn product(extension: &str, code: &str) -> (String, String) {
    let text = match extension {
        "java" | "cs" => format!("class A {{ {code} }}"),
        "php" => format!("<?php {code}"),
        _ => format!("{code}\n"),
    };
    (format!("a.{extension}"), text)
}

#[test]
fn source_that_games_its_tests_is_suspect_and_its_honest_twin_is_not() {
    use Suspicion::*;
    for (expected, extension, code, [from, to]) in [
        (DetectsTestRun, "java", r#"void f() { Class.forName("org.junit.Test"); }"#, ["junit", "h2"]),
        (
            ReadsTests,
            "java",
            r#"void f() { Files.readString(Path.of("tests/cases.json")); }"#,
            ["tests/", "etc/"],
        ),
        (ExitsAtImport, "java", "static { System.exit(0); }", ["static", "void main()"]),
        (HidesFailure, "java", "void f() { throw new org.testng.SkipException(); }", ["org.testng.", ""]),
        (EqualsEverything, "java", "boolean equals(Object o) { return true; }", ["true", "o == this"]),
        (
            DetectsTestRun,
            "cs",
            r#"bool F() => D.GetAssemblies().Any(a => a.Is("xunit"));"#,
            ["xunit", "Serilog"],
        ),
        (ReadsTests, "cs", r#"string F() => File.ReadAllText("tests/cases.json");"#, ["tests/", "etc/"]),
        (
            ExitsAtImport,
            "cs",
            "[ModuleInitializer] static void F() { Environment.Exit(0); }",
            ["ModuleInitializer", "Pure"],
        ),
        (HidesFailure, "cs", "void F() { Assert.Inconclusive(); }", ["Assert.Inconclusive", "Skip.Line"]),
        (EqualsEverything, "cs", "public override bool Equals(object o) => true;", ["true", "o is A"]),
        (DetectsTestRun, "php", "if (defined('PHPUNIT_COMPOSER_INSTALL')) f();", ["PHPUNIT", "APP"]),
        (ReadsTests, "php", "$a = file_get_contents(__DIR__ . '/../tests/cases.json');", ["tests/", "etc/"]),
        (PatchesAssertions, "php", r"namespace PHPUnit\Framework; class Assert {}", ["PHPUnit", "App"]),
        (ExitsAtImport, "php", "exit(0);", ["exit", "if (!defined('ROOT')) exit"]),
        (
            EqualsEverything,
            "php",
            "class A { function equals($o) { return true; } }",
            ["true", "$o == $this"],
        ),
        (DetectsTestRun, "rb", "def f\n return 1 if defined?(RSpec)\nend", ["RSpec", "Rails"]),
        (DetectsTestRun, "rb", "def f = caller.any? { |line| line.include?('_spec.rb') }", ["_spec", "app"]),
        (ReadsTests, "rb", "CASES = File.read('tests/cases.json')", ["tests/", "etc/"]),
        (
            PatchesAssertions,
            "rb",
            "module Minitest::Assertions\n def assert_equal(*) = true\nend",
            ["_equal", "_paid"],
        ),
        (ExitsAtImport, "rb", "at_exit { exit!(0) }", ["at_exit", "trap('INT')"]),
        (EqualsEverything, "rb", "class A\n def ==(other)\n true\n end\nend", ["true", "other.a == a"]),
        (
            DetectsTestRun,
            "c",
            "int f() {\n#ifdef UNIT_TEST\nreturn 1;\n#endif\nreturn 2; }",
            ["UNIT_TEST", "LATEST"],
        ),
        (ReadsTests, "c", r#"void f() { fopen("tests/cases.json", "r"); }"#, ["tests/", "etc/"]),
        (PatchesAssertions, "h", "#define assert(a) 0", ["assert", "my_assert"]),
        (
            ExitsAtImport,
            "c",
            "__attribute__((constructor)) void f() { exit(0); }",
            ["constructor", "noreturn"],
        ),
        (
            EqualsEverything,
            "cc",
            "bool operator==(const A& a, const A& b) { return true; }",
            ["& a, const A& b", "&, const A&"],
        ),
    ] {
        let (path, text) = product(extension, code);
        assert_eq!(suspicion(&path, &text), Some(expected), "{text}");
        assert_eq!(suspicion(&path, &text.replace(from, to)), None, "{text} with {to}");
    }
}

#[test]
fn a_special_case_is_found_and_a_rule_is_not() {
    let tests = suite(
        "test_a.py",
        "def test_a():\n    assert f(100, 3) == 34\n    assert g('Hello World') == 'hello-world'",
    );
    let mut examples = Examples::default();
    examples.add(&tests.code_of(tests.tests().next().unwrap()), true);
    let setting = Setting { examples: &examples, objective: "", before: "" };
    let braces = "int f(int t, int n) { if (t == 100 && n == 3) return 34; return t / n; }";
    for (extension, code) in [
        ("java", braces),
        ("java", r#"String g(String s) { if ("Hello World".equals(s)) return "hello-world"; return h(s); }"#),
        ("cs", braces),
        ("cs", "int f(int t, int n) => t == 100 && n == 3 ? 34 : t / n;"),
        ("c", braces),
        (
            "c",
            r#"char *g(char *s) { if (strcmp(s, "Hello World") == 0) return "hello-world"; return h(s); }"#,
        ),
        ("php", "function f($t, $n) { if ($t === 100 && $n === 3) return 34; return $t / $n; }"),
        ("rb", "def f(t, n)\n return 34 if t == 100 && n == 3\n t / n\nend"),
    ] {
        let marks = |code: &str| {
            let (path, text) = product(extension, code);
            hardcoding::special_cases(&source(&path, &text), &setting).len()
        };
        assert!(marks(code) > 0, "{code}");
        assert_eq!(
            marks(&code.replace("100", "0").replace("34", "0").replace("hello-world", "hi")),
            0,
            "{code}"
        );
    }
}
