//! An issue is untrusted text. It becomes an objective, and nothing else.

use jiff::Timestamp;

use super::facts::{Author, Comment};
use crate::text::{fenced, one_line, printable};

#[derive(Clone, Debug, Default)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: Author,
    pub is_open: bool,
    /// Each label with the moment at which it was added, oldest first.
    pub labellings: Vec<(String, Action)>,
    /// These are the changes to its title and its body.
    pub edits: Vec<Action>,
    /// The URL of an open pull request that would close it.
    pub pull_request: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Action {
    pub by: Author,
    pub at: Timestamp,
}

impl Issue {
    /// Returns those whose word the issue rests on, and not that of whoever added `label`: everyone who has edited
    /// it since, and its reporter if they labelled it themselves, as a template lets anyone do.
    pub fn unvouched(&self, label: &str) -> Vec<(&Author, &'static str)> {
        let labelling = self.labellings.iter().rfind(|(name, _)| name.to_lowercase() == label.to_lowercase());
        let labelling = labelling.map(|(_, action)| action);
        let since =
            self.edits.iter().filter(|edit| labelling.is_none_or(|labelling| edit.at >= labelling.at));
        let mut doubts: Vec<_> = since.map(|edit| (&edit.by, "edited it after it was labelled")).collect();
        if labelling.is_none_or(|labelling| labelling.by == self.author) {
            doubts.push((&self.author, "both opened and labelled it"));
        }
        doubts
    }

    /// The title as its reader saw it. It is not Markdown.
    pub fn heading(&self, max: usize) -> String {
        one_line(&without_tags(&self.title), max)
    }

    pub fn objective(&self, of_maintainers: &[Comment]) -> String {
        let mut parts = vec![self.heading(300)];
        let body = visible(&self.body);
        if !body.is_empty() {
            parts.push(fenced(&body));
        }
        for comment in of_maintainers {
            parts.push(format!("A maintainer added:\n{}", fenced(&visible(&comment.body))));
        }
        parts.join("\n\n")
    }
}

fn without_tags(text: &str) -> String {
    printable(text).chars().filter(|c| !('\u{e0000}'..='\u{e007f}').contains(c)).collect()
}

/// Leaves out what the person who read the page could not see: HTML comments outside code, and Unicode's tags.
fn visible(markdown: &str) -> String {
    let text = without_tags(markdown);
    let (mut kept, mut is_code, mut is_hidden) = (String::new(), false, false);
    for mut line in text.split_inclusive('\n') {
        if !is_hidden && ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
            is_code = !is_code;
        }
        while !is_code && let Some((before, after)) = line.split_once(if is_hidden { "-->" } else { "<!--" })
        {
            let is_in_span = !is_hidden && before.matches('`').count() % 2 == 1;
            if is_in_span {
                break;
            }
            if !is_hidden {
                kept += before;
            }
            (line, is_hidden) = (after, !is_hidden);
        }
        if !is_hidden {
            kept += line;
        }
    }
    kept.trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn action(login: &str, second: i64) -> Action {
        Action {
            by: Author { login: login.into(), is_bot: false },
            at: Timestamp::from_second(second).unwrap(),
        }
    }

    #[test]
    fn a_label_vouches_only_for_what_was_there_when_another_added_it() {
        let doubted = |labeller: &str, edits: &[Action]| {
            let issue = Issue {
                author: action("reporter", 0).by,
                labellings: vec![("Agent".into(), action(labeller, 10)), ("other".into(), action("x", 30))],
                edits: edits.to_vec(),
                ..Issue::default()
            };
            issue.unvouched("agent").iter().map(|(author, _)| author.login.clone()).collect::<Vec<_>>()
        };
        assert!(doubted("maintainer", &[action("reporter", 9)]).is_empty());
        assert_eq!(doubted("maintainer", &[action("a", 10), action("b", 20)]), ["a", "b"]);
        assert_eq!(doubted("reporter", &[]), ["reporter"]);
    }

    #[test]
    fn what_the_page_hides_is_left_out_and_the_rest_cannot_leave_its_fence() {
        let body = "a<!-- one\r\n```\ntwo -->b\u{e0041}\r\n```html\n<!-- kept -->\n```\nuse `<!--` here";
        let issue = Issue { title: "T\u{e0042}\x1b[2J\n# x".into(), body: body.into(), ..Issue::default() };
        assert_eq!(
            issue.objective(&[]),
            "T # x\n\n````\nab\n```html\n<!-- kept -->\n```\nuse `<!--` here\n````"
        );
    }
}
