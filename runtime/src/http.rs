//! What every HTTP client in this crate has in common.

use reqwest::{Client, ClientBuilder, Url};

pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    let is_loopback = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
    };
    // A redirect could carry a key to another host.
    let client = Client::builder().redirect(reqwest::redirect::Policy::none());
    let client = if url.host_str().is_some_and(is_loopback) { client.no_proxy() } else { client };
    // Plain HTTP needs no root certificates, and a small container may have none.
    if url.scheme() == "http" { client.tls_certs_only([]) } else { client }
}
