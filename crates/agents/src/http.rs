//! The HTTP client for anything that carries a key.

use std::time::Duration;

use reqwest::{Client, ClientBuilder, redirect};
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub fn http_client(url: &Url) -> ClientBuilder {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds in a fraction of the time")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect could take the key to another host.
    let mut client = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if is_local {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    client.user_agent(concat!("vouchsafe/", env!("CARGO_PKG_VERSION")))
}
