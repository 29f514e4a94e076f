//! A person's decision on a pending call.

use serde::{Deserialize, Serialize};
use toolwright::{AgentError, Need, Run, ToolError, ToolOutput};

use crate::report::{LARGEST_PAYLOAD, Pending, shortened, size_of_json};

#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    /// The first execution of the workflow that it is meant for. None for the conversation's latest.
    pub workflow: Option<String>,
    pub call: String,
    pub verdict: Verdict,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approve,
    ApproveEdited(String),
    Deny(String),
    Answer(Result<ToolOutput, ToolError>),
}

impl Decision {
    /// All that can be checked without the store. Edited arguments are held to their schema when they are applied.
    pub(crate) fn check(&self, pending: &[Pending]) -> Result<(), String> {
        let id = shortened(&self.call);
        let Some(call) = pending.iter().find(|call| call.id == self.call) else {
            return Err(format!("call {id:?} is not waiting for a decision; a decision, once made, is final"));
        };
        if call.need == Need::Answer && matches!(self.verdict, Verdict::Approve | Verdict::ApproveEdited(_)) {
            return Err(format!("call {id:?} waits for its result, not for approval; use `answer_call` or `deny`"));
        }
        self.check_size()
    }

    pub(crate) fn check_size(&self) -> Result<(), String> {
        if size_of_json(self) > LARGEST_PAYLOAD {
            return Err(format!("the decision is larger than {LARGEST_PAYLOAD} bytes"));
        }
        Ok(())
    }

    pub(crate) fn apply(self, run: &mut Run) -> Result<(), AgentError> {
        match self.verdict {
            Verdict::Approve => run.approve(&self.call),
            Verdict::ApproveEdited(arguments) => run.approve_edited(&self.call, arguments),
            Verdict::Deny(reason) => run.deny(&self.call, &reason),
            Verdict::Answer(outcome) => run.answer_call(&self.call, outcome),
        }
    }
}
