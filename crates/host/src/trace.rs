//! Sends `tracing` events to the `debug.log` of their run or queue, and with `-v` to the terminal.

use std::{
    cell::{Cell, RefCell},
    fmt::{self, Write as _},
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tracing::{Event, Metadata, Span, Subscriber, field::Field};
use tracing_subscriber::{
    Layer, Registry,
    layer::{Context, SubscriberExt},
    registry::LookupSpan,
};
use vouchsafe_core::{pattern, text::one_line};

use crate::secrets::Secrets;

/// A full log becomes `debug.log.1` and replaces the one before it, so a run keeps twice this at most.
const MAX_FILE_BYTES: u64 = 2 << 20;
const MAX_LINE_CHARS: usize = 2000;
const MAX_EARLY_LINES: usize = 200;

thread_local! {
    /// What this thread traced before it had a log, such as how the agents were chosen. Its next log begins with it.
    static EARLY: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
    static IS_MUTED: Cell<bool> = const { Cell::new(false) };
}

type Show = fn(&str);

/// Starts tracing for the whole process. `live` also gets each line, masked.
pub fn init(live: Option<Show>) {
    let live = live.map(|show| (show, Secrets::from_environment(&[])));
    let _ = tracing::subscriber::set_global_default(Registry::default().with(Router { live }));
}

/// Returns a span whose events go to `debug.log` in `folder`.
pub fn log_in(folder: &Path, secrets: &Secrets) -> Span {
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let log = DebugLog {
        name,
        path: folder.join("debug.log"),
        secrets: secrets.clone(),
        writing: Mutex::default(),
    };
    for line in EARLY.take() {
        log.append(&line.masked(&log.secrets));
    }
    let span = tracing::debug_span!("log");
    span.with_subscriber(|(id, dispatch)| {
        dispatch.downcast_ref::<Registry>()?.span(id).map(|span| span.extensions_mut().insert(log))
    });
    span
}

/// Wraps the work of a new thread, so that it traces to the same log as this one.
pub fn inherited<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let span = Span::current();
    move || span.in_scope(work)
}

/// Traces nothing of `work`. Masking needs this where it runs git, since each traced line is masked in turn.
pub(crate) fn muted<T>(work: impl FnOnce() -> T) -> T {
    let was_muted = IS_MUTED.replace(true);
    let result = work();
    IS_MUTED.set(was_muted);
    result
}

struct Line {
    at: jiff::Timestamp,
    module: &'static str,
    text: String,
}

impl Line {
    fn of(event: &Event) -> Self {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(text, " {value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        let module = event.metadata().target().trim_start_matches("vouchsafe_");
        Self { at: jiff::Timestamp::now(), module, text }
    }

    /// It is masked before it is shortened, since half a secret would not be recognised.
    fn masked(&self, secrets: &Secrets) -> String {
        // A remote's address, as in `https://user:token@host`, may hold a secret that no variable does.
        let text = secrets.redact(&self.text);
        let text = pattern!(r"://[^/\s]+@").replace_all(&text, "://[redacted]@");
        format!("{:.3} {}: {}", self.at, self.module, one_line(&text, MAX_LINE_CHARS))
    }
}

struct DebugLog {
    name: String,
    path: PathBuf,
    secrets: Secrets,
    writing: Mutex<()>,
}

impl DebugLog {
    /// The file is opened for each line, so that a kill loses nothing and a wide queue holds no more files open.
    /// A log that cannot be written must not fail the run.
    fn append(&self, line: &str) {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        if self.path.metadata().is_ok_and(|file| file.len() + line.len() as u64 >= MAX_FILE_BYTES) {
            let _ = fs::rename(&self.path, self.path.with_extension("log.1"));
        }
        if let Ok(mut file) = File::options().create(true).append(true).open(&self.path) {
            let _ = file.write_all(format!("{line}\n").as_bytes());
        }
    }
}

struct Router {
    live: Option<(Show, Secrets)>,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Router {
    /// Libraries trace whole requests, with their headers, so only our own events are kept.
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target().starts_with("vouchsafe")
    }

    fn on_event(&self, event: &Event, context: Context<S>) {
        if IS_MUTED.get() {
            return;
        }
        let line = Line::of(event);
        for span in context.event_scope(event).into_iter().flatten() {
            if let Some(log) = span.extensions().get::<DebugLog>() {
                let text = line.masked(&log.secrets);
                log.append(&text);
                if let Some((show, _)) = self.live {
                    show(&format!("[{}] {text}", log.name));
                }
                return;
            }
        }
        if let Some((show, secrets)) = &self.live {
            show(&line.masked(secrets));
        }
        EARLY.with_borrow_mut(|lines| {
            if lines.len() == MAX_EARLY_LINES {
                lines.remove(0);
            }
            lines.push(line);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traced(work: impl FnOnce(&Path)) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        // One subscriber serves all tests, since `tracing` caches for each call site whether anyone listens.
        init(None);
        work(folder.path());
        folder
    }

    #[test]
    fn a_log_has_the_masked_events_of_its_own_threads() {
        let folder = traced(|folder| {
            let mut secrets = Secrets::default();
            secrets.learn("API_TOKEN", "made-up-token-123456");
            tracing::debug!("before the run, with made-up-token-123456");
            log_in(folder, &secrets).in_scope(|| {
                std::thread::spawn(inherited(|| tracing::debug!(exit = 3, "two\nlines"))).join().unwrap();
                std::thread::spawn(|| tracing::debug!("of another run")).join().unwrap();
                tracing::debug!(target: "hyper", "a library's header");
            });
        });
        let text = fs::read_to_string(folder.path().join("debug.log")).unwrap();
        let lines: Vec<_> = text.lines().collect();
        assert!(lines.len() == 2 && !text.contains("123456"), "{text}");
        assert!(lines[0].contains("before the run") && lines[1].ends_with("two lines exit=3"), "{text}");
    }

    #[test]
    fn a_flood_keeps_its_latest_lines_within_the_cap() {
        let folder = traced(|folder| {
            let _log = log_in(folder, &Secrets::default()).entered();
            let filler = "x".repeat(MAX_LINE_CHARS);
            (0..3000).for_each(|_| tracing::debug!(filler));
            tracing::debug!("the last");
        });
        let sizes = fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
        assert!((MAX_FILE_BYTES / 2..=2 * MAX_FILE_BYTES).contains(&sizes.sum()));
        assert!(fs::read_to_string(folder.path().join("debug.log")).unwrap().ends_with("the last\n"));
    }
}
