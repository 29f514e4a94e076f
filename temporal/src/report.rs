//! What a step tells its workflow. It is small whatever the run holds.

use serde::{Deserialize, Serialize};
use toolwright::model::Usage;
use toolwright::{Need, PendingCall, Stop};

const MOST_PENDING: usize = 32;
const LONGEST_ARGUMENTS: usize = 8 * 1024;
const LONGEST_ANSWER: usize = 64 * 1024;
const LONGEST_MESSAGE: usize = 2 * 1024;
/// Half of Temporal's limit, which leaves room for what is wrapped around a value.
pub(crate) const LARGEST_PAYLOAD: usize = 1024 * 1024;

/// A call that waits for a decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pending {
    /// Its id.
    pub id: String,
    /// Its tool's name.
    #[serde(rename = "tool")]
    pub name: String,
    /// The JSON that would run, with secrets masked. None past 8 KiB: [the store](toolwright::Agent::list) has it.
    pub arguments: Option<String>,
    /// What it waits for.
    pub need: Need,
    /// For a nested call, the id of the call whose tool made it.
    pub parent: Option<String>,
}

/// How a run ended. Its history is in the store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Why it stopped.
    pub stop: Stop,
    /// Its answer, if it has one of at most 64 KiB. [The store](toolwright::Agent::load) has any other.
    pub answer: Option<String>,
    /// The tokens that it used.
    pub usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// The run that a job is to resume has this id. Nothing was done with it yet.
    Found {
        run: String,
    },
    /// The run can go on.
    Ready,
    Paused(Vec<Pending>),
    Stopped(Outcome),
    /// The step failed in a way that may pass, as when a provider is overloaded.
    Setback(String),
    Failed(String),
}

impl Report {
    /// The calls past the first 32 are reported as those are decided.
    pub(crate) fn paused(calls: Vec<PendingCall>) -> Self {
        let mut pending = Vec::new();
        for PendingCall { call, need, parent, .. } in calls.into_iter().take(MOST_PENDING) {
            let arguments = (call.arguments().len() <= LONGEST_ARGUMENTS).then(|| call.arguments().to_owned());
            pending.push(Pending { id: call.id().to_owned(), name: call.name().to_owned(), arguments, need, parent });
        }
        Self::Paused(pending)
    }

    pub(crate) fn stopped(stop: Stop, answer: Option<String>, usage: Usage) -> Self {
        Self::Stopped(Outcome { stop, answer: answer.filter(|answer| answer.len() <= LONGEST_ANSWER), usage })
    }

    /// Temporal would refuse a payload that is too large, and then try the step again for ever.
    pub(crate) fn within_limit(self) -> Self {
        if size_of_json(&self) <= LARGEST_PAYLOAD {
            return self;
        }
        Self::Failed("the model's call ids, or its reason for stopping, are too long for Temporal".to_owned())
    }
}

pub(crate) fn size_of_json(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}

pub(crate) fn shortened(message: &str) -> String {
    message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned()
}
