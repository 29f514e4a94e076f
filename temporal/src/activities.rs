//! The work on a worker. Each activity begins from the store, so Temporal can try any of them again.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use toolwright::model::ModelError;
use toolwright::store::{StoreError, StoreErrorKind};
use toolwright::{Agent, AgentError, AgentErrorKind, Conversation, RunEvent, Scope, Turn};

use crate::decision::Decision;
use crate::heartbeat::Heartbeat;
use crate::job::{Opening, Target};
use crate::recent::Recent;
use crate::report::{Report, shortened};

pub(crate) type BuildScope = Box<dyn Fn(Value) -> BoxFuture<'static, Result<Scope, Trouble>> + Send + Sync>;

pub struct Activities {
    pub(crate) agent: Agent,
    pub(crate) build_scope: BuildScope,
    pub(crate) recent: Recent,
}

#[derive(Serialize, Deserialize)]
pub struct StepInput {
    pub target: Target,
    pub opening: Option<Opening>,
}

#[derive(Serialize, Deserialize)]
pub struct DecideInput {
    pub target: Target,
    pub decision: Decision,
}

/// Why an activity came to nothing, by who tries it again.
pub(crate) enum Trouble {
    /// The store is away, or another worker is still in this step. Temporal tries until that is over.
    Obstacle(String),
    /// The workflow tries a few more times.
    Setback(String),
    Final(String),
}

#[activities]
impl Activities {
    #[activity(name = "toolwright.step")]
    pub async fn step(self: Arc<Self>, context: ActivityContext, input: StepInput) -> Result<Report, ActivityError> {
        let heartbeat = Heartbeat::new(context);
        let work = AssertUnwindSafe(self.take_step(input, &heartbeat)).catch_unwind();
        match heartbeat.beat_during(work).await {
            Ok(Ok(report)) => Ok(report.within_limit()),
            Ok(Err(Trouble::Obstacle(message))) => Err(try_again(message)),
            Ok(Err(Trouble::Setback(message))) => Ok(Report::Setback(message)),
            Ok(Err(Trouble::Final(message))) => Ok(Report::Failed(message)),
            Err(_) => Ok(Report::Failed("the model or the scope function panicked".to_owned())),
        }
    }

    /// Gives the reason if the decision is refused.
    #[activity(name = "toolwright.decide")]
    pub async fn decide(
        self: Arc<Self>,
        context: ActivityContext,
        input: DecideInput,
    ) -> Result<Option<String>, ActivityError> {
        let is_retry = context.info().attempt > 1;
        match Heartbeat::new(context).beat_during(self.store_decision(input, is_retry)).await {
            Ok(()) => Ok(None),
            Err(Trouble::Obstacle(message)) => Err(try_again(message)),
            Err(Trouble::Setback(message) | Trouble::Final(message)) => Ok(Some(message)),
        }
    }

    /// Gives the run's outcome, unless it was never stored or is gone.
    #[activity(name = "toolwright.abandon")]
    pub async fn abandon(
        self: Arc<Self>,
        context: ActivityContext,
        target: Target,
    ) -> Result<Option<Report>, ActivityError> {
        match Heartbeat::new(context).beat_during(self.abandon_run(&target)).await {
            Ok(report) => Ok(Some(report.within_limit())),
            Err(Trouble::Obstacle(message)) => Err(try_again(message)),
            Err(Trouble::Setback(_) | Trouble::Final(_)) => Ok(None),
        }
    }
}

impl Activities {
    async fn take_step(&self, input: StepInput, heartbeat: &Heartbeat) -> Result<Report, Trouble> {
        let StepInput { target, opening } = input;
        let opening = opening.unwrap_or_default();
        let scope = (self.build_scope)(target.key.clone()).await?;
        let mut conversation = match opening.prompt {
            Some(_) => self.load_or_begin(&target.conversation, opening.owner.as_deref()).await?,
            None => self.load_run(&target).await?,
        };
        if opening.owner.is_some() && opening.owner.as_deref() != conversation.run().owner() {
            return Err(Trouble::Final("the conversation does not belong to the job's owner".to_owned()));
        }

        // An earlier try may have stored the prompt.
        let has_begun = target.run.as_deref().is_none_or(|run| run == conversation.run().id());
        let mut turn = match (opening.prompt, target.run) {
            (Some(prompt), Some(run)) if !has_begun => conversation.prompt(prompt).run_id(run),
            _ => {
                conversation.repeat_safe_calls().await?;
                conversation.resume()
            }
        };
        if let Some(profile) = opening.profile {
            turn = turn.profile(profile);
        }
        if opening.refreshes {
            turn = turn.refresh();
        }
        let report = report_on(turn.settings(opening.settings).scope(scope), heartbeat).await?;

        if let Report::Ready { .. } = report {
            self.recent.keep(conversation);
        }
        Ok(report)
    }

    async fn store_decision(&self, input: DecideInput, is_retry: bool) -> Result<(), Trouble> {
        let mut conversation = self.load_run(&input.target).await?;
        match input.decision.apply(conversation.run_mut()) {
            Ok(()) => Ok(conversation.record().await?),
            // The workflow knew the call to be pending and decides one at a time, so an earlier try has stored this.
            Err(error) if is_retry && error.kind() == AgentErrorKind::NotPending => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn abandon_run(&self, target: &Target) -> Result<Report, Trouble> {
        let mut conversation = self.load_run(target).await?;
        conversation.run_mut().abandon();
        conversation.record().await?;
        let run = conversation.run();
        let stop = run.stop().cloned().unwrap_or(toolwright::Stop::Cancelled);
        Ok(Report::stopped(stop, run.answer().map(str::to_owned), run.usage()))
    }

    async fn load_or_begin(&self, id: &str, owner: Option<&str>) -> Result<Conversation, Trouble> {
        if let Some(stored) = self.load(id).await? {
            return Ok(stored);
        }
        let new = self.agent.conversation_with_id(id);
        Ok(match owner {
            Some(owner) => new.with_owner(owner),
            None => new,
        })
    }

    async fn load_run(&self, target: &Target) -> Result<Conversation, Trouble> {
        let Some(conversation) = self.load(&target.conversation).await? else {
            return Err(Trouble::Final(format!("the store has no conversation {:?}", target.conversation)));
        };
        if target.run.as_deref().is_some_and(|run| run != conversation.run().id()) {
            return Err(Trouble::Final("the conversation has gone on with another run, outside Temporal".to_owned()));
        }
        Ok(conversation)
    }

    async fn load(&self, id: &str) -> Result<Option<Conversation>, AgentError> {
        match self.recent.take(id) {
            Some(earlier) => earlier.reload().await,
            None => self.agent.load(id).await,
        }
    }
}

/// The report is made from the turn's events, since secrets are masked in those.
async fn report_on(turn: Turn<'_>, heartbeat: &Heartbeat) -> Result<Report, Trouble> {
    let mut events = turn.one_step().cancel_on(heartbeat.cancel_token()).stream();
    let run = events.origin().run.clone().unwrap_or_default();
    let mut report = Report::Ready { run: run.clone() };
    let mut failure = String::new();
    while let Some(event) = events.next().await {
        match event {
            RunEvent::Call(event) => heartbeat.note(&event),
            RunEvent::Paused { pending, .. } => report = Report::paused(&run, pending),
            RunEvent::Finished { stop, answer, usage, .. } => report = Report::stopped(stop, answer, usage),
            RunEvent::Failed { message, .. } => failure = message,
            _ => {}
        }
    }
    match events.finish().await {
        Ok(_) => Ok(report),
        Err(error) => Err(Trouble::of(&error, &failure)),
    }
}

impl Trouble {
    fn of(error: &AgentError, message: &str) -> Self {
        let message = shortened(message);
        match error.store_error().map(StoreError::kind) {
            // During a deploy, a newer worker can read what this one cannot.
            Some(StoreErrorKind::Unavailable | StoreErrorKind::Conflict | StoreErrorKind::Newer) => {
                Self::Obstacle(message)
            }
            _ if error.kind() == AgentErrorKind::Prepare => Self::Setback(message),
            _ if error.model_error().is_some_and(ModelError::is_retryable) => Self::Setback(message),
            _ => Self::Final(message),
        }
    }
}

/// For errors outside a turn, which nothing has masked.
impl From<AgentError> for Trouble {
    fn from(error: AgentError) -> Self {
        match error.kind() {
            AgentErrorKind::Prepare => Self::of(&error, "a toolbox could not be prepared"),
            _ => Self::of(&error, &error.to_string()),
        }
    }
}

fn try_again(message: String) -> ActivityError {
    ActivityError::Application(Box::new(ApplicationFailure::new(message)))
}
