//! What a client has told its server in confidence, and the server may quote in an error.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use reqwest::Url;

use crate::call::Secrets;
use crate::http::{secrets_in_header, secrets_in_url};
use crate::sync::lock;

/// The latest tokens that were fetched. An older one is no longer in use.
#[derive(Clone, Default)]
pub(super) struct RecentTokens(Arc<Mutex<VecDeque<String>>>);

impl RecentTokens {
    pub(super) fn note(&self, token: &str) {
        let mut tokens = lock(&self.0);
        tokens.push_front(token.to_owned());
        tokens.truncate(3);
    }

    pub(super) fn add_to(&self, secrets: &mut Secrets) {
        for token in lock(&self.0).iter() {
            secrets.add(token);
        }
    }
}

/// Adds a header's or a variable's value, and what follows a scheme such as `Bearer` in it.
pub(super) fn add_value(secrets: &mut Secrets, value: &str) {
    for secret in secrets_in_header(value) {
        secrets.add(secret.text());
    }
}

pub(super) fn add_url(secrets: &mut Secrets, url: &str) {
    add_value(secrets, url);
    let Ok(url) = Url::parse(url) else { return };
    add_value(secrets, url.query().unwrap_or_default());
    for secret in secrets_in_url(&url) {
        add_value(secrets, secret.text());
    }
}
