//! Checks an agent's work inside the user's own session, through the hooks of Claude Code or Codex.

mod approval;
mod judge;
mod session;
mod settings_file;
mod start;
mod stop;

use std::path::PathBuf;

use serde::Deserialize;
use vouchsafe_host::{cancel::Cancel, git::Repo};

use self::session::Session;
pub use self::{
    approval::{Approval, MAX_TIMEOUT},
    settings_file::Client,
    stop::Reply,
};
use crate::{
    context::Context,
    failure::{Failure, Result},
    request_builder::RequestBuilder,
};

/// The part of a hook's input that we use. Both clients send it in this shape.
#[derive(Deserialize)]
struct Input {
    hook_event_name: String,
    session_id: String,
    cwd: Option<PathBuf>,
}

/// Approves the commands, and adds the hooks to the client's settings. Returns the file that holds them.
pub fn install(builder: &RequestBuilder, client: Client, approval: &Approval) -> Result<PathBuf> {
    let file = settings_file::add(&builder.repo, client, approval.timeout)?;
    approval.save(&builder.context.store, &builder.repo)?;
    Ok(file)
}

/// Returns the files that had hooks of ours. The approval goes with the last of them.
pub fn uninstall(context: &Context, clients: &[Client]) -> Result<Vec<PathBuf>> {
    let (repo, mut files) = (context.repo()?, Vec::new());
    for client in clients {
        files.extend(settings_file::remove(&repo, *client)?);
    }
    if !Client::ALL.iter().any(|client| settings_file::has_ours(&repo, *client)) {
        Approval::withdraw(&context.store, &repo)?;
    }
    Ok(files)
}

/// Handles one call of a hook. Whatever goes wrong, the session goes on, and the user is told.
pub fn handle(context: &Context, input: &str, cancel: &Cancel) -> Reply {
    let failed = |failure: Failure| {
        let hint = failure.hint.map(|hint| format!(" ({hint})")).unwrap_or_default();
        Reply::not_checked(&format!("{}{hint}", failure.message))
    };
    let handled =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| try_handle(context, input, cancel)));
    handled.unwrap_or_else(|_| Err(Failure::fault("vouchsafe itself failed"))).unwrap_or_else(failed)
}

fn try_handle(context: &Context, input: &str, cancel: &Cancel) -> Result<Reply> {
    if std::env::var_os("VOUCHSAFE_RUN").is_some() || context.refuse_inside_run().is_err() {
        return Ok(Reply::Silent);
    }
    let Input { hook_event_name: event, session_id, cwd } = serde_json::from_str(input).map_err(|error| {
        Failure::input(
            format!("the hook's input cannot be read: {error}"),
            "Claude Code or Codex calls `hook run`",
        )
    })?;
    // The agent may have changed folders since its turn began, or removed the one that it is in.
    let project = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    let mut folders = cwd.into_iter().chain(project.clone()).chain([context.folder.clone()]);
    let checkout = |folder: PathBuf| Some(folder.ancestors().find(|it| it.join(".git").exists())?.to_owned());
    let Some(folder) = folders.find_map(checkout) else { return Ok(Reply::Silent) };
    let context = &Context { folder, ..context.clone() };
    if !matches!(event.as_str(), "UserPromptSubmit" | "Stop") || context.refuse_inside_run().is_err() {
        return Ok(Reply::Silent);
    }
    let mut repo = Repo::discover(&context.folder)?;
    // That folder may be in a submodule or another clone, while the work is in the project.
    let is_approved = |repo: &Repo| Approval::exists(&context.store, repo);
    if !is_approved(&repo) {
        repo = project.and_then(|folder| Repo::discover(&folder).ok()).filter(is_approved).unwrap_or(repo);
    }
    // The plug-in and the settings may both call us, at the same time.
    let Some(mut session) = Session::open(&context.store, &repo, &session_id)? else {
        return Ok(Reply::Silent);
    };
    if event == "Stop" {
        return stop::handle(context, &mut session, cancel);
    }
    session.begin_turn(Approval::load(context, &repo)?.as_ref()).map(|()| Reply::Silent)
}
