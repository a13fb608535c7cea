//! `vouchsafe logs`

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use vouchsafe_core::text::printable;

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    target::Target,
    terminal,
};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(200);
const PIECE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A task's name, or the id of a run or a detached queue, or a unique start of it [default: the latest run]
    run: Option<String>,
    /// Show only this cycle
    #[arg(long, value_name = "N")]
    cycle: Option<u32>,
    /// Keep printing until it is no longer running
    #[arg(long, short)]
    follow: bool,
    /// Print the logs' paths, not their text
    #[arg(long, conflicts_with = "follow")]
    list: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let target = match &args.run {
        Some(name) => Target::find(context, Some(name))?,
        None => Target::Run(context.run(None)?),
    };
    let root = match &target {
        Target::Run(run) => run.logs(),
        Target::Queue(queue) if queue.output().exists() => queue.path.clone(),
        Target::Queue(queue) => {
            let hint = format!("name one of its runs; `vouchsafe status {}` lists them", queue.id);
            return Err(Failure::input(format!("queue {} kept no log of its own", queue.id), hint));
        }
    };
    let folder = args.cycle.map_or(root.clone(), |cycle| root.join(format!("cycle-{cycle}")));
    if let Some(cycle) = args.cycle.filter(|_| !(folder.is_dir() || args.follow && target.is_driven())) {
        return Err(Failure::input(
            format!("run {} has no logs of cycle {cycle}", target.id()),
            "leave --cycle out to see all",
        ));
    }
    let mut reader = Reader { root, ..Reader::default() };
    loop {
        let goes_on = args.follow && target.is_driven();
        let mut logs = logs_under(&folder);
        logs.sort_by_cached_key(|log| (log.metadata().and_then(|meta| meta.modified()).ok(), log.clone()));
        for log in logs {
            if args.list {
                terminal::out(&log.to_string_lossy())
            } else {
                _ = reader.print_news(&log, goes_on)
            }
        }
        if !goes_on {
            return Ok(Status::Success);
        }
        thread::sleep(FOLLOW_INTERVAL);
    }
}

#[derive(Default)]
struct Reader {
    root: PathBuf,
    printed: BTreeMap<PathBuf, u64>,
    /// The log whose name was printed last.
    current: PathBuf,
}

impl Reader {
    /// While a log `may_grow`, a line without its end is kept for later.
    fn print_news(&mut self, log: &Path, may_grow: bool) -> std::io::Result<()> {
        let mut file = BufReader::new(File::open(log)?);
        let length = file.get_ref().metadata()?.len();
        // A command that runs again starts its log anew.
        let mut offset = self.printed.get(log).copied().filter(|printed| *printed <= length).unwrap_or(0);
        file.seek(SeekFrom::Start(offset))?;
        if !self.printed.contains_key(log) {
            self.name(log);
        }
        loop {
            let mut piece = Vec::new();
            (&mut file).take(PIECE_BYTES).read_to_end(&mut piece)?;
            (&mut file).take(PIECE_BYTES).read_until(b'\n', &mut piece)?;
            let is_last = (piece.len() as u64) < PIECE_BYTES;
            if may_grow && is_last {
                piece.truncate(piece.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
            }
            offset += piece.len() as u64;
            self.printed.insert(log.to_owned(), offset);
            if !piece.is_empty() {
                self.name(log);
                let end = if is_last && !piece.ends_with(b"\n") { "\n" } else { "" };
                terminal::raw((printable(&String::from_utf8_lossy(&piece)) + end).as_bytes());
            }
            if is_last {
                return Ok(());
            }
        }
    }

    fn name(&mut self, log: &Path) {
        if self.current != log {
            terminal::out(&format!("==> {} <==", log.strip_prefix(&self.root).unwrap_or(log).display()));
            self.current = log.to_owned();
        }
    }
}

fn logs_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let logs = paths.flat_map(|path| if path.is_dir() { logs_under(&path) } else { vec![path] });
    logs.filter(|path| path.extension().is_some_and(|ending| ending == "log")).collect()
}
