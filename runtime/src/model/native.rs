//! What a reply keeps for the adapter that sends it back.

use std::any::Any;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::sync::lock;

/// A model at a provider.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ModelId {
    pub(crate) provider: String,
    pub(crate) model: String,
}

/// The provider's own JSON of a reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Native {
    pub(crate) format: String,
    pub(crate) json: String,
    /// The model that was asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) author: Option<ModelId>,
    /// What the provider needs to go on with this turn: Anthropic's container, or Gemini's continuation token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) resume_with: Option<String>,
}

/// Keeps a reply as it was last written into a request. It is no part of the reply's value.
#[derive(Default)]
pub(crate) struct WireCache(Mutex<Option<Arc<dyn Any + Send + Sync>>>);

impl WireCache {
    pub(crate) fn get<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        lock(&self.0).clone()?.downcast().ok()
    }

    pub(crate) fn set(&self, written: Arc<impl Any + Send + Sync>) {
        *lock(&self.0) = Some(written);
    }
}

impl Clone for WireCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for WireCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for WireCache {}
