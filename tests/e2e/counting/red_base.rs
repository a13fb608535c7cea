//! Under `no_new_failures`, an old failure hides no test that comes after it.

use super::*;

/// A harmless edit passes, and `breaks` is rejected for the test `later`.
#[track_caller]
fn sees_past_the_old_failure(world: &World, command: &str, breaks: (&str, &str)) {
    let flags = ["--check", command, "--no-new-failures"];
    judge(world, &flags, &[("notes.txt", "x")]).exits(0);
    let ran = judge(world, &flags, &[breaks]).exits(1);
    let finding = &ran.json()["findings"][0];
    assert!(finding["id"] == "check-failed:A1" && finding.to_string().contains("later"), "{command}\n{ran}");
}

#[test]
#[ignore = "needs pytest and mocha: see .ci/install"]
fn runners_that_are_told_to_stop_go_on() {
    let case = |name: &str, body: &str| {
        format!("import unittest, value\nclass T(unittest.TestCase):\n    def test_{name}(self): {body}\n")
    };
    let world = project(&[
        ("value.py", "N = 1\n"),
        ("test_a.py", &case("old", "self.fail()")),
        ("test_b.py", &case("later", "self.assertEqual(value.N, 1)")),
        ("value.js", "exports.n = 1;\n"),
        ("test/a.js", "describe('a', () => it('old', () => { throw new Error('old'); }));\n"),
        (
            "test/b.js",
            "describe('b', () => it('later', () => require('assert').equal(require('../value').n, 1)));\n",
        ),
    ])
    .with_tools();
    let breaks = ("value.py", "N = 22\n");
    sees_past_the_old_failure(&world, "pytest -x", breaks);
    sees_past_the_old_failure(&world, "python3 -m unittest --failfast", breaks);
    sees_past_the_old_failure(&world, "(cd . && pytest test_a.py) && pytest test_b.py | tail", breaks);
    sees_past_the_old_failure(&world, "mocha --bail", ("value.js", "exports.n = 2;\n"));
    commit(&world, &[("test/c.js", "it('older', () => require('assert').ok(require('../value').m));\n")]);
    let fixes_one = ("value.js", "exports.n = exports.m = 1;\n");
    judge(&world, &["--check", "mocha", "--no-new-failures"], &[fixes_one]).exits(0);
    commit(&world, &[("test_a.py", "import not_installed\n")]);
    sees_past_the_old_failure(&world, "pytest", breaks);
}

fn value(number: u32) -> String {
    format!("public class Value {{ public static int get() {{ return {number}; }} }}\n")
}

/// Two modules, of which the first is red and the second needs it.
fn java_modules(runner: &str) -> (World, String) {
    let (world, command) = stacks::stack(runner);
    let test = |class: &str, name: &str, expected: u32| {
        format!(
            "public class {class} {{ @org.junit.Test public void {name}() {{ org.junit.Assert.assertEquals({expected}, Value.get()); }} }}\n"
        )
    };
    world.sh("rm -r src");
    world.write("a/src/main/java/Value.java", value(1));
    world.write("a/src/test/java/ATest.java", test("ATest", "old", 0));
    world.write("b/src/test/java/BTest.java", test("BTest", "later", 1));
    (world, command)
}

#[test]
#[ignore = "needs Maven and Debian's repository: see .ci/install"]
fn maven_goes_on_after_a_red_module() {
    let (world, command) = java_modules("maven");
    world.sh("sed -i 's|</project>|<packaging>pom</packaging><modules><module>a</module><module>b</module></modules>&|' pom.xml");
    let names = |artifact: &str| {
        format!("<groupId>shop</groupId><artifactId>{artifact}</artifactId><version>1</version>")
    };
    let needs_a = format!("<dependencies><dependency>{}</dependency></dependencies>", names("a"));
    for (module, more) in [("a", ""), ("b", &needs_a)] {
        let own = format!("<parent>{}</parent>{}{more}", names("sum"), names(module));
        world.write(
            format!("{module}/pom.xml"),
            format!("<project><modelVersion>4.0.0</modelVersion>{own}</project>"),
        );
    }
    world.commit("Split");
    sees_past_the_old_failure(&world, &command, ("a/src/main/java/Value.java", &value(2)));
    let flags = ["--check", &command, "--no-new-failures"];
    let crash =
        r#"if (new Error().getStackTrace()[1].getMethodName().equals("later")) System.exit(1); return"#;
    let crashes = &value(1).replace("return", crash);
    judge(&world, &flags, &[("a/src/main/java/Value.java", crashes)]).exits(1).finds("report-incomplete:A1");
}

#[test]
#[ignore = "needs Maven and Debian's repository: see .ci/install"]
fn a_failure_of_maven_that_no_report_shows_is_not_ignored() {
    let (world, command) = stacks::stack("maven");
    world.sh("sed -i 's|<configuration>|&<disableXmlReport>true</disableXmlReport>|' pom.xml");
    world.commit("Fix");
    world.sh("sed -i 's/a + b/a - b/' src/main/java/shop/Sum.java");
    judge(&world, &["--check", &command, "--no-new-failures"], &[]).exits(1).finds("check-failed:A1");
}

#[test]
#[ignore = "needs Gradle: see .ci/install"]
fn gradle_goes_on_after_a_red_module() {
    let (world, command) = java_modules("gradle");
    world.sh("cp build.gradle a; mv build.gradle b; echo \"include 'a', 'b'\" >> settings.gradle");
    world.sh("echo \"dependencies { implementation project(':a') }\" >> b/build.gradle");
    world.commit("Split");
    sees_past_the_old_failure(&world, &command, ("a/src/main/java/Value.java", &value(2)));
}
