//! Reading a server's list of tools, page by page.

use std::collections::HashSet;

use super::wire::{Failure, Link};
use crate::json::{Json, object};

const MAX_PAGES: usize = 1_000;
const MAX_TOOLS: usize = 10_000;
const MAX_MEBIBYTES: usize = 32;

/// The JSON text of each tool, which takes far less memory than its tree.
pub(super) async fn list_all_pages(link: &Link) -> Result<Vec<String>, Failure> {
    let mut listed = Vec::new();
    let mut names = HashSet::new();
    let mut bytes = 0;
    let mut cursors = HashSet::new();
    let mut params = object! {};
    for _ in 0..MAX_PAGES {
        let page = link.request("tools/list", params).await?;
        let Some(Json::Array(tools)) = page.get("tools") else {
            return Err(Failure::Unreadable("the server's answer is not a list of tools".into()));
        };
        // A server that ignores the cursor gives the same page again.
        if !tools.is_empty() && tools.iter().all(|tool| names.contains(tool.text("name"))) {
            return Ok(listed);
        }
        for tool in tools {
            let text = tool.to_text();
            bytes += text.len();
            names.insert(tool.text("name").to_owned());
            listed.push(text);
        }
        let cursor = page.at("nextCursor").as_str();
        bytes += cursor.unwrap_or_default().len();
        if listed.len() > MAX_TOOLS || bytes > MAX_MEBIBYTES << 20 {
            break;
        }
        match cursor {
            Some(cursor) if cursors.insert(cursor.to_owned()) => params = object! {"cursor": cursor.to_owned()},
            _ => return Ok(listed),
        }
    }
    let limits = format!("{MAX_TOOLS} tools or {MAX_PAGES} pages, or more than {MAX_MEBIBYTES} MiB");
    Err(Failure::Unreadable(format!("the server lists more than {limits}")))
}
