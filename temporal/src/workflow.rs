//! The workflow: it asks for one step after another, and for decisions to be stored in between.
//!
//! Running workflows replay this code. A change to the order or the names of its activities needs `patched`.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityCloseTimeouts, ActivityOptions, ApplicationFailure, ContinueAsNewOptions,
    WaitConditionOptions, WorkflowCancellationToken, WorkflowContext, WorkflowContextView, WorkflowResult,
    WorkflowTermination,
};

use crate::activities::{Activities, DecideInput, DecisionReply, StepInput};
use crate::decision::Decision;
use crate::job::{Opening, Target};
use crate::report::{Outcome, Pending, Report};

pub(crate) const VERSION: u32 = 1;
/// With the pauses between them, some four minutes.
const MOST_SETBACKS: u32 = 8;
/// Tools and providers have time-outs of their own, and a dead worker is found by its heartbeat.
const LONGEST_ACTIVITY: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A workflow that is cancelled must end, even if its store never comes back.
const LONGEST_CANCELLATION: Duration = Duration::from_secs(60 * 60);

/// The workflow's input, and all that it carries over when it continues as new.
#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub version: u32,
    pub target: Target,
    /// None once a step has stored it.
    pub opening: Option<Opening>,
    pub pending: Vec<Pending>,
    pub heartbeat_timeout: Duration,
}

/// The answer to the query.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    /// The id of its first execution, which tells it from the conversation's other workflows.
    pub workflow: String,
    pub calls: Vec<Pending>,
}

#[workflow]
pub struct AgentWorkflow {
    assignment: Assignment,
    /// The decisions that are not stored yet, each with its ticket.
    undecided: VecDeque<(u64, Decision)>,
    /// By ticket, until the update that waits for it takes it.
    replies: BTreeMap<u64, DecisionReply>,
    next_ticket: u64,
    has_ended: bool,
}

type Context = WorkflowContext<AgentWorkflow>;
type Refusal = Box<dyn std::error::Error + Send + Sync>;

#[workflow_methods]
impl AgentWorkflow {
    #[init]
    fn new(context: &WorkflowContextView, mut assignment: Assignment) -> Self {
        if assignment.opening.as_ref().is_some_and(|opening| opening.prompt.is_some()) {
            assignment.target.run = Some(format!("run_{}", context.first_execution_run_id()));
        }
        Self { assignment, undecided: VecDeque::new(), replies: BTreeMap::new(), next_ticket: 0, has_ended: false }
    }

    #[run(name = "toolwright.run")]
    pub async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<Outcome> {
        let mut ending = take_steps(context).await;
        if let Err(WorkflowTermination::ContinueAsNew(_)) = ending {
            return ending;
        }
        context.state_mut(|workflow| {
            workflow.has_ended = true;
            workflow.assignment.pending.clear();
        });
        if ending.is_err() && context.cancellation_token().is_cancelled() {
            ending = abandon(context).await;
        }
        wait_whatever_happens(context, |_| context.all_handlers_finished()).await;
        ending
    }

    #[query(name = "pending")]
    pub fn pending(&self, context: &WorkflowContextView) -> Waiting {
        Waiting { workflow: context.first_execution_run_id().to_owned(), calls: self.assignment.pending.clone() }
    }

    #[update_validator(decide)]
    fn check_decision(&self, context: &WorkflowContextView, decision: &Decision) -> Result<(), Refusal> {
        if decision.workflow.as_ref().is_some_and(|meant| meant != context.first_execution_run_id()) {
            return Err("the run has ended, and its conversation has gone on with another".into());
        }
        Ok(decision.check(&self.assignment.pending)?)
    }

    #[update(name = "decide")]
    pub async fn decide(context: &mut WorkflowContext<Self>, decision: Decision) -> Result<(), Refusal> {
        let ticket = context.state_mut(|workflow| {
            workflow.next_ticket += 1;
            workflow.undecided.push_back((workflow.next_ticket, decision));
            workflow.next_ticket
        });
        wait_whatever_happens(context, |workflow| workflow.has_ended || workflow.replies.contains_key(&ticket)).await;
        match context.state_mut(|workflow| workflow.replies.remove(&ticket)) {
            Some(reply) => Ok(reply?),
            None => Err("the run has ended".into()),
        }
    }
}

async fn take_steps(context: &Context) -> WorkflowResult<Outcome> {
    let version = context.state(|workflow| workflow.assignment.version);
    if version > VERSION {
        return Err(failure(format!(
            "the job has version {version}, and this worker reads up to {VERSION}; upgrade it"
        )));
    }
    loop {
        let pending = match take_step(context).await? {
            Report::Stopped(outcome) if context.cancellation_token().is_cancelled() => return cancelled(outcome),
            Report::Stopped(outcome) => return Ok(outcome),
            Report::Failed(message) | Report::Setback(message) => return Err(failure(message)),
            Report::Ready => Vec::new(),
            Report::Paused(pending) => pending,
            Report::Found { run } => {
                context.state_mut(|workflow| workflow.assignment.target.run = Some(run));
                continue;
            }
        };
        context.state_mut(|workflow| {
            workflow.assignment.opening = None;
            workflow.assignment.pending = pending;
        });
        let can_go_on =
            |workflow: &AgentWorkflow| workflow.assignment.pending.is_empty() || !workflow.undecided.is_empty();
        context.wait_condition(can_go_on).await?;
        store_decisions(context).await?;
        if context.continue_as_new_suggested() {
            continue_as_new_once_idle(context).await?;
        }
    }
}

/// Gives a setback only once there have been too many in a row.
async fn take_step(context: &Context) -> WorkflowResult<Report> {
    let mut setbacks = 0;
    loop {
        if context.cancellation_token().is_cancelled() {
            return Err(WorkflowTermination::cancelled());
        }
        match context.execute_activity(Activities::step, step_input(context), options(context)).await? {
            Report::Setback(_) if setbacks < MOST_SETBACKS => {
                context.timer(Duration::from_secs(1 << setbacks)).await;
                setbacks += 1;
            }
            report => return Ok(report),
        }
    }
}

async fn store_decisions(context: &Context) -> WorkflowResult<()> {
    while let Some((ticket, decision)) = context.state_mut(|workflow| workflow.undecided.pop_front()) {
        // Checked again, since another decision on its call may have been ahead of it.
        let mut reply = context.state(|workflow| decision.check(&workflow.assignment.pending));
        let call = decision.call.clone();
        if reply.is_ok() {
            let target = context.state(|workflow| workflow.assignment.target.clone());
            let input = DecideInput { target, decision };
            reply = context.execute_activity(Activities::decide, input, options(context)).await?;
        }
        context.state_mut(|workflow| {
            if reply.is_ok() {
                workflow.assignment.pending.retain(|pending| pending.id != call);
            }
            workflow.replies.insert(ticket, reply);
        });
    }
    Ok(())
}

/// An update that is still open would be lost. If more decisions come meanwhile, it is left for the next step.
async fn continue_as_new_once_idle(context: &Context) -> WorkflowResult<()> {
    context.wait_condition(|workflow| context.all_handlers_finished() || !workflow.undecided.is_empty()).await?;
    if context.all_handlers_finished() && !context.cancellation_token().is_cancelled() {
        let assignment = context.state(|workflow| workflow.assignment.clone());
        context.continue_as_new(assignment, ContinueAsNewOptions::default())?;
    }
    Ok(())
}

/// Closes the stored run, so that nobody can approve its calls any more.
async fn abandon(context: &Context) -> WorkflowResult<Outcome> {
    let mut options = options(context);
    options.cancellation_token = Some(WorkflowCancellationToken::new());
    options.close_timeouts = ActivityCloseTimeouts::ScheduleToClose(LONGEST_CANCELLATION);
    match context.execute_activity(Activities::abandon, step_input(context), options).await? {
        Report::Stopped(outcome) => cancelled(outcome),
        _ => Err(WorkflowTermination::cancelled()),
    }
}

/// A run that had come to an end of its own before it heard of the cancellation keeps that end.
fn cancelled(outcome: Outcome) -> WorkflowResult<Outcome> {
    match outcome.stop {
        toolwright::Stop::Cancelled => Err(WorkflowTermination::cancelled_with_details(outcome)),
        _ => Ok(outcome),
    }
}

async fn wait_whatever_happens(context: &Context, condition: impl FnMut(&AgentWorkflow) -> bool) {
    let options = WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
    _ = context.wait_condition_with_options(condition, options).await;
}

fn step_input(context: &Context) -> StepInput {
    let Assignment { target, opening, .. } = context.state(|workflow| workflow.assignment.clone());
    StepInput { target, opening }
}

/// Retries have no limit. They are safe because the store, not Temporal, knows which calls have started.
fn options(context: &Context) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(LONGEST_ACTIVITY)
        .heartbeat_timeout(context.state(|workflow| workflow.assignment.heartbeat_timeout))
        .retry_policy(RetryPolicy::builder().maximum_interval(Duration::from_secs(10)).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .build()
}

fn failure(message: String) -> WorkflowTermination {
    ApplicationFailure::non_retryable(message).into()
}
