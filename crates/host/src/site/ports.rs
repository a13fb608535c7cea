//! The ports of a site's services.

use std::{
    collections::BTreeMap,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream},
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use vouchsafe_core::web::start_order;

use super::shared::Shared;
use crate::{
    error::{HostError, Result},
    store::Lock,
};

/// These are below the range that systems hand out, so that a port stays free while its service is stopped.
const PORTS: Range<u16> = 20000..32000;
/// A server that listens on `localhost` may get either address.
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// A port that no other site is given while this lasts.
pub(super) struct Port {
    pub number: u16,
    /// The index in [`LOOPBACK`] of the address that last answered.
    address: AtomicUsize,
    _lock: Lock,
}

impl Port {
    pub fn connect(&self) -> Option<TcpStream> {
        LOOPBACK.iter().enumerate().find_map(|(index, address)| {
            let address = SocketAddr::new(*address, self.number);
            let stream = TcpStream::connect_timeout(&address, Duration::from_secs(1)).ok()?;
            self.address.store(index, Ordering::Relaxed);
            Some(stream)
        })
    }

    fn url(&self) -> String {
        format!("http://{}", SocketAddr::new(LOOPBACK[self.address.load(Ordering::Relaxed)], self.number))
    }
}

pub(super) struct Ports(BTreeMap<String, Port>);

impl Ports {
    pub fn take(shared: &Shared) -> Result<Self> {
        let take_one = |name: &String| {
            let numbers = PORTS.cycle().skip(fastrand::usize(..PORTS.len())).take(PORTS.len());
            for number in numbers.filter(|number| is_free(*number)) {
                if let Some(lock) = Lock::try_take(&shared.store.lock_file(&format!("port-{number}")))? {
                    return Ok((name.clone(), Port { number, address: AtomicUsize::new(0), _lock: lock }));
                }
            }
            Err(HostError::refused(format!("no port is free for `{name}`"), "stop some servers"))
        };
        shared.services.keys().map(take_one).collect::<Result<_>>().map(Self)
    }

    pub fn of(&self, service: &str) -> &Port {
        &self.0[service]
    }

    /// Where each service is. Playwright takes the application's address as its default `baseURL`.
    pub fn variables(&self, shared: &Shared) -> Vec<(String, String)> {
        let own = self.0.iter().flat_map(|(name, port)| {
            let name = name.to_uppercase().replace('-', "_");
            [
                (format!("VOUCHSAFE_PORT_{name}"), port.number.to_string()),
                (format!("VOUCHSAFE_URL_{name}"), port.url()),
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
        Some(self.0.get(*name)?.url())
    }
}

fn is_free(port: u16) -> bool {
    // A machine may have no IPv6 at all.
    let is_taken = |error: io::Error| error.kind() == io::ErrorKind::AddrInUse;
    TcpListener::bind((LOOPBACK[0], port)).is_ok()
        && !TcpListener::bind((LOOPBACK[1], port)).is_err_and(is_taken)
}
