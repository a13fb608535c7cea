//! The HTTP client for anything that carries a key.

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Url, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub fn http_client(url: &Url) -> ClientBuilder {
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds in a fraction of the time")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect could take the key to another host.
    let mut client = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    client.user_agent(concat!("vouchsafe/", env!("CARGO_PKG_VERSION")))
}
