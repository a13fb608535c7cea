//! Issues, commits, pull requests and `follow`, against a mock of GitHub.

mod commits;
mod following;
mod issues;
mod proposing;

use vouchsafe_testkit::{
    World,
    github::{Client, GitHub, Issue},
};

use crate::answer::{CHECK, project};

/// The project's one check asks for the answer 42, which its issue 42 asks for too.
fn hosted(client: Client) -> (World, GitHub) {
    let world = project();
    world.config(&format!("[project]\nchecks = [{CHECK:?}]"));
    let github = GitHub::start(&world, client);
    github.state().issues.insert(42, issue("The answer is off by one", "It says 41."));
    (world, github)
}

fn issue(title: &str, body: &str) -> Issue {
    Issue { title: title.into(), body: body.into(), author: "reporter".into(), ..Issue::default() }
}

/// Has a colleague run `script` on the remote's `branch`, and push the result.
fn colleague_pushes(world: &World, branch: &str, subject: &str, script: &str) {
    world.sh(&format!(
        "cd ../colleague; git fetch -q; git switch -q --detach origin/{branch}; {script}
        git add -A; git commit -qm '{subject}'; git push -q origin HEAD:{branch}"
    ));
}

/// The subjects on a branch of the remote, newest first, without those that were merged in.
fn remote_log(world: &World, branch: &str) -> String {
    world.sh(&format!("git -C ../origin log --first-parent --format=%s {branch}"))
}
