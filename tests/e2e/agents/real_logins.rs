//! The real programs, with subscriptions whose refresh tokens work once.

use std::{
    os::unix::process::CommandExt,
    path::PathBuf,
    process::Stdio,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread,
};

use serde_json::json;
use vouchsafe_testkit::{
    Ran, World,
    login_server::{LoginServer, Tokens},
    model_server::{ModelServer, Request, Step},
    tools, wait_until,
};

use super::{CHECK, FIX, RUN, project};

struct User {
    world: World,
    tokens: Tokens,
    login: PathBuf,
    _servers: (LoginServer, ModelServer),
}

impl User {
    /// The user has the login that [`Tokens::saved_by`] calls `login`.
    /// The model fixes the answer, and `mid_turn` runs as it first replies.
    fn of(login: &str, tokens: &Tokens, mid_turn: impl Fn() + Send + Sync + 'static) -> Self {
        let (mut world, program) = (project(), if login == "console" { "claude" } else { login });
        let profile = json!({"authentication": {"type": "user_oauth", "client_id": "made-up"}});
        world.write_home(".config/anthropic/configs/default.json", &profile.to_string());
        let model = ModelServer::start([Step::then(move |request| {
            if !is_start_of_task(request) {
                return Step::say("Done.");
            }
            mid_turn();
            Step::shell(&format!("{FIX}; echo \"$XDG_DATA_HOME\" > $NOTES/data"))
        })]);
        let server = LoginServer::start(&mut world, tokens.clone(), &model);
        for name in [program, "node"] {
            world.link(name, &tools().join("agents/bin").join(name));
        }
        let (file, contents) = tokens.saved_by(login);
        world.write_home(file, &contents);
        world.sh(&format!("chmod 600 ~/{file}"));
        let generator = match program {
            "codex" => "codex:gpt-5.5",
            "opencode" => "opencode:openai/gpt-5.5",
            other => other,
        };
        world.config(&format!("generator = '{generator}'"));
        world.config("[limits]\nretry_delay = '100ms'");
        world.write_home(
            ".codex/config.toml",
            "check_for_update_on_startup = false\nfeatures = { plugins = false, enable_request_compression = false }\n",
        );
        let gemini = json!({"security": {"auth": {"selectedType": "oauth-personal"}}, "model": {"name": "gemini-2.5-pro"},
                            "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}});
        world.write_home(".gemini/settings.json", &gemini.to_string());
        world.set_env("METADATA_SERVER_DETECTION", "none");
        for name in ["OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD", "npm_config_offline"] {
            world.set_env(name, "true");
        }
        Self { login: world.home().join(file), world, tokens: tokens.clone(), _servers: (server, model) }
    }

    fn is_logged_in(&self) -> bool {
        self.tokens.is_logged_in(&self.login)
    }

    fn write_tasks(&self, count: usize) {
        for number in 1..=count {
            let contract = format!(
                "---\nrubrics: []\n---\n# Find the answer {number}\n\n## Acceptance criteria\n- `{CHECK}`\n"
            );
            self.world.write(format!("tasks/{number}.md"), contract);
        }
    }
}

fn is_start_of_task(request: &Request) -> bool {
    let text = request.text();
    text.contains("Find the answer") && !text.contains(FIX)
}

/// Expires the access token when these tasks begin, counted from 1.
fn expire_at(tokens: &Tokens, tasks: &'static [usize]) -> impl Fn() + Send + Sync + use<> {
    let (tokens, begun) = (tokens.clone(), AtomicUsize::new(0));
    move || {
        if tasks.contains(&(begun.fetch_add(1, Ordering::SeqCst) + 1)) {
            tokens.expire();
        }
    }
}

#[test]
#[ignore = "needs Claude Code and openssl: see .ci/install"]
fn a_queue_of_eight_outlasts_two_expiries_beside_the_users_own_claude() {
    let tokens = Tokens::expiring_in(8 * 3600);
    let user = User::of("claude", &tokens, expire_at(&tokens, &[2, 7]));
    user.write_tasks(8);
    let is_over = AtomicBool::new(false);
    let own_call =
        || Ran::of(user.world.program("claude").current_dir(user.world.home()).args(["-p", "Hello"]));
    let queue = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::SeqCst) {
                own_call().exits(0).says("Done.");
            }
        });
        let queue = user.world.vouchsafe(&["run", "tasks", "--jobs", "4"]);
        is_over.store(true, Ordering::SeqCst);
        queue
    });
    queue.exits(0).says("claude: your Claude subscription (max)");
    assert_eq!(user.world.git(&["branch", "--list", "vouchsafe/*"]).lines().count(), 8);
    assert_eq!(tokens.renewals(), 2);
    assert!(user.is_logged_in());
    own_call().exits(0).says("Done.");
}

/// The token has expired at the start, and is revoked again in mid-turn.
fn renews_once_for_each_expiry(program: &str, sandbox: &str) {
    let tokens = Tokens::expiring_in(-60);
    let user = User::of(program, &tokens, expire_at(&tokens, &[2]));
    user.world.config(&format!("[sandbox]\nmode = '{sandbox}'"));
    user.write_tasks(2);
    user.world.vouchsafe(&["run", "tasks", "--jobs", "2"]).exits(0).says(": your ");
    assert_eq!(tokens.renewals(), 2, "{program}");
    assert!(user.is_logged_in(), "{program}");
}

#[test]
#[ignore = "needs Codex and openssl: see .ci/install"]
fn codex_is_renewed_once_for_each_expiry() {
    renews_once_for_each_expiry("codex", "auto");
}

#[test]
#[ignore = "needs Claude Code and openssl: see .ci/install"]
fn a_console_profile_is_renewed_once_for_each_expiry() {
    renews_once_for_each_expiry("console", "auto");
    renews_once_for_each_expiry("console", "off");
}

#[test]
#[ignore = "needs Claude Code, Codex and openssl: see .ci/install"]
fn without_a_sandbox_a_login_is_as_safe() {
    renews_once_for_each_expiry("claude", "off");
    renews_once_for_each_expiry("codex", "off");
}

#[test]
#[ignore = "needs Gemini CLI and openssl: see .ci/install"]
fn gemini_renews_its_own_copy() {
    let user = User::of("gemini", &Tokens::expiring_in(-60), || {});
    let before = std::fs::read(&user.login).unwrap();
    user.world.vouchsafe(RUN).exits(0).says("gemini: your Google account");
    assert!(user.is_logged_in());
    let is_sandboxed = user.world.vouchsafe(&["report"]).stdout.contains("Landlock: writes");
    assert_eq!(std::fs::read(&user.login).unwrap() == before, is_sandboxed);
}

#[test]
#[ignore = "needs Claude Code, OpenCode and openssl: see .ci/install"]
fn a_token_that_is_due_is_renewed_while_the_turn_goes_on() {
    for (program, sandbox) in [("claude", "auto"), ("opencode", "off")] {
        let tokens = Tokens::expiring_in(20);
        let watched = tokens.clone();
        let user = User::of(program, &tokens, move || wait_until("a renewal", || watched.renewals() == 1));
        user.world.config(&format!("[sandbox]\nmode = '{sandbox}'"));
        user.world.vouchsafe(RUN).exits(0).says("subscription");
        assert_eq!(user.world.note("data"), "\n", "its commands must see the user's own data folder");
        assert_eq!(tokens.renewals(), 1, "{program}");
        assert!(user.is_logged_in(), "{program}");
    }
}

#[test]
#[ignore = "needs Claude Code, Codex and openssl: see .ci/install"]
fn a_kill_between_spending_a_token_and_saving_the_next_loses_nothing() {
    for program in ["claude", "codex"] {
        let tokens = Tokens::expiring_in(-60);
        let user = User::of(program, &tokens, || {});
        tokens.hold_answers(true);
        let mut command = user.world.command(RUN);
        let mut run = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the refresh token to be spent", || tokens.renewals() == 1);
        user.world.sh(&format!("kill -s KILL -- -{}", run.id()));
        run.wait().unwrap();
        assert!(!user.is_logged_in());

        // This run finds the spent token in the file, and must wait for the renewal that is under way.
        let next = user.world.command(RUN).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        thread::sleep(std::time::Duration::from_secs(3));
        tokens.hold_answers(false);
        Ran::from(next.wait_with_output().unwrap()).exits(0);
        assert_eq!(tokens.renewals(), 1, "{program}");
        assert!(user.is_logged_in(), "{program}");
    }
}

#[test]
#[ignore = "needs Claude Code, Codex and openssl: see .ci/install"]
fn a_login_that_is_missing_or_revoked_is_found_before_any_work() {
    for program in ["claude", "codex"] {
        let tokens = Tokens::expiring_in(-60);
        let user = User::of(program, &tokens, || {});
        user.world.agent("script", "echo yes > $NOTES/worked");
        tokens.revoke();
        let run =
            ["run", "--task", "Find it", "--check", CHECK, "--generator", "script", "--evaluator", program];
        user.world.vouchsafe(&run).exits(3).says("cannot work");
        std::fs::remove_file(&user.login).unwrap();
        user.world.vouchsafe(&run).exits(3).says("it is not logged in");
        assert_eq!(user.world.note("worked"), "");
    }
}
