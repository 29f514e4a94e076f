//! How a model's connections are made: through which proxy, trusting whom, and as whom.

use std::time::Duration;

use reqwest::{Certificate, Client, Identity, Proxy, Url};

use super::failure::{bad_request, with_causes};
use crate::model::ModelError;

pub(super) struct Network {
    pub(super) connect_timeout: Duration,
    pub(super) proxy: Option<String>,
    /// Each is PEM text.
    pub(super) root_certificates: Vec<Vec<u8>>,
    pub(super) identity: Option<Vec<u8>>,
}

impl Network {
    pub(super) fn client_for(&self, url: &Url) -> Result<Client, ModelError> {
        let mut client = match &self.proxy {
            Some(proxy) => {
                let proxy_url = parse_url(proxy, "the proxy's URL", "http://HOST:PORT")?;
                let proxy =
                    Proxy::all(proxy_url.clone()).map_err(|_| bad_request("the proxy cannot be used".into()))?;
                // Root certificates are needed if either is reached over TLS.
                crate::http::client_for(if url.scheme() == "https" { url } else { &proxy_url }).proxy(proxy)
            }
            None => crate::http::client_for(url),
        };
        for pem in &self.root_certificates {
            match Certificate::from_pem_bundle(pem) {
                Ok(certificates) if !certificates.is_empty() => client = client.tls_certs_merge(certificates),
                _ => return Err(bad_request("the root certificates are not certificates in PEM".into())),
            }
        }
        if let Some(pem) = &self.identity {
            let fault = "the client identity is not a certificate and its private key in PEM";
            client = client.identity(Identity::from_pem(pem).map_err(|_| bad_request(fault.into()))?);
        }
        let built = client.connect_timeout(self.connect_timeout).build();
        built.map_err(|error| bad_request(format!("no HTTP client could be made: {}", with_causes(&error))))
    }
}

/// The errors do not quote the text, since a URL may hold a password.
pub(super) fn parse_url(text: &str, what: &str, example: &str) -> Result<Url, ModelError> {
    match Url::parse(text) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
        Ok(_) => Err(bad_request(format!("{what} must start with http:// or https://"))),
        Err(error) => Err(bad_request(format!("{what} is not valid: {error}; write it as {example}"))),
    }
}
