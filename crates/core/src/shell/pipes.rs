//! Keeps a pipe into `tail`, `tee` or `cat` from hiding a failure.
//!
//! `set -o pipefail` cannot do that. It fails `yes | head -1`, whose writer dies of SIGPIPE, and
//! `tool 2>&1 | grep -q usage`, where the user chose `grep` to decide.

use std::borrow::Cow;

use super::reader::{Call, Then, calls};
use crate::text::file_name;

/// These read all of their input, and their exit status says nothing about it.
const PASS_THROUGH: [&str; 3] = ["tail", "tee", "cat"];

/// The script for bash, in which a pipeline that ends in such programs also needs the stage before them to succeed.
pub fn with_pipe_statuses(script: &str) -> Cow<'_, str> {
    // The author has seen to it.
    if script.contains("pipefail") || script.contains("PIPESTATUS") {
        return script.into();
    }
    let mut calls = calls(script);
    calls.retain(|call| !call.is_substituted);
    let (mut insertions, mut trailing, mut open_patterns) = (Vec::new(), 0, 0);
    let plain = script.replace("\r\n", "\n");
    for (at, call) in calls.iter().enumerate() {
        let is_piped_into = at > 0 && calls[at - 1].then == Then::Pipe && call.keywords.is_empty();
        let passes_through = call.program().is_some_and(|it| PASS_THROUGH.contains(&file_name(it)));
        trailing = if is_piped_into && passes_through && open_patterns == 0 { trailing + 1 } else { 0 };
        if trailing > 0 && (call.closes_subshell || !matches!(call.then, Then::Pipe | Then::Background)) {
            let mut check = format!(" && (exit \"${{PIPESTATUS[@]: -{}:1}}\")", trailing + 1);
            // Where `||` skips the pipeline, the check would read the statuses of the one before it.
            if let Some(start) = after_or(&plain, &calls[..=at]) {
                insertions.push((start, " { ".to_owned()));
                check += "; }";
            }
            insertions.push((call.end, check));
            trailing = 0;
        }
        open_patterns += patterns_opened(call);
    }
    if insertions.is_empty() {
        return script.into();
    }
    let mut script = plain;
    insertions.into_iter().rev().for_each(|(offset, text)| script.insert_str(offset, &text));
    script.into()
}

/// The offset after the `||` that stands before the last pipeline of `calls`, if that has only simple commands.
fn after_or(script: &str, calls: &[Call]) -> Option<usize> {
    let (last, earlier) = calls.split_last()?;
    let before = earlier.iter().rposition(|call| call.then != Then::Pipe)?;
    let mut stages = earlier[before + 1..].iter();
    let is_simple = stages.all(|call| call.keywords.is_empty() && !call.closes_subshell);
    let from = earlier[before].end;
    let or = script[from..last.end].find("||").filter(|_| is_simple && earlier[before].then == Then::Or)?;
    Some(from + or + "||".len())
}

/// Within `case` and `[[ … ]]`, a `|` may part two patterns, as in `dog|cat`.
fn patterns_opened(call: &Call) -> i32 {
    let keywords = call.keywords.iter().map(|word| i32::from(word == "case") - i32::from(word == "esac"));
    keywords.chain(call.words.iter().map(|word| i32::from(word == "[[") - i32::from(word == "]]"))).sum()
}

/// The commands whose exit status is lost in a pipe into `head`. We cannot keep it, since `head` may end them early.
pub fn cut_by_head(script: &str) -> Vec<Call> {
    let calls = calls(script);
    let is_cut = |pair: &&[Call]| {
        pair[0].then == Then::Pipe
            && !pair[0].is_substituted
            && pair[1].program() == Some("head")
            && pair[1].then != Then::Pipe
    };
    calls.windows(2).filter(is_cut).map(|pair| pair[0].clone()).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn marked(script: &str) -> String {
        with_pipe_statuses(script).replace(" && (exit \"${PIPESTATUS[@]: -", "<").replace(":1}\")", ">")
    }

    #[test]
    fn only_a_pipeline_that_ends_in_a_pass_through_is_changed() {
        for expected in [
            "lint 2>&1 | tail -20<2> # why",
            "a | b |& tee 'my log' | /bin/cat >out<3> && c | grep -q x",
            "(cd é && a | tail<2>) > out; { b; } |\n tee x<2>",
            "(a | tail<2>) | tee x<2>",
            "if a | cat<2>; then yes | head -1; fi",
            "a | tee x | grep -q y",
            "a | tail &",
            "a | grep -q x || {  b | tail<2>; } && c",
            "(a || b) | tail<2>; a || (b | tail<2>); (a) || {  b | cat<2>; }",
            "test \"$(a | tail -1)\" = 'b | tail' && echo $'\\' | tail'",
            "case $1 in dog|cat) a;; esac; [[ $1 =~ (dog|cat) ]] && a | cat<2>",
            "set -o pipefail; a | tail",
        ] {
            let script =
                expected.replace("|| {  ", "|| ").replace(">; }", ">").replace("<2>", "").replace("<3>", "");
            assert_eq!(marked(&script), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_only_added_to(script in r#"(\| tail|\| tee|[ aé;&|()'"\\$\n>#]){0,24}"#) {
            let unmarked = marked(&script).replace(|c: char| c.is_ascii_digit(), "").replace("<>", "");
            let unmarked = unmarked.replace(" { ", "").replace("; }", "");
            prop_assert_eq!(unmarked, script);
        }
    }
}
