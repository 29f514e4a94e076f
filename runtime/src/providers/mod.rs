//! Models behind an HTTP API: one transport, and an adapter for each wire format.
//!
//! ```no_run
//! # #[cfg(feature = "providers")] {
//! use toolwright::providers::{Anthropic, HttpModel, Models, OpenAiChat};
//!
//! let claude = HttpModel::builder(Anthropic::new(), "claude-sonnet-5-5").build()?;
//! let local = HttpModel::builder(OpenAiChat::new(), "local").base_url("http://127.0.0.1:8080/v1").build()?;
//! let named = Models::new().alias("fast", "gemini:gemini-3-flash").resolve("fast")?;
//! # }
//! # Ok::<(), toolwright::model::ModelError>(())
//! ```

mod adapter;
#[cfg(feature = "anthropic")]
mod anthropic;
mod builder;
#[cfg(feature = "openai-chat")]
mod chat;
mod entry_list;
mod facts;
mod failure;
#[cfg(feature = "gemini")]
mod gemini;
mod history;
mod loaded;
mod media;
mod metered;
mod models;
mod network;
mod outgoing;
mod presets;
mod recipient;
mod redaction;
mod response;
#[cfg(feature = "openai")]
mod responses;
mod signs;
mod streamed_calls;
mod transport;
mod wire;

pub use crate::http::Credential;
pub use adapter::{Adapter, HttpRequest, StreamReader};
#[cfg(feature = "anthropic")]
pub use anthropic::Anthropic;
pub use builder::HttpModelBuilder;
#[cfg(feature = "openai-chat")]
pub use chat::OpenAiChat;
pub use facts::ModelFacts;
#[cfg(feature = "gemini")]
pub use gemini::Gemini;
pub use models::Models;
pub use outgoing::OutgoingRequest;
#[cfg(feature = "openai")]
pub use responses::OpenAi;
pub use transport::HttpModel;
