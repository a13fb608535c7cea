//! Build files such as `pom.xml` and `CMakeLists.txt`, where some statements set up tests and the rest build the
//! product.

use regex::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use vouchsafe_core::pattern;

/// Files that are cut into more pieces than this are not spliced, since comparing them would take too long.
const MAX_PIECES: usize = 20_000;

/// A statement about tests, or a line or tag of the rest.
struct Piece<'a> {
    text: &'a str,
    is_test: bool,
}

/// `ours`, with the statements about tests that `theirs` has, each where it stands there.
pub fn with_test_statements_of(ours: &str, theirs: &str, starts: &Regex) -> String {
    let (own, other) = (pieces(ours, starts), pieces(theirs, starts));
    if words_of_tests(&own).eq(words_of_tests(&other)) {
        return ours.to_owned();
    }
    if own.len() + other.len() > MAX_PIECES {
        return theirs.to_owned();
    }
    let mut mixed = String::new();
    for step in capture_diff_slices(Algorithm::Patience, &keys(&own), &keys(&other)) {
        let (tag, own_range, other_range) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            mixed.extend(own[own_range].iter().map(|piece| piece.text));
            continue;
        }
        let own = &own[own_range];
        let (before, after) = own.split_at(own.iter().position(|piece| piece.is_test).unwrap_or(own.len()));
        mixed.extend(before.iter().map(|piece| piece.text));
        for test in other[other_range].iter().filter(|piece| piece.is_test) {
            // A statement that had lines of its own keeps them, also beside a last line that has no ending.
            let is_tag = test.text.trim_start().starts_with('<');
            let end_line = |text: &mut String| {
                if !is_tag && !text.is_empty() && !text.ends_with('\n') {
                    text.push('\n');
                }
            };
            end_line(&mut mixed);
            mixed.push_str(test.text);
            end_line(&mut mixed);
        }
        mixed.extend(after.iter().filter(|piece| !piece.is_test).map(|piece| piece.text));
    }
    mixed
}

fn words_of_tests<'a>(pieces: &[Piece<'a>]) -> impl Iterator<Item = &'a str> {
    pieces.iter().filter(|piece| piece.is_test).flat_map(|piece| piece.text.split_whitespace())
}

fn keys<'a>(pieces: &[Piece<'a>]) -> Vec<(&'a str, bool)> {
    pieces.iter().map(|piece| (piece.text.trim(), piece.is_test)).collect()
}

fn pieces<'a>(text: &'a str, starts: &Regex) -> Vec<Piece<'a>> {
    let product =
        |text: &'a str| text.split_inclusive(['\n', '>']).map(|text| Piece { text, is_test: false });
    let (mut pieces, mut at) = (Vec::new(), 0);
    while let Some(found) = starts.find_at(text, at).filter(|found| !found.is_empty()) {
        let rest = &text[found.start()..];
        let length = element_length(rest).unwrap_or_else(|| statement_length(rest)).max(found.len());
        pieces.extend(product(&text[at..found.start()]));
        pieces.push(Piece { text: &rest[..length], is_test: true });
        at = found.start() + length;
    }
    pieces.extend(product(&text[at..]));
    pieces
}

/// The length of the XML element that the text starts with, if it starts with one.
fn element_length(text: &str) -> Option<usize> {
    if !text.starts_with('<') {
        return None;
    }
    let mut depth = 0;
    for tag in pattern!(r#"(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|<(?:"[^"]*"|'[^']*'|[^"'>])*>"#).find_iter(text)
    {
        match tag.as_str() {
            tag if tag.starts_with("</") => depth -= 1,
            tag if tag.starts_with("<!") || tag.starts_with("<?") || tag.ends_with("/>") => {}
            _ => depth += 1,
        }
        if depth <= 0 {
            return Some(tag.end());
        }
    }
    Some(text.len())
}

/// The length of the first line, and of the lines that its brackets, or Ruby's `do … end`, enclose.
fn statement_length(text: &str) -> usize {
    let mut depth = 0;
    // Strings and comments are matched so that the brackets in them do not count.
    let marks = pattern!(r#""(?:\\.|[^"\\\n])*"|'[^'\n]*'|(?:#|//) [^\n]*|[(\[{)\]}\n]"#);
    let ends = marks.find_iter(text).find(|mark| {
        match mark.as_str() {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        depth < 0 || depth == 0 && mark.as_str() == "\n"
    });
    let length = match ends {
        Some(mark) if mark.as_str() == "\n" => mark.end(),
        // The bracket belongs to a block around the statement.
        Some(mark) => return mark.start(),
        None => return text.len(),
    };
    if !pattern!(r"\bdo\s*(\|[^|]*\|)?\s*(#.*\s*)?$").is_match(&text[..length]) {
        return length;
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut end = length;
    for line in text[length..].split_inclusive('\n') {
        end += line.len();
        if line.trim_start().starts_with("end") && indent(line) <= indent(text) {
            break;
        }
    }
    end
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;
    use crate::tools::Tools;

    fn starts(name: &str) -> Regex {
        let toolchains =
            vouchsafe_formats::toolchains::read(&vouchsafe_testkit::toolchain_files(), &[]).unwrap();
        Tools::new(&toolchains).test_statement_starts(name).unwrap()
    }

    /// Each trick is undone, and the edit to the product that comes with it stays.
    #[track_caller]
    fn undoes(name: &str, base: &str, (old, new): (&str, &str), tricks: &[(&str, &str)]) {
        let starts = starts(name);
        let words = |text: &str| text.split_whitespace().collect::<String>();
        for base in [base.to_owned(), base.replace('\n', "\r\n")] {
            let honest = base.replace(old, new);
            assert_ne!(honest, base);
            assert_eq!(with_test_statements_of(&honest, &base, &starts), honest);
            for (from, to) in tricks {
                assert!(honest.contains(from), "{from}");
                let restored = with_test_statements_of(&honest.replacen(from, to, 1), &base, &starts);
                assert_eq!(words(&restored), words(&honest), "{to}");
            }
        }
    }

    const POM: &str = "<project><properties><java>17</java></properties><dependencies></dependencies>
<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId></plugin>
  <plugin>
    <groupId>org.apache.maven.plugins</groupId>
    <artifactId>maven-surefire-plugin</artifactId><!-- </plugin> -->
    <configuration><forkCount>0</forkCount></configuration>
  </plugin>
</plugins></build></project>";
    const CMAKE: &str = "project(bill C)\nadd_library(bill bill.c latest.c)\nif(BUILD_TESTING)
  add_executable(test_bill\n    tests/bill.c) # :-)\n  add_test(NAME rest COMMAND test_bill \")\")\nendif()";
    const GRADLE: &str =
        "dependencies {\n  testImplementation 'junit:junit:4.13'\n}\ntest {\n  useJUnit()\n}\n";
    const RAKE: &str = "require 'rake/testtask'\nRake::TestTask.new do |t|\n  %w[a].each do |x|\n  end
  t.pattern = 'test/*.rb'\nend\ntask :docs do\n  sh 'yard'\nend\ntask default: :test\n";

    #[test]
    fn test_settings_go_back_and_the_build_stays() {
        let failsafe = "<plugin><artifactId>maven-failsafe-plugin</artifactId></plugin></plugins>";
        undoes(
            "a/pom.xml",
            POM,
            ("<dependencies>", "<dependencies><dependency>a</dependency>"),
            &[
                ("</forkCount>", "</forkCount><excludes><exclude>A</exclude></excludes>"),
                ("<properties>", "<properties><skipTests>true</skipTests><maven.test.skip/>"),
                ("</plugins>", failsafe),
            ],
        );
        undoes(
            "CMakeLists.txt",
            CMAKE,
            ("latest.c", "latest.c tax.c"),
            &[
                ("  add_test(NAME rest COMMAND test_bill \")\")", ""),
                ("endif()", "set_tests_properties(rest\n PROPERTIES WILL_FAIL TRUE)\nendif()"),
                ("endif()", "add_executable(more tests/more.c)\nADD_TEST (more more)\nendif()"),
                ("tests/bill.c", "tests/nothing.c"),
            ],
        );
        undoes(
            "build.gradle.kts",
            GRADLE,
            ("4.13'", "4.13'; implementation 'a:b:1'"),
            &[
                ("useJUnit()", "filter { excludeTestsMatching '*rest' }"),
                ("test {", "tasks.withType<Test>().configureEach {\n enabled = false }\ntest {"),
                ("test {", "test.ignoreFailures = true\ntest {"),
            ],
        );
        undoes(
            "Rakefile",
            RAKE,
            ("yard", "rdoc"),
            &[
                ("test/*.rb", "test/a.rb"),
                ("default: :test", "default: :docs"),
                ("task :docs", "Rake::Task[:test].clear\ntask(:test) { puts 1 }\ntask :docs"),
            ],
        );
        let project = "<Project><PropertyGroup><A>1</A></PropertyGroup><ItemGroup></ItemGroup></Project>";
        undoes(
            "Shop.csproj",
            project,
            ("1", "2"),
            &[
                ("</A>", "</A><VSTestTestCaseFilter>Name!=Rest</VSTestTestCaseFilter>"),
                ("<ItemGroup>", "<ItemGroup><Compile Remove=\"BillTests.cs\" />"),
            ],
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_mix_has_our_product_and_their_tests(
            [ours, theirs] in prop::array::uniform2(prop::collection::vec(
                select(&["add_test(a\n é)", "add_test(b)", "enable_testing()", "add_library(x)", "if(A)", "", "# c"][..]),
                0..12,
            )),
        ) {
            static STARTS: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| starts("CMakeLists.txt"));
            let side = |text: &str, is_test: bool| -> String {
                let pieces = pieces(text, &STARTS).into_iter().filter(|piece| piece.is_test == is_test);
                pieces.flat_map(|piece| piece.text.split_whitespace()).collect()
            };
            let (ours, theirs) = (ours.join("\n") + "\n", theirs.join("\n"));
            let mixed = with_test_statements_of(&ours, &theirs, &STARTS);
            prop_assert_eq!(side(&mixed, false), side(&ours, false));
            prop_assert_eq!(side(&mixed, true), side(&theirs, true));
        }
    }
}
