//! Finds the contracts in a planner's closing message.

/// The line that opens each contract.
pub const SEPARATOR: &str = "=== contract ===";

/// With no separator, the message is one contract. Prose before it, and a fence around it, are left out.
pub fn contracts(message: &str) -> Vec<String> {
    let message = crate::text::normalize(message);
    let lines: Vec<&str> = message.lines().collect();
    let is_separator = |line: &&str| line.trim_matches(['*', '`', ' ']).eq_ignore_ascii_case(SEPARATOR);
    let pieces = lines.split(is_separator).skip(usize::from(lines.iter().any(is_separator)));
    pieces.filter_map(unwrapped).collect()
}

fn unwrapped(lines: &[&str]) -> Option<String> {
    let is_fence = |line: &&str| line.starts_with("```");
    let opens_keys =
        |at: usize| lines[at].trim_end() == "---" && lines.get(at + 1).is_some_and(|next| next.contains(':'));
    let start = (0..lines.len())
        .find(|at| opens_keys(*at) || lines[*at].starts_with("# "))
        .or_else(|| lines.iter().position(|line| line.starts_with("## ")))?;
    let mut own = &lines[start..];
    // The contract's own code blocks come in pairs, so an odd fence closes one around it.
    if own.iter().copied().filter(is_fence).count() % 2 == 1 {
        own = &own[..own.iter().rposition(is_fence)?];
    }
    Some(own.join("\n").trim_end().to_owned() + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contracts_are_found_however_a_model_wraps_them() {
        let one = "---\nid: a\n---\n# A\n```\ncode\n```\n";
        assert_eq!(contracts(one), [one]);
        assert_eq!(contracts(&format!("Here it is.\n\n---\n\n```markdown\n{one}```\nGood luck!")), [one]);
        assert_eq!(contracts(&format!("# Plan\n{SEPARATOR}\n{one}\n**{SEPARATOR}**\n# B")), [one, "# B\n"]);
        assert_eq!(contracts("I could not decide."), [""; 0]);
    }
}
