//! Models by name.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::{HttpModel, HttpModelBuilder};
use crate::model::{AnyModel, Echo, ModelError, ModelErrorKind};

type Configure = Arc<dyn Fn(HttpModelBuilder) -> HttpModelBuilder + Send + Sync>;

/// Turns a name into a model: `openai:NAME` (Responses), `openai-chat:NAME`, `anthropic:NAME`, `gemini:NAME`, `echo`,
/// or an alias.
#[derive(Clone, Default)]
#[must_use]
pub struct Models {
    aliases: HashMap<String, String>,
    configure: Vec<Configure>,
}

impl Models {
    /// No aliases yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets `alias` stand for a full name, or for another alias.
    pub fn alias(mut self, alias: impl Into<String>, name: impl Into<String>) -> Self {
        self.aliases.insert(alias.into(), name.into());
        self
    }

    /// Changes each HTTP model before it is built, to set a base URL, say.
    pub fn configure(mut self, change: impl Fn(HttpModelBuilder) -> HttpModelBuilder + Send + Sync + 'static) -> Self {
        self.configure.push(Arc::new(change));
        self
    }

    /// The model of that name. No request is made.
    pub fn resolve(&self, name: &str) -> Result<AnyModel, ModelError> {
        let name = self.follow_aliases(name);
        if name == "echo" {
            return Ok(AnyModel::new(Echo));
        }
        let mut builder = builder_for(name)?;
        for change in &self.configure {
            builder = change(builder);
        }
        builder.build().map(AnyModel::new)
    }

    fn follow_aliases<'a>(&'a self, mut name: &'a str) -> &'a str {
        // Bounded, since aliases may form a circle.
        for _ in 0..self.aliases.len() {
            match self.aliases.get(name) {
                Some(target) => name = target,
                None => break,
            }
        }
        name
    }
}

// With no provider's feature on, nothing uses `model`.
#[allow(unused_variables)]
fn builder_for(name: &str) -> Result<HttpModelBuilder, ModelError> {
    let (provider, model) = match name.split_once(':') {
        Some((provider, model)) if !model.is_empty() => (provider, model),
        _ => return Err(unknown_model(name, "")),
    };
    match provider {
        #[cfg(feature = "openai")]
        "openai" => Ok(HttpModel::builder(super::OpenAi::new(), model)),
        #[cfg(feature = "openai-chat")]
        "openai-chat" => Ok(HttpModel::builder(super::OpenAiChat::new(), model)),
        #[cfg(feature = "anthropic")]
        "anthropic" => Ok(HttpModel::builder(super::Anthropic::new(), model)),
        #[cfg(feature = "gemini")]
        "gemini" => Ok(HttpModel::builder(super::Gemini::new(), model)),
        _ => Err(unknown_model(name, provider)),
    }
}

fn unknown_model(name: &str, provider: &str) -> ModelError {
    let message = match provider {
        "openai" | "openai-chat" | "anthropic" | "gemini" => {
            format!("{name:?} needs toolwright's `{provider}` feature")
        }
        _ => format!("{name:?} is not openai:NAME, openai-chat:NAME, anthropic:NAME, gemini:NAME, echo or an alias"),
    };
    ModelError::new(ModelErrorKind::UnknownModel, message)
}

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Models").field("aliases", &self.aliases).finish_non_exhaustive()
    }
}
