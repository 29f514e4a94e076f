//! Chat Completions replies. A stream is gathered into the message that a whole body would have had.

use super::FORMAT;
use crate::json::{Json, OwnedJson, object, quoted};
use crate::model::{Delta, Finish, ModelError, Reply, Usage};
use crate::providers::failure::{self, bad_reply};
use crate::providers::{StreamReader, wire};

const REASONING: [&str; 2] = ["reasoning_content", "reasoning"];
/// Fields whose deltas are pieces of one text.
const TEXTS: [&str; 6] = ["content", "refusal", "reasoning_content", "reasoning", "text", "summary"];

pub(super) fn whole(body: &str) -> Result<Reply, ModelError> {
    let json = failure::parse(body)?;
    let choice = json.at("choices").items().first().filter(|choice| choice.at("message").is_object());
    let choice = choice.ok_or_else(|| bad_reply(format!("it has no message: {}", quoted(body))))?;
    failure::check(choice)?;
    let reply = read(choice.at("message").clone(), choice.text("finish_reason"));
    Ok(reply.with_usage(usage(&json)).with_model(json.text("model")))
}

fn usage(json: &Json<'_>) -> Option<Usage> {
    wire::openai_usage(
        json.get("usage").filter(|usage| !usage.is_null()).unwrap_or(json.at("x_groq").at("usage")),
        "prompt",
        "completion",
    )
}

/// The text and the reasoning of a message or delta, whose content may be a list of parts.
fn texts(message: &Json<'_>) -> (String, String) {
    let parts = message.at("content").items();
    let text = parts.iter().map(|part| part.text("text")).chain([message.text("content"), message.text("refusal")]);
    let thoughts = parts.iter().flat_map(|part| part.at("thinking").items()).map(|part| part.text("text"));
    (text.collect(), thoughts.chain(REASONING.iter().find_map(|key| message.at(key).as_str())).collect())
}

fn read(mut message: Json<'_>, finish_reason: &str) -> Reply {
    let finish = match finish_reason {
        _ if !message.text("refusal").is_empty() => Finish::Refused,
        "" | "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "end_turn" => Finish::Complete,
        "length" | "model_length" => Finish::Cut,
        "content_filter" => Finish::Refused,
        other => Finish::Failed(other.to_owned()),
    };
    let call = |call: &Json<'_>| {
        wire::call(call.text("id"), call.at("function").text("name"), call.at("function").at("arguments"))
    };
    let calls = message.at("tool_calls").items().iter().map(call).collect();
    let (text, reasoning) = texts(&message);
    // What is left out says nothing, and is refused in a request.
    message
        .get_mut("tool_calls")
        .map(Json::items_mut)
        .unwrap_or_default()
        .iter_mut()
        .for_each(|call| _ = call.remove("index"));
    let says_something = |(key, value): &(std::borrow::Cow<'_, str>, Json<'_>)| {
        key == "content" || !(value.is_null() || key == "annotations")
    };
    let mut message = Json::Object(message.into_entries().into_iter().filter(says_something).collect());
    message.set("role", "assistant");
    Reply::new(text)
        .with_reasoning(reasoning)
        .with_calls(calls)
        .with_finish(finish)
        .with_native(FORMAT, message.to_text())
}

#[derive(Default)]
pub(super) struct Reader {
    fields: Vec<(std::borrow::Cow<'static, str>, OwnedJson)>,
    /// Content that came as a list of parts.
    parts: Vec<OwnedJson>,
    calls: Vec<OwnedJson>,
    details: Vec<OwnedJson>,
    finish_reason: String,
    usage: Option<Usage>,
    model: String,
    has_choice: bool,
    is_done: bool,
}

impl StreamReader for Reader {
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
        let Some(choice) = chunk.at("choices").items().first().filter(|choice| wire::count(choice, "index") == 0)
        else {
            return Ok(false);
        };
        failure::check(choice)?;
        self.has_choice = true;
        // A later "stop" must not hide an earlier "length".
        if matches!(self.finish_reason.as_str(), "" | "stop" | "tool_calls") && !choice.text("finish_reason").is_empty()
        {
            choice.text("finish_reason").clone_into(&mut self.finish_reason);
        }
        let mut delta = choice.at("delta").clone();
        let (text, reasoning) = texts(&delta);
        emit(Delta::Reasoning(reasoning));
        emit(Delta::Text(text));
        for call in delta.remove("tool_calls").unwrap_or_default().into_items() {
            self.call(call, emit)?;
        }
        for detail in delta.remove("reasoning_details").unwrap_or_default().into_items() {
            let is_same = |other: &&mut OwnedJson| {
                ["index", "type"].iter().all(|key| other.at(key) == detail.at(key)) && !other.has("data")
            };
            match self.details.last_mut().filter(is_same) {
                Some(known) => gather(known, detail)?,
                None => self.details.push(detail.into_owned()),
            }
        }
        if matches!(delta.at("content"), Json::Array(_)) {
            self.parts.extend(delta.remove("content").unwrap_or_default().into_owned().into_items());
        }
        let mut message = Json::Object(std::mem::take(&mut self.fields));
        gather(&mut message, delta)?;
        self.fields = message.into_entries();
        Ok(false)
    }

    fn finish(mut self: Box<Self>) -> Result<Reply, ModelError> {
        if !self.has_choice || (!self.is_done && self.finish_reason.is_empty()) {
            return Err(failure::cut());
        }
        let mut message = Json::Object(self.fields);
        if !self.parts.is_empty() {
            self.parts.extend(message.remove("content").map(|text| object! {"type": "text", "text": text}));
            message.set("content", self.parts);
        }
        message.set_filled("reasoning_details", self.details);
        message.set_filled("tool_calls", self.calls);
        Ok(read(message, &self.finish_reason).with_usage(self.usage).with_model(self.model))
    }
}

impl Reader {
    fn call(&mut self, mut delta: Json<'_>, emit: &dyn Fn(Delta)) -> Result<(), ModelError> {
        let function = delta.remove("function").unwrap_or_default();
        let fragment = match function.at("arguments") {
            Json::Null => String::new(),
            Json::String(text) => text.to_string(),
            parsed => parsed.to_text(),
        };
        let index = match self.known_call(&delta, function.text("name"), &fragment) {
            Some(index) => index,
            None => {
                wire::check_room(self.calls.len())?;
                self.calls.push(object! {"function": object! {}});
                self.calls.len() - 1
            }
        };
        gather(&mut self.calls[index], delta)?;
        let Some(known) = self.calls[index].get_mut("function") else { return Ok(()) };
        if known.text("name").is_empty() {
            known.set("name", function.text("name").to_owned());
        }

        wire::append(known, "arguments", &fragment);
        emit(Delta::Arguments { index, name: known.text("name").to_owned(), fragment });
        Ok(())
    }

    /// The call that a delta continues. Servers leave out, reuse and repeat both the index and the id.
    fn known_call(&self, delta: &Json<'_>, name: &str, fragment: &str) -> Option<usize> {
        let id = delta.text("id");
        let is_same = |call: &OwnedJson| {
            (delta.at("index").is_null() || call.at("index") == delta.at("index"))
                && (id.is_empty() || [id, ""].contains(&call.text("id")))
        };
        let index = self.calls.iter().rposition(is_same)?;
        let known = self.calls[index].at("function");
        let is_renamed = !name.is_empty() && ![name, ""].contains(&known.text("name"));
        // With neither a new id nor a new index, a name and a new object after a whole one still start a call.
        let opens = !name.is_empty() && fragment.starts_with('{');
        let is_whole = |text: &str| text.len() > 2 && text.ends_with('}') && Json::parse(text).is_ok();
        // Under the same id, the same arguments are the same call sent again.
        let is_resent = !id.is_empty() && known.text("arguments").starts_with(fragment);
        let starts_over = opens && !is_resent && is_whole(known.text("arguments"));
        (!is_renamed && !starts_over).then_some(index)
    }
}

/// Appends the texts of `delta` to `into`, and sets its other fields.
fn gather(into: &mut OwnedJson, delta: Json<'_>) -> Result<(), ModelError> {
    for (key, value) in delta.into_entries() {
        wire::check_room(into.entries().len() * 32)?;
        match value {
            Json::String(text) if TEXTS.contains(&key.as_ref()) => wire::append(into, &key, &text),
            value if value.is_null() || value.is("") => {}
            value => into.set(key.into_owned(), value.into_owned()),
        }
    }
    Ok(())
}
