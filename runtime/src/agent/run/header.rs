//! What is set when a run begins, and changing it later.

use serde::{Deserialize, Serialize};

use super::{AgentError, AgentErrorKind, AnswerFormat, Run};
use crate::model::Settings;

/// What is set when a run begins.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) id: String,
    pub(crate) profile: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<String>,
    /// Where in the history this run began.
    pub(crate) first: usize,
    /// Whether the model speaks first in this run.
    pub(crate) is_opening: bool,
    pub(crate) settings: Settings,
    pub(crate) answer_format: Option<AnswerFormat>,
}

impl Run {
    /// Gives the conversation and this run ids of your own. Do so before the run is first recorded.
    pub fn set_ids(&mut self, conversation: impl Into<String>, run: impl Into<String>) {
        self.conversation = conversation.into();
        self.header.id = run.into();
    }

    /// Replaces the settings, for a run that has paused or failed. One that has stopped stays stopped.
    pub fn set_settings(&mut self, settings: Settings) -> Result<(), AgentError> {
        check_budget(&settings)?;
        self.note_instructions(&settings);
        self.header.settings = settings;
        Ok(())
    }

    /// Notes the name of the [profile](crate::AgentBuilder::profile) whose tools the conversation has.
    pub fn set_profile(&mut self, profile: Option<String>) {
        self.header.profile = profile;
    }

    /// Gives the conversation an owner's key, by which a store [lists](crate::Agent::list) it.
    ///
    /// One that has another owner keeps it, and that is an error of kind `Settings`.
    pub fn set_owner(&mut self, key: impl Into<String>) -> Result<(), AgentError> {
        let key = key.into();
        if self.owner().is_some_and(|owner| owner != key) {
            return Err(AgentError::another_owner());
        }
        self.header.owner = Some(key);
        Ok(())
    }
}

pub(super) fn check_budget(settings: &Settings) -> Result<(), AgentError> {
    let fault = match (settings.max_cost, settings.prices) {
        (Some(_), None) => "a cost budget needs prices; set `Settings::prices`",
        (Some(most), _) if !most.is_finite() => "a cost budget must be a finite number",
        (_, Some(prices)) if !prices.are_sound() => "prices must be finite and not negative",
        _ => return Ok(()),
    };
    Err(AgentError::new(AgentErrorKind::Settings, fault))
}
