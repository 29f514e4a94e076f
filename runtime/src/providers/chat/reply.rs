//! Chat Completions replies. A stream is gathered into the message that a whole body would have had.

use super::FORMAT;
use super::calls::Calls;
use crate::budget;
use crate::json::{Json, OwnedJson, object, quoted};
use crate::model::{Delta, Finish, ModelError, Reply, Usage};
use crate::providers::failure::{self, bad_reply};
use crate::providers::{StreamReader, wire};

const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// Fields whose deltas are pieces of one text.
const TEXT_FIELDS: [&str; 6] = ["content", "refusal", "reasoning_content", "reasoning", "text", "summary"];

pub(super) fn read_body(body: &str) -> Result<Reply, ModelError> {
    let json = failure::parse(body)?;
    let choice = match json.at("choices").items().first() {
        Some(choice) if choice.at("message").is_object() => choice,
        _ => return Err(bad_reply(format!("it has no message: {}", quoted(body)))),
    };
    failure::check_for_error(choice)?;
    let reply = read(choice.at("message"), choice.text("finish_reason"));
    Ok(reply.with_usage(usage(&json)).with_model(json.text("model")))
}

fn usage(json: &Json<'_>) -> Option<Usage> {
    let usage = if json.at("usage").is_null() { json.at("x_groq").at("usage") } else { json.at("usage") };
    wire::openai_usage(usage, "prompt", "completion")
}

/// The text of a message or delta, whose content may be a list of parts.
fn text_of(message: &Json<'_>) -> String {
    let mut text: String = message.at("content").items().iter().map(|part| part.text("text")).collect();
    text += message.text("content");
    text += message.text("refusal");
    text
}

fn reasoning_of(message: &Json<'_>) -> String {
    let thoughts = message.at("content").items().iter().flat_map(|part| part.at("thinking").items());
    let mut reasoning: String = thoughts.map(|thought| thought.text("text")).collect();
    if let Some(text) = REASONING_FIELDS.iter().find_map(|key| message.at(key).as_str()) {
        reasoning += text;
    }
    reasoning
}

fn read(message: &Json<'_>, finish_reason: &str) -> Reply {
    let finish = match finish_reason {
        _ if !message.text("refusal").is_empty() => Finish::Refused,
        "" | "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "end_turn" => Finish::Complete,
        "length" | "model_length" => Finish::Cut,
        "content_filter" => Finish::Refused,
        other => Finish::Failed(other.to_owned()),
    };
    let call = |call: &Json<'_>| {
        wire::tool_call(call.text("id"), call.at("function").text("name"), call.at("function").at("arguments"))
    };
    let calls = message.at("tool_calls").items().iter().map(call).collect();
    let reply = Reply::new(text_of(message))
        .with_reasoning(reasoning_of(message))
        .with_calls(calls)
        .with_finish(finish)
        .with_native(FORMAT, message.to_text());
    match finish_reason {
        "tool_calls" | "function_call" => wire::expecting_calls(reply, finish_reason),
        // Gemini's compatible endpoint puts a word of its own before the reason.
        _ if finish_reason.to_uppercase().ends_with("MALFORMED_FUNCTION_CALL") => {
            reply.with_failed_call(finish_reason, "it was malformed")
        }
        _ => reply,
    }
}

#[derive(Default)]
pub(super) struct ChatReader {
    /// The message's fields, apart from the three lists below.
    fields: Vec<(std::borrow::Cow<'static, str>, OwnedJson)>,
    /// Content that came as a list of parts.
    parts: Vec<OwnedJson>,
    calls: Calls,
    reasoning_details: Vec<OwnedJson>,
    finish_reason: String,
    usage: Option<Usage>,
    model: String,
    /// The id of the last chunk, and how many in a row have had it.
    chunk_id: (String, usize),
    has_choice: bool,
    is_done: bool,
}

impl StreamReader for ChatReader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        if data == "[DONE]" {
            self.is_done = true;
            self.calls.announce_newest(emit);
            return Ok(true);
        }
        let chunk = failure::parse(data)?;
        self.usage = wire::fuller(self.usage, usage(&chunk));
        if self.model.is_empty() {
            chunk.text("model").clone_into(&mut self.model);
        }
        let Some(choice) = chunk.at("choices").items().first() else { return Ok(false) };
        if wire::count(choice, "index") != 0 {
            return Ok(false);
        }
        failure::check_for_error(choice)?;
        self.check_for_splice(chunk.text("id"), choice.at("delta"))?;
        self.has_choice = true;
        // A later "stop" must not hide an earlier "length".
        if matches!(self.finish_reason.as_str(), "" | "stop" | "tool_calls") && !choice.text("finish_reason").is_empty()
        {
            choice.text("finish_reason").clone_into(&mut self.finish_reason);
        }
        self.add_delta(choice.at("delta").clone(), emit)?;
        Ok(false)
    }

    fn finish(mut self: Box<Self>) -> Result<Reply, ModelError> {
        if !self.has_choice || (!self.is_done && self.finish_reason.is_empty()) {
            return Err(failure::stream_cut());
        }
        let mut message = Json::Object(self.fields);
        if !self.parts.is_empty() {
            if let Some(text) = message.remove("content") {
                self.parts.push(object! {"type": "text", "text": text});
            }
            message.set("content", self.parts);
        }
        message.set_filled("reasoning_details", self.reasoning_details);
        message.set_filled("tool_calls", self.calls.finish());
        Ok(read(&message, &self.finish_reason).with_usage(self.usage).with_model(self.model))
    }
}

impl ChatReader {
    /// A role under a new id begins another reply. Some servers give each chunk a new id, so the old one must have
    /// lasted.
    fn check_for_splice(&mut self, id: &str, delta: &Json<'_>) -> Result<(), ModelError> {
        let (last_id, chunks) = &mut self.chunk_id;
        if id.is_empty() {
            return Ok(());
        }
        if id == last_id {
            *chunks += 1;
        } else if *chunks > 1 && delta.at("role").is("assistant") && !self.calls.is_empty() {
            return Err(failure::stream_spliced());
        } else {
            self.chunk_id = (id.to_owned(), 1);
        }
        Ok(())
    }

    fn add_delta(&mut self, mut delta: Json<'_>, emit: &dyn Fn(Delta)) -> Result<(), ModelError> {
        emit(Delta::Reasoning(reasoning_of(&delta)));
        emit(Delta::Text(text_of(&delta)));
        for call in delta.remove("tool_calls").unwrap_or_default().into_items() {
            if budget::is_spent() {
                break;
            }
            self.calls.add(&call, emit)?;
        }
        for detail in delta.remove("reasoning_details").unwrap_or_default().into_items() {
            if budget::is_spent() {
                break;
            }
            match self.reasoning_details.last_mut() {
                Some(last) if continues_detail(last, &detail) => merge_delta(last, detail)?,
                _ => self.reasoning_details.push(detail.into_owned()),
            }
        }
        if matches!(delta.at("content"), Json::Array(_)) {
            self.parts.extend(delta.remove("content").unwrap_or_default().into_owned().into_items());
        }
        let mut message = Json::Object(std::mem::take(&mut self.fields));
        merge_delta(&mut message, delta)?;
        self.fields = message.into_entries();
        Ok(())
    }
}

/// A reasoning detail with `data` is encrypted, and arrives whole.
fn continues_detail(last: &Json<'_>, detail: &Json<'_>) -> bool {
    last.at("index") == detail.at("index") && last.at("type") == detail.at("type") && !last.has("data")
}

/// Appends the texts of `delta` to `into`, and sets its other fields.
fn merge_delta(into: &mut OwnedJson, delta: Json<'_>) -> Result<(), ModelError> {
    for (key, value) in delta.into_entries() {
        // Every delta searches the fields, so each counts as many parts.
        wire::check_part_count(into.entries().len() * 32)?;
        match value {
            Json::String(text) if TEXT_FIELDS.contains(&key.as_ref()) => wire::append(into, &key, &text),
            value if value.is_null() || value.is("") => {}
            value => into.set(key.into_owned(), value.into_owned()),
        }
    }
    Ok(())
}
