//! `generateContent` replies. A whole body is read as a stream of one chunk.

use super::FORMAT;
use crate::json::{Json, OwnedJson, clip, quoted};
use crate::model::{Delta, Finish, ModelError, Reply, Usage};
use crate::providers::failure::{self, bad_reply};
use crate::providers::streamed_calls::{StreamedCall, StreamedCalls};
use crate::providers::{StreamReader, wire};

pub(super) fn read_body(body: &str) -> Result<Reply, ModelError> {
    let mut reader = Box::<GeminiReader>::default();
    for chunk in failure::parse(body)?.one_or_many() {
        failure::check_for_error(chunk)?;
        reader.add_chunk(chunk, &|_| {});
    }
    reader.finish().map_err(|_| bad_reply(format!("it has no finished candidate: {}", quoted(body))))
}

#[derive(Default)]
pub(super) struct GeminiReader {
    parts: Vec<OwnedJson>,
    response_id: Option<String>,
    call_count: usize,
    streamed: StreamedCalls,
    finish: Option<Finish>,
    /// What the provider said of a call that it could not read.
    finish_message: String,
    continuation_token: Option<String>,
    usage: Option<Usage>,
    model: String,
}

impl StreamReader for GeminiReader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        let chunk = failure::parse(data)?;
        if let Some(id) = chunk.at("responseId").as_str() {
            if self.call_count > 0 && self.response_id.as_ref().is_some_and(|earlier| earlier != id) {
                return Err(failure::stream_spliced());
            }
            self.response_id = Some(id.to_owned());
        }
        self.add_chunk(&chunk, emit);
        Ok(false)
    }

    fn finish(self: Box<Self>) -> Result<Reply, ModelError> {
        let reasoning: String =
            self.parts.iter().filter(|part| is_thought(part)).map(|part| part.text("text")).collect();
        let preamble = wire::preamble(&self.parts, |part| part.has("codeExecutionResult") || part.has("toolResponse"));
        let mut calls = Vec::new();
        for call in self.parts.iter().filter_map(|part| part.get("functionCall")) {
            calls.push(wire::tool_call(call.text("id"), call.text("name"), call.at("args")));
        }
        let reply = Reply::new(text_of(&self.parts))
            .with_preamble(text_of(preamble).len())
            .with_reasoning(reasoning)
            .with_calls(calls);
        let finish = self.finish.ok_or_else(failure::stream_cut)?;
        let reply = self
            .streamed
            .name_calls(reply)
            .with_usage(self.usage)
            .with_model(self.model)
            .with_native(FORMAT, Json::Array(self.parts).to_text());
        Ok(match finish {
            Finish::Continue if reply.calls().is_empty() => reply.partial().resumed_with(self.continuation_token),
            Finish::Failed(reason) if reason == "MALFORMED_FUNCTION_CALL" => {
                let said = Json::String(clip(&self.finish_message, 500)).to_text();
                reply.with_failed_call(&reason, format!("it was malformed, and the provider said {said}"))
            }
            finish => reply.with_finish(finish),
        })
    }
}

impl GeminiReader {
    fn add_chunk(&mut self, chunk: &Json<'_>, emit: &dyn Fn(Delta)) {
        if let Some(model) = chunk.at("modelVersion").as_str() {
            self.model = model.to_owned();
        }
        if let Some(metadata) = chunk.get("usageMetadata") {
            self.usage = wire::fuller(self.usage, Some(usage(metadata)));
        }
        if chunk.at("promptFeedback").has("blockReason") {
            self.finish = Some(Finish::Refused);
        }
        let Some(candidate) = chunk.at("candidates").items().first() else { return };
        for part in candidate.at("content").at("parts").items() {
            self.add_part(part, emit);
        }
        if let Some(finish) = finish_of(candidate) {
            self.finish = Some(finish);
            candidate.text("finishMessage").clone_into(&mut self.finish_message);
        }
        if let Some(token) = candidate.at("continuationToken").as_str() {
            self.continuation_token = Some(token.to_owned());
        }
    }

    fn add_part(&mut self, part: &Json<'_>, emit: &dyn Fn(Delta)) {
        let text = part.text("text");
        emit(if is_thought(part) { Delta::Reasoning(text.to_owned()) } else { Delta::Text(text.to_owned()) });
        if let Some(call) = part.get("functionCall") {
            let arguments = call.get("args").map_or_else(|| "{}".into(), Json::to_text);
            self.streamed.emit(
                &StreamedCall { index: self.call_count, id: call.text("id"), name: call.text("name") },
                arguments,
                emit,
            );
            self.call_count += 1;
        }
        // A part with a signature must be replayed as it came, so only bare texts are joined.
        let is_bare = |part: &Json<'_>| {
            part.entries().len() <= 2 && part.entries().iter().all(|(key, _)| key == "text" || key == "thought")
        };
        if is_bare(part) && text.is_empty() {
            return;
        }
        match self.parts.last_mut() {
            Some(last) if is_bare(part) && is_bare(last) && is_thought(last) == is_thought(part) => {
                wire::append(last, "text", text)
            }
            _ => self.parts.push(part.clone().into_owned()),
        }
    }
}

fn finish_of(candidate: &Json<'_>) -> Option<Finish> {
    match candidate.text("finishReason") {
        "" => None,
        "STOP" => Some(Finish::Complete),
        "CONTINUATION" => Some(Finish::Continue),
        "MAX_TOKENS" => Some(Finish::Cut),
        "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "IMAGE_SAFETY" => Some(Finish::Refused),
        other => Some(Finish::Failed(other.to_owned())),
    }
}

fn text_of(parts: &[Json<'_>]) -> String {
    parts.iter().filter(|part| !is_thought(part)).map(|part| part.text("text")).collect()
}

fn is_thought(part: &Json<'_>) -> bool {
    part.at("thought") == &Json::Bool(true)
}

fn usage(json: &Json<'_>) -> Usage {
    let sum = |keys: [&str; 2]| wire::count(json, keys[0]).saturating_add(wire::count(json, keys[1]));
    let cached = wire::count(json, "cachedContentTokenCount");
    let input = sum(["promptTokenCount", "toolUsePromptTokenCount"]).saturating_sub(cached);
    let usage = Usage::new(input, sum(["candidatesTokenCount", "thoughtsTokenCount"])).with_cache(cached, 0);
    wire::up_to_total(usage, wire::count(json, "totalTokenCount"))
}
