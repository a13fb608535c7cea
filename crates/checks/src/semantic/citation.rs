//! Checks what an evaluator cites against the work and the record of what ran.

use std::{
    borrow::Cow,
    path::{Component, Path},
};

use vouchsafe_core::{
    command::CommandRun,
    finding::Finding,
    pattern,
    row::{Evidence, EvidenceKind},
    text::{clip, one_line},
    web::Capture,
};
use vouchsafe_formats::reply::Citation;

use super::{
    artifact::{Artifact, Shown},
    browser,
};

/// A cited line number may be off by this much.
const LINE_SLACK: u32 = 10;
/// A shorter quote is found in any file, so it counts only if it is the whole of a line.
const MIN_QUOTE_CHARS: usize = 3;
const KEPT_QUOTE_CHARS: usize = 300;

pub(super) struct Checker<'a> {
    pub artifact: &'a dyn Artifact,
    /// A cited path may begin with this folder, which is the evaluator's copy.
    pub copy: &'a Path,
    pub checks: &'a [CommandRun],
    /// The evaluator was told of these findings, and may cite one by its id.
    pub observations: &'a [&'a Finding],
    /// The evaluator was seen to run these commands.
    pub ran: &'a [String],
    /// The tests' browsers and the evaluator's own captured these.
    pub seen: &'a [Capture],
}

/// Holds the result of checking a list of citations.
pub(super) struct CheckedCitations {
    pub evidence: Vec<Evidence>,
    /// There is none if at least one citation holds.
    pub problem: Option<String>,
}

impl Checker<'_> {
    /// With `lines_suffice`, a line of a changed file needs no quote: that is enough to locate a defect.
    pub fn check_all(&self, citations: &[Citation], lines_suffice: bool) -> CheckedCitations {
        let (mut evidence, mut problems) = (Vec::new(), Vec::new());
        for citation in citations {
            let file = citation.path.as_deref().map(|path| self.in_file(path, citation, lines_suffice));
            for (cited, problem) in
                file.into_iter().chain(citation.check.as_deref().map(|name| self.check(name)))
            {
                evidence.push(cited);
                problems.extend(problem);
            }
        }
        evidence.sort_by_key(|cited| !cited.kind.is_verified());
        let holds = evidence.first().is_some_and(|cited| cited.kind.is_verified());
        let problem =
            (!holds).then(|| problems.into_iter().next().unwrap_or_else(|| "it cites nothing".to_owned()));
        CheckedCitations { evidence, problem }
    }

    /// Returns whether `evidence` is all in lines that the change wrote, and was not moved there.
    pub fn is_new_code(&self, evidence: &[Evidence]) -> bool {
        let files = self.artifact.files();
        let is_new = |cited: &Evidence| {
            let quote = without_spaces(cited.quote.as_deref().unwrap_or_default());
            let is_added =
                |line: &str| cited.line.is_some_and(|number| line.starts_with(&format!("+{number}|")));
            // A line that replaces another may keep its fault.
            let wrote_it = |file: &&Shown| {
                let lines: Vec<_> = file.lines.lines().collect();
                let mut edits = lines.split(|line| !line.starts_with(['+', '-']));
                file.is_new
                    || edits.any(|edit| {
                        edit.iter().any(|line| is_added(line))
                            && edit.iter().all(|line| line.starts_with('+'))
                    })
            };
            files.iter().filter(wrote_it).any(|file| Some(&file.path) == cited.path.as_ref())
                && !files.iter().any(|file| without_spaces(&file.removed).contains(&quote))
        };
        let mut verified = evidence.iter().filter(|cited| cited.kind.is_verified()).peekable();
        verified.peek().is_some() && verified.all(is_new)
    }

    fn check(&self, name: &str) -> (Evidence, Option<String>) {
        let name = name.trim().trim_matches('`');
        if self.observations.iter().any(|finding| finding.id.as_str() == name) {
            return (Evidence::observed_check(name), None);
        }
        let opening = name.split([':', ' ']).next().unwrap_or_default();
        let ours = self.checks.iter().find(|run| {
            [name, opening].iter().any(|name| run.id.eq_ignore_ascii_case(name)) || run.command == name
        });
        // Agents wrap a command in a shell, so the cited one may be only part of what was seen.
        let theirs = self.ran.iter().find(|ran| *ran == name || (name.contains(' ') && ran.contains(name)));
        let id = ours.map_or(name, |run| &run.id);
        let closest = browser::cited_by(id, self.seen).max_by_key(|capture| capture.contact);
        let contact = closest.map(|capture| capture.contact).unwrap_or_default();
        match ours.map(|run| &run.id).or(closest.map(|capture| &capture.subject)).or(theirs) {
            Some(found) => {
                (Evidence { contact, ..Evidence::observed_check(clip(found, KEPT_QUOTE_CHARS)) }, None)
            }
            None => {
                let name = one_line(name, 80);
                let problem = format!("`{name}` is neither a check's id nor a command that was seen to run");
                (Evidence { check: Some(name), ..Evidence::default() }, Some(problem))
            }
        }
    }

    /// Returns the work's own name for a cited file. A changed one may be named by the end of its path, or from the root.
    fn resolve(&self, cited: &str) -> String {
        let cited = Path::new(cited.trim());
        let cited = cited.strip_prefix(self.copy).or_else(|_| cited.strip_prefix(".")).unwrap_or(cited);
        let name = cited.to_string_lossy().into_owned();
        let mut meant = self.artifact.files().iter().map(|file| &file.path).filter(|path| {
            Path::new(path).ends_with(cited) || (cited.is_absolute() && cited.ends_with(path))
        });
        match (meant.next(), meant.next()) {
            (Some(only), None) if *only != name && self.artifact.read(&name).is_none() => only.clone(),
            _ => name,
        }
    }

    fn in_file(&self, path: &str, citation: &Citation, lines_suffice: bool) -> (Evidence, Option<String>) {
        let path = self.resolve(path);
        if let Some(text) = &citation.absent {
            return self.absence(&path, text.trim());
        }
        let mut evidence = Evidence {
            kind: EvidenceKind::Inferred,
            path: Some(clip(&path, KEPT_QUOTE_CHARS)),
            line: citation.line,
            quote: citation.quote.clone(),
            ..Evidence::default()
        };
        let problem =
            self.locate(&path, citation, lines_suffice, &mut evidence).err().map(|(kind, problem)| {
                evidence.kind = kind;
                problem
            });
        evidence.quote = evidence.quote.map(|quote| clip(quote.trim(), KEPT_QUOTE_CHARS));
        (evidence, problem)
    }

    /// Checks that `text` is nowhere in or under `path`, or with no text, that there is no such path.
    fn absence(&self, path: &str, text: &str) -> (Evidence, Option<String>) {
        let shown = if path.is_empty() { "." } else { path };
        let name = one_line(shown, 120);
        let is_spaced_otherwise =
            || self.artifact.read(path).is_some_and(|file| !lines_holding(&file, text).is_empty());
        let problem = match (self.artifact.search(path, text), text) {
            _ if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_))) => {
                Some(format!("{name} is not a path in the work"))
            }
            (None, "") => None,
            (Some(_), "") => Some(format!("{name} is there")),
            (None, _) => Some(format!("there is no {name} to search; cite that with `\"absent\": true`")),
            (Some(is_found), _) if is_found || is_spaced_otherwise() => {
                Some(format!("`{}` is in {name}", one_line(text, 80)))
            }
            (Some(_), _) => None,
        };
        let evidence = Evidence {
            kind: if problem.is_some() { EvidenceKind::Contradicted } else { EvidenceKind::Inferred },
            path: Some(clip(shown, KEPT_QUOTE_CHARS)),
            absent: Some(clip(text, KEPT_QUOTE_CHARS)),
            ..Evidence::default()
        };
        (evidence, problem)
    }

    /// Corrects the line of `evidence`, or says why the citation does not hold.
    fn locate(
        &self,
        path: &str,
        citation: &Citation,
        lines_suffice: bool,
        evidence: &mut Evidence,
    ) -> Result<(), (EvidenceKind, String)> {
        let name = one_line(path, 120);
        let contradicted = |problem| (EvidenceKind::Contradicted, problem);
        let changed = self
            .artifact
            .files()
            .iter()
            .find(|file| file.path == path || file.old_path.as_deref() == Some(path));
        let text = self.artifact.read(path);
        let Some(quote) = &citation.quote else {
            let line = text
                .as_ref()
                .zip(citation.line)
                .and_then(|(text, line)| text.lines().nth(line.checked_sub(1)? as usize));
            let line = line.filter(|line| lines_suffice && changed.is_some() && !line.trim().is_empty());
            evidence.quote = line.map(str::to_owned);
            return line
                .map(drop)
                .ok_or((EvidenceKind::Asserted, format!("it names {name} without a quote")));
        };
        let find = |text: &str| {
            let abridged = || {
                let mut pieces =
                    quote.split("...").flat_map(|it| it.split('…')).filter(|it| !it.trim().is_empty());
                let lines = lines_holding(text, pieces.next().unwrap_or_default());
                let whole = without_spaces(text);
                if pieces.all(|piece| whole.contains(&without_spaces(piece))) { lines } else { Vec::new() }
            };
            let readings = [lines_holding(text, quote), lines_holding(text, &without_gutter(quote))];
            readings.into_iter().find(|lines| !lines.is_empty()).unwrap_or_else(abridged)
        };
        let was_removed = changed.is_some_and(|file| !find(&file.removed).is_empty());
        if citation.removed && was_removed {
            evidence.line = None;
            return Ok(());
        }
        let text = text.ok_or_else(|| contradicted(format!("there is no text file {name}")))?;
        let lines = find(&text);
        let nearest = lines.iter().copied().min_by_key(|line| line.abs_diff(citation.line.unwrap_or(0)));
        let hint = if was_removed { " any more; cite deleted text with `\"removed\": true`" } else { "" };
        let nearest = nearest
            .ok_or_else(|| contradicted(format!("`{}` is not in {name}{hint}", one_line(quote, 80))))?;
        // A quote that stands only once is found whatever the number, as long as the file has such a line.
        let is_plausible = |line: u32| {
            line.abs_diff(nearest) <= LINE_SLACK
                || (lines.len() == 1 && line as usize <= text.lines().count())
        };
        if let Some(line) = citation.line.filter(|line| !is_plausible(*line)) {
            return Err(contradicted(format!("the quote is not near line {line} of {name}")));
        }
        evidence.line = Some(nearest);
        Ok(())
    }
}

/// Tells whether a text stands in one of `shown`, whose lines are numbered.
pub(super) fn search_in(shown: &[&str]) -> impl Fn(&str) -> bool + use<> {
    let shown: String = shown.iter().map(|text| without_spaces(&without_gutter(text))).collect();
    move |text| shown.contains(&without_spaces(text))
}

/// Removes the line number and the diff sign that the brief puts before each line, as in `+12|return a`.
fn without_gutter(text: &str) -> Cow<'_, str> {
    pattern!(r"(?m)^\s*(?:[-+]?[0-9]+\||\+)").replace_all(text, "")
}

pub(super) fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Returns the lines, from 1, at which `quote` starts. White space does not count.
fn lines_holding(text: &str, quote: &str) -> Vec<u32> {
    let quote = without_spaces(quote);
    let (mut compact, mut starts) = (String::new(), Vec::new());
    for line in text.lines() {
        starts.push(compact.len());
        compact.extend(line.split_whitespace());
    }
    let is_whole_line = |at: usize| {
        starts.binary_search(&at).is_ok()
            && (at + quote.len() == compact.len() || starts.binary_search(&(at + quote.len())).is_ok())
    };
    let is_distinctive =
        |at: &usize| !quote.is_empty() && (quote.chars().count() >= MIN_QUOTE_CHARS || is_whole_line(*at));
    let found = compact.match_indices(&quote).map(|(at, _)| at).filter(is_distinctive);
    found.map(|at| starts.partition_point(|start| *start <= at) as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_are_found_across_lines_and_white_space_but_scraps_are_not() {
        let text = "def f(a,\r\n      b):\r\n\r\n    return a + b\r\n42\r\n";
        assert_eq!(lines_holding(text, "f(a, b)"), [1]);
        assert_eq!(lines_holding(text, "return a+b"), [4]);
        assert_eq!(lines_holding(text, "42"), [5]);
        for scrap in ["", " ", "a", "b)", "return a - b"] {
            assert_eq!(lines_holding(text, scrap), [0; 0], "{scrap}");
        }
    }
}
