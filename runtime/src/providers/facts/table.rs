//! The table of models. The row with the longest matching name wins, so a family's row covers its unknown members.

use super::Quirk::{self, *};
use super::Thinking::{self, Adaptive, Budget, Levels};
use crate::model::Effort::{self, High, Low, Max, Medium, Minimal, None as Off, XHigh};

pub(super) struct Row {
    /// In lower case, with hyphens for dots.
    pub(super) names: &'static [&'static str],
    pub(super) efforts: Option<&'static [Effort]>,
    pub(super) thinking: Thinking,
    pub(super) quirks: &'static [Quirk],
}

const fn row(
    names: &'static [&'static str],
    efforts: &'static [Effort],
    thinking: Thinking,
    quirks: &'static [Quirk],
) -> Row {
    Row { names, efforts: Some(efforts), thinking, quirks }
}

/// For models whose efforts are not known.
const fn family(names: &'static [&'static str], quirks: &'static [Quirk]) -> Row {
    Row { names, efforts: None, thinking: Levels, quirks }
}

pub(super) const LOW_TO_HIGH: &[Effort] = &[Low, Medium, High];
const LOW_TO_MAX: &[Effort] = &[Low, Medium, High, XHigh, Max];
const MINIMAL_TO_HIGH: &[Effort] = &[Minimal, Low, Medium, High];
const OFF_TO_HIGH: &[Effort] = &[Off, Low, Medium, High];
const OFF_TO_XHIGH: &[Effort] = &[Off, Low, Medium, High, XHigh];
const OFF_TO_MAX: &[Effort] = &[Off, Low, Medium, High, XHigh, Max];

const NEW_CLAUDE: &[Quirk] = &[StructuredOutput, DeferredLoading, BindsSignatures, NoForcedChoice];
const NEW_GPT: &[Quirk] = &[StructuredOutput, DeferredLoading, ChatToolsNeedNoReasoning];

pub(super) const UNKNOWN: Row = family(&[], &[]);

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    // Anthropic
    row(&["claude"], LOW_TO_HIGH, Adaptive, NEW_CLAUDE),
    row(&["claude-3", "claude-3-5"], &[], Levels, &[]),
    row(&["claude-3-7", "claude-4", "claude-sonnet-4", "claude-sonnet-4-0"], OFF_TO_HIGH, Budget, &[]),
    row(&["claude-opus-4", "claude-opus-4-0"], OFF_TO_HIGH, Budget, &[]),
    row(&["claude-opus-4-1"], OFF_TO_HIGH, Budget, &[StructuredOutput]),
    row(&["claude-haiku-4-5", "claude-sonnet-4-5"], OFF_TO_HIGH, Budget, &[StructuredOutput, DeferredLoading]),
    row(&["claude-opus-4-5"], OFF_TO_HIGH, Levels, &[StructuredOutput, DeferredLoading]),
    row(&["claude-opus-4-6", "claude-sonnet-4-6"], &[Off, Low, Medium, High, Max], Adaptive, &[StructuredOutput, DeferredLoading]),
    row(&["claude-opus-4-7", "claude-opus-4-8", "claude-opus-5", "claude-sonnet-5"], OFF_TO_MAX, Adaptive, &[StructuredOutput, DeferredLoading]),
    row(&["claude-fable-5", "claude-mythos-5"], LOW_TO_MAX, Adaptive, &[StructuredOutput, DeferredLoading]),
    row(&["claude-mythos-5-1"], LOW_TO_MAX, Adaptive, &[StructuredOutput, DeferredLoading, NoForcedChoice]),
    row(&["claude-haiku-5-5"], OFF_TO_MAX, Adaptive, &[StructuredOutput, DeferredLoading, BindsSignatures]),
    row(&["claude-sonnet-5-5"], OFF_TO_MAX, Adaptive, &[StructuredOutput, DeferredLoading, BindsSignatures, NoForcedChoice, ThinksBetweenTools]),
    row(&["claude-opus-5-5", "claude-fable-5-1", "claude-fable-5-2", "claude-mythos-5-2"], LOW_TO_MAX, Adaptive, NEW_CLAUDE),

    // OpenAI
    family(&["gpt"], &[StructuredOutput]),
    row(&["gpt-3-5", "gpt-35", "gpt-4", "gpt-4o", "chatgpt-4o"], &[], Levels, &[StructuredOutput]),
    row(&["gpt-4-1", "gpt-4-5", "gpt-5-chat"], &[], Levels, &[StructuredOutput]),
    row(&["o1", "o3", "o4"], LOW_TO_HIGH, Levels, &[]),
    row(&["gpt-5"], MINIMAL_TO_HIGH, Levels, &[StructuredOutput]),
    row(&["gpt-5-codex", "gpt-5-1-codex"], LOW_TO_HIGH, Levels, &[StructuredOutput]),
    row(&["gpt-5-pro"], &[High], Levels, &[StructuredOutput]),
    row(&["gpt-5-1-chat", "gpt-5-2-chat", "gpt-5-3-chat"], &[Medium], Levels, &[StructuredOutput]),
    row(&["gpt-5-2-pro"], &[Medium, High, XHigh], Levels, &[StructuredOutput]),
    row(&["gpt-5-4-pro", "gpt-5-5-pro"], &[Medium, High, XHigh], Levels, &[StructuredOutput, DeferredLoading]),
    row(&["gpt-5-1"], OFF_TO_HIGH, Levels, &[StructuredOutput]),
    row(&["gpt-5-2", "gpt-5-3"], OFF_TO_XHIGH, Levels, &[StructuredOutput]),
    row(&["gpt-5-4"], OFF_TO_XHIGH, Levels, NEW_GPT),
    row(&["gpt-5-4-nano"], OFF_TO_XHIGH, Levels, &[StructuredOutput, ChatToolsNeedNoReasoning]),
    row(&["gpt-5-5"], OFF_TO_XHIGH, Levels, &[StructuredOutput, DeferredLoading, ChatToolsTakeNoEffort]),
    row(&["gpt-5-6", "gpt-6", "gpt-6-1-terra"], OFF_TO_MAX, Levels, NEW_GPT),
    row(&["gpt-6-astra", "gpt-6-1-sol"], LOW_TO_MAX, Levels, NEW_GPT),
    row(&["gpt-6-2", "gpt-6-3"], LOW_TO_MAX, Levels, &[StructuredOutput, DeferredLoading, ChatToolsNeedNoReasoning, UncachedInstructions]),

    // Google
    row(&["gemini-1-0", "gemini-1-5", "gemini-2-0"], &[], Levels, &[BeforeGemini3]),
    row(&["gemini-2-5"], OFF_TO_HIGH, Budget, &[BeforeGemini3]),
    row(&["gemini-2-5-pro"], MINIMAL_TO_HIGH, Budget, &[BeforeGemini3]),
    row(&["gemini-3-flash", "gemini-3-1-flash", "gemini-3-5-flash", "gemini-3-6-flash"], MINIMAL_TO_HIGH, Levels, &[]),
    row(&["gemini-3-pro"], &[Low, High], Levels, &[]),
    row(&["gemini-3-1-pro", "gemini-3-7-flash", "gemini-3-8-flash", "gemini-4"], LOW_TO_HIGH, Levels, &[]),
    row(&["gemini-4-hydrogen", "gemini-4-neon"], &[Low, Medium, High, XHigh], Levels, &[]),
    row(&["gemma-4", "gemini-3-1-flash-lite-image"], &[Minimal, High], Levels, &[MaxTokens]),

    // xAI
    row(&["grok-3-mini"], &[Low, High], Levels, &[]),
    row(&["grok-4-3"], OFF_TO_HIGH, Levels, &[]),
    row(&["grok-4-5", "grok-4-6", "grok-4-7"], LOW_TO_HIGH, Levels, &[]),

    // Open weights. Every server that runs them takes `max_tokens`, and some take nothing else.
    row(&["gpt-oss"], LOW_TO_HIGH, Levels, &[MaxTokens]),
    row(&["deepseek-v4", "deepseek-flash"], &[Low, High, Max], Levels, &[MaxTokens, WantsReasoningBack]),
    row(&["qwen3", "qwen3-5", "qwen3-6", "qwen3-8"], OFF_TO_HIGH, Levels, &[MaxTokens]),
    // Groq has it under this name, and can only turn its reasoning off.
    row(&["qwen/qwen3"], &[Off], Levels, &[MaxTokens]),
    family(&["deepseek"], &[MaxTokens, WantsReasoningBack]),
    family(&["mistral", "ministral", "mixtral", "magistral"], &[MaxTokens, MistralTemplate]),
    family(&["codestral", "devstral", "pixtral", "voxtral"], &[MaxTokens, MistralTemplate]),
    family(&["llama", "qwen", "qwq", "gemma", "phi", "glm", "kimi", "granite", "nemotron", "smollm"], &[MaxTokens]),
];
