//! The calls of the newest reply, from due to settled, with a person's decisions between.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Phase, Run, Stop};
use crate::agent::{AgentError, AgentErrorKind};
use crate::call::{ToolCall, ToolError, ToolOutput, ToolResult};
use crate::executor::{Need, Planned, Prior};
use crate::json::quoted;
use crate::model::Message;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Slot {
    Due,
    Started,
    /// `call` has the final arguments.
    Waiting {
        call: ToolCall,
        need: Need,
    },
    Approved {
        call: ToolCall,
        edited: bool,
    },
    /// Settled from outside, and not yet seen by the executor's hooks.
    Given(ToolResult),
    Done(ToolResult),
}

impl Slot {
    pub(super) fn due<'s>(&'s self, call: &'s ToolCall) -> Option<&'s ToolCall> {
        match self {
            Self::Due => Some(call),
            Self::Approved { call, .. } => Some(call),
            _ => None,
        }
    }

    pub(super) fn result(&self) -> Option<&ToolResult> {
        if let Self::Given(result) | Self::Done(result) = self { Some(result) } else { None }
    }
}

/// A call that a paused run waits on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PendingCall {
    /// The call, with the mended and checked arguments that would run.
    pub call: ToolCall,
    /// What it waits for.
    pub need: Need,
}

impl Run {
    /// The calls that wait for a decision. Decide on any of them, in any order, and then resume the run.
    pub fn pending(&self) -> Vec<PendingCall> {
        let Phase::Calls(_, slots) = &self.phase else { return Vec::new() };
        let pending = |slot: &Slot| {
            if let Slot::Waiting { call, need } = slot {
                Some(PendingCall { call: call.clone(), need: *need })
            } else {
                None
            }
        };
        slots.iter().filter_map(pending).collect()
    }

    /// Approves a pending call. Like every decision, this is final.
    pub fn approve(&mut self, id: &str) -> Result<(), AgentError> {
        self.decide(id, Some(Need::Approval), |_, call| Slot::Approved { call, edited: false })
    }

    /// Approves a pending call with this JSON text as its arguments. If they break the schema, it stays pending.
    ///
    /// The history shows the edited arguments, so that the model knows what ran.
    pub fn approve_edited(&mut self, id: &str, arguments: impl Into<String>) -> Result<(), AgentError> {
        let arguments = arguments.into();
        let edited = self.waiting(id, Some(Need::Approval))?.1.with_arguments(arguments.clone());
        if let Some(Err(refusal)) = self.declared.get(edited.name()).map(|tool| tool.check(&edited)) {
            return Err(AgentError::new(AgentErrorKind::InvalidArguments, refusal.error.message()));
        }
        self.decide(id, Some(Need::Approval), |_, _| Slot::Approved { call: edited, edited: true })?;
        if let Phase::Calls(reply, _) = &mut self.phase {
            let edit =
                |call: &ToolCall| if call.id() == id { call.mended(arguments.clone(), &[]) } else { call.clone() };
            *reply = reply.clone().with_calls(reply.calls().iter().map(edit).collect());
        }
        Ok(())
    }

    /// Denies a pending call. The model reads the reason.
    pub fn deny(&mut self, id: &str, reason: &str) -> Result<(), AgentError> {
        self.answer_call(id, Err(ToolError::denied(reason)))
    }

    /// Gives a pending call its result, instead of running it. That works for one that waits for approval too.
    pub fn answer_call(&mut self, id: &str, outcome: Result<ToolOutput, ToolError>) -> Result<(), AgentError> {
        self.decide(id, None, |shown, _| Slot::Given(ToolResult::of(shown, outcome)))
    }

    /// Takes the result of a call that [`next`](Self::next) asked for.
    pub fn settle(&mut self, result: ToolResult) -> Result<(), AgentError> {
        let id = result.call().id();
        let (_, slot) = self
            .slot(id)
            .filter(|(_, slot)| !matches!(slot, Slot::Done(_) | Slot::Waiting { .. }))
            .ok_or_else(|| not_pending(id, "is not waiting for its result"))?;
        *slot = Slot::Done(result);
        Ok(())
    }

    /// `decision` gets the call as history keeps it, and with its final arguments.
    fn decide(
        &mut self,
        id: &str,
        only: Option<Need>,
        decision: impl FnOnce(ToolCall, ToolCall) -> Slot,
    ) -> Result<(), AgentError> {
        let (original, call) = self.waiting(id, only)?;
        let decided = decision(self.shown(&original), call);
        self.set_slot(id, decided);
        Ok(())
    }

    /// A pending call as the model made it, and with its final arguments.
    fn waiting(&mut self, id: &str, only: Option<Need>) -> Result<(ToolCall, ToolCall), AgentError> {
        let why = match self.slot(id) {
            Some((original, Slot::Waiting { call, need })) if only.is_none_or(|only| only == *need) => {
                return Ok((original.clone(), call.clone()));
            }
            Some((_, Slot::Waiting { .. })) => "waits for its result, not for approval; use `answer_call` or `deny`",
            Some((_, Slot::Due | Slot::Started)) => "is not waiting for a decision",
            Some(_) => "is settled already; a decision, once made, is final",
            None => "is not among the run's open calls",
        };
        Err(not_pending(id, why))
    }

    /// The call with its arguments mended as far as its tool can.
    fn shown(&self, call: &ToolCall) -> ToolCall {
        self.declared
            .get(call.name())
            .map_or_else(|| call.presentable(), |tool| tool.refuse(call, ToolError::cancelled("")).call)
    }

    fn slot(&mut self, id: &str) -> Option<(&ToolCall, &mut Slot)> {
        let Phase::Calls(reply, slots) = &mut self.phase else { return None };
        reply.calls().iter().zip(slots).find(|(call, _)| call.id() == id)
    }

    fn set_slot(&mut self, id: &str, state: Slot) {
        if let Some((_, slot)) = self.slot(id) {
            *slot = state;
        }
    }

    pub(in crate::agent) fn mark_started(&mut self, id: &str) {
        self.set_slot(id, Slot::Started);
    }

    pub(in crate::agent) fn mark_waiting(&mut self, call: ToolCall, need: Need) {
        self.set_slot(call.clone().id(), Slot::Waiting { call, need });
    }

    /// The unsettled calls for an executor, if the run is at its calls.
    pub(in crate::agent) fn planned(&self) -> Option<Vec<Planned>> {
        let Phase::Calls(reply, slots) = &self.phase else { return None };
        let prior = |slot: &Slot| match slot {
            Slot::Due => Some(Prior::None),
            Slot::Waiting { .. } => Some(Prior::Waiting),
            Slot::Approved { call, edited } => Some(Prior::Approved { call: call.clone(), edited: *edited }),
            Slot::Given(result) => Some(Prior::Given(result.clone())),
            Slot::Started | Slot::Done(_) => None,
        };
        Some(
            reply
                .calls()
                .iter()
                .zip(slots)
                .filter_map(|(call, slot)| Some(Planned { call: call.clone(), prior: prior(slot)? }))
                .collect(),
        )
    }

    /// Stops the run, unless it has stopped, and answers each open call with the reason.
    pub(in crate::agent) fn halt(&mut self, stop: Stop) {
        if let Phase::Calls(reply, slots) = &self.phase {
            let unsettled = reply.calls().iter().zip(slots).filter(|(_, slot)| slot.result().is_none());
            let answer = |(call, slot): (&ToolCall, &Slot)| {
                // Whoever answers a call elsewhere may have acted on it already.
                let has_started = matches!(slot, Slot::Started | Slot::Waiting { need: Need::Answer, .. });
                let error = ToolError::cancelled(&stop);
                // Mending the arguments of a cut reply would make up what the model meant.
                let call = if reply.is_sound() { self.shown(call) } else { call.presentable() };
                ToolResult::of(call, Err(if has_started { error.outcome_unknown() } else { error.not_run() }))
            };
            for result in unsettled.map(answer).collect::<Vec<_>>() {
                self.set_slot(result.call().clone().id(), Slot::Done(result));
            }
            self.close_if_settled(false);
        }
        if !matches!(self.phase, Phase::Stopped(_)) {
            self.phase = Phase::Stopped(stop);
            self.deliver_mail();
        }
    }

    /// Once every call has its result, moves the step into the history. `goes_on` is false when it is being halted.
    pub(in crate::agent) fn close_if_settled(&mut self, goes_on: bool) {
        let Phase::Calls(reply, slots) = &self.phase else { return };
        let Some(results) = slots.iter().map(|slot| slot.result().cloned()).collect::<Option<Arc<[_]>>>() else {
            return;
        };
        let reply = reply.clone().with_calls(results.iter().map(|result| result.call().clone()).collect());
        if let Some(step) = self.steps.last_mut() {
            (step.reply, step.results) = (reply.clone(), results.clone());
        }
        self.phase = Phase::Ask;
        self.push(Message::Assistant(reply));
        self.push(Message::Results(results.clone()));
        let ending =
            results.iter().find(|result| !result.is_error() && !result.is_interim() && self.ends_run(result.call()));
        match ending {
            Some(result) if goes_on => {
                (self.answer, self.phase) = (Some(result.full_text().to_owned()), Phase::Stopped(Stop::Tool))
            }
            None if goes_on => self.halt_at_limit(),
            _ => {}
        }
    }
}

fn not_pending(id: &str, why: &str) -> AgentError {
    AgentError::new(AgentErrorKind::NotPending, format!("call {} {why}", quoted(id)))
}
