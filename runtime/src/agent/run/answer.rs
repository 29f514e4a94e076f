//! Typed final answers, which are mended and checked as a tool's arguments are.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::agent::{AgentError, AgentErrorKind};
use crate::call::ToolCall;
use crate::json::Json;
use crate::model::{Message, Prompt};
use crate::schema::{Dialect, StrictCost};
use crate::tool::Tool;

const NAME: &str = "answer";

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Saved", from = "Saved")]
pub(in crate::agent) struct AnswerFormat {
    tool: Tool,
    /// Providers take only an object, so any other type travels as `{"value": ..}`.
    wrapped: bool,
    native: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    schema: String,
    wrapped: bool,
    native: bool,
}

impl From<AnswerFormat> for Saved {
    fn from(format: AnswerFormat) -> Self {
        Self { schema: format.tool.schema().to_string(), wrapped: format.wrapped, native: format.native }
    }
}

impl From<Saved> for AnswerFormat {
    fn from(saved: Saved) -> Self {
        Self { tool: Tool::declared(NAME, saved.schema).destructive(), wrapped: saved.wrapped, native: saved.native }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Wrapped<T> {
    #[expect(dead_code, reason = "it is decoded only to be checked")]
    value: T,
}

impl AnswerFormat {
    pub(in crate::agent) fn of<T: DeserializeOwned + JsonSchema + Send + 'static>() -> Self {
        let schema = schemars::SchemaGenerator::default().into_root_schema_for::<T>();
        let is_struct = schema.get("properties").is_some()
            && ["oneOf", "anyOf", "allOf"].iter().all(|key| schema.get(*key).is_none());
        let wrapped = !is_struct || schema.get("type").is_none_or(|kind| kind != "object");
        let tool = if wrapped { Tool::reading::<Wrapped<T>>(NAME) } else { Tool::reading::<T>(NAME) };
        // As for a destructive tool, a missing brace may hide a lost key.
        Self { tool: tool.destructive(), wrapped, native: false }
    }

    pub(super) fn native(&self) -> Option<&Tool> {
        self.native.then_some(&self.tool)
    }

    /// The answer's mended JSON, or the faults in words.
    pub(super) fn read(&self, text: &str) -> Result<String, String> {
        let check = |text: &str| self.tool.check(&ToolCall::new(NAME, text));
        let bare = |refusal| {
            if self.wrapped { check(&format!("{{\"value\": {text}}}")).map_err(|_| refusal) } else { Err(refusal) }
        };
        match check(text).or_else(bare) {
            Ok(checked) if self.wrapped => {
                Ok(Json::parse(checked.for_tool.arguments()).unwrap_or_default().at("value").to_text())
            }
            Ok(checked) => Ok(checked.for_tool.arguments().to_owned()),
            Err(refusal) => Err(refusal.faults),
        }
    }
}

impl Run {
    /// Asks for a final answer of type `T`. Call it before the first request.
    ///
    /// `native` says that the provider holds the answer to [the schema](crate::model::Request::answer_schema).
    /// Otherwise the schema is added to the prompt.
    pub fn expect_answer<T: DeserializeOwned + JsonSchema + Send + 'static>(
        &mut self,
        native: bool,
    ) -> Result<(), AgentError> {
        self.set_format(AnswerFormat::of::<T>(), native)
    }

    pub(in crate::agent) fn set_format(&mut self, format: AnswerFormat, native: bool) -> Result<(), AgentError> {
        if let Some(flaw) = format.tool.flaw() {
            return Err(AgentError::new(AgentErrorKind::Settings, format!("the answer's type cannot be used: {flaw}")));
        }
        // Where a schema cannot be strict, providers treat it as a hint or refuse it.
        let [openai, anthropic] =
            [Dialect::OpenAiResponsesStrict, Dialect::AnthropicStrict].map(|dialect| format.tool.lowered(dialect));
        let is_strict = openai.strict && anthropic.strict && StrictCost::default().admit(&anthropic.schema.0);
        if !(native && is_strict) && self.format.is_none() {
            let schema = &format.tool.lowered(Dialect::Mcp).schema;
            let ask = format!(
                "Give your final answer as one JSON object, with no other text, that fits this JSON Schema:\n{schema}"
            );
            // Only a prompt that no model has seen may still change.
            let is_unsent = self.steps.is_empty() && self.recorded.0 < self.history.len();
            match std::sync::Arc::make_mut(&mut self.history).last_mut() {
                Some(Message::User(prompt)) if is_unsent => {
                    *prompt = std::mem::take::<Prompt>(prompt).followed_by(&ask)
                }
                _ => {}
            }
        }
        self.format = Some(AnswerFormat { native, ..format });
        Ok(())
    }

    /// The [answer](Self::answer) as a `T`.
    pub fn answer_as<T: DeserializeOwned>(&self) -> Result<T, AgentError> {
        let fail = |message: String| AgentError::new(AgentErrorKind::Answer, message);
        let why = || self.stop().map_or_else(|| "the run has not stopped".into(), ToString::to_string);
        let answer = self.answer().ok_or_else(|| fail(format!("there is no answer: {}", why())))?;
        serde_json::from_str(answer).map_err(|error| fail(format!("the answer is not of the expected type: {error}")))
    }
}
