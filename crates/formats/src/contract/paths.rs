//! Reads authorized and forbidden paths. A sentence that cannot be enforced is refused, never taken for a glob.

use std::sync::LazyLock;

use regex::Regex;
use vouchsafe_core::scope::PathGlobs;

use super::{
    reading::Reading,
    sections::{Rule, Section, is_label},
};
use crate::{
    error::ReadError,
    limits::check_count,
    outline::{Block, Kind, code_spans, labelled, plain_name},
    pattern,
};

/// Returns the blocks that hold no rule.
pub fn read<'a>(
    rule: Rule,
    section: &Section<'a>,
    reading: &mut Reading,
) -> Result<Vec<&'a Block>, ReadError> {
    let has_list = section.blocks.iter().any(|block| block.is_item());
    let mut prose = Vec::new();
    for &block in &section.blocks {
        let is_sentence = block.kind == Kind::Paragraph && !block.text.contains(['`', '/', '*']);
        if is_sentence && has_list && block.text.contains(' ') && !is_label(&block.text) {
            let warning = ReadError::new("this names no path, so it is context and not a rule");
            reading.warnings.push(warning.at(block.line));
            prose.push(block);
        } else {
            read_blocks(rule, &block.walk(), reading)?;
        }
    }
    if section.blocks.is_empty() && rule == Rule::Authorized {
        let warning = ReadError::new("no path is listed here, so every path is authorized");
        reading.warnings.push(warning.at(section.heading.map_or(1, |heading| heading.line)));
    }
    Ok(prose)
}

/// Reads `Forbidden paths: a, b`, and says whether that was all the block held.
pub fn read_labelled(block: &Block, in_scope: bool, reading: &mut Reading) -> Result<bool, ReadError> {
    let rule_in = |text| {
        let (label, value) = labelled(text)?;
        let short = || Rule::named(&format!("{label} paths")).filter(|_| in_scope);
        Some((Rule::named(&label).or_else(short)?, value))
    };
    match block.kind {
        Kind::Item { .. } => {
            let Some((rule, value)) = rule_in(&block.text) else {
                for child in &block.children {
                    read_labelled(child, in_scope, reading)?;
                }
                return Ok(false);
            };
            add(rule, &value.replace('\n', " "), block.line, reading)?;
            read_blocks(rule, &block.walk()[1..], reading)?;
            Ok(true)
        }
        Kind::Paragraph => {
            let mut only_rules = true;
            for (text, line) in block.text.lines().zip(block.line..) {
                match rule_in(text) {
                    Some((_, "")) => {
                        return Err(ReadError::new("this label runs on from the text above it")
                            .at(line)
                            .with_hint("put a blank line before it, or make it a heading"));
                    }
                    Some((rule, value)) => add(rule, value, line, reading)?,
                    None => only_rules = false,
                }
            }
            Ok(only_rules)
        }
        _ => Ok(false),
    }
}

fn read_blocks(rule: Rule, blocks: &[&Block], reading: &mut Reading) -> Result<(), ReadError> {
    for block in blocks {
        match &block.kind {
            Kind::Heading(_) => {}
            Kind::Row(cells) => add(rule, cells.first().map_or("", String::as_str), block.line, reading)?,
            _ if is_label(&block.text) && !EXCEPTION.is_match(&block.text) && block.text != "**" => {}
            Kind::Item { .. } if block.text.contains('`') || REMARK.is_match(&block.text) => {
                add(rule, &block.unwrapped(), block.line, reading)?;
            }
            _ => {
                let lines = block.text.lines().zip(block.line..).filter(|(text, _)| !text.starts_with("# "));
                lines.into_iter().try_for_each(|(text, line)| add(rule, text, line, reading))?;
            }
        }
    }
    Ok(())
}

/// This matches the start of a remark, as in `src/ — only the parser` or `src/ (new)`.
static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s+(?:[-–—#]\s|--\s|\()|:\s"));
/// This matches the `except` in `src/ except src/gen/`, and words like it.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:^|[\s(])(?:except|excluding|but|not|other than|apart from|outside)[\s:]")
});
/// This matches "everything else" and "any file outside the authorized paths".
static ALL_THE_REST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:(?:every|any)thing else|(?:all|any) other|(?:other|any) (?:files?|paths?)\b.*\boutside",
        r"|outside (?:of )?(?:the |these |those )?(?:authori[sz]ed|allowed|above|listed|scope|paths))",
    ))
});

fn add(rule: Rule, text: &str, line: u32, reading: &mut Reading) -> Result<(), ReadError> {
    let globs = globs_in(rule, text.trim()).map_err(|error| error.at(line))?;
    let listed = reading.contract.authorized.len() + reading.contract.forbidden.len();
    check_count("paths", listed + globs.len()).map_err(|error| error.at(line))?;
    PathGlobs::new(&globs).map_err(|error| ReadError::new(error.to_string()).at(line))?;
    if let Some(glob) = globs.iter().find(|glob| glob.contains(' ') && !text.contains('`')) {
        let warning = ReadError::new(format!("`{glob}` is read as one path with spaces in its name"));
        reading.warnings.push(warning.at(line).with_hint("put each path in backticks"));
    }
    if rule == Rule::Forbidden && globs.is_empty() && ALL_THE_REST.is_match(text) {
        if reading.contract.authorized.is_empty() {
            let error = ReadError::new("all other paths are forbidden, but none is authorized above");
            return Err(error.at(line).with_hint("list the authorized paths first"));
        }
        return Ok(());
    }
    match rule {
        Rule::Authorized => reading.contract.authorized.extend(globs),
        Rule::Forbidden => reading.contract.forbidden.extend(globs),
    }
    Ok(())
}

fn globs_in(rule: Rule, text: &str) -> Result<Vec<String>, ReadError> {
    let is_none = matches!(plain_name(text).as_str(), "none" | "nothing") || text.eq_ignore_ascii_case("n/a");
    let is_none = is_none && !text.contains(['`', '*']) && !text.ends_with('/');
    if is_none && rule == Rule::Authorized {
        return Err(ReadError::new("with no authorized path, nothing could be changed")
            .with_hint("list the paths, or remove the section to authorize all"));
    }
    let names_no_path = !text.contains(['`', '/']);
    if text.is_empty() || is_none || (rule == Rule::Forbidden && names_no_path && ALL_THE_REST.is_match(text))
    {
        return Ok(Vec::new());
    }
    let (named, remark) = REMARK.find(text).map_or((text, ""), |found| text.split_at(found.start()));
    let in_backticks =
        code_spans(if named.matches('`').count() % 2 == 1 || !named.contains('`') { text } else { named });
    let has_exception =
        EXCEPTION.is_match(named) || (EXCEPTION.is_match(remark) && remark.contains(['`', '/']));
    let is_prohibition = rule == Rule::Forbidden && text.to_lowercase().starts_with("do not ");
    if (has_exception && !is_prohibition) || text.trim_start_matches('`').starts_with('!') {
        return Err(ReadError::new("a path rule cannot have exceptions")
            .with_hint("authorize the wider path and forbid the narrower one: forbidden wins"));
    }
    let is_plain_path = !named.contains(['`', ' ']) && named.contains(['/', '.', '*']);
    let globs =
        if in_backticks.is_empty() || is_plain_path { split_plain(named) } else { in_backticks.clone() };
    let is_prose = |glob: &&String| {
        let words = glob.split(' ').count();
        in_backticks.is_empty()
            && words > 1
            && (words > 4 || !glob.trim_end_matches('.').contains(['/', '.']))
    };
    if let Some(prose) = globs.iter().find(is_prose) {
        return Err(ReadError::new(format!("`{prose}` does not look like a path"))
            .with_hint("write a path or glob such as src/**, in backticks if it holds spaces"));
    }
    Ok(globs)
}

/// Splits at commas outside braces, and undoes quotes, Markdown escapes and Windows separators.
fn split_plain(text: &str) -> Vec<String> {
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\{[^}]*\}|[^,;])+"));
    static BOLD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\*\*(\w[^*]*)\*\*$"));
    let clean = |part: &str| {
        let part = BOLD.replace(part.trim().trim_matches(['"', '\'', '“', '”', '‘', '’']), "$1");
        if part.contains('/') {
            part.replace("\\*", "*").replace("\\_", "_")
        } else {
            part.replace('\\', "/")
        }
    };
    PART.find_iter(text).map(|part| clean(part.as_str())).filter(|part| !part.is_empty()).collect()
}
