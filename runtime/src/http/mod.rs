//! What every HTTP client in this crate has in common.

mod credentials;
pub(crate) mod headers;
mod secrets;

pub use credentials::Credential;
pub(crate) use credentials::{Credentials, Scheme};
use reqwest::{Client, ClientBuilder, Url};
pub(crate) use secrets::{Secret, secrets_in_header, secrets_in_url};

pub(crate) fn client_for(url: &Url) -> ClientBuilder {
    // A redirect could carry a key to another host.
    let mut client = Client::builder().redirect(reqwest::redirect::Policy::none());
    if url.host_str().is_some_and(is_loopback) {
        client = client.no_proxy();
    }
    // Plain HTTP needs no root certificates, and a small container may have none.
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    client
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}
