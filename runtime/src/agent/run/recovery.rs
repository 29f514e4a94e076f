//! Keeping a log up to date, and making a valid run of what a process left behind.

use std::collections::HashSet;

use super::{Declared, DeclaredTool, Phase, Run, Slot, Stop};
use crate::agent::Snapshot;
use crate::call::{ToolCall, ToolError, ToolResult};
use crate::executor::follow_up;
use crate::model::{Message, Reply, Settings};

/// A conversation as a log has it.
pub(crate) struct Recovery {
    pub(crate) conversation: String,
    pub(crate) run: String,
    pub(crate) profile: Option<String>,
    pub(crate) instructions: Option<String>,
    pub(crate) tools: Vec<DeclaredTool>,
    /// Whole steps only.
    pub(crate) history: Vec<Message>,
    /// Where the last run began.
    pub(crate) first: usize,
    /// A last reply of which some calls have no result.
    pub(crate) open: Option<(Reply, Vec<Recovered>)>,
    pub(crate) stop: Option<Stop>,
    /// Final results of background calls that had not entered the history.
    pub(crate) mail: Vec<ToolResult>,
}

pub(crate) enum Recovered {
    NotStarted,
    Started,
    Done(ToolResult),
}

impl Run {
    pub(crate) fn recover(log: Recovery) -> Result<Self, String> {
        let answer = match (
            &log.stop,
            log.history
                .iter()
                .rev()
                .find(|message| matches!(message, Message::Assistant(reply) if !reply.is_background())),
        ) {
            (Some(Stop::Answer), Some(Message::Assistant(reply))) => Some(reply.text().to_owned()),
            _ => None,
        };
        let mut run = Self {
            conversation: log.conversation,
            id: log.run,
            profile: log.profile,
            settings: Settings { instructions: log.instructions.map(Into::into), ..Settings::new() },
            declared: Declared::load(Some(log.tools)),
            first: log.first.min(log.history.len()),
            phase: log.stop.filter(|stop| *stop != Stop::Paused).map_or(Phase::Ask, Phase::Stopped),

            recorded: (log.history.len(), 0),
            history: log.history.into(),
            mail: log.mail,
            answer,
            ..Self::blank()
        };
        let Some((reply, calls)) = log.open else { return run.revive() };
        let settle = |(call, state): (&ToolCall, Recovered)| {
            let error = ToolError::cancelled("the process ended");
            match state {
                Recovered::Done(result) => Slot::Done(result),
                Recovered::Started => Slot::Done(ToolResult::new(call, Err(error.outcome_unknown()))),
                Recovered::NotStarted => Slot::Done(ToolResult::new(call, Err(error.not_run()))),
            }
        };
        run.phase = Phase::Calls(reply.clone(), reply.calls().iter().zip(calls).map(settle).collect());
        run.close_if_settled(false);
        run.revive()
    }

    /// Tells the model of background calls whose process is gone, so that it does not wait for them.
    pub(in crate::agent) fn give_up_background_calls(&mut self) {
        let in_history = self
            .history
            .iter()
            .flat_map(|message| if let Message::Results(results) = message { &results[..] } else { &[] });
        let open = if let Phase::Calls(_, slots) = &self.phase { &slots[..] } else { &[] };
        let results: Vec<_> = in_history.chain(open.iter().filter_map(Slot::result)).chain(&self.mail).collect();
        let ended: HashSet<_> = results.iter().filter_map(|result| result.call().id().strip_suffix("_final")).collect();
        let is_update = |id: &str| id.rsplit_once("_update_").is_some_and(|(_, number)| number.parse::<u64>().is_ok());
        let lost = results.iter().filter(|result| result.is_interim()).map(|result| result.call());
        let lost = lost.filter(|call| !is_update(call.id()) && !ended.contains(call.id()));
        let error = || ToolError::cancelled("the conversation lost touch with it").outcome_unknown();
        let finals: Vec<_> = lost.map(|call| ToolResult::of(follow_up(call, "final"), Err(error()))).collect();
        self.mail.extend(finals);
    }

    /// What a log has not been told yet. Call [`mark_recorded`](Self::mark_recorded) once it is written.
    pub(in crate::agent) fn snapshot(&self, error: Option<String>) -> Snapshot {
        let mut messages = self.history[self.recorded.0..].to_vec();
        if let Phase::Calls(reply, _) = &self.phase {
            messages.push(Message::Assistant(reply.clone()));
        }
        Snapshot {
            run: self.id.clone(),
            profile: self.profile.clone(),
            instructions: self.settings.instructions.as_deref().map(str::to_owned),
            first: self.first,
            from: self.recorded.0,
            messages,
            tools: (self.declared.offer().tools().len() != self.recorded.1).then(|| self.declared.save()).flatten(),
            callable: self.callable.clone(),
            stop: self.stop().cloned(),
            error,
        }
    }

    /// For a run that comes from elsewhere, whose new log may know none of it.
    pub(in crate::agent) fn mark_unrecorded(&mut self) {
        self.recorded = (0, 0);
    }

    pub(in crate::agent) fn mark_recorded(&mut self) {
        self.recorded = (self.history.len(), self.declared.offer().tools().len());
    }
}
