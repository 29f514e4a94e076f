//! What a client has told its server in confidence, and the server may quote in an error.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use reqwest::Url;

use crate::call::Secrets;
use crate::sync::lock;

/// Anything shorter is more likely a setting, such as a port, and masking it would garble the message.
const SHORTEST: usize = 8;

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
    for part in [value, value.rsplit(' ').next().unwrap_or_default()] {
        if part.len() >= SHORTEST {
            secrets.add(part);
        }
    }
}

pub(super) fn add_url(secrets: &mut Secrets, url: &str) {
    add_value(secrets, url);
    let Ok(url) = Url::parse(url) else { return };
    add_value(secrets, url.password().unwrap_or_default());
    add_value(secrets, url.query().unwrap_or_default());
    for (_, value) in url.query_pairs() {
        add_value(secrets, &value);
    }
}
