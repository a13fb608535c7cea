//! Lays the report out for a person in a hurry: what to do first, then the evidence.

use vouchsafe_core::{
    finding::{Effect, Finding, Layer, Owner},
    rule::Rule,
    span::elapsed,
    state::Cycle,
    text::{clip, count, one_line},
};

use crate::{
    document::{Block, Item, Section, code},
    view::{View, is_expectation, tests_of},
    wording::{citation, layer_words, place, result, tally},
};

const MAX_FINDINGS: usize = 30;
const MAX_REJECTIONS: usize = 3;
const MAX_DETAIL_CHARS: usize = 4000;

impl View<'_> {
    pub fn next_section(self) -> Option<Section> {
        let advice = self.advice();
        let title = if advice.decision.is_some() { "Your decision" } else { "Next" };
        Section::new(
            title,
            [Block::Paragraph(advice.decision.unwrap_or_default()), Block::NextSteps(advice.next_steps)],
        )
    }

    /// Returns what a reader needs in order to decide.
    pub fn finding_sections(self) -> Vec<Section> {
        let listed = |title, wanted: fn(Effect) -> bool| {
            Section::new(
                title,
                self.finding_blocks(&self.findings(|f| wanted(f.effect) && !is_expectation(f))),
            )
        };
        let sections = [
            Section::new("Changed test expectations", self.finding_blocks(&self.findings(is_expectation))),
            listed("What is wrong", Effect::is_defect),
            listed("What could not be verified", Effect::lacks_evidence),
        ];
        sections.into_iter().flatten().collect()
    }

    /// Returns what the verdict rests on.
    pub fn evidence_sections(self) -> Vec<Section> {
        let notes = self.findings(|finding| finding.effect == Effect::Note && !is_expectation(finding));
        let (passed, notes): (Vec<_>, Vec<_>) = notes.into_iter().partition(|finding| finding.passed);
        let (survivors, notes): (Vec<_>, Vec<_>) =
            notes.into_iter().partition(|finding| finding.rule() == Rule::MutantSurvived);
        let survivors = survivors.iter().map(|finding| Item::plain(&finding.message)).collect();
        let limits = self.acceptance_limits().into_iter().map(Item::plain).collect();
        let sections = [
            Section::new("Deliverable", self.extras.deliverable.clone().map(Block::Verbatim)),
            self.history(),
            self.criteria(),
            self.command_table(),
            Section::new("Other checks that passed", self.finding_blocks(&passed)),
            Section::new("Mutants that no test noticed", [Block::Items(survivors)]),
            self.review(),
            Section::new("The running application", [Block::Items(self.visual_items())]),
            Section::new("Notes", self.finding_blocks(&notes)),
            Section::new("What this run does not show", [Block::Items(limits)]),
            self.facts(),
        ];
        sections.into_iter().flatten().collect()
    }

    fn finding_blocks(self, findings: &[&Finding]) -> [Block; 2] {
        let items = findings.iter().take(MAX_FINDINGS).map(|finding| self.finding_item(finding));
        let more = match findings.len().saturating_sub(MAX_FINDINGS) {
            0 => String::new(),
            more => format!("And {more} more, which `report --format json` lists."),
        };
        [Block::Items(items.collect()), Block::Paragraph(more)]
    }

    pub fn finding_item(self, finding: &Finding) -> Item {
        let mut about = vec![format!("Layer {} ({})", finding.layer.number(), finding.layer)];
        about.extend(place(finding.path.as_deref(), finding.line).map(|place| format!("at {}", code(place))));
        about.extend(finding.preexisting.then(|| "was already so on the base".into()));
        if let cycles @ 2.. = self.lasted(finding) {
            about.push(format!("lasted {cycles} cycles"));
        }
        let owner = match finding.owner {
            Owner::Implementation => None,
            Owner::Test => finding.effect.is_defect().then(|| "The fault is in a test.".into()),
            Owner::Plan => {
                Some(format!("The fault is in the plan: `vouchsafe plan --revise {}`", self.state.spec.id))
            }
        };
        let action = finding.action.as_ref().map(|action| format!("Next: {action}"));
        let about = format!("{}; {}", about.join(", "), code(&finding.id));
        Item {
            lead: finding.label(),
            text: finding.message.clone(),
            notes: [action, owner, Some(about)].into_iter().flatten().collect(),
            verbatim: finding.detail.as_deref().map(|detail| clip(detail, MAX_DETAIL_CHARS)),
        }
    }

    fn history(self) -> Option<Section> {
        let layers = |cycle: &Cycle| {
            let number = if self.state.spec.is_verify() { "–".into() } else { cycle.number.to_string() };
            let commit =
                cycle.snapshot.as_ref().map_or("–".into(), |snapshot| code(snapshot.commit.short()));
            [number, commit]
                .into_iter()
                .chain(Layer::ALL.map(|layer| layer_words(self.layer(cycle, layer))))
                .collect()
        };
        let head = &["Cycle", "Commit", "1 Commands", "2 Invariants", "3 Trajectory", "4 Review"];
        let table = Block::Table { head, rows: self.state.cycles.iter().map(layers).collect() };
        let attempts = self.state.cycles.iter().filter_map(|cycle| self.attempt(cycle)).collect();
        let title = if self.state.spec.is_verify() { "Layers" } else { "What each cycle tried" };
        Section::new(
            title,
            [table, Block::Items(attempts), Block::Paragraph(self.best_commit().unwrap_or_default())],
        )
    }

    fn attempt(self, cycle: &Cycle) -> Option<Item> {
        let Some(turn) = &cycle.turn else {
            return (!self.state.spec.is_verify())
                .then(|| Item::new(format!("Cycle {}", cycle.number), "your own edits"));
        };
        let spent = format!("{}, {}", elapsed(turn.duration_ms), turn.usage);
        let mut item = Item::new(format!("Cycle {}", cycle.number), format!("({spent})"));
        if !turn.message.trim().is_empty() {
            item.notes.push(format!("The generator said: “{}”", one_line(&turn.message, 300)));
        }
        let Some(case) = self.state.case(cycle) else { return Some(item) };
        let paths: Vec<_> = case.checked.changed.iter().take(5).map(code).collect();
        let changed = match (case.checked.files_changed, paths.len()) {
            (0, _) => "no change from the base".into(),
            (files, shown) if files == shown => format!("changed {}", paths.join(", ")),
            (files, _) => format!("changed {}, such as {}", count(files, "file"), paths.join(", ")),
        };
        item.text = format!("{changed} ({spent})");
        item.notes
            .extend(tests_of(&case.checked.commands).map(|tests| format!("Tests: {}", tally(Some(&tests)))));
        let defects: Vec<_> =
            case.findings().into_iter().filter(|finding| finding.effect.is_defect()).collect();
        let shown = defects.iter().take(MAX_REJECTIONS);
        item.notes.extend(shown.map(|finding| format!("Rejected: {}", one_line(&finding.message, 200))));
        item.notes.extend(
            defects
                .get(MAX_REJECTIONS..)
                .filter(|more| !more.is_empty())
                .map(|more| format!("And {} more.", more.len())),
        );
        Some(item)
    }

    fn criteria(self) -> Option<Section> {
        let rows = self.rows().into_iter().filter(|row| row.rubric.is_none()).map(|row| {
            let cited = row.evidence.iter().filter(|evidence| evidence.check.as_ref() != Some(&row.id));
            let why: Vec<_> = [row.reason.clone()].into_iter().chain(cited.map(citation)).collect();
            vec![row.id.clone(), result(&row), row.text.clone(), why.join(" ")]
        });
        Section::new(
            "Criteria",
            [Block::Table { head: &["ID", "Result", "Criterion", "Why"], rows: rows.collect() }],
        )
    }

    fn command_table(self) -> Option<Section> {
        let rows = self.commands().iter().map(|run| {
            let trend = self.trend(run).map_or("–".into(), |trend| trend.to_string());
            let ended = format!("{} in {}", run.exit, elapsed(run.duration_ms));
            vec![run.id.clone(), code(&run.command), ended, tally(run.tests.as_ref()), trend]
        });
        let head = &["ID", "Command", "Result", "Tests", "Against the base"];
        Section::new("Commands", [Block::Table { head, rows: rows.collect() }])
    }

    fn review(self) -> Option<Section> {
        let review = self.case()?.review?;
        let mut blocks = Vec::new();
        for rubric in &review.rubrics {
            let verdict = rubric.verdict.map_or("N/A".into(), |verdict| verdict.to_string());
            blocks.push(Block::Paragraph(format!(
                "{}: {verdict}. {}",
                code(&rubric.name),
                rubric.arithmetic
            )));
            let rows =
                review.rows.iter().filter(|row| row.rubric.as_ref() == Some(&rubric.name)).map(|row| {
                    let name = row.id.strip_prefix(&format!("{}:", rubric.name)).unwrap_or(&row.id);
                    let cited: Vec<_> = row.evidence.iter().map(citation).collect();
                    vec![name.to_owned(), result(row), row.reason.clone(), cited.join("; ")]
                });
            blocks.push(Block::Table { head: &["Row", "Result", "Why", "Evidence"], rows: rows.collect() });
        }
        let worries = review.assumed.iter().map(|worry| Item::new("Assumed, without evidence:", worry));
        blocks.push(Block::Items(worries.collect()));
        Section::new("Review", blocks)
    }

    fn facts(self) -> Option<Section> {
        let spec = &self.state.spec;
        let contract = spec.contract_path.as_ref().map_or("given on the command line".into(), code);
        let hash = code(spec.contract_hash.get(..12).unwrap_or(&spec.contract_hash));
        let revision =
            spec.contract.revision.map(|number| format!(", revision {number}")).unwrap_or_default();
        let mut facts = vec![
            Item::new("Run:", format!("{}, started {:.0}", code(&spec.id), self.state.started_at)),
            Item::new("Contract:", format!("{contract}{revision}, hash {hash}")),
            Item::new("Base:", code(spec.base.short())),
        ];
        facts.extend(self.commit().map(|commit| Item::new("Commit:", code(commit.short()))));
        facts.extend(self.state.landed_on().map(|branch| Item::new("Landed on:", code(branch))));
        facts.extend(self.branch().map(|branch| Item::new("Branch:", code(branch))));
        facts.extend(self.extras.worktree.iter().map(|path| Item::new("Worktree:", code(path.display()))));
        for (role, agent, observed) in self.agents() {
            let model = match (observed, &agent.model) {
                (Some(model), _) => format!(", answered by {}", code(model)),
                (None, Some(model)) => format!(", asked for {} (unverified)", code(model)),
                (None, None) => String::new(),
            };
            facts.push(Item::new(format!("As {role}:"), format!("{}{model}", code(&agent.name))));
        }
        facts.push(Item::new("Spent:", self.budget()));
        facts.extend(spec.notices.iter().map(Item::plain));
        Section::new("About this run", [Block::Items(facts)])
    }
}
