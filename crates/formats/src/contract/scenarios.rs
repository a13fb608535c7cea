//! Reads scenarios. Each is a heading or a list item, with Given, When and Then below it.

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::contract::Scenario;

use super::criteria::free_ids;
use crate::{
    error::ReadError,
    outline::{Block, Kind, source_of},
    pattern,
};

/// Returns the blocks that belong to no scenario.
pub fn read<'a>(
    blocks: &[&'a Block],
    lines: &[&str],
    scenarios: &mut Vec<Scenario>,
) -> Result<Vec<&'a Block>, ReadError> {
    let is_heading = |block: &&Block| matches!(block.kind, Kind::Heading(_));
    let is_named = |block: &&Block| !block.is_item() && HEAD.is_match(&block.text);
    let has_headings = blocks.iter().any(|block| is_heading(block) || is_named(block));
    let opens =
        |block: &&Block| if has_headings { is_heading(block) || is_named(block) } else { block.is_item() };
    let first = blocks.iter().position(opens).unwrap_or(blocks.len());
    if first == blocks.len() && blocks.iter().any(|block| !block.text.eq_ignore_ascii_case("none")) {
        return Err(ReadError::new("no scenario starts here")
            .at(blocks[0].line)
            .with_hint("start each with a heading such as `### S1 A note is saved`"));
    }
    for group in blocks[first..].chunk_by(|_, next| !opens(next)) {
        let (title, rest) = match group[0].kind {
            Kind::Paragraph => group[0].text.split_once('\n').unwrap_or((&group[0].text, "")),
            _ => (group[0].text.as_str(), ""),
        };
        let body: Vec<&Block> = group[0].children.iter().chain(group[1..].iter().copied()).collect();
        let text = format!("{rest}\n{}", unindented(&source_of(&body, lines)));
        scenarios.push(scenario(&title.replace('\n', " "), text.trim(), group[0].line));
    }
    Ok(blocks[..first].to_vec())
}

pub fn assign_ids(scenarios: &mut [Scenario]) {
    let free = free_ids("S", scenarios.iter().map(|scenario| scenario.id.clone()).collect());
    for (scenario, id) in scenarios.iter_mut().filter(|scenario| scenario.id.is_empty()).zip(free) {
        scenario.id = id;
    }
}

/// This matches the start of `S1 A note is saved` and of `**Scenario 2:** …`.
static HEAD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[*_]*(?:scenario\s+S?|S)([0-9]{1,4}[a-z]?)\b[*_]*\s*[:.–—-]?[*_]*\s*"));

pub fn scenario(heading: &str, text: &str, line: u32) -> Scenario {
    // This matches `(persistent)`, and the word within `(happy path, persistent)`.
    static PERSISTENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)\s*[(\[]persistent[)\]]|,\s*persistent(?<close>\))|(?<open>\()persistent,\s*")
    });
    // This matches a line such as `- **Persistent:** yes`.
    static PERSISTENT_ITEM: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?im)^\W*persistent[*_]*(?::[*_]*\s*(?:true|yes))?\.?\s*$"));
    // This matches the end of `Logout: N/A — there is no login`, or `(retired in revision 2)`.
    static RULED_OUT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:^|[:–—-]\s*)N/A\b[\s:–—-]*(?<reason>.*)$|\((?<retired>retired\b[^)]*)\)")
    });
    let (id, title) = match HEAD.captures(heading) {
        Some(found) => (format!("S{}", &found[1]), &heading[found.get_match().end()..]),
        None => (String::new(), heading),
    };
    let persistent = PERSISTENT.is_match(title) || PERSISTENT_ITEM.is_match(text);
    let title = PERSISTENT.replace(title, "$close$open");
    let title = title.trim_end_matches("**").trim_start_matches([':', ' ']).trim();
    let (title, not_applicable) = match RULED_OUT.captures(title) {
        Some(found) => {
            let reason = found.name("reason").or(found.name("retired")).map_or("", |reason| reason.as_str());
            (title[..found.get_match().start()].trim(), Some(reason.to_owned()))
        }
        None => (title, None),
    };
    Scenario {
        id,
        title: title.to_owned(),
        text: text.to_owned(),
        line: Some(line),
        persistent,
        not_applicable,
    }
}

fn unindented(text: &str) -> String {
    let indent = &text[..text.len() - text.trim_start_matches([' ', '\t']).len()];
    text.lines().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
