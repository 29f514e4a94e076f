//! Keeping a toolset in step with its server's list of tools.

use std::sync::{Arc, Weak};

use rmcp::model::{ListToolsRequest, PaginatedRequestParams, ServerResult};
use rmcp::{Peer, RoleClient};
use tokio::time::timeout;

use super::connection::{Connection, Inbox};
use super::import;
use super::subscription::subscribe;
use crate::call::{ErrorKind, ToolError};
use crate::sync::{lock, unless};
use crate::tool::Tool;

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;

/// The toolset's prepare hook. It sets the tools itself, as each later change of the list does.
pub(super) async fn open(connection: Arc<Connection>) -> Result<Vec<Tool>, ToolError> {
    let opening = async {
        let session = connection.connect().await?;
        let (peer, closed) = (session.service.peer().clone(), session.closed.clone());
        let (inbox, patience) = (connection.inbox.clone(), connection.options.connect_timeout / 4);
        subscribe(peer.clone(), patience, closed.clone(), move || inbox.list_changed.notify_one()).await;
        refresh(&connection, &peer).await?;
        *lock(&connection.session) = Some(session);
        let follow = follow_changes(Arc::downgrade(&connection), connection.inbox.clone(), peer);
        tokio::spawn(async move { _ = unless(closed.cancelled(), follow).await });
        Ok(Vec::new())
    };
    let patience = connection.options.connect_timeout;
    timeout(patience, opening)
        .await
        .map_err(|_| ToolError::new(ErrorKind::Timeout, format_args!("the server did not answer in {patience:?}")))?
}

async fn refresh(connection: &Arc<Connection>, peer: &Peer<RoleClient>) -> Result<(), ToolError> {
    let (mut listed, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        // Not `list_tools`, which may answer from rmcp's cache.
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let ServerResult::ListToolsResult(page) =
            peer.send_request(request.into()).await.map_err(|error| connection.failure(&error))?
        else {
            return Err(ToolError::failed("the server's answer is not a list of tools"));
        };
        listed.extend(page.tools);
        cursor = page.next_cursor;
        if cursor.is_none() || listed.len() > MAX_TOOLS {
            break;
        }
    }
    if cursor.is_some() || listed.len() > MAX_TOOLS {
        return Err(ToolError::failed(format_args!(
            "the server lists more than {MAX_TOOLS} tools or {MAX_PAGES} pages"
        )));
    }
    connection
        .toolset
        .get()
        .and_then(|toolset| toolset())
        .inspect(|toolset| toolset.replace_tools(import::tools(connection, listed)));
    Ok(())
}

async fn follow_changes(connection: Weak<Connection>, inbox: Arc<Inbox>, peer: Peer<RoleClient>) {
    loop {
        inbox.list_changed.notified().await;
        let Some(connection) = connection.upgrade() else { return };
        if !matches!(timeout(connection.options.connect_timeout, refresh(&connection, &peer)).await, Ok(Ok(()))) {
            tracing::warn!(
                server = connection.options.name,
                "the changed list of tools could not be read; keeping the old one"
            );
        }
    }
}
