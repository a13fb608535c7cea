//! Any program as an agent: the prompt on stdin, the closing message on stdout.

use std::fs;

use vouchsafe_core::{turn::Role, usage::Usage};
use vouchsafe_host::error::IoContext;

use crate::{
    adapter::{Adapter, Call, Stop},
    ends::Ends,
    fault,
    program::{Program, Received, Running, cannot_start},
    watch::Watch,
};

/// A closing message goes into the journal. The replies of other roles are data, and must arrive whole.
const GENERATOR_MESSAGE_BYTES: usize = 64 << 10;
const REPLY_BYTES: usize = 4 << 20;

pub(crate) struct CommandAgent(pub Program);

impl Adapter for CommandAgent {
    fn attempt(&self, _: Call, watch: &mut Watch) -> Result<String, Stop> {
        let request = watch.request;
        let mut spec = self.0.spec(request);
        if request.role == Role::Evaluator {
            let rows = request.scratch.join("rows.json");
            fs::create_dir_all(&request.scratch)
                .and_then(|()| fs::write(&rows, serde_json::to_vec(request.rows)?))
                .doing("write", &rows)
                .map_err(fault::of_machine)?;
            spec = spec.with_var("VOUCHSAFE_ROWS", rows);
        }
        let limit = if request.role == Role::Generator { GENERATOR_MESSAGE_BYTES } else { REPLY_BYTES };
        let mut message = Ends::new(limit);
        let mut running = Running::with_input(&spec, request.prompt)?;
        watch.used(Usage::unknown());
        loop {
            match running.next(watch)? {
                Received::Line(line) => {
                    let text = line + &running.take_waiting_lines();
                    watch.said(&text);
                    message.push(&text);
                }
                Received::Exited(0) => return Ok(message.into_text().trim().to_owned()),
                Received::Exited(code) if running.never_started(code) => {
                    return Err(cannot_start(&spec, &running.last_errors()).into());
                }
                Received::Exited(code) => return Err(Stop::errored(running.exit_detail(code))),
            }
        }
    }

    fn ignores_project_config(&self, _: Role) -> bool {
        // What a script loads is its author's business, and it may have been written to edit these very files.
        true
    }

    fn shows_commands(&self) -> bool {
        false
    }
}
