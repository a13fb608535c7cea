//! Lets a chain of commands go on after some of them fail.

use super::reader::{Call, Then, calls};

/// The script in which the chosen commands count as having passed. It is `None` if nothing comes after them.
pub fn tolerating(script: &str, is_chosen: impl Fn(&Call) -> bool) -> Option<String> {
    let mut calls = calls(script);
    calls.retain(|call| !call.is_substituted && call.program().is_some());
    // After `if` or `!`, or before `||`, the script has its own use for a failure.
    let is_tolerated = |call: &&Call| {
        is_chosen(call)
            && call.then != Then::Or
            && call.keywords.iter().all(|word| word == "(" || word == "{")
    };
    let first = calls.iter().position(|call| is_tolerated(&call))?;
    calls[first..calls.len() - 1].iter().find(|call| call.then != Then::Pipe)?;
    let mut script = script.replace("\r\n", "\n");
    for call in calls.iter().rev().filter(is_tolerated) {
        script.insert_str(call.end, " || true; }");
        script.insert_str(call.start, "{ ");
    }
    Some(script)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn marked(script: &str) -> Option<String> {
        let changed = tolerating(script, |call| call.program() == Some("t"))?;
        Some(changed.replace("{ ", "«").replace(" || true; }", "»"))
    }

    #[test]
    fn only_a_chosen_command_that_would_end_the_chain_is_changed() {
        for expected in [
            "cd é && «t a» && lint && «A='b c' t >log 2>&1» # why",
            "(cd a && «t») && («'t' $(t b)»)",
            "«t» | tail\nlint",
            "t || fix; «t» && lint",
        ] {
            assert_eq!(marked(&expected.replace(['«', '»'], "")).as_deref(), Some(expected));
        }
        for script in ["", "lint && t", "t | tail", "! t && lint", "if t; then a; fi", "echo $(t) && lint"] {
            assert_eq!(marked(script), None, "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_only_added_to(script in r#"(t |&& t|[ aé=;&|()'"\\$`\n<>#]){0,24}"#) {
            prop_assert!(marked(&script).is_none_or(|it| it.replace(['«', '»'], "") == script));
        }
    }
}
