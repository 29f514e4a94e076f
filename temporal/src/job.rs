//! What a workflow is asked to do.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright::model::{Prompt, Settings};

/// A run to [start](crate::Queue::start). All of it enters Temporal's history, and it may be 1 MiB at most.
///
/// ```
/// use toolwright::model::Settings;
/// use toolwright_temporal::Job;
///
/// let settings = Settings::new().max_steps(100);
/// let job = Job::prompt("ticket-7", "Refund order 7.").owner("ada").scope_key(42).settings(settings);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Job<K = ()> {
    pub(crate) conversation: String,
    pub(crate) opening: Opening,
    pub(crate) key: K,
}

/// What only a workflow's first step needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opening {
    /// None to resume the stored run.
    pub prompt: Option<Prompt>,
    pub owner: Option<String>,
    pub profile: Option<String>,
    pub settings: Settings,
    pub refreshes: bool,
}

/// The run that an activity is about.
#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub conversation: String,
    /// None until the first step of a job that resumes has found it. No run is touched before that.
    pub run: Option<String>,
    /// Its type is known only to the application.
    pub key: Value,
}

impl Job {
    /// A run for the next prompt of this conversation, which is new unless the store has it.
    pub fn prompt(conversation: impl Into<String>, prompt: impl Into<Prompt>) -> Self {
        let opening = Opening { prompt: Some(prompt.into()), ..Opening::default() };
        Self { conversation: conversation.into(), opening, key: () }
    }

    /// Goes on with this conversation's stored run: one that failed, or that was begun outside Temporal.
    pub fn resume(conversation: impl Into<String>) -> Self {
        Self { conversation: conversation.into(), opening: Opening::default(), key: () }
    }
}

impl<K> Job<K> {
    /// Sets the value from which each worker [builds the run's scope](crate::AgentWorker::scope), such as a user's id.
    pub fn scope_key<T: Serialize>(self, key: T) -> Job<T> {
        Job { conversation: self.conversation, opening: self.opening, key }
    }

    /// Gives a new conversation its [owner](toolwright::Conversation::with_owner). The run fails if it has another.
    pub fn owner(mut self, key: impl Into<String>) -> Self {
        self.opening.owner = Some(key.into());
        self
    }

    /// As [`Turn::profile`](toolwright::Turn::profile).
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.opening.profile = Some(name.into());
        self
    }

    /// Sets limits, budgets and sampling for this run, on top of the agent's.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.opening.settings = settings;
        self
    }

    /// As [`Turn::refresh`](toolwright::Turn::refresh).
    pub fn refresh(mut self) -> Self {
        self.opening.refreshes = true;
        self
    }
}
