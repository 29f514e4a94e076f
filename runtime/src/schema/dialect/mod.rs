//! The providers' schema dialects, a file each.

mod anthropic;
mod gemini;
mod mcp;
mod openai;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Note;
use crate::json::{Json, OwnedJson};

pub(crate) use anthropic::{StrictCost, stand_in_name, stand_in_names};

/// The form in which a provider takes tool declarations.
///
/// A strict dialect asks the provider to constrain the model to the schema. A tool that cannot be strict is
/// declared non-strict. Dialects print and parse in kebab case, such as `openai-chat-strict`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI Chat Completions, and the servers that copy it.
    OpenAiChat,
    /// OpenAI Chat Completions with `strict: true`.
    OpenAiChatStrict,
    /// OpenAI Responses.
    OpenAiResponses,
    /// OpenAI Responses with `strict: true`.
    OpenAiResponsesStrict,
    /// Anthropic Messages.
    Anthropic,
    /// Anthropic Messages with `strict: true`, for as many tools as its budget allows.
    AnthropicStrict,
    /// Gemini's `functionDeclarations`.
    Gemini,
    /// The Model Context Protocol's `tools/list`.
    Mcp,
}

/// A wire format, strict or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Family {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Mcp,
}

pub(super) struct DialectRules {
    /// Whether the dialect carries a keyword beyond the structural ones.
    pub(super) keeps: fn(&str, &OwnedJson) -> bool,
    /// Rewrites one schema, before the keywords that are not kept are moved to its description.
    pub(super) adapt: fn(&mut OwnedJson),
    /// Looks over the whole lowered schema.
    pub(super) finish: fn(&mut OwnedJson, &mut Vec<Note>),
    /// Whether the root may be an `anyOf`.
    pub(super) root_union: bool,
    pub(super) strict: Option<StrictRules>,
}

pub(super) struct StrictRules {
    /// Whether every property must be required, so that an optional one takes null instead.
    pub(super) all_required: bool,
    /// Whether no keyword may stand beside a `$ref`.
    pub(super) bare_references: bool,
    /// Why the whole lowered schema cannot be strict.
    pub(super) obstacle: fn(&OwnedJson) -> Option<String>,
}

/// The rules of a dialect that takes any keyword.
const PLAIN: DialectRules =
    DialectRules { keeps: |_, _| true, adapt: |_| {}, finish: |_, _| {}, root_union: false, strict: None };

/// What a dialect may say of one tool.
pub(crate) struct Declaration<'a> {
    pub(crate) name: &'a str,
    pub(crate) title: Option<&'a str>,
    pub(crate) description: Option<&'a str>,
    pub(crate) schema: Json<'a>,
    pub(crate) output_schema: Option<Json<'a>>,
    pub(crate) strict: bool,
    pub(crate) read_only: bool,
    pub(crate) destructive: Option<bool>,
    pub(crate) idempotent: bool,
    pub(crate) open_world: Option<bool>,
    pub(crate) icons: Vec<Json<'a>>,
    pub(crate) meta: Option<Json<'a>>,
}

impl<'a> Declaration<'a> {
    /// Appends the name, the description and the schema to `json`.
    fn with_basics(&self, mut json: Json<'a>, schema_key: &'a str) -> Json<'a> {
        json.set("name", self.name);
        json.set_some("description", self.description);
        json.set(schema_key, self.schema.clone());
        json
    }
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &'static [Self] = &[
        Self::OpenAiChat,
        Self::OpenAiChatStrict,
        Self::OpenAiResponses,
        Self::OpenAiResponsesStrict,
        Self::Anthropic,
        Self::AnthropicStrict,
        Self::Gemini,
        Self::Mcp,
    ];
    pub(crate) const COUNT: usize = Self::ALL.len();

    fn name(self) -> &'static str {
        match self {
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiChatStrict => "openai-chat-strict",
            Self::OpenAiResponses => "openai-responses",
            Self::OpenAiResponsesStrict => "openai-responses-strict",
            Self::Anthropic => "anthropic",
            Self::AnthropicStrict => "anthropic-strict",
            Self::Gemini => "gemini",
            Self::Mcp => "mcp",
        }
    }

    pub(crate) fn family(self) -> Family {
        match self {
            Self::OpenAiChat | Self::OpenAiChatStrict => Family::Chat,
            Self::OpenAiResponses | Self::OpenAiResponsesStrict => Family::Responses,
            Self::Anthropic | Self::AnthropicStrict => Family::Anthropic,
            Self::Gemini => Family::Gemini,
            Self::Mcp => Family::Mcp,
        }
    }

    pub(crate) fn non_strict(self) -> Self {
        match self {
            Self::OpenAiChatStrict => Self::OpenAiChat,
            Self::OpenAiResponsesStrict => Self::OpenAiResponses,
            Self::AnthropicStrict => Self::Anthropic,
            other => other,
        }
    }

    pub(super) fn rules(self) -> &'static DialectRules {
        match self {
            Self::OpenAiChat | Self::OpenAiResponses => &openai::RULES,
            Self::OpenAiChatStrict | Self::OpenAiResponsesStrict => &openai::STRICT_RULES,
            Self::Anthropic => &anthropic::RULES,
            Self::AnthropicStrict => &anthropic::STRICT_RULES,
            Self::Gemini => &gemini::RULES,
            Self::Mcp => &mcp::RULES,
        }
    }

    pub(crate) fn declare<'a>(self, tool: &Declaration<'a>) -> Json<'a> {
        match self.family() {
            Family::Chat => openai::declare_chat(tool, self != self.non_strict()),
            Family::Responses => openai::declare_responses(tool),
            Family::Anthropic => anthropic::declare(tool),
            Family::Gemini => gemini::declare(tool),
            Family::Mcp => mcp::declare(tool),
        }
    }

    /// The most tools that one request may declare, where that is known.
    pub(crate) fn max_tools(self) -> Option<usize> {
        match self.family() {
            Family::Chat => Some(128),
            Family::Gemini => Some(512),
            _ => None,
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The error for a name that is no [`Dialect`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown dialect {0:?}; expected one of {names}", names = dialect_names())]
pub struct UnknownDialect(String);

fn dialect_names() -> String {
    let names: Vec<_> = Dialect::ALL.iter().map(|dialect| dialect.name()).collect();
    names.join(", ")
}

impl FromStr for Dialect {
    type Err = UnknownDialect;

    /// Case, hyphens and underscores do not matter.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let bare = |name: &str| name.replace(['-', '_'], "").to_lowercase();
        let found = Self::ALL.iter().find(|dialect| bare(dialect.name()) == bare(name));
        found.copied().ok_or_else(|| UnknownDialect(name.to_owned()))
    }
}

/// The string formats that both strict modes know.
fn is_common_format(format: &OwnedJson) -> bool {
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]
        .iter()
        .any(|name| format.is(name))
}

/// Whether a pattern avoids lookaround, inline flags, back-references and word boundaries.
fn is_simple_pattern(pattern: &OwnedJson) -> bool {
    let pattern = pattern.as_str().unwrap_or_default().replace("\\\\", "").replace("(?:", "");
    let is_fancy_escape = |rest: &str| rest.starts_with(|c| matches!(c, 'b' | 'B' | 'k' | '1'..='9'));
    !pattern.contains("(?") && !pattern.split('\\').skip(1).any(is_fancy_escape)
}
