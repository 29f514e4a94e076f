//! The activities as Temporal sees them. Each begins from the store, so any of them can be tried again.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::decision::Decision;
use crate::heartbeat::Heartbeat;
use crate::job::{Opening, Target};
use crate::report::Report;
use crate::runner::Runner;
use crate::trouble::{Retry, Trouble};

pub struct Activities(pub(crate) Runner);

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

/// Stored, or refused for this reason.
pub type DecisionReply = Result<(), String>;

#[activities]
impl Activities {
    #[activity(name = "toolwright.step")]
    pub async fn step(self: Arc<Self>, context: ActivityContext, input: StepInput) -> Result<Report, ActivityError> {
        let heartbeat = Heartbeat::new(context);
        let step = self.0.take_step(input.target, input.opening.unwrap_or_default(), &heartbeat);
        match heartbeat.beat_during(AssertUnwindSafe(step).catch_unwind()).await {
            Ok(outcome) => report(outcome),
            Err(_) => Ok(Report::Failed("the model or the scope function panicked".to_owned())),
        }
    }

    #[activity(name = "toolwright.decide")]
    pub async fn decide(
        self: Arc<Self>,
        context: ActivityContext,
        input: DecideInput,
    ) -> Result<DecisionReply, ActivityError> {
        let attempt = context.info().attempt;
        match Heartbeat::new(context).beat_during(self.0.decide(&input.target, input.decision, attempt)).await {
            Ok(()) => Ok(Ok(())),
            Err(Trouble { retry: Retry::UntilItIsOver, message }) => Err(try_again(message)),
            Err(Trouble { message, .. }) => Ok(Err(message)),
        }
    }

    #[activity(name = "toolwright.abandon")]
    pub async fn abandon(self: Arc<Self>, context: ActivityContext, input: StepInput) -> Result<Report, ActivityError> {
        let abandoning = self.0.abandon(input.target, input.opening.unwrap_or_default());
        report(Heartbeat::new(context).beat_during(abandoning).await)
    }
}

fn report(outcome: Result<Report, Trouble>) -> Result<Report, ActivityError> {
    match outcome {
        Ok(report) => Ok(report.within_limit()),
        Err(Trouble { retry: Retry::UntilItIsOver, message }) => Err(try_again(message)),
        Err(Trouble { retry: Retry::AFewTimes, message }) => Ok(Report::Setback(message)),
        Err(Trouble { retry: Retry::Never, message }) => Ok(Report::Failed(message)),
    }
}

fn try_again(message: String) -> ActivityError {
    ActivityError::Application(Box::new(ApplicationFailure::new(message)))
}
