//! The values of a call: what a model asks for, what travels with it, and what it gets back.

mod attachment;
mod call_state;
mod cancel;
mod error;
mod error_text;
mod id;
mod output;
mod progress;
mod result;
mod scope;
mod secrets;
mod state;
mod tool_call;
mod totals;
mod usage;
mod value;
mod watched;

pub use attachment::Attachment;
pub(crate) use call_state::CallState;
pub use call_state::Need;
pub use cancel::CancelToken;
pub use error::{ErrorKind, IntoToolError, ToolError};
pub(crate) use error_text::CopiedError;
pub use error_text::ErrorText;
pub(crate) use id::{derived_id, fresh_id};
pub use output::ToolOutput;
pub use progress::Progress;
pub use result::ToolResult;
pub(crate) use result::cut;
pub use scope::{Origin, Scope};
pub(crate) use secrets::Secrets;
pub(crate) use state::StateMap;
pub use tool_call::ToolCall;
pub(crate) use tool_call::{Approved, Ruling};
pub(crate) use totals::{Spending, Totals};
pub use usage::{Prices, Usage};
