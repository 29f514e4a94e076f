//! Beginning a conversation's next run.

use super::header::check_budget;
use super::{AgentError, Header, Phase, Run, Stop, Tally};
use crate::call::{Totals, derived_id};
use crate::model::{Message, Prompt, Settings, Usage};

const OPENING: &str = "[The conversation begins. You speak first.]";

impl Run {
    /// Starts the next run of the same conversation. Calls that were still pending are [abandoned](Self::abandon).
    ///
    /// The new run's id is derived from the last one's.
    pub fn begin(&mut self, prompt: impl Into<Prompt>, settings: Settings) -> Result<(), AgentError> {
        check_budget(&settings)?;
        self.abandon();
        self.note_instructions(&settings);
        self.header = Header {
            id: derived_id("run_", &format!("{} {} {}", self.conversation, self.header.id, self.history.len())),
            profile: self.header.profile.take(),
            owner: self.header.owner.take(),
            first: self.history.len(),
            is_opening: false,
            settings,
            answer_format: None,
        };
        self.tally = Tally::default();
        self.steps = Vec::new();
        self.usage = Usage::default();
        self.totals = Totals::default();
        self.view.undo_overflows();
        self.phase = Phase::Ask;
        self.push(Message::User(prompt.into()));
        if self.max_steps() == 0 {
            self.halt(Stop::MaxSteps);
        }
        Ok(())
    }

    /// Like [`begin`](Self::begin), for a run in which the model speaks first and `ignore_on_enter` tools are withheld.
    pub fn open(&mut self, settings: Settings) -> Result<(), AgentError> {
        self.begin(OPENING, settings)?;
        self.header.is_opening = true;
        Ok(())
    }
}
