//! Starting to talk to a server, whose revision and transport are not known beforehand.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::process::Command;
use tokio::time::{Instant, timeout};

use super::options::{ClientOptions, Endpoint};
use super::wire::{Failure, Link, Remote, UNSUPPORTED_VERSION, client_info};
use crate::call::ToolError;
use crate::json::{OwnedJson, object};
use crate::mcp::revision::{STATEFUL, STATELESS};
use crate::sync::lock;

/// How long a server may be silent on `server/discover` before it is also tried as an older one.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);

/// A server that has agreed on a revision.
pub(super) struct Greeted {
    pub(super) link: Arc<Link>,
    pub(super) capabilities: OwnedJson,
    /// When its time to connect began.
    pub(super) started: Instant,
}

pub(super) struct Greeter {
    options: Arc<ClientOptions>,
    /// A server on an older SDK exits when its first request is not `initialize`. Finding that out costs a start.
    exits_on_discover: bool,
}

impl Greeter {
    pub(super) fn new(options: Arc<ClientOptions>) -> Self {
        Self { options, exits_on_discover: false }
    }

    pub(super) async fn greet(&mut self) -> Result<Greeted, ToolError> {
        let options = self.options.clone();
        match &options.endpoint {
            Endpoint::Child(command) => self.greet_child(command).await,
            Endpoint::Http(url) => match timeout(options.connect_timeout, self.greet_remote(url)).await {
                Ok(greeted) => greeted.map_err(|failure| options.error(failure)),
                Err(_) => Err(options.slow_to_connect()),
            },
            Endpoint::Mistaken(mistake) => Err(ToolError::failed(mistake)),
        }
    }

    /// Each start has the whole time-out.
    async fn greet_child(&mut self, command: &Mutex<Command>) -> Result<Greeted, ToolError> {
        let options = &*self.options;
        let start = || {
            // Apart, since wording an error locks the command too.
            let started = Link::to_child(&mut lock(command));
            started.map_err(|failure| options.error(failure))
        };
        if !self.exits_on_discover {
            let (started, link) = (Instant::now(), start()?);
            match timeout(options.connect_timeout, self.negotiate(&link)).await {
                Ok(Ok(capabilities)) => return Ok(Greeted { link, capabilities, started }),
                // It may have exited, so it is started again and greeted in the old way.
                Ok(Err(_)) => {}
                Err(_) => return Err(self.with_log(options.slow_to_connect(), &link)),
            }
        }
        let (started, link) = (Instant::now(), start()?);
        let outcome = match timeout(options.connect_timeout, initialize(&link)).await {
            Ok(outcome) => outcome.map_err(|failure| options.error(failure)),
            Err(_) => Err(options.slow_to_connect()),
        };
        self.exits_on_discover = outcome.is_ok();
        match outcome {
            Ok(capabilities) => Ok(Greeted { link, capabilities, started }),
            Err(error) => Err(self.with_log(error, &link)),
        }
    }

    fn with_log(&self, error: ToolError, link: &Link) -> ToolError {
        let log = link.log();
        if log.is_empty() { error } else { error.with_source(self.options.quote(&log)) }
    }

    async fn greet_remote(&self, url: &str) -> Result<Greeted, Failure> {
        let started = Instant::now();
        let remote = Remote::new(url, &self.options.headers, self.options.token.clone())?;
        // Here, so that a slow fetch is not taken for the server's silence and dropped.
        remote.fetch_token().await?;
        let link = Link::streamable(remote.clone());
        let failure = match self.negotiate(&link).await {
            Ok(capabilities) => return Ok(Greeted { link, capabilities, started }),
            Err(failure) => failure,
        };
        // A server with the transport of 2024 takes no POST at its URL.
        if !failure.has_status(&[400, 404, 405, 501]) {
            return Err(failure);
        }
        match Link::on_one_stream(remote).await {
            Ok(link) => Ok(Greeted { capabilities: initialize(&link).await?, link, started }),
            Err(refusal) if refusal.has_status(&[401, 403]) => Err(refusal),
            Err(_) => Err(failure),
        }
    }

    /// Agrees on the newest revision that the server speaks, and gives its capabilities.
    async fn negotiate(&self, link: &Link) -> Result<OwnedJson, Failure> {
        let patience = LONGEST_SILENCE.min(self.options.connect_timeout / 4);
        match timeout(patience, discover(link)).await {
            Ok(Ok(capabilities)) => Ok(capabilities),
            Ok(Err(failure @ (Failure::Unsent(_) | Failure::NoToken(_)))) => Err(failure),
            Ok(Err(failure)) if failure.has_status(&[401, 429]) => Err(failure),
            Ok(Err(_)) => initialize(link).await,
            Err(_) => negotiate_after_silence(link).await,
        }
    }
}

/// The server is old and ignores `server/discover`, or it is slow to start.
async fn negotiate_after_silence(link: &Link) -> Result<OwnedJson, Failure> {
    match initialize(link).await {
        // It may be slow and new.
        Err(refusal @ (Failure::Refused { .. } | Failure::Status { .. })) => discover(link).await.map_err(|_| refusal),
        outcome => outcome,
    }
}

async fn discover(link: &Link) -> Result<OwnedJson, Failure> {
    link.speak(Some(STATELESS));
    let mut result = match link.request("server/discover", object! {}).await {
        // During a deploy, another replica may know the revision.
        Err(Failure::Refused { code: Some(UNSUPPORTED_VERSION), .. }) => {
            link.request("server/discover", object! {}).await?
        }
        answer => answer?,
    };
    if !result.at("supportedVersions").items().iter().any(|version| version.is(STATELESS)) {
        return Err(Failure::Unreadable(format!("it does not name revision {STATELESS}")));
    }
    Ok(result.remove("capabilities").unwrap_or_default())
}

async fn initialize(link: &Link) -> Result<OwnedJson, Failure> {
    link.speak(None);
    let params = object! {"protocolVersion": STATEFUL, "capabilities": object! {}, "clientInfo": client_info()};
    let mut result = link.request("initialize", params).await?;
    let Some(version) = result.at("protocolVersion").as_str() else {
        return Err(Failure::Unreadable("it names no revision of the protocol".into()));
    };
    link.speak(Some(version));
    link.notify("notifications/initialized", object! {}).await?;
    Ok(result.remove("capabilities").unwrap_or_default())
}
