//! The stored form of a run.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::replies::id_hash;
use super::{AnswerFormat, Declared, DeclaredTool, Phase, Run, Slot, Step, Stop};
use crate::agent::{AgentError, AgentErrorKind};
use crate::call::{ToolCall, ToolResult};
use crate::json::Json;
use crate::model::{Message, Reply, Settings};

const FORMAT: &str = "toolwright.run";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Saved<'r> {
    format: Cow<'r, str>,
    version: u64,
    conversation: Cow<'r, str>,
    id: Cow<'r, str>,
    profile: Option<String>,
    settings: Cow<'r, Settings>,
    tools: Option<Vec<DeclaredTool>>,
    callable: Option<Vec<String>>,
    history: Cow<'r, [Message]>,
    first: usize,
    is_opening: bool,
    phase: SavedPhase,
    mail: Cow<'r, [ToolResult]>,
    answer_format: Option<AnswerFormat>,
    wrong_answers: u32,
    answer: Option<String>,
    duration: Duration,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SavedPhase {
    Ask,
    Calls { reply: Reply, slots: Vec<Slot> },
    Stopped(Stop),
}

impl Run {
    /// The run as versioned JSON. It holds the history and the tools' declarations, and no key or `State`.
    ///
    /// Treat it as you treat the approvals in it: store it where users cannot edit it, and resume each copy once.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this version or an earlier one.
    pub fn from_json(json: &str) -> Result<Self, AgentError> {
        let fail = |message: String| AgentError::new(AgentErrorKind::State, message);
        // A newer version may have any shape, so its number is read first.
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u64,
        }
        let header: Header = serde_json::from_str(json)
            .map_err(|error| fail(format!("this is not a saved run, or it is damaged: {error}")))?;
        check_header(&header.format, header.version).map_err(fail)?;
        serde_json::from_str(json).map_err(|error| fail(format!("the saved run is damaged: {error}")))
    }

    /// Works out what is not stored, and checks what is.
    pub(super) fn revive(mut self) -> Result<Self, String> {
        let mut replies = Vec::new();
        let mut messages = self.history.iter().enumerate();
        while let Some((position, message)) = messages.next() {
            let reply = match message {
                Message::User(_) => continue,
                Message::Assistant(reply) => reply,
                Message::Results(_) => return Err(format!("message {position} answers no call")),
            };
            let results = match (!reply.calls().is_empty()).then(|| messages.next()) {
                None => [].into(),
                Some(Some((_, Message::Results(results))))
                    if results.iter().map(ToolResult::call).eq(reply.calls()) =>
                {
                    results.clone()
                }
                Some(_) => return Err(format!("the calls of message {position} do not match their results")),
            };
            if !reply.calls().iter().all(has_object) {
                return Err(format!("a call of message {position} has arguments that are not a JSON object"));
            }
            replies.push((position, Step { reply: reply.clone(), results }));
        }
        if let Phase::Calls(reply, slots) = &mut self.phase {
            check_slots(reply, slots)?;
            replies.push((self.history.len(), Step { reply: reply.clone(), results: [].into() }));
        }
        if !replies.iter().flat_map(|(_, step)| step.reply.calls()).all(|call| self.ids.insert(id_hash(call.id()))) {
            return Err("two calls have one id".into());
        }
        if self.first > self.history.len() || !self.mail.iter().map(ToolResult::call).all(has_object) {
            return Err("its parts do not fit together".into());
        }
        let own = replies.into_iter().filter(|(position, step)| *position >= self.first && !step.reply.is_background());
        self.steps = own.map(|(_, step)| step).collect();
        self.usage = self.steps.iter().filter_map(|step| step.reply.usage()).sum();
        super::check_budget(&self.settings).map_err(|error| error.to_string())?;
        Ok(self)
    }
}

fn check_header(format: &str, version: u64) -> Result<(), String> {
    match version {
        _ if format != FORMAT => Err("this is not a saved run".into()),
        1..=VERSION => Ok(()),
        0 => Err("the saved run is damaged: it has version 0".into()),
        _ => Err(format!(
            "the run was saved in version {version} of the format, and this toolwright reads up to {VERSION}; upgrade it"
        )),
    }
}

fn has_object(call: &ToolCall) -> bool {
    Json::parse(call.arguments()).is_ok_and(|arguments| arguments.is_object())
}

fn check_slots(reply: &Reply, slots: &[Slot]) -> Result<(), String> {
    let fits = |(call, slot): (&ToolCall, &Slot)| {
        let is_same = |other: &ToolCall| other.id() == call.id() && other.name() == call.name();
        match slot {
            Slot::Due => true,
            // Only a live driver has a call in flight, and it never lets go of the run then.
            Slot::Started => false,
            Slot::Waiting { call, .. } | Slot::Approved { call, .. } => is_same(call),
            Slot::Given(result) | Slot::Done(result) => is_same(result.call()) && has_object(result.call()),
        }
    };
    let is_whole = reply.is_sound()
        && !slots.is_empty()
        && slots.len() == reply.calls().len()
        && reply.calls().iter().zip(slots).all(fits);
    if is_whole { Ok(()) } else { Err("the open calls do not match their states".into()) }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let phase = match self.phase.clone() {
            Phase::Ask => SavedPhase::Ask,
            Phase::Calls(reply, slots) => SavedPhase::Calls { reply, slots },
            Phase::Stopped(stop) => SavedPhase::Stopped(stop),
        };
        let saved = Saved {
            format: FORMAT.into(),
            version: VERSION,
            conversation: self.conversation.as_str().into(),
            id: self.id.as_str().into(),
            profile: self.profile.clone(),
            settings: Cow::Borrowed(&self.settings),
            tools: self.declared.save(),
            callable: self.callable.clone(),
            history: self.history.as_slice().into(),
            first: self.first,
            is_opening: self.is_opening,
            phase,
            mail: self.mail.as_slice().into(),
            answer_format: self.format.clone(),
            wrong_answers: self.wrong_answers,
            answer: self.answer.clone(),
            duration: self.duration,
        };
        saved.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = Saved::deserialize(deserializer)?;
        check_header(&saved.format, saved.version).map_err(serde::de::Error::custom)?;
        let run = Self {
            conversation: saved.conversation.into_owned(),
            id: saved.id.into_owned(),
            profile: saved.profile,
            history: saved.history.into_owned().into(),
            first: saved.first,
            settings: saved.settings.into_owned(),
            declared: Declared::load(saved.tools),
            callable: saved.callable,
            is_opening: saved.is_opening,
            phase: match saved.phase {
                SavedPhase::Ask => Phase::Ask,
                SavedPhase::Calls { reply, slots } => Phase::Calls(reply, slots),
                SavedPhase::Stopped(stop) => Phase::Stopped(stop),
            },
            mail: saved.mail.into_owned(),
            format: saved.answer_format,
            wrong_answers: saved.wrong_answers,
            answer: saved.answer,
            duration: saved.duration,
            ..Self::blank()
        };
        run.revive().map_err(serde::de::Error::custom)
    }
}
