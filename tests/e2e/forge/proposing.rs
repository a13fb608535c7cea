//! One task has one pull request.

use vouchsafe_testkit::{
    github::{Client, Fault, URL, USER},
    wait_until,
};

use super::{colleague_pushes, hosted, remote_log};
use crate::{
    answer::{CHECK, FIX, project},
    tasks::{add_file, pass},
};

#[test]
fn later_passes_go_on_top_of_what_others_pushed_to_the_one_pull_request() {
    let (world, github) = hosted(Client::StandIn);
    let words = "echo \"Fixes #7, cc @lead. See $PWD/answer.txt and $HOME.\"";
    let run = pass(&world, "answer", CHECK, &format!("{FIX}; {words}"));
    colleague_pushes(&world, "main", "Theirs", "touch theirs");
    github.state().faults = vec![("POST repos/acme/app/pulls", Fault::BadGateway)];
    world.vouchsafe(&["land", "--pr"]).exits(1).says("is pushed, but has no pull request").says("502");
    github.state().faults = vec![("POST repos/acme/app/pulls", Fault::BadGatewayAfterwards)];
    let url = world.vouchsafe(&["land", "--pr", "--draft", "--json"]).exits(0).field("url");
    assert_eq!((url.clone(), world.sh("git log --format=%s")), (format!("{URL}/pull/1"), "Start".into()));

    let request = github.state().pulls[0].request.clone();
    let body = request["body"].as_str().unwrap();
    assert_eq!((request["title"].as_str(), request["draft"].as_bool()), (Some("Task answer"), Some(true)));
    for part in [
        "## The problem\n\n> Do answer.",
        "See answer.txt",
        "## How it was verified",
        "<details>",
        "newer base",
    ] {
        assert!(body.contains(part), "{part} is not in\n{body}");
    }
    for part in ["#7", "@lead", world.root().to_str().unwrap()] {
        assert!(!body.contains(part), "{part} is in\n{body}");
    }

    colleague_pushes(&world, "vouchsafe/answer", "Review", "touch review");
    world.generator(&["touch more"]);
    world.vouchsafe(&["resume", &run, "--feedback", "More"]).exits(0);
    world.vouchsafe(&["land", "--pr"]).exits(0).says(&url);
    world.vouchsafe(&["land", "--passed", "--pr"]).exits(0).says(&url);
    assert_eq!(
        remote_log(&world, "vouchsafe/answer"),
        "Address feedback\nReview\nTask answer\nTheirs\nStart"
    );
    assert_eq!(
        world.sh("git -C ../origin ls-tree --name-only vouchsafe/answer"),
        "answer.txt\nmore\nreview\ntheirs"
    );
    world.vouchsafe(&["status"]).says(&format!("{url} is open"));
    assert_eq!(world.vouchsafe(&["digest", "--json"]).json()["runs"][0]["pull_request"]["url"], url);

    github.state().pulls[0].is_closed = true;
    world.vouchsafe(&["land", "--pr"]).exits(1).says("was closed");
    assert_eq!(github.state().pulls.len(), 1);
}

#[test]
fn from_a_fork_the_branch_goes_there_under_a_free_name_and_reviewers_are_still_told_apart() {
    let (world, github) = hosted(Client::StandIn);
    github.state().permissions.remove(USER);
    world.config("[landing]\nbranch = \"fix/{name}\"");
    world.sh(
        "git clone -q --bare . ../fork; git -C ../fork branch fix/answer; git remote rename origin upstream
        git remote add origin http://github.localhost/user/app; git config branch.main.remote upstream
        git config url.$PWD/../fork.insteadOf http://github.localhost/user/app",
    );
    pass(&world, "answer", CHECK, FIX);
    world.vouchsafe(&["land", "--pr"]).exits(0);
    assert_eq!(github.state().pulls[0].request["head"], "user:fix/answer-2");
    assert_eq!(world.sh("git -C ../origin branch"), "* main");

    github.state().review("outsider", "CHANGES_REQUESTED", "Add a miner", &[]);
    github.state().review("maintainer", "CHANGES_REQUESTED", "Add notes", &[]);
    world.generator(&["touch notes"]);
    world.vouchsafe(&["follow", "--once"]).exits(0).says("not acted on").says("Add a miner");
    assert!(world.prompt(1).contains("Add notes") && !world.prompt(1).contains("miner"));
    assert_eq!(world.sh("git -C ../fork log -1 --format=%s fix/answer-2"), "Address review comments");
}

#[test]
fn nothing_starts_when_no_pull_request_could_be_opened() {
    let world = project();
    let run = |extra: &[&str]| crate::answer::run(&world, &[&["--pr"], extra].concat()).exits(2);
    world.generator(&[FIX]);
    run(&[]).says("needs `gh`");
    let github = vouchsafe_testkit::github::GitHub::start(&world, Client::StandIn);
    run(&["--onto", "mian"]).says("has no branch `mian`");
    github.state().faults = vec![("GET", Fault::Unauthorized)];
    run(&[]).says("Bad credentials").says("gh auth login");
    world.sh("git remote set-url origin ../origin");
    run(&[]).says("not a repository on GitHub");
    assert_eq!(world.turns(), 0);
}

#[test]
fn ctrl_c_while_a_pull_request_is_opened_exits_130_and_leads_to_no_second_one() {
    let (world, github) = hosted(Client::StandIn);
    add_file(&world, "extra");
    github.state().faults = vec![("POST repos/acme/app/pulls", Fault::Silence)];
    let mut landing = world.command(&["land", "--pr"]).spawn().unwrap();
    wait_until("it is opened", || github.state().faults.is_empty());
    world.sh(&format!("kill -INT {}", landing.id()));
    assert_eq!(landing.wait().unwrap().code(), Some(130));
    world.vouchsafe(&["land", "--pr"]).exits(0).says("/pull/1");
    assert_eq!(
        (github.state().pulls.len(), remote_log(&world, "vouchsafe/extra")),
        (1, "Task extra\nStart".into())
    );
}
