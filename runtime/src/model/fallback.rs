//! Asking another model when one fails.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{AnyModel, Capabilities, Delta, Model, ModelError, ModelErrorKind, Reply, Request};

const OUTAGES: [ModelErrorKind; 3] =
    [ModelErrorKind::RateLimited, ModelErrorKind::Timeout, ModelErrorKind::Unavailable];

/// A model with others behind it. Every request goes to the first, and after an error to the next that is for its kind.
///
/// A request that has streamed anything, or whose hosted tools may have run, goes no further. If all fail, the error is
/// the last one's, unless one had an overflow.
///
/// ```
/// use toolwright::model::{Echo, Fallback, ModelErrorKind};
///
/// # let (usual, spare, roomy) = (Echo, Echo, Echo);
/// let model = Fallback::new(usual).or(spare).or_on([ModelErrorKind::ContextOverflow], roomy);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Fallback {
    first: AnyModel,
    spares: Vec<Spare>,
}

#[derive(Clone, Debug)]
struct Spare {
    model: AnyModel,
    kinds: Vec<ModelErrorKind>,
}

impl Spare {
    fn is_for(&self, error: &ModelError, request: &Request<'_>) -> bool {
        self.kinds.contains(&error.kind()) && self.model.capabilities().check(self.model.name(), request).is_ok()
    }
}

impl Fallback {
    /// Starts with the model that is asked first.
    pub fn new(first: impl Model) -> Self {
        Self { first: AnyModel::new(first), spares: Vec::new() }
    }

    /// Adds a model for when the one before is rate limited, times out or is unavailable.
    pub fn or(self, model: impl Model) -> Self {
        self.or_on(OUTAGES, model)
    }

    /// Adds a model for errors of these kinds.
    pub fn or_on(mut self, kinds: impl IntoIterator<Item = ModelErrorKind>, model: impl Model) -> Self {
        self.spares.push(Spare { model: AnyModel::new(model), kinds: kinds.into_iter().collect() });
        self
    }
}

impl Model for Fallback {
    fn name(&self) -> &str {
        self.first.name()
    }

    fn capabilities(&self) -> Capabilities {
        let mut together = self.first.capabilities();
        for spare in &self.spares {
            together = together.with_spare(spare.model.capabilities());
        }
        together
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let has_streamed = AtomicBool::new(false);
        let forward = |delta: Delta| {
            has_streamed.store(true, Ordering::Relaxed);
            request.emit(delta);
        };
        let watched = if request.is_streaming() { request.streaming(&forward) } else { request };

        let mut spares = self.spares.iter();
        let mut model = &self.first;
        let mut overflow = None;
        loop {
            let error = match ask(model, watched).await {
                Err(error) if !has_streamed.load(Ordering::Relaxed) && !error.0.may_have_run_tools => error,
                outcome => return outcome,
            };
            let Some(spare) = spares.find(|spare| spare.is_for(&error, &request)) else {
                // A run can recover from an overflow by sending less.
                return Err(overflow.unwrap_or(error));
            };
            tracing::warn!(kind = ?error.kind(), model = spare.model.name(), "falling back to another model");
            if error.kind() == ModelErrorKind::ContextOverflow {
                overflow = Some(error);
            }
            model = &spare.model;
        }
    }
}

async fn ask(model: &AnyModel, request: Request<'_>) -> Result<Reply, ModelError> {
    model.capabilities().check(model.name(), &request)?;
    Ok(model.respond(request).await?.or_named(model.name()))
}
