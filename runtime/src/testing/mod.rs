//! Help for your own tests: a scripted model, canned tools, a harness for one call, schema snapshots and stores.

mod harness;
mod memory;
mod scripted;
mod store;

pub use harness::{Called, Harness};
pub use memory::MemoryStore;
pub use scripted::{RecordedRequest, ScriptedModel};
pub use store::check_store;

use crate::call::{ToolCall, ToolError, ToolOutput};
use crate::registry::Registry;
use crate::schema::Dialect;
use crate::tool::Tool;

/// `tool` with its schema, checks and gates, but answering `reply` instead of running.
///
/// ```
/// use toolwright::{Registry, testing, tool};
///
/// /// Look up the weather.
/// #[tool]
/// async fn weather(city: String) -> String { unreachable!("{city}") }
///
/// let mut registry = Registry::builder().with(weather_tool()).build()?;
/// registry.replace(testing::canned(weather_tool(), "Sunny."))?;
/// # Ok::<(), toolwright::RegistryError>(())
/// ```
pub fn canned(tool: Tool, reply: impl Into<ToolOutput>) -> Tool {
    let reply = reply.into();
    canned_with(tool, move |_| Ok(reply.clone()))
}

/// Like [`canned`], with a reply that depends on the checked call, or that is an error.
pub fn canned_with(
    tool: Tool,
    reply: impl Fn(&ToolCall) -> Result<ToolOutput, ToolError> + Send + Sync + 'static,
) -> Tool {
    tool.answered_by(move |context| std::future::ready(reply(context.call())))
}

/// The registry's declarations as indented JSON, for `insta::assert_snapshot!(schemas(&registry, Dialect::Mcp))`.
///
/// The text is the same on every run, whichever serde_json features are on.
pub fn schemas(registry: &Registry, dialect: Dialect) -> String {
    serde_json::to_string_pretty(&registry.definitions(dialect)).unwrap_or_default()
}
