//! Models by name.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::presets::{Format, PRESETS};
use super::{HttpModel, HttpModelBuilder, ModelFacts};
use crate::model::{AnyModel, Echo, ModelError, ModelErrorKind};

type Configure = Arc<dyn Fn(HttpModelBuilder) -> HttpModelBuilder + Send + Sync>;

/// Turns a name into a model: `openai:NAME` (Responses), `openai-chat:NAME`, `anthropic:NAME`, `gemini:NAME`, `echo`,
/// an alias, or a preset's.
///
/// The presets are `ollama:`, `vllm:`, `llamacpp:`, `openrouter:`, `groq:`, `deepseek:`, `mistral:`, `xai:` and
/// `azure-chat:`, which need the `openai-chat` feature, and `azure:`, which needs `openai`. Each reads only its own key
/// variable.
#[derive(Clone, Default)]
#[must_use]
pub struct Models {
    aliases: HashMap<String, String>,
    facts: HashMap<String, ModelFacts>,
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

    /// Sets what is known of the model with this name, such as `support-eu` in `azure:support-eu`.
    pub fn facts(mut self, model: impl Into<String>, facts: ModelFacts) -> Self {
        self.facts.insert(model.into(), facts);
        self
    }

    /// Changes each HTTP model before it is built, to set a base URL, say. For a key, use [`builder`](Self::builder).
    pub fn configure(mut self, change: impl Fn(HttpModelBuilder) -> HttpModelBuilder + Send + Sync + 'static) -> Self {
        self.configure.push(Arc::new(change));
        self
    }

    /// The model of that name. No request is made.
    pub fn resolve(&self, name: &str) -> Result<AnyModel, ModelError> {
        if self.follow_aliases(name) == "echo" {
            return Ok(AnyModel::new(Echo));
        }
        self.builder(name)?.build().map(AnyModel::new)
    }

    /// The HTTP model of that name before it is built, to give it settings of its own.
    pub fn builder(&self, name: &str) -> Result<HttpModelBuilder, ModelError> {
        let name = self.follow_aliases(name);
        let (provider, model) = match name.split_once(':') {
            Some((provider, model)) if !model.is_empty() => (provider, model),
            _ => return Err(unknown_model(name, "")),
        };
        let preset = PRESETS.iter().find(|preset| preset.name == provider);
        let format = match preset.map(|preset| preset.format) {
            Some(Format::Chat) => "openai-chat",
            Some(Format::Responses) => "openai",
            None => provider,
        };
        let mut builder = builder_for(format, model).ok_or_else(|| unknown_model(name, format))?;
        if let Some(preset) = preset {
            builder = builder.preset(preset);
        }
        if let Some(facts) = self.facts.get(model) {
            builder = builder.facts(facts.clone());
        }
        for change in &self.configure {
            builder = change(builder);
        }
        Ok(builder)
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
fn builder_for(format: &str, model: &str) -> Option<HttpModelBuilder> {
    match format {
        #[cfg(feature = "openai")]
        "openai" => Some(HttpModel::builder(super::OpenAi::new(), model)),
        #[cfg(feature = "openai-chat")]
        "openai-chat" => Some(HttpModel::builder(super::OpenAiChat::new(), model)),
        #[cfg(feature = "anthropic")]
        "anthropic" => Some(HttpModel::builder(super::Anthropic::new(), model)),
        #[cfg(feature = "gemini")]
        "gemini" => Some(HttpModel::builder(super::Gemini::new(), model)),
        _ => None,
    }
}

fn unknown_model(name: &str, format: &str) -> ModelError {
    let message = match format {
        "openai" | "openai-chat" | "anthropic" | "gemini" => format!("{name:?} needs toolwright's `{format}` feature"),
        _ => {
            let presets: Vec<_> = PRESETS.iter().map(|preset| preset.name).collect();
            format!(
                "{name:?} is not openai:NAME, openai-chat:NAME, anthropic:NAME, gemini:NAME, echo or an alias, \
                 and begins with none of the presets {}",
                presets.join(", ")
            )
        }
    };
    ModelError::new(ModelErrorKind::UnknownModel, message)
}

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Models").field("aliases", &self.aliases).finish_non_exhaustive()
    }
}
