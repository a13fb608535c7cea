//! Cuts a contract into sections by what their headings mean.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    error::ReadError,
    outline::{Block, Kind, plain_name},
    pattern,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Authorized,
    Forbidden,
}

impl Rule {
    /// `name` is a heading or label, such as "allowed files".
    pub fn named(name: &str) -> Option<Self> {
        // This matches "allowed files", "forbidden paths" and "do not touch".
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                "^(?:(authori[sz]ed|allowed|permitted)|forbidden|protected|disallowed|prohibited|unauthori[sz]ed)",
                " (?:working )?(?:paths?|files?|folders?|directories)$|^(?:do not|(?:paths|files|folders) (?:not to|to not)) (?:touch|modify|edit|change)$",
            ))
        });
        NAME.captures(name)
            .map(|found| if found.get(1).is_some() { Self::Authorized } else { Self::Forbidden })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// This is what comes before the first heading.
    Opening,
    Objective,
    Paths(Rule),
    /// This holds both path lists, as labelled bullets.
    Scope,
    Criteria,
    /// These are criteria against careless work, and take IDs of their own.
    AntiSlop,
    Scenarios,
    Other,
}

const HEADINGS: &[(&str, Topic)] = &[
    ("objective", Topic::Objective),
    ("objectives", Topic::Objective),
    ("goal", Topic::Objective),
    ("goals", Topic::Objective),
    ("authorized paths", Topic::Paths(Rule::Authorized)),
    ("authorized", Topic::Paths(Rule::Authorized)),
    ("forbidden paths", Topic::Paths(Rule::Forbidden)),
    ("forbidden", Topic::Paths(Rule::Forbidden)),
    ("scope and boundaries", Topic::Scope),
    ("scope", Topic::Scope),
    ("acceptance criteria", Topic::Criteria),
    ("acceptance criterion", Topic::Criteria),
    ("acceptance", Topic::Criteria),
    ("criteria", Topic::Criteria),
    ("success criteria", Topic::Criteria),
    ("definition of done", Topic::Criteria),
    ("done when", Topic::Criteria),
    ("done conditions", Topic::Criteria),
    ("anti slop checks", Topic::AntiSlop),
    ("anti slop checklist", Topic::AntiSlop),
    ("scenarios", Topic::Scenarios),
];

/// A bold line, or one that ends in a colon, ranks below every real heading.
const LABEL_LEVEL: u8 = 7;

pub struct Section<'a> {
    pub topic: Topic,
    pub heading: Option<&'a Block>,
    pub blocks: Vec<&'a Block>,
    level: u8,
}

/// Returns the title and the sections.
pub fn split(blocks: &[Block]) -> Result<(Option<String>, Vec<Section<'_>>), ReadError> {
    let mut title = None;
    let mut sections = Vec::new();
    let mut open = Section { topic: Topic::Opening, heading: None, blocks: Vec::new(), level: u8::MAX };
    for block in blocks {
        let level = match block.kind {
            Kind::Heading(level) => level,
            Kind::Paragraph if is_label(&block.text) => LABEL_LEVEL,
            _ => {
                open.blocks.push(block);
                continue;
            }
        };
        let is_in_scenario = open.topic == Topic::Scenarios && level > open.level;
        let topic = topic_of(&block.text).filter(|_| !is_in_scenario);
        if topic.is_none() && open.topic != Topic::Scenarios && level > 1 && is_scenario(&block.text) {
            // A scenario with no section above it opens one.
            let next =
                Section { topic: Topic::Scenarios, heading: None, blocks: vec![block], level: level - 1 };
            sections.push(std::mem::replace(&mut open, next));
            continue;
        }
        let is_first = open.topic == Topic::Opening && title.is_none();
        if topic.is_none() && level < LABEL_LEVEL && is_first && (level == 1 || open.blocks.is_empty()) {
            refuse_misspelling(block)?;
            title = Some(block.unwrapped());
        } else if topic.is_some() || (level <= open.level && (level < LABEL_LEVEL || open.level == level)) {
            if topic.is_none() {
                refuse_misspelling(block)?;
            }
            let topic = topic.unwrap_or(Topic::Other);
            let next = Section { topic, heading: Some(block), blocks: Vec::new(), level };
            sections.push(std::mem::replace(&mut open, next));
        } else {
            refuse_misspelling(block)?;
            open.blocks.push(block);
        }
    }
    sections.push(open);
    Ok((title, sections))
}

pub fn is_label(text: &str) -> bool {
    let is_bold = text.starts_with("**") && text.ends_with("**") && text.matches("**").count() == 2;
    !text.contains(['\n', '`', '/']) && (is_bold || text.ends_with(':'))
}

fn is_scenario(heading: &str) -> bool {
    let name = plain_name(heading);
    name.strip_prefix("scenario ")
        .is_some_and(|rest| rest.trim_start_matches('s').starts_with(char::is_numeric))
}

fn topic_of(heading: &str) -> Option<Topic> {
    let name = plain_name(heading);
    let listed = HEADINGS.iter().find(|(known, _)| *known == name).map(|(_, topic)| *topic);
    listed.or_else(|| Rule::named(&name).map(Topic::Paths))
}

/// A misspelt heading would turn rules into mere context.
fn refuse_misspelling(heading: &Block) -> Result<(), ReadError> {
    let name = plain_name(&heading.text);
    let is_near = |known: &&str| {
        known.len() > 8 && name.len() < 40 && strsim::damerau_levenshtein(known, &name) <= known.len() / 7
    };
    match HEADINGS.iter().map(|(known, _)| *known).find(is_near) {
        Some(meant) => Err(ReadError::new(format!("unknown section `{}`", heading.text))
            .at(heading.line)
            .with_hint(format!("did you mean `{}{}`?", meant[..1].to_uppercase(), &meant[1..]))),
        None => Ok(()),
    }
}
