//! The loop as a state machine. It does no I/O, and once it is made it reads no clock and draws no randomness.

mod answer;
mod background;
mod begin;
mod calls;
mod decisions;
mod declarations;
mod error;
mod failed_calls;
mod halt;
mod header;
mod leaks;
mod limits;
mod names;
mod nested;
mod outcome;
mod prefix;
mod refusals;
mod repeats;
mod replies;
mod requests;
mod saved;
mod secrets;
mod step;
mod stop;
mod usage;
mod view;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use answer::AnswerFormat;
pub(super) use declarations::Declarations;
pub use error::{AgentError, AgentErrorKind};
pub(crate) use header::Header;
pub(super) use nested::Cancelled;
pub(crate) use prefix::Prefix;
use serde::{Deserialize, Serialize};
pub(crate) use step::OpenStep;
pub use step::Step;
pub use stop::Stop;
use view::Sent;
pub(crate) use view::View;

pub(crate) use crate::call::CallState;
use crate::call::{Scope, ToolCall, ToolResult, Totals, fresh_id};
use crate::model::{Message, Prompt, Settings, Usage};

/// A run of the loop: its outcome once it has stopped, and until then the state machine itself.
///
/// It holds the whole history, [serialises](Self::to_json) without secrets, and resumes in another process. The same
/// inputs always give the same run. An [`Agent`](super::Agent) drives it for you, with a driver that uses only what is
/// public. To drive it yourself, follow [`next`](Self::next):
///
/// ```
/// use toolwright::model::{Reply, Settings};
/// use toolwright::{Executor, Next, Registry, Run};
///
/// # async fn my_client(_: toolwright::model::Request<'_>) -> Reply { Reply::new("Hello.") }
/// # async fn example(executor: Executor) -> Result<(), toolwright::AgentError> {
/// executor.prepare().await?;
/// let mut run = Run::new("Say hello.", Settings::new())?;
/// loop {
///     match run.next() {
///         Next::Ask => {
///             let reply = my_client(run.request(executor.registry())?).await;
///             run.receive(reply)?;
///         }
///         Next::Call(calls) => {
///             for result in executor.run(calls).scope(run.scope()).await {
///                 run.settle(result)?;
///             }
///         }
///         _ => break,
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Run {
    pub(super) conversation: String,
    /// Only whole steps: a reply enters together with its results.
    pub(super) history: Arc<Vec<Message>>,
    pub(super) declarations: Declarations,
    pub(super) prefix: Prefix,
    pub(super) view: View,
    /// Background results that have not entered the history yet.
    pub(super) inbox: Vec<ToolResult>,
    pub(super) header: Header,
    pub(super) tally: Tally,
    /// The names that may be called in the current step, when that is not all.
    pub(super) callable: Option<Vec<String>>,
    pub(super) phase: Phase,
    // The rest is not saved.
    steps: Vec<Step>,
    /// The tokens of its own requests, without those of sub-agents.
    usage: Usage,
    /// The calls of its ended steps, and all that was used inside them.
    totals: Totals,
    sent: Sent,
    /// Hashes of the conversation's call ids.
    call_ids: BTreeSet<u64>,
}

/// What a run gathers as it goes, besides its steps.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) wrong_answers: u32,
    pub(crate) answer: Option<String>,
    pub(crate) duration: Duration,
    /// What its requests for summaries used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) summary_usage: Option<Usage>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    Ask,
    Calls(OpenStep),
    Stopped(Stop),
}

/// What a [`Run`] needs next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// A reply: send [`Run::request`], and pass the reply to [`Run::receive`].
    Ask,
    /// Results: give these calls to an executor as they are, and pass each result to [`Run::settle`].
    ///
    /// A call that was approved or [answered](ToolCall::is_answered) carries that decision with it, unless it is
    /// serialised on the way.
    Call(Vec<ToolCall>),
    /// Decisions on the [pending](Run::pending) calls, or the results of calls that have [started](Run::start_call).
    Wait,
    /// Nothing: it has [stopped](Run::stop).
    Done,
}

impl Run {
    /// A run to drive yourself, with random ids unless you [set them](Self::set_ids).
    ///
    /// A cost budget without prices is an error.
    pub fn new(prompt: impl Into<Prompt>, settings: Settings) -> Result<Self, AgentError> {
        let mut run = Self::blank(fresh_id("cv_"));
        run.begin(prompt, settings)?;
        run.header.id = fresh_id("run_");
        Ok(run)
    }

    /// A conversation that was held elsewhere, with random ids unless you [set them](Self::set_ids).
    ///
    /// If the history ends in a prompt or in results, the run goes on with a reply to them. Otherwise it has stopped.
    /// It is an error if a call is parted from its result, has no JSON object as its arguments, or shares its id.
    pub fn from_history(history: impl IntoIterator<Item = Message>) -> Result<Self, AgentError> {
        let mut run = Self::blank(fresh_id("cv_"));
        run.history = Arc::new(history.into_iter().collect());
        run.header.id = fresh_id("run_");
        run.header.first = run.history.iter().rposition(|message| matches!(message, Message::User(_))).unwrap_or(0);
        match run.history.last() {
            None => {}
            Some(Message::User(_) | Message::Results(_)) => run.phase = Phase::Ask,
            Some(Message::Assistant(reply)) if reply.is_sound() => {
                run.tally.answer = Some(reply.text().to_owned());
                run.phase = Phase::Stopped(Stop::Answer);
            }
            Some(Message::Assistant(reply)) => run.phase = Phase::Stopped(Stop::Unfinished(reply.finish().clone())),
        }
        run.revive()
            .map_err(|fault| AgentError::new(AgentErrorKind::State, format!("the history is not valid: {fault}")))
    }

    /// A conversation in which nothing has been said.
    pub(super) fn blank(conversation: String) -> Self {
        Self {
            conversation,
            history: Arc::default(),
            declarations: Declarations::default(),
            prefix: Prefix::default(),
            view: View::default(),
            inbox: Vec::new(),
            header: Header::default(),
            tally: Tally::default(),
            callable: None,
            phase: Phase::Stopped(Stop::Cancelled),
            steps: Vec::new(),
            usage: Usage::default(),
            totals: Totals::default(),
            sent: Sent::default(),
            call_ids: BTreeSet::new(),
        }
    }

    /// Adds to its [`duration`](Self::duration), since a run reads no clock itself.
    pub fn add_duration(&mut self, spent: Duration) {
        self.tally.duration = self.tally.duration.saturating_add(spent);
    }

    /// A scope for the calls of the open step.
    ///
    /// It has this run's ids, and what is left of its budgets and caps for the calls that tools make.
    pub fn scope(&self) -> Scope {
        self.ids().with_state(self.allowance())
    }

    pub(super) fn ids(&self) -> Scope {
        Scope::new().with_ids(self.conversation_id(), self.id())
    }

    /// What the run needs next.
    #[expect(clippy::should_implement_trait, reason = "asking twice gives the same answer, unlike an iterator")]
    pub fn next(&mut self) -> Next {
        self.end_step_if_done();
        match &self.phase {
            Phase::Ask => Next::Ask,
            Phase::Stopped(_) => Next::Done,
            Phase::Calls(_) => {
                let calls = self.due_calls();
                if calls.is_empty() { Next::Wait } else { Next::Call(calls) }
            }
        }
    }

    pub(super) fn open_step(&self) -> Option<&OpenStep> {
        match &self.phase {
            Phase::Calls(step) => Some(step),
            _ => None,
        }
    }

    fn push(&mut self, message: Message) {
        if let Message::Results(results) = &message {
            usage::count(results, &mut self.totals);
        }
        Arc::make_mut(&mut self.history).push(message);
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("stop", &self.stop())
            .field("steps", &self.steps.len())
            .field("answer", &self.answer())
            .finish_non_exhaustive()
    }
}
