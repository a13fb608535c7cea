//! Serves the Model Context Protocol on stdio, through which a parent agent delegates work.
//!
//! Each tool calls the same functions as its command does.

mod runs;
mod tools;

use std::{io, sync::Arc};

use rmcp::ServiceExt;
use vouchsafe_host::cancel::{Cancel, POLL};

use self::{runs::Runs, tools::Server};
use crate::context::Context;

/// Serves until the client hangs up or `cancel` ends it. Runs that are still going are then stopped.
pub fn serve(context: &Context, cancel: &Cancel) -> io::Result<()> {
    let runs = Arc::new(Runs::new(cancel.child()));
    let server = Server::new(context.clone(), runs.clone());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let session = async {
            let service = server.serve(rmcp::transport::stdio()).await.map_err(io::Error::other)?;
            service.waiting().await.map(drop).map_err(io::Error::other)
        };
        let cancelled = async {
            while !cancel.is_cancelled() {
                tokio::time::sleep(POLL * 8).await;
            }
        };
        tokio::select! {
            ended = session => ended,
            () = cancelled => Ok(()),
        }
    });
    runs.stop_all();
    // A read of stdin cannot be interrupted, so it is not waited for.
    runtime.shutdown_background();
    served
}
