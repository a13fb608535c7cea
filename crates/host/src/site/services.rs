//! Starts a site's services on its own ports, waits until they are ready, and stops them.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
    time::Duration,
};

use vouchsafe_core::{
    command::Exit,
    web::{Service, start_order},
};

use super::{handle::Site, ports::Port, shared::SiteRole};
use crate::{
    cancel::{Cancel, POLL},
    clock::Instant,
    error::{HostError, Result},
    files,
    log::Log,
    process::{self, Spec},
};

const NO_SUCH_ROUTE: &str = "it answers its `ready_http` with 404";
const READY_TIMEOUT: Duration = Duration::from_secs(120);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const FOR_EVER: Duration = Duration::from_secs(366 * 24 * 3600);

/// Dropping this stops the services in the reverse order of their start.
#[derive(Default)]
pub struct Running(Vec<Started>);

struct Started {
    name: String,
    stop: Cancel,
    thread: JoinHandle<Exit>,
}

/// A service that did not become ready.
#[derive(Clone, Debug)]
pub struct NotReady {
    pub name: String,
    pub command: String,
    /// This is `TimedOut` if the service ran and never answered.
    pub exit: Exit,
    /// It ran, and answered its `ready_http` with 404.
    pub lacks_route: bool,
    pub log: PathBuf,
}

impl Site {
    /// Starts the services from what is checked out. Each writes to `<logs>-<name>.log`.
    /// A generator's site starts only those that are marked for it, and those that they start after.
    pub fn serve(&self, logs: &Path, cancel: &Cancel) -> Result<Result<Running, NotReady>> {
        let services = &self.shared.services;
        let order = start_order(services)
            .map_err(|error| HostError::refused(error.to_string(), "correct its `after`"))?;
        let mut wanted: Vec<&str> = Vec::new();
        for name in order.into_iter().rev() {
            let is_needed =
                wanted.iter().any(|later| services[*later].after.iter().any(|needed| needed == name));
            if self.site_role != SiteRole::Generator || services[name].for_generator || is_needed {
                wanted.push(name);
            }
        }
        let mut running = Running::default();
        for name in wanted.into_iter().rev() {
            let log = PathBuf::from(format!("{}-{name}.log", logs.display()));
            if let Some((exit, lacks_route)) = self.start(name, &log, &mut running, cancel)? {
                return Ok(Err(NotReady {
                    name: name.to_owned(),
                    command: services[name].command.clone(),
                    exit,
                    lacks_route,
                    log,
                }));
            }
        }
        Ok(Ok(running))
    }

    /// Returns how the service failed, if it did, and whether that was for want of its route.
    fn start(
        &self,
        name: &str,
        log: &Path,
        running: &mut Running,
        cancel: &Cancel,
    ) -> Result<Option<(Exit, bool)>> {
        let (service, port) = (&self.shared.services[name], self.ports.of(name));
        files::remove(log)?;
        let mut writer = Log::append_to(log, self.shared.secrets.clone())?;
        // Whatever holds the port would answer the tests in place of the checked commit.
        if port.connect().is_some() {
            return Ok(Some((
                Exit::NotStarted(format!("another process listens on port {}", port.number)),
                false,
            )));
        }
        let spec = self.surroundings().with_var("PORT", port.number.to_string());
        let (command, stop) = (spec.shell(&service.command), cancel.child());
        let token = stop.clone();
        let thread = thread::spawn(move || process::run(&command, FOR_EVER, &token, &mut writer, |_| {}));
        let started = Started { name: name.to_owned(), stop, thread };
        let deadline = Instant::now() + service.ready_timeout.map_or(READY_TIMEOUT, |span| span.0);
        let mut pause = POLL;
        while !started.thread.is_finished() && Instant::now() < deadline {
            if self.is_ready(service, port, &spec, cancel) {
                // A `ready_command` does not show on which address the service listens.
                port.connect();
                tracing::debug!("the service {name} is ready on port {}", port.number);
                running.0.push(started);
                return Ok(None);
            }
            thread::sleep(pause);
            pause = (pause + POLL).min(POLL * 10);
        }
        let lacks_route = service.ready_http.as_ref().is_some_and(|path| status_of(port, path) == Some(404));
        let exit = started.end();
        cancel.check()?;
        if lacks_route {
            return Ok(Some((Exit::NotStarted(NO_SUCH_ROUTE.to_owned()), true)));
        }
        Ok(Some((if exit == Exit::Cancelled { Exit::TimedOut } else { exit }, false)))
    }

    fn is_ready(&self, service: &Service, port: &Port, spec: &Spec, cancel: &Cancel) -> bool {
        let succeeds = |command: &String| {
            let log = Log::append_to(Path::new("/dev/null"), self.shared.secrets.clone());
            log.is_ok_and(|mut log| {
                process::run(&spec.shell(command), PROBE_TIMEOUT, cancel, &mut log, |_| {}).is_success()
            })
        };
        match (&service.ready_http, &service.ready_command) {
            (None, None) => port.connect().is_some(),
            (path, command) => {
                path.iter().all(|path| status_of(port, path).is_some_and(|status| status < 400))
                    && command.iter().all(succeeds)
            }
        }
    }
}

impl Started {
    fn end(self) -> Exit {
        self.stop.cancel();
        self.thread.join().unwrap_or_default()
    }
}

impl Running {
    /// Returns the names of the services that have exited by themselves.
    pub fn ended(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|started| started.thread.is_finished()).map(|started| started.name.as_str())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        while let Some(started) = self.0.pop() {
            started.end();
        }
    }
}

fn status_of(port: &Port, path: &str) -> Option<u16> {
    let mut stream = port.connect()?;
    stream.set_read_timeout(Some(Duration::from_secs(5))).ok()?;
    let host = stream.peer_addr().ok()?;
    let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nAccept: */*\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).ok()?;
    // The line is like "HTTP/1.1 200 OK".
    let mut status_line = String::new();
    BufReader::new(stream.take(256)).read_line(&mut status_line).ok()?;
    status_line.split_whitespace().nth(1)?.parse().ok()
}
