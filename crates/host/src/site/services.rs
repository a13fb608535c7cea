//! Starts a site's services on its own ports, waits until they are ready, and stops them.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    ops::Range,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use vouchsafe_core::{
    command::Exit,
    web::{Service, start_order},
};

use super::{Site, workspace::Shared};
use crate::{
    cancel::{Cancel, POLL},
    error::{HostError, Result},
    files,
    log::Log,
    process::{self, Spec},
    store::Lock,
};

/// Below the range that systems hand out, so that a port stays free while its service is stopped.
const PORTS: Range<u16> = 20000..32000;
pub const NO_SUCH_ROUTE: &str = "it answers its `ready_http` with 404";
const READY_TIMEOUT: Duration = Duration::from_secs(120);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const FOR_EVER: Duration = Duration::from_secs(366 * 24 * 3600);

/// A port for each service, which no other site is given while this lasts.
pub(super) struct Ports(BTreeMap<String, (u16, Lock)>);

impl Ports {
    pub fn take(shared: &Shared) -> Result<Self> {
        let take_one = |name: &String| {
            let skipped = RandomState::new().hash_one(name) as usize % PORTS.len();
            for port in PORTS.cycle().skip(skipped).take(PORTS.len()).filter(|port| is_free(*port)) {
                if let Some(lock) = Lock::try_take(&shared.store.lock_file(&format!("port-{port}")))? {
                    return Ok((name.clone(), (port, lock)));
                }
            }
            Err(HostError::refused(format!("no port is free for `{name}`"), "stop some servers"))
        };
        shared.services.keys().map(take_one).collect::<Result<_>>().map(Self)
    }

    /// Where each service is. Playwright takes the application's address as its default `baseURL`.
    pub fn variables(&self, shared: &Shared) -> Vec<(String, String)> {
        let own = self.0.iter().flat_map(|(name, (port, _))| {
            let name = name.to_uppercase().replace('-', "_");
            [
                (format!("VOUCHSAFE_PORT_{name}"), port.to_string()),
                (format!("VOUCHSAFE_URL_{name}"), url(*port)),
            ]
        });
        own.chain(self.application_url(shared).map(|url| ("PLAYWRIGHT_TEST_BASE_URL".to_owned(), url)))
            .collect()
    }

    /// The service named `app`, or else the last to start of those that answer HTTP, or else the only one.
    fn application_url(&self, shared: &Shared) -> Option<String> {
        let order = start_order(&shared.services).ok()?;
        let answers_http = order.iter().rfind(|name| shared.services[**name].ready_http.is_some());
        let name = order
            .iter()
            .find(|name| **name == "app")
            .or(answers_http)
            .or(order.first().filter(|_| order.len() == 1))?;
        Some(url(self.0.get(*name)?.0))
    }
}

/// Dropping it stops the services, the last to start first.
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
    /// `TimedOut` if it ran and never answered.
    pub exit: Exit,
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
            if self.site_role != super::SiteRole::Generator || services[name].for_generator || is_needed {
                wanted.push(name);
            }
        }
        let mut running = Running::default();
        for name in wanted.into_iter().rev() {
            let log = PathBuf::from(format!("{}-{name}.log", logs.display()));
            if let Some(exit) = self.start(name, &log, &mut running, cancel)? {
                return Ok(Err(NotReady {
                    name: name.to_owned(),
                    command: services[name].command.clone(),
                    exit,
                    log,
                }));
            }
        }
        Ok(Ok(running))
    }

    /// Says how it failed, if it did.
    fn start(&self, name: &str, log: &Path, running: &mut Running, cancel: &Cancel) -> Result<Option<Exit>> {
        let (service, port) = (&self.shared.services[name], self.ports.0[name].0);
        files::remove(log)?;
        let mut writer = Log::append_to(log, self.shared.secrets.clone())?;
        // Whatever holds the port would answer the tests in place of the checked commit.
        if connect(port).is_some() {
            return Ok(Some(Exit::NotStarted(format!("another process listens on port {port}"))));
        }
        let spec = self.surroundings().with_var("PORT", port.to_string());
        let (command, stop) = (spec.shell(&service.command), cancel.child());
        let token = stop.clone();
        let thread = thread::spawn(move || process::run(&command, FOR_EVER, &token, &mut writer, |_| {}));
        let started = Started { name: name.to_owned(), stop, thread };
        let deadline = Instant::now() + service.ready_timeout.map_or(READY_TIMEOUT, |span| span.0);
        let mut pause = POLL;
        while !started.thread.is_finished() && Instant::now() < deadline {
            if self.is_ready(service, port, &spec, cancel) {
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
            return Ok(Some(Exit::NotStarted(NO_SUCH_ROUTE.to_owned())));
        }
        Ok(Some(if exit == Exit::Cancelled { Exit::TimedOut } else { exit }))
    }

    fn is_ready(&self, service: &Service, port: u16, spec: &Spec, cancel: &Cancel) -> bool {
        let succeeds = |command: &String| {
            let log = Log::append_to(Path::new("/dev/null"), self.shared.secrets.clone());
            log.is_ok_and(|mut log| {
                process::run(&spec.shell(command), PROBE_TIMEOUT, cancel, &mut log, |_| {}).is_success()
            })
        };
        match (&service.ready_http, &service.ready_command) {
            (None, None) => connect(port).is_some(),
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
    /// The names of those that have ended by themselves.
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

fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

fn connect(port: u16) -> Option<TcpStream> {
    TcpStream::connect_timeout(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)), Duration::from_secs(1)).ok()
}

fn status_of(port: u16, path: &str) -> Option<u16> {
    let mut stream = connect(port)?;
    stream.set_read_timeout(Some(Duration::from_secs(5))).ok()?;
    let request =
        format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAccept: */*\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).ok()?;
    let mut status_line = String::new();
    BufReader::new(stream.take(256)).read_line(&mut status_line).ok()?;
    status_line.split_whitespace().nth(1)?.parse().ok()
}
