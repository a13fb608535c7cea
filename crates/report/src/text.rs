//! Writes the text report, whose keys and their order are a public interface.
//!
//! Only keys start a line. A value follows its key, or `- ` or `| ` on a line of its own, so it cannot forge one.

use vouchsafe_core::{
    command::CommandRun,
    finding::{Finding, Layer, Severity},
    row::{Row, Status},
    span::elapsed,
    state::RunState,
};

use crate::{
    Extras,
    document::{Item, code, flat, verbatim},
    view::{View, is_expectation},
    wording::{citation, layer_words, result, wire_name},
};

pub fn text(state: &RunState, extras: &Extras) -> String {
    let view = View { state, extras };
    let mut page = Page("EVALUATION REPORT\n".into());
    heading(&mut page, view);
    test_results(&mut page, view);
    judgement(&mut page, view);
    hand_off(&mut page, view);
    page.0
}

struct Page(String);

impl Page {
    fn value(&mut self, key: &str, value: &str) {
        self.0 += format!("{key}: {}", flat(value)).trim_end();
        self.0.push('\n');
    }

    /// A key with leading spaces belongs to the key above it.
    fn items(&mut self, key: &str, items: impl IntoIterator<Item = Item>) {
        let mut items = items.into_iter().peekable();
        self.value(key, if items.peek().is_some() { "" } else { "none" });
        let indent = " ".repeat(key.len() - key.trim_start().len() + 2);
        for item in items {
            self.0 += &format!("{indent}- {}\n", flat(&format!("{} {}", item.lead, item.text)));
            for line in verbatim(&item.verbatim.unwrap_or_default()).lines() {
                self.0 += &format!("{indent}  | {line}\n");
            }
            for note in &item.notes {
                self.0 += &format!("{indent}  - {}\n", flat(note));
            }
        }
    }
}

fn heading(page: &mut Page, view: View) {
    let spec = &view.state.spec;
    page.value(
        "Verdict",
        &view.verdict().map_or_else(|| format!("NONE ({})", view.label()), |v| v.to_string()),
    );
    page.value("Gate status", &view.gate().to_string());
    let path = spec.contract_path.as_deref().unwrap_or("(command line)");
    let revision = spec.contract.revision.unwrap_or(1);
    page.value(
        "Plan",
        &format!("{path}; id {}; revision {revision}; hash {}", spec.counter_key, spec.contract_hash),
    );
    let commit = view.commit().map_or("(no commit judged)", |commit| commit.as_str());
    page.value("Scope", &format!("{}..{commit}", spec.base));
    let review = match (view.evaluator(), view.case().and_then(|case| case.review)) {
        (Some(agent), Some(_)) => {
            format!("evaluator {} in a fresh context, without the generator's words", agent.name)
        }
        _ => "no evaluator ran".into(),
    };
    page.value(
        "Execution",
        &format!("INDEPENDENT (checks run by the supervisor on a clean checkout; {review})"),
    );
    let (mut requested, mut observed) = (Vec::new(), Vec::new());
    for (role, agent, model) in view.agents() {
        let [asked, effort] =
            [&agent.model, &agent.effort].map(|value| value.as_deref().unwrap_or("default"));
        requested.push(format!("{role} {}: {asked}/{effort}", agent.name));
        observed.push(format!("{role}: {}/UNVERIFIED", model.unwrap_or("UNVERIFIED")));
    }
    let joined = |parts: Vec<String>| if parts.is_empty() { "N/A".into() } else { parts.join("; ") };
    page.value("Requested model/effort", &joined(requested));
    page.value("Observed model/effort", &joined(observed));
}

fn test_results(page: &mut Page, view: View) {
    let commands = view.commands();
    page.value("Test results", "");
    page.items("  Commands", commands.iter().map(|run| command(view, run)));
    page.items("  Coverage", commands.iter().map(coverage).chain(view.strength().map(Item::plain)));
    let failed = commands.iter().flat_map(|run| match &run.tests {
        Some(tests) if !tests.failures.is_empty() => {
            let more = tests.failed.saturating_sub(tests.failures.len() as u64);
            let names = tests.failures.iter().cloned().chain((more > 0).then(|| format!("and {more} more")));
            names.map(|name| Item::new(format!("{}:", run.id), name)).collect()
        }
        _ if run.passed => Vec::new(),
        _ => vec![Item::new(format!("{}:", run.id), format!("{} {}", code(&run.command), run.exit))],
    });
    page.items("  Failed", failed);
    let rows = view.rows();
    page.items(
        "  Unverified",
        rows.iter().filter(|row| row.settled_status() == Status::Unknown).map(row_item),
    );
}

fn command(view: View, run: &CommandRun) -> Item {
    let trend = view.trend(run).map(|trend| format!("; {trend}")).unwrap_or_default();
    let (folder, time) = (run.folder.display(), elapsed(run.duration_ms));
    let text = format!(
        "{} in {folder}; target {}; {time}; {}{trend}",
        code(&run.command),
        run.target.short(),
        run.exit
    );
    Item::new(format!("{}:", run.id), text)
}

fn coverage(run: &CommandRun) -> Item {
    let text = run.tests.as_ref().map_or("not counted; the exit status is all we have".into(), |t| {
        format!(
            "required/discovered/executed/passed/failed/skipped {}/{}/{}/{}/{}/{}; retries {}; set-up errors {}",
            t.required, t.discovered, t.executed, t.passed, t.failed, t.skipped, t.retries, t.setup_errors
        )
    });
    Item::new(format!("{}:", run.id), text)
}

fn row_item(row: &Row) -> Item {
    let notes = row.evidence.iter().map(citation).collect();
    Item { notes, ..Item::new(format!("{}: {}.", row.id, result(row)), &row.reason) }
}

fn brief(finding: &Finding) -> Item {
    Item::new(format!("[{}] {}:", finding.label(), finding.id), &finding.message)
}

fn judgement(page: &mut Page, view: View) {
    let review = view.case().and_then(|case| case.review);
    let layers = [Layer::Invariant, Layer::Trajectory].map(|layer| {
        let notes = view.findings(|f| f.layer == layer || (layer == Layer::Invariant && is_expectation(f)));
        let notes = notes.into_iter().map(brief).map(|item| format!("{} {}", item.lead, item.text)).collect();
        let status = layer_words(view.latest_layer(layer));
        Item { notes, ..Item::new(format!("layer {} ({layer}):", layer.number()), status) }
    });
    page.items("Anti-slop checks", layers);
    match view.visual_items() {
        items if items.is_empty() => page.value("Visual / UX", "N/A (nothing was rendered or exercised)"),
        items => page.items("Visual / UX", items),
    }

    let rows = view.rows();
    let rubrics = review.into_iter().flat_map(|review| &review.rubrics).flat_map(|rubric| {
        let verdict = rubric.verdict.map_or("N/A".into(), |verdict| verdict.to_string());
        let head =
            Item::new(format!("{} (hash {}): {verdict}.", rubric.name, rubric.hash), &rubric.arithmetic);
        [head]
            .into_iter()
            .chain(rows.iter().filter(|row| row.rubric.as_ref() == Some(&rubric.name)).map(row_item))
    });
    page.items("Rubric scores", rubrics);

    let defects = view.defects();
    page.items(
        "Critical failures",
        defects.iter().copied().filter(|f| f.severity == Severity::Critical).map(brief),
    );
    let fixes = defects.iter().zip(1..).map(|(finding, number)| {
        let mut item = view.finding_item(finding);
        item.notes.push(format!("Owner: {}", wire_name(finding.owner)));
        Item { lead: format!("{number}. [{}]", finding.severity), ..item }
    });
    page.items("Required fixes (in order)", fixes);

    page.value("Evidence", "");
    let is_verified = |row: &&Row| row.evidence.iter().any(|evidence| evidence.kind.is_verified());
    page.items(
        "  VERIFIED",
        rows.iter().filter(|row| row.rubric.is_none()).filter(is_verified).map(row_item),
    );
    let unverified = rows.iter().flat_map(|row| {
        let evidence = row.evidence.iter().filter(|evidence| !evidence.kind.is_verified());
        evidence.map(|evidence| Item::new(format!("{}:", row.id), citation(evidence)))
    });
    page.items(
        "  ASSUMED",
        review.into_iter().flat_map(|review| &review.assumed).map(Item::plain).chain(unverified),
    );
}

fn hand_off(page: &mut Page, view: View) {
    let gave_up = view.state.cycles.last().and_then(|cycle| cycle.gave_up());
    let blockers = view.blockers().into_iter().map(|finding| view.finding_item(finding));
    page.items(
        "Blockers",
        gave_up.map(|reason| Item::new("The generator gave up:", reason)).into_iter().chain(blockers),
    );
    let stop =
        view.stop_reason().map(|reason| format!("; stop reason {}", wire_name(reason))).unwrap_or_default();
    page.value("Loop budget", &format!("{}{stop}", view.budget()));
    let advice = view.advice();
    let words =
        [Some(advice.why), advice.decision, view.best_commit()].into_iter().flatten().map(Item::plain);
    let next_steps = advice
        .next_steps
        .into_iter()
        .map(|next_step| Item { verbatim: Some(next_step.command), ..Item::plain(next_step.purpose) });
    page.items("Next hand-off", words.chain(next_steps));
    let limits = view.acceptance_limits().into_iter().chain(view.state.spec.notices.iter().cloned());
    page.items("Acceptance limits", limits.map(Item::plain));
}
