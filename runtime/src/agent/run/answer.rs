//! A run's final answer. A typed one is mended and checked as a tool's arguments are.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{AgentError, AgentErrorKind, Phase, Run, Sent, Stop};
use crate::call::ToolCall;
use crate::json::Json;
use crate::model::{Message, Prompt, Reply};
use crate::schema::{Dialect, StrictCost};
use crate::tool::Tool;

const NAME: &str = "answer";
const DEFAULT_ANSWER_RETRIES: u32 = 2;

#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "SavedFormat", from = "SavedFormat")]
pub(crate) struct AnswerFormat {
    tool: Tool,
    /// Providers take only an object, so any other type travels as `{"value": ..}`.
    wrapped: bool,
    /// Whether the schema goes to the provider, which can hold an answer to it.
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
    fn of<T: DeserializeOwned + JsonSchema + Send + 'static>(native: bool) -> Self {
        let schema = schemars::SchemaGenerator::default().into_root_schema_for::<T>();
        let is_struct = schema.get("properties").is_some()
            && ["oneOf", "anyOf", "allOf"].iter().all(|key| schema.get(*key).is_none());
        let wrapped = !is_struct || schema.get("type").is_none_or(|kind| kind != "object");
        let tool = if wrapped { Tool::reading::<Wrapped<T>>(NAME) } else { Tool::reading::<T>(NAME) };
        // As for a destructive tool, a missing brace may hide a lost key.
        Self { tool: tool.destructive(), wrapped, native }
    }

    pub(super) fn native(&self) -> Option<&Tool> {
        if self.native { Some(&self.tool) } else { None }
    }

    /// The answer's mended JSON, or the faults in words.
    pub(super) fn read(&self, text: &str) -> Result<String, String> {
        let check = |text: &str| self.tool.check(&ToolCall::new(NAME, text));
        let checked = match check(text) {
            Ok(checked) => checked,
            // The model may have left the wrapper out.
            Err(rejected) if self.wrapped => check(&format!("{{\"value\": {text}}}")).map_err(|_| rejected.faults)?,
            Err(rejected) => return Err(rejected.faults),
        };
        let mended = checked.for_tool.arguments();
        if !self.wrapped {
            return Ok(mended.to_owned());
        }
        Ok(Json::parse(mended).unwrap_or_default().at("value").to_text())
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
        if let Some(demand) = self.set_answer_format(AnswerFormat::of::<T>(native))?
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
        if let Some(demand) = self.set_answer_format(AnswerFormat::of::<T>(native))? {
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

    /// Stops the run with its answer, or sends a typed one that is wrong back to the model.
    pub(super) fn take_answer(&mut self, reply: &Reply) {
        let text = self.newest_text();
        let read = match &self.header.answer_format {
            Some(format) => format.read(reply.text_after_preamble().unwrap_or(&text)),
            None => Ok(text),
        };
        let retries = self.header.settings.answer_retries.unwrap_or(DEFAULT_ANSWER_RETRIES);
        match read {
            Ok(answer) => {
                self.tally.answer = Some(answer);
                self.phase = Phase::Stopped(Stop::Answer);
            }
            Err(faults) if self.tally.wrong_answers >= retries => {
                self.phase = Phase::Stopped(Stop::WrongAnswer(faults));
            }
            Err(faults) => {
                self.tally.wrong_answers += 1;
                if let Some(limit) = self.limit_reached() {
                    return self.halt(limit);
                }
                let correction = format!("Your answer was not accepted:{faults}\nReply with only the corrected JSON.");
                self.push(Message::User(Prompt::new(correction)));
            }
        }
    }

    /// The newest reply's text, after that of any replies which broke off before it.
    fn newest_text(&self) -> String {
        let Some((newest, earlier)) = self.steps.split_last() else { return String::new() };
        let partial = earlier.iter().rev().take_while(|step| step.reply.is_partial()).count();
        let mut text: String = earlier[earlier.len() - partial..].iter().map(|step| step.reply.text()).collect();
        text += newest.reply.text();
        text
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
