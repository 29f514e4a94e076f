//! What can be read from a run.

use std::time::Duration;

use super::{Phase, Run, Step, Stop};
use crate::call::ToolResult;
use crate::model::{Message, Settings};

impl Run {
    /// Why it stopped; `None` while it can go on by itself, as after a provider's error.
    pub fn stop(&self) -> Option<&Stop> {
        match &self.phase {
            Phase::Stopped(stop) => Some(stop),
            Phase::Calls(step) if step.calls().any(|(call, state)| step.waits_at(call, state)) => Some(&Stop::Paused),
            _ => None,
        }
    }

    /// The final answer: the model's text, a typed answer's mended JSON, or the result of the tool that ended the run.
    pub fn answer(&self) -> Option<&str> {
        self.tally.answer.as_deref()
    }

    /// This run's steps. Those of a conversation's earlier turns are in the [history](Self::history).
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The results of all this run's steps, each with its call.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.steps.iter().flat_map(Step::results)
    }

    /// The whole conversation, as any provider accepts it. A reply whose calls are still open is not in it yet.
    pub fn history(&self) -> &[Message] {
        &self.history
    }

    /// How long an agent has worked on this run, without its pauses.
    pub fn duration(&self) -> Duration {
        self.tally.duration
    }

    /// The model that gave the last reply.
    pub fn model(&self) -> Option<&str> {
        self.steps.last()?.reply.model()
    }

    /// Its settings.
    pub fn settings(&self) -> &Settings {
        &self.header.settings
    }

    /// The profile whose tools it has.
    pub fn profile(&self) -> Option<&str> {
        self.header.profile.as_deref()
    }

    /// The key of its conversation's [owner](crate::Conversation::with_owner).
    pub fn owner(&self) -> Option<&str> {
        self.header.owner.as_deref()
    }

    /// The id of this run.
    pub fn id(&self) -> &str {
        &self.header.id
    }

    /// The id of its conversation, which a store knows it by.
    pub fn conversation_id(&self) -> &str {
        &self.conversation
    }
}
