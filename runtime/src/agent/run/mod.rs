//! The loop as a state machine. It does no I/O and reads no clock.

mod answer;
mod calls;
mod declared;
mod outcome;
mod recovery;
mod replies;
mod saved;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub(super) use answer::AnswerFormat;
pub use calls::PendingCall;
use calls::Slot;
use declared::Declared;
pub(crate) use declared::DeclaredTool;
pub use outcome::{Step, Stop};
pub(crate) use recovery::{Recovered, Recovery};

use super::{AgentError, AgentErrorKind};
use crate::call::{ToolCall, ToolResult, fresh_id};
use crate::model::{Capabilities, Message, Prompt, Reply, Request, Settings, ToolChoice, Usage};
use crate::registry::Registry;
use crate::tool::Tool;

/// A run of the loop: its outcome once it has stopped, and until then the state machine itself.
///
/// It holds the whole history, [serialises](Self::to_json) without secrets, and resumes in another process. An
/// [`Agent`](super::Agent) drives it for you. To drive it with a model client of your own, follow
/// [`next`](Self::next):
///
/// ```
/// use toolwright::model::{Reply, Settings};
/// use toolwright::{Executor, Next, Registry, Run};
///
/// # async fn my_client(_: toolwright::model::Request<'_>) -> Reply { Reply::new("Hello.") }
/// # async fn example(executor: Executor) -> Result<(), toolwright::AgentError> {
/// executor.registry().prepare().await?;
/// let mut run = Run::new("Say hello.", Settings::new())?;
/// loop {
///     match run.next() {
///         Next::Ask => {
///             let reply = my_client(run.request(executor.registry())?).await;
///             run.receive(reply)?;
///         }
///         Next::Call(calls) => {
///             for result in executor.run(calls).await {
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
    conversation: String,
    id: String,
    pub(super) profile: Option<String>,
    /// Only whole steps: a reply enters together with its results.
    history: Arc<Vec<Message>>,
    /// Where in the history this run began.
    first: usize,
    pub(super) settings: Settings,
    declared: Declared,
    /// The names that may be called in the current step, when that is not all.
    callable: Option<Vec<String>>,
    /// Whether the model speaks first in this run.
    is_opening: bool,
    phase: Phase,
    /// Background results that have not entered the history yet.
    mail: Vec<ToolResult>,
    pub(super) format: Option<AnswerFormat>,
    wrong_answers: u32,
    answer: Option<String>,
    pub(super) duration: Duration,
    // The rest can be worked out from the above.
    steps: Vec<Step>,
    usage: Usage,
    /// Hashes of the call ids in the history.
    ids: HashSet<u64>,
    /// How much of the history, and how many tools, a log has been told of.
    recorded: (usize, usize),
}

type Narrow<'n> = &'n dyn Fn(&Tool, &[Step]) -> bool;

#[derive(Clone)]
enum Phase {
    Ask,
    /// The newest reply, with the state of each of its calls.
    Calls(Reply, Vec<Slot>),
    Stopped(Stop),
}

/// What a [`Run`] needs next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// A reply: send [`Run::request`], and pass the reply to [`Run::receive`].
    Ask,
    /// Results: run these calls in order, and pass each result to [`Run::settle`].
    Call(Vec<ToolCall>),
    /// Decisions on the [pending](Run::pending) calls.
    Wait,
    /// Nothing: it has [stopped](Run::stop).
    Done,
}

impl Run {
    /// A run to drive yourself. A cost budget without prices is an error.
    pub fn new(prompt: impl Into<Prompt>, settings: Settings) -> Result<Self, AgentError> {
        let mut run = Self::blank();
        run.begin(prompt.into(), settings)?;
        Ok(run)
    }

    /// A conversation in which nothing has been said.
    pub(super) fn blank() -> Self {
        Self {
            conversation: fresh_id("cv_"),
            id: String::new(),
            profile: None,
            history: Arc::default(),
            first: 0,
            settings: Settings::new(),
            declared: Declared::default(),
            callable: None,
            is_opening: false,
            phase: Phase::Stopped(Stop::Cancelled),
            mail: Vec::new(),
            format: None,
            wrong_answers: 0,
            answer: None,
            duration: Duration::ZERO,
            steps: Vec::new(),
            usage: Usage::default(),
            ids: HashSet::new(),
            recorded: (0, 0),
        }
    }

    /// Starts the next run of the same conversation. Calls that were still pending are abandoned.
    pub fn begin(&mut self, prompt: impl Into<Prompt>, settings: Settings) -> Result<(), AgentError> {
        check_budget(&settings)?;
        self.halt(Stop::Cancelled);
        (self.id, self.first, self.settings, self.phase) = (fresh_id("run_"), self.history.len(), settings, Phase::Ask);
        (self.format, self.wrong_answers, self.answer, self.is_opening) = (None, 0, None, false);
        (self.duration, self.steps, self.usage) = (Duration::ZERO, Vec::new(), Usage::default());
        self.push(Message::User(prompt.into()));
        if self.max_steps() == 0 {
            self.halt(Stop::MaxSteps);
        }
        Ok(())
    }

    /// What the run needs next.
    #[expect(clippy::should_implement_trait, reason = "asking twice gives the same answer, unlike an iterator")]
    pub fn next(&mut self) -> Next {
        self.close_if_settled(true);
        match &self.phase {
            Phase::Ask => Next::Ask,
            Phase::Stopped(_) => Next::Done,
            Phase::Calls(reply, slots) => {
                let before_pending =
                    reply.calls().iter().zip(slots).take_while(|(_, slot)| !matches!(slot, Slot::Waiting { .. }));
                let due: Vec<_> = before_pending.filter_map(|(call, slot)| slot.due(call)).cloned().collect();
                if due.is_empty() { Next::Wait } else { Next::Call(due) }
            }
        }
    }

    /// The request for the next step. Tools that were declared before stay declared, and new ones are appended.
    pub fn request(&mut self, tools: &Registry) -> Result<Request<'_>, AgentError> {
        self.plan_step(tools, None)?;
        Ok(self.planned_request())
    }

    /// Takes in background results, as [`Jobs::take_updates`](crate::Jobs::take_updates) gives them.
    ///
    /// They enter the history before the next request, or at once if the run has stopped.
    pub fn post(&mut self, results: impl IntoIterator<Item = ToolResult>) {
        self.mail.extend(results);
        if matches!(self.phase, Phase::Stopped(_)) {
            self.deliver_mail();
        }
    }

    /// Stops the run for good. Each open call is answered truthfully, so the history stays valid.
    pub fn abandon(&mut self) {
        self.halt(Stop::Cancelled);
    }

    /// Fixes what the next request declares and allows.
    pub(super) fn plan_step(&mut self, tools: &Registry, narrow: Option<Narrow<'_>>) -> Result<(), AgentError> {
        if !matches!(self.phase, Phase::Ask) {
            return Err(AgentError::new(AgentErrorKind::NotPending, "the run is not waiting for a reply"));
        }
        self.deliver_mail();
        let catalog = tools.catalog();
        self.declared.extend(&catalog, self.history.len());
        let is_last = self.steps.len() + 1 >= self.max_steps() && self.settings.answer_on_last_step == Some(true);
        let is_off = is_last || self.settings.tool_choice == Some(ToolChoice::None);
        let allows = |tool: &&Tool| {
            !(is_off || self.is_opening && tool.attributes().ignore_on_enter)
                && narrow.is_none_or(|narrow| narrow(tool, &self.steps))
        };
        let could_differ = is_off || self.is_opening || narrow.is_some() || !self.declared.is_exactly(&catalog);
        let names =
            || catalog.offer.tools().iter().filter(allows).map(|tool| tool.name().to_owned()).collect::<Vec<_>>();
        self.callable = could_differ.then(names).filter(|names| names.len() < self.declared.offer().tools().len());
        let lack = match self.settings.tool_choice.as_ref().filter(|_| self.steps.is_empty() && !is_last) {
            Some(ToolChoice::Tool(name)) if catalog.get(name).is_none() || !self.is_callable(name) => {
                format!("the tool {name:?}")
            }
            Some(ToolChoice::Required) if self.callable.as_ref().map_or(catalog.offer.tools().len(), Vec::len) == 0 => {
                "a tool".to_owned()
            }
            _ => return Ok(()),
        };
        Err(AgentError::new(
            AgentErrorKind::Settings,
            format!("`tool_choice` requires {lack}, which this run cannot call"),
        ))
    }

    pub(super) fn planned_request(&self) -> Request<'_> {
        let is_off = self.callable.as_ref().is_some_and(Vec::is_empty);
        let forced = self.settings.tool_choice.as_ref().filter(|_| self.steps.is_empty());
        Request {
            history: &self.history,
            settings: &self.settings,
            offer: self.declared.offer(),
            additions: self.declared.additions(),
            tool_choice: if is_off { &ToolChoice::None } else { forced.unwrap_or(&ToolChoice::Auto) },
            callable: self.callable.as_deref(),
            answer: self.format.as_ref().and_then(AnswerFormat::native),
            capabilities: Capabilities::default(),
            listener: None,
        }
    }

    pub(super) fn mark_opening(&mut self) {
        self.is_opening = true;
    }

    pub(super) fn mail(&self) -> &[ToolResult] {
        &self.mail
    }

    /// Keeps results for the next run, even though this one has stopped.
    pub(super) fn hold_mail(&mut self, results: Vec<ToolResult>) {
        self.mail.extend(results);
    }

    fn deliver_mail(&mut self) {
        if self.mail.is_empty() {
            return;
        }
        let mut results = std::mem::take(&mut self.mail);
        results.iter_mut().for_each(|result| result.call = self.with_unique_id(&result.call));
        let calls = results.iter().map(|result| result.call().clone()).collect();
        self.push(Message::Assistant(Reply::default().with_calls(calls).background()));
        self.push(Message::Results(results.into()));
    }

    fn is_callable(&self, name: &str) -> bool {
        self.callable.as_ref().is_none_or(|names| names.iter().any(|other| other == name))
    }

    fn max_steps(&self) -> usize {
        self.settings.max_steps.unwrap_or(25)
    }

    fn push(&mut self, message: Message) {
        Arc::make_mut(&mut self.history).push(message);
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

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("stop", &self.stop())
            .field("steps", &self.steps.len())
            .field("answer", &self.answer)
            .finish_non_exhaustive()
    }
}
