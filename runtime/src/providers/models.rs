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
        let follow = |name: &&str| self.aliases.get(*name).map(String::as_str);
        let name = std::iter::successors(Some(name), follow).take(self.aliases.len() + 1).last().unwrap_or(name);
        if name == "echo" {
            return Ok(AnyModel::new(Echo));
        }
        let (provider, model) = name.split_once(':').filter(|(_, model)| !model.is_empty()).unwrap_or_default();
        let builder = builder(provider, model).ok_or_else(|| {
            let message = match provider {
                "openai" | "openai-chat" | "anthropic" | "gemini" => {
                    format!("{name:?} needs toolwright's `{provider}` feature")
                }
                _ => format!(
                    "{name:?} is not openai:NAME, openai-chat:NAME, anthropic:NAME, gemini:NAME, echo or an alias"
                ),
            };
            ModelError::new(ModelErrorKind::UnknownModel, message)
        })?;
        self.configure.iter().fold(builder, |builder, change| change(builder)).build().map(AnyModel::new)
    }
}

fn builder(provider: &str, model: &str) -> Option<HttpModelBuilder> {
    type Start = fn(&str) -> HttpModelBuilder;
    let known: &[(&str, Start)] = &[
        #[cfg(feature = "openai")]
        ("openai", |model| HttpModel::builder(super::OpenAi::new(), model)),
        #[cfg(feature = "openai-chat")]
        ("openai-chat", |model| HttpModel::builder(super::OpenAiChat::new(), model)),
        #[cfg(feature = "anthropic")]
        ("anthropic", |model| HttpModel::builder(super::Anthropic::new(), model)),
        #[cfg(feature = "gemini")]
        ("gemini", |model| HttpModel::builder(super::Gemini::new(), model)),
    ];
    known.iter().find(|(name, _)| *name == provider).map(|(_, start)| start(model))
}

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Models").field("aliases", &self.aliases).finish_non_exhaustive()
    }
}
