//! A model that needs no network.

use super::{Message, Model, ModelError, Reply, Request, Usage};
use crate::call::{ToolCall, ToolResult};
use crate::json::Json;

/// A stand-in for a model, which does as it is told.
///
/// Given `{"tool_calls": [{"name": .., "arguments": ..}]}` as its prompt it makes those calls. `arguments` is an
/// object, or a string that is passed on as it is. Otherwise it replies with what it was sent: the prompt, or the
/// results, a line each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Echo;

impl Model for Echo {
    fn name(&self) -> &str {
        "echo"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let reply = match request.history().last() {
            Some(Message::User(prompt)) => calls(prompt.text()).unwrap_or_else(|| Reply::new(prompt.text())),
            Some(Message::Results(results)) => {
                Reply::new(results.iter().map(ToolResult::text).collect::<Vec<_>>().join("\n"))
            }
            _ => Reply::default(),
        };
        Ok(reply.with_usage(Usage::default()))
    }
}

fn calls(prompt: &str) -> Option<Reply> {
    let json = Json::parse(prompt).ok()?;
    let call = |call: &Json<'_>| {
        let arguments = match call.get("arguments") {
            Some(Json::String(text)) => text.to_string(),
            Some(other) => other.to_text(),
            None => "{}".to_owned(),
        };
        ToolCall::identified(call.text("id").to_owned(), call.text("name").to_owned(), arguments)
    };
    let calls: Vec<_> = json.at("tool_calls").items().iter().map(call).collect();
    if calls.is_empty() { None } else { Some(Reply::default().with_calls(calls)) }
}
