//! `vouchsafe mcp`

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(context: &Context, _: Args) -> Result<Status> {
    crate::mcp::serve(context, &context.cancel_on_signals()?).map_err(|error| {
        Failure::input(
            format!("the MCP session failed: {error}"),
            "an MCP client starts this command, and talks to it on stdio",
        )
    })?;
    Ok(Status::Success)
}
