//! Plays GitHub Actions. A job is queued when it is first asked about, and has ended the next time.

use serde_json::{Value, json};

use super::{
    http::Response,
    state::{Job, State, URL},
};

impl State {
    pub(super) fn check_runs(&mut self, commit: &str) -> Vec<Value> {
        let mut runs = Vec::new();
        for (name, script) in self.workflow.clone() {
            let index = match self.jobs.iter().rposition(|job| job.commit == commit && job.name == name) {
                Some(index) if self.jobs[index].result.is_none() => {
                    let checkout =
                        format!("d=$(mktemp -d); git archive {commit} | tar -xC $d; cd $d; exec 2>&1");
                    self.jobs[index].result = Some(self.sh(&format!("{checkout}; {script}")));
                    index
                }
                Some(index) => index,
                None => self.queue(name, commit),
            };
            let Job { id, result, .. } = &self.jobs[index];
            let workflow_run = self.jobs.iter().find(|job| job.commit == commit).unwrap().id;
            runs.push(json!({
                "id": id,
                "name": name,
                "status": if result.is_some() { "completed" } else { "queued" },
                "conclusion": result.as_ref().map(|ran| if ran.code == 0 { "success" } else { "failure" }),
                "completed_at": result.as_ref().map(|_| "2099-01-01T00:00:00Z"),
                "details_url": format!("{URL}/actions/runs/{workflow_run}/job/{id}"),
                "app": {"slug": "github-actions"},
                "output": {"title": null, "summary": null, "text": null},
            }));
        }
        runs
    }

    fn queue(&mut self, name: &str, commit: &str) -> usize {
        let id = self.next_id();
        self.jobs.push(Job { id, name: name.into(), commit: commit.into(), result: None });
        self.jobs.len() - 1
    }

    pub(super) fn rerun(&mut self, workflow_run: &str) -> Response {
        let Some(first) = self.jobs.iter().find(|job| job.id.to_string() == workflow_run) else {
            return Response::error(404, "Not Found");
        };
        let commit = first.commit.clone();
        if self.jobs.iter().any(|job| job.commit == commit && job.result.is_none()) {
            return Response::error(403, "This workflow is already running");
        }
        for (name, _) in self.workflow.clone() {
            let latest = self.jobs.iter().rfind(|job| job.commit == commit && job.name == name);
            if latest.and_then(|job| job.result.as_ref()).is_some_and(|ran| ran.code != 0) {
                self.queue(name, &commit);
            }
        }
        self.reruns.push(commit);
        Response::json(201, &json!({}))
    }

    /// It has a byte order mark, times, colours, and other steps that speak of errors.
    pub(super) fn log(&self, id: &str) -> Response {
        let Some(Job { name, result: Some(ran), .. }) = self.jobs.iter().find(|job| job.id.to_string() == id)
        else {
            return Response::error(404, "Not Found");
        };
        let noise = "error: a harmless complaint of another step\n".repeat(60);
        let log = format!(
            "##[group]Run actions/checkout\n##[endgroup]\n{noise}##[group]Run ./{name}\n##[endgroup]\n\x1b[31m{}\x1b[0m\n\
             ##[error]Process completed with exit code {}.\nPost job cleanup.\n{noise}",
            ran.stdout, ran.code
        );
        let lines: String =
            log.lines().map(|line| format!("2030-01-31T07:00:00.1234567Z {line}\r\n")).collect();
        Response::text(200, &format!("\u{feff}{lines}"))
    }
}
