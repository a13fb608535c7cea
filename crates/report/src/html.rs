//! Writes one self-contained page, for a run or for a digest. It has no script, and loads nothing.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use minijinja::{Environment, HtmlEscape, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde_json::{Value, json};
use vouchsafe_core::{state::RunState, verdict::Verdict};

use crate::{
    Digest, Extras,
    digest::Group,
    document::{Inline, flat, inlines, verbatim},
    doubts::Concern,
    view::View,
};

const MAX_DIFF_LINES: usize = 2000;

pub fn html(state: &RunState, extras: &Extras) -> String {
    let view = View { state, extras };
    render("report.html", &json!({"title": format!("{}: {}", view.label(), view.title()), "run": run(view)}))
}

impl Digest {
    pub fn html(&self) -> String {
        let groups = Group::ALL.map(|group| {
            json!({
                "title": group.title(),
                "asks": group == Group::Undecided,
                "has_verdicts": matches!(group, Group::Accepted | Group::Overruled),
                "command": self.land_command(group),
                "runs": self.group(group).into_iter().map(run).collect::<Vec<_>>(),
            })
        });
        let project = self.runs.first().and_then(|(state, _)| state.spec.repository.file_name());
        let limits = self.views().flat_map(View::limits).filter(|limit| limit.concern == Concern::General);
        let values = json!({
            "limits": limits.map(|limit| limit.text).collect::<BTreeSet<_>>(),
            "title": self.headline(),
            "project": project.map(|name| name.to_string_lossy()),
            "totals": self.totals(),
            "groups": groups,
            "unstarted": self.unstarted,
            "cut_short": self.cut_short,
            "timeline": self.tracks(),
        });
        render("digest.html", &values)
    }

    fn tracks(&self) -> Option<Value> {
        let (axis, zone) = (self.axis()?, &self.zone);
        let tracks = self.views().map(|view| {
            let [from, to] =
                [view.state.started_at, view.state.updated_at].map(|at| axis.clock(axis.position(at), zone));
            json!({
                "id": view.state.spec.id,
                "title": view.title(),
                "label": view.label(),
                "tone": tone(view),
                "hours": format!("{from} to {to}"),
                "bars": view.extras.page.phases.iter().map(|phase| axis.bar(phase)).collect::<Vec<_>>(),
            })
        });
        Some(
            json!({"ticks": ([0.0, 0.5, 1.0].map(|at| axis.clock(at, zone))), "tracks": tracks.collect::<Vec<_>>()}),
        )
    }
}

fn tone(view: View) -> &'static str {
    match view.verdict() {
        Some(Verdict::Pass) => "good",
        Some(Verdict::NeedsRemediation) => "bad",
        Some(Verdict::NeedsAttention | Verdict::Blocked) => "doubt",
        None => "plain",
    }
}

fn run(view: View) -> Value {
    let (advice, page) = (view.advice(), &view.extras.page);
    let sections: Vec<_> = view.finding_sections().into_iter().chain(view.evidence_sections()).collect();
    let screenshots = page
        .screenshots
        .iter()
        .map(|(caption, image)| json!({"caption": caption, "type": if image.starts_with(b"\xff\xd8") { "jpeg" } else { "png" }, "base64": STANDARD.encode(image)}));
    json!({
        "id": view.state.spec.id,
        "label": view.label(),
        "tone": tone(view),
        "title": view.title(),
        "budget": view.budget(),
        "landed_on": view.state.landed_on(),
        "pull_request": view.extras.pull_request.as_ref().filter(|it| it.url.starts_with("http")).map(|it| json!({"url": it.url, "state": it.state.to_string()})),
        "why": advice.why,
        "strength": view.strength(),
        "decision": advice.decision,
        "ways": advice.next_steps,
        "size": page.size.map(|size| size.to_string()),
        "error": view.error_output(),
        "doubts": view.doubts(),
        "sections": sections,
        "corrections": page.corrections.iter().collect::<Vec<_>>(),
        "diff": page.diff.as_deref().map(diff_lines).unwrap_or_default(),
        "screenshots": screenshots.collect::<Vec<_>>(),
    })
}

/// Returns each line with its CSS class.
fn diff_lines(diff: &str) -> Vec<(&'static str, String)> {
    let diff = verbatim(diff);
    let mut in_hunk = false;
    let classified = diff.lines().take(MAX_DIFF_LINES).map(|line| {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
        let class = match line.chars().next() {
            _ if !in_hunk => "file",
            Some('@') => "hunk",
            Some('+') => "added",
            Some('-') => "removed",
            _ => "same",
        };
        (class, line.to_owned())
    });
    let mut lines: Vec<_> = classified.collect();
    if diff.lines().nth(MAX_DIFF_LINES).is_some() {
        lines.push(("hunk", "The rest is left out here. `vouchsafe diff` shows all of it.".into()));
    }
    lines
}

fn prose(text: &str) -> minijinja::Value {
    let markup = inlines(text).into_iter().map(|inline| match inline {
        Inline::Text(text) => HtmlEscape(&text).to_string(),
        Inline::Code(code) => format!("<code>{}</code>", HtmlEscape(&code)),
    });
    minijinja::Value::from_safe_string(markup.collect())
}

/// Renders a bundled template. Its name's ending turns escaping on.
pub fn render(name: &str, values: &Value) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(
        SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().unwrap_or_default(),
    );
    environment.add_filter("prose", prose);
    environment.add_filter("flat", flat);
    environment.add_filter("verbatim", verbatim);
    let templates = [
        ("style.css", include_str!("../templates/style.css")),
        ("page.html", include_str!("../templates/page.html")),
        ("parts.html", include_str!("../templates/parts.html")),
        ("report.html", include_str!("../templates/report.html")),
        ("digest.html", include_str!("../templates/digest.html")),
        ("junit.xml", include_str!("../templates/junit.xml")),
    ];
    let page = (templates.into_iter().try_for_each(|(name, source)| environment.add_template(name, source)))
        .and_then(|()| environment.get_template(name)?.render(Serde(values)));
    page.expect("the bundled templates fit the values that this crate gives them") + "\n"
}
