//! The providers that a name such as `groq:NAME` can begin with.

use super::facts::Quirk::{self, *};

pub(super) struct Preset {
    pub(super) name: &'static str,
    pub(super) format: Format,
    /// None where each user has their own.
    pub(super) base_url: Option<&'static str>,
    /// The environment variable that names another server.
    pub(super) url_variable: Option<&'static str>,
    /// What follows a URL that has no path.
    pub(super) path: &'static str,
    pub(super) key_variable: &'static str,
    pub(super) key: KeyRule,
    pub(super) quirks: &'static [Quirk],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Chat,
    Responses,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum KeyRule {
    Optional,
    Bearer,
    /// Azure's own header.
    ApiKey,
}

const fn hosted(name: &'static str, url: &'static str, path: &'static str, key: &'static str) -> Preset {
    Preset {
        name,
        format: Format::Chat,
        base_url: Some(url),
        url_variable: None,
        path,
        key_variable: key,
        key: KeyRule::Bearer,
        quirks: &[],
    }
}

const fn local(name: &'static str, url: &'static str, url_variable: &'static str, key: &'static str) -> Preset {
    Preset {
        url_variable: Some(url_variable),
        key: KeyRule::Optional,
        quirks: &[MaxTokens],
        ..hosted(name, url, "/v1", key)
    }
}

const AZURE: Preset = Preset {
    name: "azure",
    format: Format::Responses,
    base_url: None,
    url_variable: Some("AZURE_OPENAI_ENDPOINT"),
    path: "/openai/v1",
    key_variable: "AZURE_OPENAI_API_KEY",
    key: KeyRule::ApiKey,
    quirks: &[],
};

pub(super) const PRESETS: &[Preset] = &[
    local("ollama", "http://localhost:11434", "OLLAMA_BASE_URL", "OLLAMA_API_KEY"),
    local("vllm", "http://localhost:8000", "VLLM_BASE_URL", "VLLM_API_KEY"),
    local("llamacpp", "http://localhost:8080", "LLAMACPP_BASE_URL", "LLAMACPP_API_KEY"),
    Preset { quirks: &[MaxTokens], ..hosted("openrouter", "https://openrouter.ai", "/api/v1", "OPENROUTER_API_KEY") },
    Preset {
        quirks: &[RefusesUnknownEffort, RefusesReasoningBack],
        ..hosted("groq", "https://api.groq.com", "/openai/v1", "GROQ_API_KEY")
    },
    Preset {
        quirks: &[RefusesUnknownEffort, MaxTokens, WantsReasoningBack],
        ..hosted("deepseek", "https://api.deepseek.com", "/v1", "DEEPSEEK_API_KEY")
    },
    Preset {
        quirks: &[RefusesUnknownEffort, MaxTokens, RefusesReasoningBack, MistralTemplate, NoStreamOptions],
        ..hosted("mistral", "https://api.mistral.ai", "/v1", "MISTRAL_API_KEY")
    },
    Preset { quirks: &[RefusesUnknownEffort], ..hosted("xai", "https://api.x.ai", "/v1", "XAI_API_KEY") },
    AZURE,
    Preset { name: "azure-chat", format: Format::Chat, ..AZURE },
];
