//! Starting to talk to a server, whose revision and transport are not known beforehand.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;

use super::options::{ClientOptions, Endpoint};
use super::wire::{Failure, Link, Remote, client_info};
use crate::call::ToolError;
use crate::json::{OwnedJson, object};
use crate::mcp::revision::{STATEFUL, STATELESS};
use crate::sync::lock;

/// How long a server may be silent on `server/discover` before it is also tried as an older one.
const PATIENCE: Duration = Duration::from_secs(3);

/// A server that has agreed on a revision.
pub(super) struct Greeted {
    pub(super) link: Arc<Link>,
    pub(super) capabilities: OwnedJson,
}

pub(super) async fn greet(options: &ClientOptions) -> Result<Greeted, ToolError> {
    let patience = PATIENCE.min(options.connect_timeout / 4);
    match &options.endpoint {
        Endpoint::Child(command) => greet_child(command, patience, options).await,
        Endpoint::Http(url) => greet_remote(url, patience, options).await.map_err(|failure| options.error(failure)),
        Endpoint::Mistaken(mistake) => Err(ToolError::failed(mistake)),
    }
}

async fn greet_child(
    command: &Mutex<Command>,
    patience: Duration,
    options: &ClientOptions,
) -> Result<Greeted, ToolError> {
    let start = || Link::to_child(&mut lock(command)).map_err(|failure| options.error(failure));
    let link = start()?;
    if let Ok(capabilities) = negotiate(&link, patience).await {
        return Ok(Greeted { link, capabilities });
    }
    drop(link);

    // A server on an older SDK exits when its first request is not `initialize`.
    let link = start()?;
    match initialize(&link).await {
        Ok(capabilities) => Ok(Greeted { link, capabilities }),
        Err(failure) if link.log().is_empty() => Err(options.error(failure)),
        Err(failure) => Err(options.error(failure).with_source(link.log())),
    }
}

async fn greet_remote(url: &str, patience: Duration, options: &ClientOptions) -> Result<Greeted, Failure> {
    let remote = Remote::new(url, &options.headers, options.token.clone())?;
    let link = Link::streamable(remote.clone());
    let failure = match negotiate(&link, patience).await {
        Ok(capabilities) => return Ok(Greeted { link, capabilities }),
        Err(failure) => failure,
    };
    // A server with the transport of 2024 takes no POST at its URL.
    if failure.has_status(&[400, 404, 405])
        && let Ok(link) = Link::on_one_stream(remote).await
    {
        return Ok(Greeted { capabilities: initialize(&link).await?, link });
    }
    Err(failure)
}

/// Agrees on the newest revision that the server speaks, and gives its capabilities.
async fn negotiate(link: &Link, patience: Duration) -> Result<OwnedJson, Failure> {
    match timeout(patience, discover(link)).await {
        Ok(Ok(capabilities)) => Ok(capabilities),
        Ok(Err(failure @ (Failure::Unsent(_) | Failure::NoToken(_)))) => Err(failure),
        Ok(Err(failure)) if failure.has_status(&[401, 429]) => Err(failure),
        Ok(Err(_)) => initialize(link).await,
        // It is old and ignores the request, or it is slow to start. If it is slow and new, it refuses `initialize`.
        Err(_) => match initialize(link).await {
            Err(refusal @ (Failure::Refused(_) | Failure::Status { .. })) => discover(link).await.or(Err(refusal)),
            outcome => outcome,
        },
    }
}

async fn discover(link: &Link) -> Result<OwnedJson, Failure> {
    link.speak(Some(STATELESS));
    let mut result = link.request("server/discover", object! {}).await?;
    if !result.at("supportedVersions").items().iter().any(|version| version.is(STATELESS)) {
        return Err(Failure::Refused(format!("it does not speak revision {STATELESS}")));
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
