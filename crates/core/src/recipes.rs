//! The one reader of Makefiles and justfiles.

use crate::pattern;

pub struct Recipes<'a>(pub Vec<Block<'a>>);

#[derive(PartialEq)]
pub enum Head<'a> {
    Rule { targets: &'a str, prerequisites: &'a str },
    Variable { name: &'a str, value: &'a str },
    Include,
    Other,
}

/// A line at the margin, with the indented and continued lines after it.
pub struct Block<'a> {
    pub head: Head<'a>,
    pub text: &'a str,
}

impl<'a> Recipes<'a> {
    pub fn parse(text: &'a str) -> Self {
        // This is a line at the margin, its continuations, and the indented lines that follow, with gaps and comments.
        let block = pattern!(r"(?m)^(?:.*\\\r?\n)*.*\n?(?:(?:\r?\n|#.*\n)*[\t ]+\S(?:.*\\\r?\n)*.*\n?)*");
        // Examples are `A = 1`, `A ?= 1` and `export A := 1`.
        let variable = pattern!(r"(?s)^(?:(?:export|override)\s+)*([\w.]+)\s*(?:[:+?!]|::)?=(.*)");
        // An example is `test lint: build`.
        let rule = pattern!(r"^@?([^\s:=#][^:=#\n]*)::?((?:.*\\\r?\n)*.*)");
        let parse = |text: &'a str| {
            let part =
                |found: &regex::Captures<'a>, at| found.get(at).map_or("", |part| part.as_str().trim());
            let head = if let Some(found) = variable.captures(text) {
                Head::Variable { name: part(&found, 1), value: part(&found, 2) }
            } else if let Some(found) = rule.captures(text) {
                Head::Rule { targets: part(&found, 1), prerequisites: part(&found, 2) }
            } else if pattern!(r"^(-?include|import|set) ").is_match(text) {
                Head::Include
            } else {
                Head::Other
            };
            Block { head, text }
        };
        Self(block.find_iter(text).map(|found| parse(found.as_str())).collect())
    }

    fn rules(&self, target: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |block| match block.head {
            Head::Rule { targets, prerequisites }
                if targets.split_whitespace().any(|name| name == target) =>
            {
                Some((prerequisites, block.text))
            }
            _ => None,
        })
    }

    pub fn has(&self, target: &str) -> bool {
        self.rules(target).next().is_some()
    }

    pub fn default_target(&self) -> Option<&'a str> {
        self.0.iter().find_map(|block| match block.head {
            Head::Rule { targets, .. } if !targets.starts_with(['.', '%']) => {
                targets.split_whitespace().next()
            }
            _ => None,
        })
    }

    pub fn prerequisites(&self, target: &str) -> impl Iterator<Item = &'a str> {
        self.rules(target)
            .flat_map(|(list, _)| list.split([';', '#']).next().unwrap_or_default().split_whitespace())
    }

    /// A target's shell lines, as they are written.
    pub fn lines(&self, target: &str) -> impl Iterator<Item = String> {
        self.rules(target).flat_map(|(_, text)| recipe_lines(text))
    }

    /// A target's shell lines, with plain variables filled in.
    pub fn commands(&self, target: &str) -> impl Iterator<Item = String> {
        self.lines(target).map(|line| self.expand(&line))
    }

    fn value(&self, wanted: &str) -> Option<&'a str> {
        self.0.iter().find_map(|block| match block.head {
            Head::Variable { name, value } if name == wanted => Some(value),
            _ => None,
        })
    }

    pub fn expand(&self, line: &str) -> String {
        let fill = |line: String| {
            let value = |found: &regex::Captures| match &found[1] {
                "MAKE" => "make",
                name => self.value(name).filter(|value| value.len() < 200).unwrap_or_default(),
            };
            // A variable is `$(NAME)`, `${NAME}` or `{{ NAME }}`.
            pattern!(r"(?:\$[({]|\{\{ ?)(\w+)(?: ?\}\}|[)}])").replace_all(&line, value).into_owned()
        };
        fill(fill(line.to_owned())).trim_start_matches(['@', '-', '+']).to_owned()
    }
}

fn recipe_lines(rule: &str) -> Vec<String> {
    let joined = rule.replace("\\\r\n", " ").replace("\\\n", " ");
    let mut lines = joined.lines();
    let inline = lines.next().and_then(|head| head.split_once(';')).map(|(_, command)| command);
    inline.into_iter().chain(lines).map(|line| line.trim().to_owned()).collect()
}
