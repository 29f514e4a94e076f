//! `generateContent` replies. A whole body is read as a stream of one chunk.

use super::FORMAT;
use crate::json::{Json, OwnedJson, quoted};
use crate::model::{Delta, Finish, ModelError, Reply, Usage};
use crate::providers::failure::{self, bad_reply};
use crate::providers::{StreamReader, wire};

pub(super) fn whole(body: &str) -> Result<Reply, ModelError> {
    let mut reader = Box::<Reader>::default();
    for chunk in failure::parse(body)?.one_or_many() {
        failure::check(chunk)?;
        reader.chunk(chunk, &|_| {});
    }
    reader.finish().map_err(|_| bad_reply(format!("it has no finished candidate: {}", quoted(body))))
}

#[derive(Default)]
pub(super) struct Reader {
    parts: Vec<OwnedJson>,
    calls: usize,
    finish: Option<Finish>,
    usage: Option<Usage>,
    model: String,
}

impl StreamReader for Reader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        self.chunk(&failure::parse(data)?, emit);
        Ok(false)
    }

    fn finish(self: Box<Self>) -> Result<Reply, ModelError> {
        let joined = |thought: bool| {
            self.parts
                .iter()
                .filter(|part| is_thought(part) == thought)
                .map(|part| part.text("text"))
                .collect::<String>()
        };
        let calls = self.parts.iter().filter_map(|part| part.get("functionCall"));
        let reply = Reply::new(joined(false))
            .with_reasoning(joined(true))
            .with_calls(calls.map(|call| wire::call(call.text("id"), call.text("name"), call.at("args"))).collect());
        let finish = self.finish.ok_or_else(failure::cut)?;
        Ok(reply
            .with_finish(finish)
            .with_usage(self.usage)
            .with_model(self.model)
            .with_native(FORMAT, Json::Array(self.parts).to_text()))
    }
}

impl Reader {
    fn chunk(&mut self, chunk: &Json<'_>, emit: &dyn Fn(Delta)) {
        chunk.at("modelVersion").as_str().inspect(|model| self.model = (*model).to_owned());
        self.usage = chunk.get("usageMetadata").map(usage).or(self.usage);
        if chunk.at("promptFeedback").has("blockReason") {
            self.finish = Some(Finish::Refused);
        }
        let Some(candidate) = chunk.at("candidates").items().first() else { return };
        candidate.at("content").at("parts").items().iter().for_each(|part| self.part(part, emit));
        self.finish = Some(match candidate.text("finishReason") {
            "" => return,
            "STOP" => Finish::Complete,
            "MAX_TOKENS" | "CONTINUATION" => Finish::Cut,
            "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "IMAGE_SAFETY" => Finish::Refused,
            other => Finish::Failed(other.to_owned()),
        });
    }

    fn part(&mut self, part: &Json<'_>, emit: &dyn Fn(Delta)) {
        let text = part.text("text");
        emit(if is_thought(part) { Delta::Reasoning(text.to_owned()) } else { Delta::Text(text.to_owned()) });
        if let Some(call) = part.get("functionCall") {
            emit(Delta::Arguments {
                index: self.calls,
                name: call.text("name").to_owned(),
                fragment: call.get("args").map_or_else(|| "{}".into(), Json::to_text),
            });
            self.calls += 1;
        }
        // A part with a signature must be replayed as it came, so only bare texts are joined.
        let is_bare = |part: &Json<'_>| part.entries().iter().all(|(key, _)| key == "text" || key == "thought");
        match self.parts.last_mut() {
            _ if is_bare(part) && text.is_empty() => {}
            Some(last) if is_bare(part) && is_bare(last) && is_thought(last) == is_thought(part) => {
                wire::append(last, "text", text)
            }
            _ => self.parts.push(part.clone().into_owned()),
        }
    }
}

fn is_thought(part: &Json<'_>) -> bool {
    part.at("thought") == &Json::Bool(true)
}

fn usage(json: &Json<'_>) -> Usage {
    let sum = |keys: [&str; 2]| wire::count(json, keys[0]).saturating_add(wire::count(json, keys[1]));
    let cached = wire::count(json, "cachedContentTokenCount");
    let input = sum(["promptTokenCount", "toolUsePromptTokenCount"]).saturating_sub(cached);
    Usage::new(input, sum(["candidatesTokenCount", "thoughtsTokenCount"])).with_cache(cached, 0)
}
