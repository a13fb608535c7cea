//! Reads what linters, type checkers and formatters report, from the text that they print by default.

use vouchsafe_core::{pattern, text::printable};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// It is as the tool printed it, and empty for an error that names no file.
    pub file: String,
    /// It is `None` for a diagnostic about a whole file.
    pub line: Option<u32>,
    pub message: String,
}

impl Diagnostic {
    pub fn is_warning(&self) -> bool {
        pattern!(r"(?i)^(\[?warn(ing)?\b|SC\d+ \((info|style))").is_match(&self.message)
    }

    /// The message without what moves with the code, such as the 3 in "already defined on line 3".
    pub fn kind(&self) -> String {
        pattern!(r"\b\d+\b").replace_all(&self.message, "N").into_owned()
    }
}

/// Takes output line by line.
#[derive(Default)]
pub struct Diagnostics {
    found: Vec<Diagnostic>,
    previous: String,
    /// The file, and perhaps the line, that a heading named for the lines under it.
    heading: Option<(String, Option<u32>)>,
}

impl Diagnostics {
    pub fn push(&mut self, line: &str) {
        let line = printable(line).trim_end().to_owned();
        if line.is_empty() {
            return;
        }
        let previous = std::mem::take(&mut self.previous);
        self.read(&line, &previous);
        self.previous = line;
    }

    fn read(&mut self, line: &str, previous: &str) {
        // rustc and ruff print ` --> src/a.rs:1:35` under the message, and oxlint `,-[a.js:1:2]`.
        let arrow = pattern!(r"^\s*(?:--> |[,╭┌][-─]\[? ?)(.+?):(\d+):\d+\]?$");
        // It matches `a.py:1:8: F401 …`, `vet: ./a.go:3:2: …`, `a.ts:1:5 - error …` and `a.ts(1,5): error …`.
        let located = pattern!(
            r"^\s*(?:\w+: )?([^\s:|][^:|]*?\.\w+|[^\s:|]*[^\s:|\d][^\s:|]*)(?::(\d+)(?::\d+)?(?::| -)? |\((\d+),\d+\): )\s*(\S.*)"
        );
        // eslint prints `  1:5  error  …` under the file's name, and shellcheck `^-- SC2086 …` under `In a.sh line 2:`.
        let under_heading = pattern!(r"^\s+(\d+):\d+\s+(\S.*)|^\s*\^[-^]* (SC\d+.*)");
        let heading = pattern!(r"^In (.+) line (\d+):$|^(/.*\.\w+|[^\s:]+\.\w+)$");
        let unformatted =
            pattern!(r"^(?:[Ww]ould reformat:? |\[warn\] |Diff in )(\S+\.\w+)(?::\d+:| at line \d+:)?$");
        let unlocated = pattern!(r"(?i)^(?:\S+: )?(?:error|fatal)\b");
        // These only sum up, or come from the program that started the linter.
        let summary = pattern!(r"could not compile|aborting due to|exit(?:ed with)? code|Recipe .* failed");

        let number = |digits: Option<regex::Match>| digits?.as_str().parse().ok();
        if let Some(parts) = arrow.captures(line) {
            // The line above was taken for an error that names no file.
            self.found.pop_if(|last| last.file.is_empty() && last.message == one_spaced(previous));
            let is_whole_file = previous.starts_with("unformatted");
            self.add(&parts[1], number(parts.get(2)).filter(|_| !is_whole_file), previous);
        } else if let Some((parts, (file, line))) = under_heading.captures(line).zip(self.heading.clone()) {
            let message = parts.get(2).or(parts.get(3)).map_or("", |it| it.as_str());
            self.add(&file, number(parts.get(1)).or(line), message);
        } else if let Some(parts) = unformatted.captures(line) {
            self.add(&parts[1], None, "is not formatted");
        } else if let Some(parts) = located.captures(line) {
            self.add(&parts[1], number(parts.get(2).or(parts.get(3))), &parts[4]);
        } else if let Some(parts) = heading.captures(line) {
            let file = parts.get(1).or(parts.get(3)).map_or("", |it| it.as_str());
            self.heading = Some((file.to_owned(), number(parts.get(2))));
        } else if unlocated.is_match(line) && !summary.is_match(line) {
            self.add("", None, line);
        }
    }

    fn add(&mut self, file: &str, line: Option<u32>, message: &str) {
        let message = one_spaced(message);
        if !pattern!(r"^(note|help|information)\b").is_match(&message) {
            self.found.push(Diagnostic { file: file.trim_start_matches("./").to_owned(), line, message });
        }
    }

    pub fn finish(self) -> Vec<Diagnostic> {
        self.found
    }
}

/// Tools pad their columns to the longest message of a file.
fn one_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read(output: &str) -> Vec<String> {
        let mut diagnostics = Diagnostics::default();
        output.split_inclusive('\n').for_each(|line| diagnostics.push(line));
        let shown = |it: Diagnostic| format!("{}@{} {}", it.file, it.line.unwrap_or(0), it.message);
        diagnostics.finish().into_iter().map(shown).collect()
    }

    const SAMPLES: &[(&str, &[&str])] = &[
        (
            "F401 [*] `os` imported but unused\n --> my src/a.py:1:8\n  |\n1 | import os  # b.py:3: no\n  |\nhelp: Remove it\n\nFound 1 error.\n",
            &["my src/a.py@1 F401 [*] `os` imported but unused"],
        ),
        (
            "a.py:5: error: Name \"f\" already defined on line 3  [no-redef]\na.py:5: note: See this\nFound 1 error in 1 file\n",
            &["a.py@5 error: Name \"f\" already defined on line 3 [no-redef]"],
        ),
        (
            "\n/work/a.js\n  1:5   error    'a' is unused  no-unused-vars\n  2:1   warning  No console\n\n✖ 2 problems\n",
            &["/work/a.js@1 error 'a' is unused no-unused-vars", "/work/a.js@2 warning No console"],
        ),
        (
            "b.ts(3,23): error TS2345: No.\n  Types differ.\nerror TS5083: Cannot read file.\n\x1b[96mc.ts\x1b[0m:1:5 - error TS1: No.\n",
            &["b.ts@3 error TS2345: No.", "@0 error TS5083: Cannot read file.", "c.ts@1 error TS1: No."],
        ),
        (
            "error: unneeded `return`\n --> lib.rs:1:42\n  |\nnote: defined here\n --> lib.rs:9:1\nerror: could not compile `x` (lib) due to 1 previous error\n",
            &["lib.rs@1 error: unneeded `return`"],
        ),
        ("# x\nvet: ./x.go:3:23: undefined: y\n12:30:01 done\n", &["x.go@3 undefined: y"]),
        (
            "In a.sh line 2:\necho $1\n     ^-- SC2086 (info): Quote it.\n",
            &["a.sh@2 SC2086 (info): Quote it."],
        ),
        ("Would reformat: a.py\n[warn] b.js\n", &["a.py@0 is not formatted", "b.js@0 is not formatted"]),
    ];

    #[test]
    fn each_tools_output_is_read_with_either_line_ending() {
        for (output, expected) in SAMPLES {
            assert_eq!(read(output), *expected);
            assert_eq!(read(&output.replace('\n', "\r\n")), *expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn nothing_printed_earlier_hides_a_diagnostic(noise in "[ -~é\n]{0,200}", (output, expected) in prop::sample::select(SAMPLES)) {
            let found = read(&format!("{noise}\n{output}"));
            prop_assert_eq!(&found[found.len() - expected.len()..], expected);
        }
    }
}
