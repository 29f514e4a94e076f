//! One round trip to a language model, whoever provides it.

mod capabilities;
mod compaction;
mod declared;
mod echo;
mod error;
mod fallback;
mod message;
mod native;
mod owned;
mod reply;
mod request;
mod settings;

use std::fmt;
use std::sync::Arc;

pub use capabilities::Capabilities;
pub use compaction::Compaction;
pub(crate) use compaction::Strategy;
pub(crate) use declared::{Addition, DeclaredTool};
pub use echo::Echo;
pub use error::{ModelError, ModelErrorKind};
pub use fallback::Fallback;
pub(crate) use message::check_history;
pub use message::{Message, Prompt};
pub(crate) use native::{ModelId, Native, WireCache};
pub use owned::OwnedRequest;
pub use reply::{Finish, Reply};
pub use request::{Delta, Request};
pub use settings::{Effort, LeakedCalls, Settings, ToolChoice};

pub use crate::call::{Prices, Usage};
use crate::sync::BoxFuture;

/// A language model: given the history and the tools, it replies once.
///
/// ```
/// use toolwright::model::{Model, ModelError, Reply, Request};
///
/// struct Parrot;
///
/// impl Model for Parrot {
///     fn name(&self) -> &str { "parrot" }
///
///     async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
///         Ok(Reply::new(format!("{} messages so far", request.history().len())))
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// The name that outcomes and logs give.
    fn name(&self) -> &str;

    /// What it can do. A run that asks for more fails before any request.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Replies once. A model that streams also [emits](Request::emit) the pieces as they come.
    fn respond(&self, request: Request<'_>) -> impl Future<Output = Result<Reply, ModelError>> + Send;
}

impl<M: Model> Model for Arc<M> {
    fn name(&self) -> &str {
        M::name(self)
    }

    fn capabilities(&self) -> Capabilities {
        M::capabilities(self)
    }

    fn respond(&self, request: Request<'_>) -> impl Future<Output = Result<Reply, ModelError>> + Send {
        M::respond(self, request)
    }
}

/// Any [`Model`], chosen at run time. Clones are cheap.
#[derive(Clone)]
pub struct AnyModel(Arc<dyn Erased>);

trait Erased: Send + Sync {
    fn name(&self) -> &str;
    fn capabilities(&self) -> Capabilities;
    fn respond<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>>;
}

impl<M: Model> Erased for M {
    fn name(&self) -> &str {
        Model::name(self)
    }

    fn capabilities(&self) -> Capabilities {
        Model::capabilities(self)
    }

    fn respond<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(Model::respond(self, request))
    }
}

impl AnyModel {
    /// Hides the type of `model`.
    pub fn new(model: impl Model) -> Self {
        Self(Arc::new(model))
    }
}

impl Model for AnyModel {
    fn name(&self) -> &str {
        Erased::name(&*self.0)
    }

    fn capabilities(&self) -> Capabilities {
        Erased::capabilities(&*self.0)
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        Erased::respond(&*self.0, request).await
    }
}

impl fmt::Debug for AnyModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyModel").field(&Model::name(self)).finish()
    }
}
