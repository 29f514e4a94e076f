//! A run as JSON.

use std::sync::Arc;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::header::check_budget;
use super::replies::id_hash;
use super::{
    AgentError, AgentErrorKind, AnswerFormat, Declarations, Header, Phase, Prefix, Run, Step, Tally, View, usage,
};
use crate::call::ToolResult;
use crate::model::{DeclaredTool, Message, Settings, Usage, check_history};

const FORMAT: &str = "toolwright.run";
const VERSION: u64 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedRun {
    format: String,
    version: u64,
    conversation: String,
    id: String,
    /// Before all that can change, so that a later save of a run begins as an earlier one does.
    history: Arc<Vec<Message>>,
    profile: Option<String>,
    settings: Settings,
    tools: Option<Arc<[DeclaredTool]>>,
    callable: Option<Vec<String>>,
    first: usize,
    is_opening: bool,
    phase: Phase,
    #[serde(rename = "mail")]
    inbox: Vec<ToolResult>,
    answer_format: Option<AnswerFormat>,
    wrong_answers: u32,
    answer: Option<String>,
    duration: Duration,
    #[serde(default, skip_serializing_if = "is_untouched")]
    prefix: Prefix,
    #[serde(default, skip_serializing_if = "View::is_whole")]
    view: View,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    summary_usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    owner: Option<String>,
}

fn is_untouched(prefix: &Prefix) -> bool {
    *prefix == Prefix::default()
}

/// What every version starts with. A newer one may have any shape after that.
#[derive(Deserialize)]
struct Label {
    format: String,
    version: u64,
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
        let label: Label = serde_json::from_str(json)
            .map_err(|error| fail(format!("this is not a saved run, or it is damaged: {error}")))?;
        check_label(&label.format, label.version).map_err(fail)?;
        serde_json::from_str(json).map_err(|error| fail(format!("the saved run is damaged: {error}")))
    }

    /// Checks what was stored, and works out what was not.
    pub(in crate::agent) fn revive(mut self) -> Result<Self, String> {
        check_history(&self.history)?;
        check_budget(self.settings()).map_err(|error| error.to_string())?;
        if self.header.first > self.history.len() || !self.inbox.iter().all(|result| result.call().has_object()) {
            return Err("its parts do not fit together".into());
        }
        if !self.view.fits(&self.history) {
            return Err("its view does not fit its history".into());
        }
        self.rebuild_ended_steps();
        self.rebuild_open_step()?;
        self.usage = self.steps.iter().filter_map(|step| step.reply.usage()).chain(self.tally.summary_usage).sum();
        self.update_sent();
        Ok(self)
    }

    /// Works out the call ids, the steps and the totals from the history.
    fn rebuild_ended_steps(&mut self) {
        for (position, message) in self.history.iter().enumerate() {
            let Message::Assistant(reply) = message else { continue };
            self.call_ids.extend(reply.calls().iter().map(|call| id_hash(call.id())));
            if position >= self.header.first && !reply.is_background() {
                let results = match self.history.get(position + 1) {
                    Some(Message::Results(results)) => results.clone(),
                    _ => [].into(),
                };
                self.steps.push(Step { reply: reply.clone(), results });
            }
        }
        for message in &self.history[self.header.first..] {
            if let Message::Results(results) = message {
                usage::count(results, &mut self.totals);
            }
        }
    }

    fn rebuild_open_step(&mut self) -> Result<(), String> {
        let Phase::Calls(step) = &self.phase else { return Ok(()) };
        if !step.is_well_formed() {
            return Err("the open calls do not match their states".into());
        }
        for call in step.reply.calls() {
            if !self.call_ids.insert(id_hash(call.id())) {
                return Err("two calls have one id".into());
            }
        }
        self.steps.push(Step { reply: step.reply.clone(), results: [].into() });
        Ok(())
    }

    fn saved(&self) -> SavedRun {
        let Header { id, profile, owner, first, is_opening, settings, answer_format } = self.header.clone();
        let Tally { wrong_answers, answer, duration, summary_usage } = self.tally.clone();
        SavedRun {
            format: FORMAT.to_owned(),
            version: VERSION,
            conversation: self.conversation.clone(),
            id,
            profile,
            settings,
            tools: self.declarations.saved().cloned(),
            callable: self.callable.clone(),
            history: self.history.clone(),
            first,
            is_opening,
            phase: self.phase.clone(),
            inbox: self.inbox.clone(),
            answer_format,
            wrong_answers,
            answer,
            duration,
            prefix: self.prefix,
            view: self.view.clone(),
            summary_usage,
            owner,
        }
    }
}

fn check_label(format: &str, version: u64) -> Result<(), String> {
    if format != FORMAT {
        return Err("this is not a saved run".into());
    }
    match version {
        0 => Err("the saved run is damaged: it has version 0".into()),
        1..=VERSION => Ok(()),
        _ => Err(format!(
            "the run was saved in version {version} of the format, and this toolwright reads up to {VERSION}; upgrade it"
        )),
    }
}

/// Two runs are equal when they would be saved alike.
impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.saved() == other.saved()
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.saved().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = SavedRun::deserialize(deserializer)?;
        check_label(&saved.format, saved.version).map_err(D::Error::custom)?;
        let SavedRun {
            id, profile, first, is_opening, settings, answer_format, wrong_answers, answer, duration, ..
        } = saved;
        let run = Self {
            history: saved.history,
            declarations: Declarations::load(saved.tools),
            prefix: saved.prefix,
            view: saved.view,
            inbox: saved.inbox,
            header: Header { id, profile, owner: saved.owner, first, is_opening, settings, answer_format },
            tally: Tally { wrong_answers, answer, duration, summary_usage: saved.summary_usage },
            callable: saved.callable,
            phase: saved.phase,
            ..Self::blank(saved.conversation)
        };
        run.revive().map_err(D::Error::custom)
    }
}
