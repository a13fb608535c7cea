//! Tells a test that was written for this work from one that an earlier feature left with the same scenario ID.
//!
//! A test is old if it passed on the base and its definition has not changed. Moving it, or editing the file
//! around it, does not make it new.

use std::{cell::OnceCell, collections::HashSet};

use vouchsafe_core::{
    inventory::TestResult,
    toolchain::FileKind,
    tree::{Change, Entry},
};
use vouchsafe_host::error::Result;

use crate::{CheckContext, runners};

/// A file that is larger than this holds no test that anybody wrote.
const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// The source files that the work changed, before and after. They are read when they are first needed.
pub struct Edits<'a> {
    context: &'a CheckContext<'a>,
    changes: &'a [Change],
    texts: OnceCell<[Vec<(String, String)>; 2]>,
}

impl<'a> Edits<'a> {
    pub fn new(context: &'a CheckContext<'a>, changes: &'a [Change]) -> Self {
        Self { context, changes, texts: OnceCell::new() }
    }

    /// Whether the work gave this test a definition that the base did not have.
    pub fn rewrote(&self, test: &TestResult) -> Result<bool> {
        let [before, after] = self.texts()?;
        // A runner that names no file leaves all the changed sources to search.
        let is_its_file = |path: &str| test.file.as_deref().is_none_or(|file| file == path);
        let name = runners::declared_name(test);
        let own = after.iter().filter(|(path, _)| is_its_file(path));
        let now: Vec<_> = own.flat_map(|(_, text)| definitions(text, name)).collect();
        if now.is_empty() {
            // Its name is computed, so its file is all that there is to go by.
            let is_edited = |change: &Change| {
                test.file.as_ref() == Some(&change.name())
                    && change.old.as_ref().map(|old| &old.oid) != change.new.as_ref().map(|new| &new.oid)
            };
            return Ok(self.changes.iter().any(is_edited));
        }
        let known: HashSet<_> = before.iter().flat_map(|(_, text)| definitions(text, name)).collect();
        Ok(now.iter().any(|definition| !known.contains(definition)))
    }

    fn texts(&self) -> Result<&[Vec<(String, String)>; 2]> {
        if let Some(texts) = self.texts.get() {
            return Ok(texts);
        }
        let toolchains = self.context.frozen.toolchains();
        let is_source = |entry: &&Entry| entry.is_file() && toolchains.is(FileKind::Sources, &entry.name());
        let (mut blobs, mut texts) = (self.context.repo.blobs()?, [Vec::new(), Vec::new()]);
        for change in self.changes {
            for (entry, side) in [&change.old, &change.new].into_iter().zip(&mut texts) {
                let Some(entry) = entry.as_ref().filter(is_source) else { continue };
                side.extend(
                    blobs.read(&entry.oid, MAX_SOURCE_BYTES)?.into_text().map(|text| (entry.name(), text)),
                );
            }
        }
        Ok(self.texts.get_or_init(|| texts))
    }
}

/// Each line that holds `name`, with the decorators above it and the block that is indented under it. This works
/// in any language. Comment lines, layout and the style of quotes are left out.
fn definitions(source: &str, name: &str) -> Vec<String> {
    let is_comment = |line: &str| line.starts_with("//") || line.starts_with('#') && !line.starts_with("#[");
    let lines: Vec<_> =
        source.lines().filter(|line| !line.trim().is_empty() && !is_comment(line.trim())).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let holds_name = |line: &str| {
        let mut places = line.match_indices(name).map(|(at, _)| (&line[..at], &line[at + name.len()..]));
        !name.is_empty()
            && places.any(|(before, after)| !before.ends_with(is_word) && !after.starts_with(is_word))
    };
    let definition = |at: usize| {
        let is_decorator = |line: &&&str| line.trim_start().starts_with(['@', '#']);
        let start = at - lines[..at].iter().rev().take_while(is_decorator).count();
        let opens_with = |line: &str, signs: &[char]| {
            indent(line) == indent(lines[at]) && line.trim_start().starts_with(signs)
        };
        let is_inside = |line: &&&str| indent(line) > indent(lines[at]) || opens_with(line, &[')', '{']);
        let mut end = at + 1 + lines[at + 1..].iter().take_while(is_inside).count();
        // A formatter may put the name on a line of its own, as one argument beside the body.
        if lines[at].trim_start().starts_with(['"', '\'', '`']) {
            end = at + lines[at..].iter().take_while(|line| indent(line) >= indent(lines[at])).count();
        }
        lines[start..end].concat().replace(|c: char| c.is_whitespace() || "\"';,".contains(c), "")
    };
    (0..lines.len()).filter(|at| holds_name(lines[*at])).map(definition).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edit_to_the_test_itself_changes_its_definition() {
        let python = "def test_s1():\n    assert f('a') == 1\n\ndef test_s10():\n    pass\n";
        let script = "test(\n  'S1 saves',\n  () => {\n    expect(f()).toBe(1);\n  },\n);\n";
        let java = "  @Test\n  void s1Saves()\n  {\n    assertEquals(1, f());\n  }\n";
        for (source, name, from, to, is_changed) in [
            (python, "test_s1", "== 1", "== 2", true),
            (python, "test_s1", "def test_s1(", "@mark.parametrize('a', [1])\ndef test_s1(", true),
            (python, "test_s1", "pass", "assert True", false),
            (python, "test_s1", "    assert f('a')", "    # Export\r\n\r\n    assert f(\"a\")", false),
            (script, "S1 saves", "toBe(1)", "toBe(2)", true),
            (java, "s1Saves", "(1,", "(2,", true),
            (java, "s1Saves", "  }\n", "  }\n  void other() {}\n", false),
        ] {
            let edited = source.replacen(from, to, 1);
            assert_eq!(definitions(source, name) != definitions(&edited, name), is_changed, "{edited}");
        }
    }
}
