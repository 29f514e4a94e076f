//! Chat Completions replies. A stream is gathered into the message that a whole body would have had.

use super::FORMAT;
use crate::budget;
use crate::json::{Json, MAX_DEPTH, OwnedJson, is_valid, object, quoted};
use crate::model::{Delta, Finish, ModelError, Reply, Usage};
use crate::providers::failure::{self, bad_reply};
use crate::providers::streamed_calls::{StreamedCall, StreamedCalls};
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
    let reply = read(choice.at("message").clone(), choice.text("finish_reason"));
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

fn read(message: Json<'_>, finish_reason: &str) -> Reply {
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
    Reply::new(text_of(&message))
        .with_reasoning(reasoning_of(&message))
        .with_calls(calls)
        .with_finish(finish)
        .with_native(FORMAT, replayable(message).to_text())
}

/// The message without the fields that say nothing, and are refused in a request.
fn replayable(mut message: Json<'_>) -> Json<'_> {
    if let Some(calls) = message.get_mut("tool_calls") {
        for call in calls.items_mut() {
            call.remove("index");
        }
    }
    let mut fields = message.into_entries();
    fields.retain(|(key, value)| key == "content" || (key != "annotations" && !value.is_null()));
    let mut message = Json::Object(fields);
    message.set("role", "assistant");
    message
}

#[derive(Default)]
pub(super) struct ChatReader {
    /// The message's fields, apart from the three lists below.
    fields: Vec<(std::borrow::Cow<'static, str>, OwnedJson)>,
    /// Content that came as a list of parts.
    parts: Vec<OwnedJson>,
    calls: Vec<OwnedJson>,
    streamed: StreamedCalls,
    reasoning_details: Vec<OwnedJson>,
    finish_reason: String,
    usage: Option<Usage>,
    model: String,
    has_choice: bool,
    is_done: bool,
}

impl StreamReader for ChatReader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        if data == "[DONE]" {
            self.is_done = true;
            return Ok(true);
        }
        let chunk = failure::parse(data)?;
        self.usage = usage(&chunk).or(self.usage);
        if self.model.is_empty() {
            chunk.text("model").clone_into(&mut self.model);
        }
        let Some(choice) = chunk.at("choices").items().first() else { return Ok(false) };
        if wire::count(choice, "index") != 0 {
            return Ok(false);
        }
        failure::check_for_error(choice)?;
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
        message.set_filled("tool_calls", self.calls);
        let reply = read(message, &self.finish_reason).with_usage(self.usage).with_model(self.model);
        Ok(self.streamed.name_calls(reply))
    }
}

impl ChatReader {
    fn add_delta(&mut self, mut delta: Json<'_>, emit: &dyn Fn(Delta)) -> Result<(), ModelError> {
        emit(Delta::Reasoning(reasoning_of(&delta)));
        emit(Delta::Text(text_of(&delta)));
        for call in delta.remove("tool_calls").unwrap_or_default().into_items() {
            if budget::is_spent() {
                break;
            }
            self.add_call_delta(call, emit)?;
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

    fn add_call_delta(&mut self, mut delta: Json<'_>, emit: &dyn Fn(Delta)) -> Result<(), ModelError> {
        let function = delta.remove("function").unwrap_or_default();
        let fragment = match function.at("arguments") {
            Json::Null => String::new(),
            Json::String(text) => text.to_string(),
            parsed => parsed.to_text(),
        };
        let index = match self.continued_call(&delta, function.text("name"), &fragment) {
            Some(index) => index,
            None => {
                wire::check_part_count(self.calls.len())?;
                self.calls.push(object! {"function": object! {}});
                self.calls.len() - 1
            }
        };
        merge_delta(&mut self.calls[index], delta)?;
        let Some(known) = self.calls[index].get_mut("function") else { return Ok(()) };
        if known.text("name").is_empty() {
            known.set("name", function.text("name").to_owned());
        }

        wire::append(known, "arguments", &fragment);
        let call = &self.calls[index];
        self.streamed.emit(
            &StreamedCall { index, id: call.text("id"), name: call.at("function").text("name") },
            fragment,
            emit,
        );
        Ok(())
    }

    /// The call that a delta continues. Servers leave out, reuse and repeat both the index and the id.
    fn continued_call(&self, delta: &Json<'_>, name: &str, fragment: &str) -> Option<usize> {
        let id = delta.text("id");
        let stated_index = delta.at("index");
        let is_same = |call: &OwnedJson| {
            budget::charge(budget::VALUE / 4);
            (stated_index.is_null() || call.at("index") == stated_index)
                && (id.is_empty() || [id, ""].contains(&call.text("id")))
        };
        let index = self.calls.iter().rposition(is_same)?;
        let known = self.calls[index].at("function");
        let is_renamed = !name.is_empty() && ![name, ""].contains(&known.text("name"));
        // With neither a new id nor a new index, a name and a new object after a whole one still start a call.
        let opens_object = !name.is_empty() && fragment.starts_with('{');
        let is_whole = |text: &str| {
            text.len() > 2 && text.ends_with('}') && budget::affords(text.len()) && is_valid(text, MAX_DEPTH)
        };
        // Under the same id, the same arguments are the same call sent again.
        let is_resent = !id.is_empty() && known.text("arguments").starts_with(fragment);
        let starts_over = opens_object && !is_resent && is_whole(known.text("arguments"));
        if is_renamed || starts_over { None } else { Some(index) }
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
