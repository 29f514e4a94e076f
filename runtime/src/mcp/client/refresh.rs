//! Keeping a toolset in step with its server's list of tools.

use std::sync::{Arc, Weak};

use rmcp::model::{ListToolsRequest, PaginatedRequestParams, ServerResult};
use rmcp::{Peer, RoleClient};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::connection::{Connection, Inbox};
use super::import;
use super::subscription::subscribe;
use crate::call::{ErrorKind, ToolError};
use crate::sync::race_interruption_first;
use crate::tool::Tool;

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;
const MAX_MEBIBYTES: usize = 32;

/// The toolset's prepare hook. It sets the tools itself, as each later change of the list does, and so returns none.
pub(super) async fn open(connection: Arc<Connection>) -> Result<Vec<Tool>, ToolError> {
    let limit = connection.options.connect_timeout;
    match timeout(limit, connect_and_list(&connection)).await {
        Ok(Ok(())) => Ok(Vec::new()),
        Ok(Err(error)) => Err(error),
        Err(_) => Err(ToolError::new(ErrorKind::Timeout, format_args!("the server did not answer in {limit:?}"))),
    }
}

async fn connect_and_list(connection: &Arc<Connection>) -> Result<(), ToolError> {
    let session = connection.connect().await?;
    let peer = session.peer();
    let closed = session.closed.clone();

    // Subscribing comes before listing, so that no change falls between the two.
    let inbox = connection.inbox.clone();
    let on_change = move || inbox.list_changed.notify_one();
    subscribe(peer.clone(), connection.options.connect_timeout / 4, closed.clone(), on_change).await;
    refresh(connection, &peer).await?;
    connection.set_session(session);

    let follow = follow_changes(Arc::downgrade(connection), connection.inbox.clone(), peer);
    tokio::spawn(async move { race_interruption_first(follow, closed.cancelled()).await });
    Ok(())
}

async fn follow_changes(connection: Weak<Connection>, inbox: Arc<Inbox>, peer: Peer<RoleClient>) {
    loop {
        inbox.list_changed.notified().await;
        let Some(connection) = connection.upgrade() else { return };
        let refreshed = timeout(connection.options.connect_timeout, refresh(&connection, &peer)).await;
        if !matches!(refreshed, Ok(Ok(()))) {
            tracing::warn!(
                server = connection.options.name,
                "the changed list of tools could not be read; keeping the old one"
            );
        }
    }
}

async fn refresh(connection: &Arc<Connection>, peer: &Peer<RoleClient>) -> Result<(), ToolError> {
    let listed = list_all_pages(connection, peer).await?;
    // Reading another's schemas can be costly.
    let importing = connection.clone();
    let tools = spawn_blocking(move || import::tools(&importing, listed)).await.map_err(ToolError::internal)?;
    if let Some(toolset) = connection.toolset() {
        toolset.replace_tools(tools);
    }
    Ok(())
}

async fn list_all_pages(connection: &Connection, peer: &Peer<RoleClient>) -> Result<Vec<rmcp::model::Tool>, ToolError> {
    let mut listed = Vec::new();
    let mut bytes = 0;
    let mut cursor = None;
    for _ in 0..MAX_PAGES {
        // Not `list_tools`, which may answer from rmcp's cache.
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let answer = peer.send_request(request.into()).await.map_err(|error| connection.failure(&error))?;
        let ServerResult::ListToolsResult(page) = answer else {
            return Err(ToolError::failed("the server's answer is not a list of tools"));
        };
        bytes += page.tools.iter().map(import::length).sum::<usize>();
        listed.extend(page.tools);
        if listed.len() > MAX_TOOLS || bytes > MAX_MEBIBYTES << 20 {
            break;
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(listed);
        }
    }
    let limits = format!("{MAX_TOOLS} tools or {MAX_PAGES} pages, or more than {MAX_MEBIBYTES} MiB");
    Err(ToolError::failed(format_args!("the server lists more than {limits}")))
}
