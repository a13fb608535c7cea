//! Writes the default report, in Markdown.

use vouchsafe_core::{
    state::RunState,
    text::{code_span, fenced},
};

use crate::{
    Extras,
    document::{Block, Inline, Item, Section, flat, inlines, verbatim},
    view::View,
};

pub fn markdown(state: &RunState, extras: &Extras) -> String {
    let view = View { state, extras };
    page(view, view.next_section(), usize::MAX)
}

/// Writes for readers elsewhere, as in a pull request: without this machine's commands, and within `max_bytes`.
pub fn shared_markdown(state: &RunState, extras: &Extras, max_bytes: usize) -> String {
    let page = page(View { state, extras: &Extras { worktree: None, ..extras.clone() } }, None, max_bytes);
    match extras.report_path.parent().filter(|folder| folder.file_name().is_some()) {
        Some(folder) => page.replace(&format!("{}/", folder.display()), ""),
        None => page,
    }
}

fn page(view: View, next: Option<Section>, max_bytes: usize) -> String {
    const ROOM_FOR_HEADINGS: usize = 1000;
    let mut page = format!("# {}: {}\n\n{}\n", view.label(), prose(&view.title()), prose(&view.advice().why));
    if let Some(strength) = view.strength() {
        page += &format!("\n{strength}.\n");
    }
    for section in next.into_iter().chain(view.finding_sections()).chain(view.evidence_sections()) {
        let body = section.blocks.iter().map(block).collect::<Vec<_>>().join("\n\n");
        let fits = page.len() + body.len() + ROOM_FOR_HEADINGS <= max_bytes;
        page +=
            &format!("\n## {}\n\n{}\n", section.title, if fits { &body } else { "Too long to show here." });
    }
    page
}

fn block(block: &Block) -> String {
    match block {
        Block::Paragraph(text) => prose(text),
        Block::Verbatim(text) => fenced(&verbatim(text)),
        Block::Items(items) => items.iter().map(item).collect::<Vec<_>>().join("\n"),
        Block::NextSteps(next_steps) => {
            let next_steps = next_steps
                .iter()
                .map(|next_step| format!("# {}\n{}", flat(&next_step.purpose), next_step.command));
            fenced(&next_steps.collect::<Vec<_>>().join("\n\n"))
        }
        Block::Table { head, rows } => {
            let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
            let head = [head.iter().map(ToString::to_string).collect(), vec!["---".to_owned(); head.len()]];
            let rows =
                rows.iter().map(|row| row.iter().map(|cell| prose(cell).replace('|', "\\|")).collect());
            head.into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
        }
    }
}

fn item(item: &Item) -> String {
    let lead = if item.lead.is_empty() { String::new() } else { format!("**{}** ", prose(&item.lead)) };
    let mut lines = vec![format!("- {lead}{}", prose(&item.text))];
    if let Some(text) = &item.verbatim {
        lines.extend(fenced(&verbatim(text)).lines().map(|line| format!("  {line}")));
    }
    lines.extend(item.notes.iter().map(|note| format!("  - {}", prose(note))));
    lines.join("\n")
}

/// Returns one line in which nothing but code spans is markup.
pub(crate) fn prose(text: &str) -> String {
    let escaped: String = (inlines(text).iter())
        .map(|inline| match inline {
            Inline::Text(text) => escape(text),
            Inline::Code(code) => code_span(code),
        })
        .collect();
    // At the start of a line, these would open a list, a rule or a heading.
    let (digits, rest) =
        escaped.split_at(escaped.len() - escaped.trim_start_matches(|c: char| c.is_ascii_digit()).len());
    let opens_block = match digits {
        "" => rest.starts_with(['-', '+', '=', '#', '>']),
        _ => rest.starts_with(['.', ')']) && rest[1..].chars().next().is_none_or(|next| next == ' '),
    };
    if opens_block { format!("{digits}\\{rest}") } else { escaped }
}

fn escape(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_word =
        |index: Option<usize>| index.and_then(|index| chars.get(index)).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::with_capacity(text.len());
    for (index, &c) in chars.iter().enumerate() {
        match c {
            '_' if is_word(index.checked_sub(1)) && is_word(Some(index + 1)) => {}
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '&' | '~' => escaped.push('\\'),
            _ => {}
        }
        escaped.push(c);
        // A word joiner keeps an agent's words in a pull request from mentioning anybody.
        if c == '@' && !is_word(index.checked_sub(1)) {
            escaped.push('\u{2060}');
        }
    }
    escaped
}
