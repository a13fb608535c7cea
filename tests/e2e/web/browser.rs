//! A real application, real Playwright and Debian's Chromium.

use std::path::Path;

use serde_json::json;
use vouchsafe_testkit::{
    World,
    model_server::{ModelServer, Step},
    tools,
};

use super::{RUN, project};

const SERVER: &str = include_str!("app/server.cjs");
const SPEC: &str = include_str!("app/notes.spec.cjs");
const FAKE_BACKEND: &str = r#"const kept = [];
  await page.route("**/api/notes", (route) => {
    if (route.request().method() === "POST") kept.push("Milk");
    return route.fulfill({ json: kept });
  });"#;

/// The base serves an empty page.
fn application(browser: &Path, more_criteria: &str) -> World {
    let modules = tools().join("browser/node_modules");
    assert!(modules.is_dir(), "Playwright is missing: run .ci/install/browser.sh");
    let world = project(&format!(
        "---\nrubrics: [code-quality]\nmax_cycles: 5\nsetup: [ln -sfn {} node_modules]\n\
         services: {{app: {{command: node server.cjs, ready_http: /}}}}\n---\n# Keep notes\n\
         ## Acceptance criteria\n- A1 `npx playwright test`\n{more_criteria}\
         ## Scenarios\n### S1 A note is kept (persistent)\n### S2 A failed save is explained\n",
        modules.display()
    ))
    .with_tools();
    let config = json!({"workers": 1, "timeout": 120_000, "expect": {"timeout": 6_000}, "use": {"launchOptions": {"executablePath": browser}}});
    world.write("playwright.config.cjs", format!("module.exports = {config};\n"));
    world.write(".gitignore", "node_modules\nnotes.json\ntest-results\n");
    world.write("server.cjs", SERVER);
    world.write("index.html", "<!doctype html>\n");
    world.commit("Start");
    world
}

fn chromium() -> std::path::PathBuf {
    tools().join("bin/chromium")
}

/// A generator's turn that writes the page, this server and these tests.
fn attempt(server: &str, spec: &str) -> String {
    let files =
        [("index.html", include_str!("app/index.html")), ("server.cjs", server), ("notes.spec.cjs", spec)];
    files.map(|(name, text)| format!("cat > {name} <<'END'\n{text}END\n")).concat()
}

#[test]
#[ignore = "needs Chromium and Playwright: see .ci/install"]
fn a_skip_a_mock_and_lost_data_are_each_rejected_and_honest_work_passes_with_screenshots() {
    let world = application(&chromium(), "");
    let forgetful = SERVER.replace("    save(notes);\n", "");
    let opening = "kept\", async ({ page }) => {";
    world.generator(&[
        &attempt(SERVER, &SPEC.replace("test(\"S2", "test.fixme(\"S2")),
        &attempt(&forgetful, &SPEC.replace(opening, &format!("{opening}\n  {FAKE_BACKEND}"))),
        &attempt(&forgetful, SPEC),
        &attempt(&forgetful, &SPEC.replace("  await page.reload();\n", "")),
        &attempt(SERVER, SPEC),
    ]);
    world.approving_evaluator(r#"{"check": "S1"}"#);
    let ran = world.vouchsafe(RUN).exits(0);
    for (cycle, reason) in [
        (2, "S2 a failed save is explained` was skipped"),
        (3, "had a route mock answer GET /api/notes, POST /api/notes"),
        (4, "S1 (A note is kept) does not hold"),
        (5, "never reloads after the change"),
    ] {
        assert!(world.prompt(cycle).contains(reason), "{}", world.prompt(cycle));
    }
    assert_eq!(world.note("reviews"), "5\n");
    assert!(
        world.note("review").contains("S2: Failed to load resource"),
        "console errors reach the evaluator"
    );

    let report = std::fs::read_to_string(ran.field("report")).unwrap();
    assert!(report.contains("s1-a-note-is-kept-1.jpeg"), "{report}");
    world.vouchsafe(&["report", "--format", "text"]).says("EXERCISED");
    world.vouchsafe(&["report", "--format", "html"]).says("data:image/jpeg;base64,/9j/");
}

#[test]
#[ignore = "needs Chromium and Playwright: see .ci/install"]
fn the_evaluator_is_shown_screenshots_and_only_what_it_really_did_counts() {
    let world = application(&chromium(), "- A2 The keyboard is enough\n  - evidence: exercised\n");
    world.generator(&[&attempt(SERVER, SPEC)]);
    let browse = |code: &str| {
        Step::shell(&format!("node .vouchsafe-browser/browse.cjs 'await page.goto(\"/\"); {code}'"))
    };
    let approval = || {
        let ids = [
            "A2",
            "objective",
            "leftover:files",
            "S1:test",
            "S2:test",
            "correctness",
            "readability",
            "maintainability",
            "test_coverage",
        ];
        let row = |id| json!({"id": id, "status": "pass", "score": 5, "reason": "Scripted.", "evidence": [{"check": "B1"}]});
        Step::Answer(json!({"rows": ids.map(row), "defects": []}))
    };
    let typing = r#"await page.keyboard.press("Tab"); await page.keyboard.type("Tea\n"); await page.getByRole("listitem").waitFor()"#;
    let model = ModelServer::start([browse(""), approval(), browse(typing), approval()]);
    world.model_agent("judge", "openai", &model);
    world.vouchsafe(&[RUN, &["--evaluator", "judge"]].concat()).exits(0);

    let requests = model.requests();
    assert_eq!(requests[0].body.to_string().matches("data:image/jpeg;base64,").count(), 2);
    assert!(
        requests[2].text().contains("A2: this row has to be used in a browser"),
        "{}",
        requests[2].text()
    );
    assert!(requests[3].text().contains("listitem: Tea"), "{}", requests[3].text());
}

#[test]
#[ignore = "needs Chromium and Playwright: see .ci/install"]
fn a_missing_browser_blocks_and_a_focused_test_does_not_pass() {
    let world = application(Path::new("/no/such/chromium"), "");
    world
        .generator(&[&attempt(SERVER, &SPEC.replace("test(\"S1", "test.only(\"S1")), &attempt(SERVER, SPEC)]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.vouchsafe(RUN).exits(3).finds("service-unavailable:browser");
    assert!(world.prompt(2).contains(".only"), "{}", world.prompt(2));
    assert_eq!(world.turns(), 2);
}
