//! Typed final answers, which are mended and checked as a tool's arguments are.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{AgentError, AgentErrorKind, Phase, Run, Sent};
use crate::call::ToolCall;
use crate::json::Json;
use crate::model::{Message, Prompt};
use crate::schema::{Dialect, StrictCost};
use crate::tool::Tool;

const NAME: &str = "answer";

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "SavedFormat", from = "SavedFormat")]
pub(crate) struct AnswerFormat {
    tool: Tool,
    /// Providers take only an object, so any other type travels as `{"value": ..}`.
    wrapped: bool,
    native: bool,
}

#[derive(Serialize, Deserialize)]
struct SavedFormat {
    schema: String,
    wrapped: bool,
    native: bool,
}

impl From<AnswerFormat> for SavedFormat {
    fn from(format: AnswerFormat) -> Self {
        Self { schema: format.tool.schema().to_string(), wrapped: format.wrapped, native: format.native }
    }
}

impl From<SavedFormat> for AnswerFormat {
    fn from(saved: SavedFormat) -> Self {
        Self {
            tool: Tool::restored(NAME, &saved.schema, None).destructive(),
            wrapped: saved.wrapped,
            native: saved.native,
        }
    }
}

impl PartialEq for AnswerFormat {
    fn eq(&self, other: &Self) -> bool {
        self.tool.schema() == other.tool.schema() && self.wrapped == other.wrapped && self.native == other.native
    }
}

#[derive(Deserialize, JsonSchema)]
struct Wrapped<T> {
    #[expect(dead_code, reason = "it is decoded only to be checked")]
    value: T,
}

impl AnswerFormat {
    fn of<T: DeserializeOwned + JsonSchema + Send + 'static>() -> Self {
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
        if !self.wrapped {
            return check(text)
                .map(|checked| checked.for_tool.arguments().to_owned())
                .map_err(|rejected| rejected.faults);
        }
        let checked = match check(text) {
            Ok(checked) => checked,
            // The model may have left the wrapper out.
            Err(rejected) => check(&format!("{{\"value\": {text}}}")).map_err(|_| rejected.faults)?,
        };
        Ok(Json::parse(checked.for_tool.arguments()).unwrap_or_default().at("value").to_text())
    }

    /// Where a schema cannot be strict, providers treat it as a hint or refuse it.
    fn can_be_strict(&self) -> bool {
        let openai = self.tool.lowered(Dialect::OpenAiResponsesStrict);
        let anthropic = self.tool.lowered(Dialect::AnthropicStrict);
        openai.strict && anthropic.strict && StrictCost::default().admit(&anthropic.schema.0)
    }
}

impl Run {
    /// Asks for a final answer of type `T`. Call it before the run is first recorded or makes a request.
    ///
    /// `native` says that the provider holds the answer to [the schema](crate::model::Request::answer_schema).
    /// Otherwise the schema is added to the prompt.
    pub fn expect_answer<T: DeserializeOwned + JsonSchema + Send + 'static>(
        &mut self,
        native: bool,
    ) -> Result<(), AgentError> {
        if let Some(demand) = self.set_answer_format(AnswerFormat { native, ..AnswerFormat::of::<T>() })?
            && let Some(Message::User(prompt)) = std::sync::Arc::make_mut(&mut self.history).last_mut()
        {
            *prompt = prompt.clone().followed_by(&demand);
            self.sent = Sent::default();
        }
        Ok(())
    }

    /// For a run whose prompt may have been sent or stored, and so must not change.
    pub(in crate::agent) fn expect_answer_after_prompt<T: DeserializeOwned + JsonSchema + Send + 'static>(
        &mut self,
        native: bool,
    ) -> Result<(), AgentError> {
        if let Some(demand) = self.set_answer_format(AnswerFormat { native, ..AnswerFormat::of::<T>() })? {
            self.push(Message::User(Prompt::new(demand)));
        }
        Ok(())
    }

    /// Gives the words that ask the model for the format, if it must still be asked.
    fn set_answer_format(&mut self, format: AnswerFormat) -> Result<Option<String>, AgentError> {
        if let Some(flaw) = format.tool.flaw() {
            return Err(AgentError::new(AgentErrorKind::Settings, format!("the answer's type cannot be used: {flaw}")));
        }
        let provider_enforces_it = format.native && format.can_be_strict();
        let is_before_first_reply = self.steps.is_empty() && self.phase == Phase::Ask;
        let mut demand = None;
        if !provider_enforces_it && is_before_first_reply && self.header.answer_format.is_none() {
            let schema = &format.tool.lowered(Dialect::Mcp).schema;
            demand = Some(format!(
                "Give your final answer as one JSON object, with no other text, that fits this JSON Schema:\n{schema}"
            ));
        }
        self.header.answer_format = Some(format);
        Ok(demand)
    }

    /// The [answer](Self::answer) as a `T`.
    pub fn answer_as<T: DeserializeOwned>(&self) -> Result<T, AgentError> {
        let fail = |message: String| AgentError::new(AgentErrorKind::Answer, message);
        match (self.answer(), self.stop()) {
            (Some(answer), _) => serde_json::from_str(answer)
                .map_err(|error| fail(format!("the answer is not of the expected type: {error}"))),
            (None, Some(stop)) => Err(fail(format!("there is no answer: {stop}"))),
            (None, None) => Err(fail("there is no answer: the run has not stopped".into())),
        }
    }
}
