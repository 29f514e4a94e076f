//! The reply that a turn makes to waiting background results.

use super::options::Start;
use crate::agent::reply::ScheduledReply;
use crate::agent::{Conversation, ReplyStatus, Step, Stop};
use crate::executor::Executor;

impl Conversation {
    /// Gives the reply that this turn makes to waiting background results, if anyone listens.
    pub(super) fn announce_reply(&self, start: &Start) -> Option<ScheduledReply> {
        if !self.owes_reply() || matches!(start, Start::Resume) {
            return None;
        }
        let reply = ScheduledReply::announce(self.reply_listener.clone()?, self.waiting_ids());
        if matches!(start, Start::Reply) {
            return Some(reply);
        }
        reply.end(ReplyStatus::Skipped);
        None
    }

    fn waiting_ids(&self) -> Vec<String> {
        self.run.waiting_results().iter().map(|result| result.call().id().to_owned()).collect()
    }

    pub(super) fn reply_status(&self) -> ReplyStatus {
        let says_nothing = |step: &Step| step.reply().text().trim().is_empty() && step.reply().calls().is_empty();
        match self.run.stop() {
            Some(Stop::Cancelled) => ReplyStatus::Interrupted,
            Some(Stop::Answer) if self.run.steps().iter().all(says_nothing) => ReplyStatus::Skipped,
            _ => ReplyStatus::Completed,
        }
    }

    pub(super) fn deferred_reply_prompt(&self, executor: &Executor) -> String {
        let first = self.run.waiting_results().first();
        let tool = first.and_then(|result| executor.all_tools().get(result.call().name()));
        executor.templates().deferred_reply_text(tool.as_ref(), &self.waiting_ids().join(", "))
    }
}
