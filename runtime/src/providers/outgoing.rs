//! A request as it goes on the wire.

use std::fmt;

use bytes::Bytes;
use reqwest::Url;
use reqwest::header::HeaderMap;

use super::failure::bad_request;
use crate::http::headers::sensitive_header;
use crate::http::{Secret, secrets_in_header};
use crate::model::ModelError;

/// A POST that is about to be sent, for a hook that [signs](super::HttpModelBuilder::sign) it.
#[derive(Clone)]
pub struct OutgoingRequest {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    /// The key, the user's header values and any passwords, which are kept out of errors.
    pub(super) secrets: Vec<Secret>,
}

impl OutgoingRequest {
    /// The whole URL.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Each header's name, in lower case, and its value. The key's is among them.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()))
    }

    /// The body, exactly as it is sent.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Sets a header, in the place of any of that name. Its value is kept out of errors.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self, ModelError> {
        let (header_name, header_value) = sensitive_header(name, value).map_err(bad_request)?;
        self.headers.insert(header_name, header_value);
        self.secrets.extend(secrets_in_header(value));
        Ok(self)
    }

    /// Sets the header that carries `key`, unless the user has set that one.
    pub(super) fn with_key(mut self, (name, value): (&str, String), key: &str) -> Result<Self, ModelError> {
        let (name, value) = sensitive_header(name, &value).map_err(bad_request)?;
        self.headers.entry(name).or_insert(value);
        self.secrets.push(Secret::Key(key.to_owned()));
        Ok(self)
    }

    /// Adds a header of the library's own. The user's win, except that betas add up.
    pub(super) fn add_default(&mut self, name: &str, value: &str) -> Result<(), ModelError> {
        let (name, value) = sensitive_header(name, value).map_err(bad_request)?;
        if !self.headers.contains_key(&name) || name == "anthropic-beta" {
            self.headers.append(name, value);
        }
        Ok(())
    }

    /// Appends to the URL. Either side may have a query.
    pub(super) fn append_path(&mut self, path_and_query: &str) {
        let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        let base = self.url.clone();
        self.url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
        match (base.query().unwrap_or_default(), query) {
            ("", "") => self.url.set_query(None),
            ("", only) | (only, "") => self.url.set_query(Some(only)),
            (first, second) => self.url.set_query(Some(&format!("{first}&{second}"))),
        }
    }
}

impl fmt::Debug for OutgoingRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OutgoingRequest").field("host", &self.url.host_str()).finish_non_exhaustive()
    }
}
