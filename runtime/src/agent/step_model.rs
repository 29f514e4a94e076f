//! An agent's model as one turn uses it: behind the `before_step` hooks, a check of its capabilities, and a span.

use tracing::Instrument;

use super::{Agent, trace};
use crate::call::{Scope, Spending};
use crate::executor::Nest;
use crate::model::{Capabilities, Model, ModelError, ModelErrorKind, OwnedRequest, Reply, Request};
use crate::sync::catching;

pub(super) const OVER_BUDGET: &str = "the run that called this agent has no budget left";

pub(super) struct StepModel {
    pub(super) agent: Agent,
    pub(super) scope: Scope,
}

impl Model for StepModel {
    fn name(&self) -> &str {
        self.agent.0.model.name()
    }

    fn capabilities(&self) -> Capabilities {
        self.agent.0.model.capabilities()
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        if self.agent.0.before_step.is_empty() {
            return self.send(request).await;
        }
        let rewritten = self.rewrite(request.to_owned_request()).await?;
        self.send(rewritten.in_place_of(request)).await
    }
}

impl StepModel {
    async fn rewrite(&self, mut request: OwnedRequest) -> Result<OwnedRequest, ModelError> {
        for hook in &self.agent.0.before_step {
            request = match catching(Box::pin(async { hook(request, self.scope.clone()).await })).await {
                Ok(rewritten) => rewritten?,
                Err(panic) => {
                    return Err(ModelError::new(
                        ModelErrorKind::BadRequest,
                        format!("a `before_step` hook panicked: {panic}"),
                    ));
                }
            };
        }
        Ok(request)
    }

    async fn send(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let model = match &self.agent.0.summary_model {
            Some(model) if request.is_summary() => model,
            _ => &self.agent.0.model,
        };
        model.capabilities().check(model.name(), &request)?;
        let nest = Nest::of(&self.scope);
        if let Some(nest) = nest {
            if nest.is_over_budget() {
                return Err(ModelError::new(ModelErrorKind::BadRequest, OVER_BUDGET));
            }
            nest.check_halt().map_err(|halt| ModelError::new(ModelErrorKind::BadRequest, halt.message()))?;
        }
        let span = trace::request_span(model.name(), &request, &self.scope);
        let outcome = model.respond(request).instrument(span.clone()).await;
        trace::record_reply(&span, &outcome);
        if let (Some(nest), Ok(reply)) = (nest, &outcome) {
            nest.spend(Spending::of(reply.usage(), request.settings.prices));
        }
        Ok(outcome?.or_named(model.name()))
    }
}
