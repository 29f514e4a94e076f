//! An agent's settings.

use std::fmt;
use std::sync::Arc;

use super::store::{Recorder, Store};
use super::{Agent, AgentError, AgentErrorKind, Step};
use crate::call::Scope;
use crate::executor::{Executor, Templates, WithoutHandler};
use crate::model::{AnyModel, Model, ModelError, OwnedRequest, Settings};
use crate::registry::Registry;
use crate::sync::BoxFuture;
use crate::tool::Tool;

type Condition = Arc<dyn Fn(&[Step]) -> bool + Send + Sync>;
type Narrowing = Arc<dyn Fn(&Tool, &[Step], &Scope) -> bool + Send + Sync>;
type StepHook = Arc<dyn Fn(OwnedRequest, Scope) -> BoxFuture<'static, Result<OwnedRequest, ModelError>> + Send + Sync>;

#[derive(Clone)]
pub(super) struct AgentConfig {
    pub(super) model: AnyModel,
    pub(super) summary_model: Option<AnyModel>,
    pub(super) executor: Executor,
    /// Each has the default executor's settings.
    pub(super) profiles: Vec<(String, Executor)>,
    pub(super) settings: Settings,
    pub(super) stop_when: Vec<Condition>,
    pub(super) callable_if: Vec<Narrowing>,
    pub(super) before_step: Vec<StepHook>,
    pub(super) without_handler: WithoutHandler,
    /// Never used itself: each conversation gets a fork.
    pub(super) recorder: Option<Recorder>,
}

/// Builds an [`Agent`].
#[must_use]
pub struct AgentBuilder {
    config: AgentConfig,
    profiles: Vec<(String, Registry)>,
    templates: Templates,
}

impl AgentBuilder {
    pub(super) fn new(model: AnyModel) -> Self {
        let config = AgentConfig {
            model,
            summary_model: None,
            executor: Executor::new(Registry::default()),
            profiles: Vec::new(),
            settings: Settings::new(),
            stop_when: Vec::new(),
            callable_if: Vec::new(),
            before_step: Vec::new(),
            without_handler: WithoutHandler::Deny,
            recorder: None,
        };
        Self { config, profiles: Vec::new(), templates: Templates::new() }
    }

    /// Sets the default tools: a [`Registry`], or an [`Executor`] with hooks and limits, which profiles then share.
    pub fn tools(mut self, tools: impl Into<Executor>) -> Self {
        self.config.executor = tools.into();
        self
    }

    /// Adds a named set of tools. A run with this [profile](super::Turn::profile) sees these and no others.
    pub fn profile(mut self, name: impl Into<String>, tools: Registry) -> Self {
        self.profiles.push((name.into(), tools));
        self
    }

    /// Sets the system prompt.
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        self.settings(Settings::new().instructions(instructions))
    }

    /// Sets limits, budgets and sampling, on top of any set before.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.config.settings = settings.or(&self.config.settings);
        self
    }

    /// Sets the model that writes [summaries](crate::model::Compaction::summarize_past), instead of the agent's own.
    pub fn summary_model(mut self, model: impl Model) -> Self {
        self.config.summary_model = Some(AnyModel::new(model));
        self
    }

    /// Stops a run when `condition` holds for the steps so far. It is asked before the newest step's calls run.
    pub fn stop_when(mut self, condition: impl Fn(&[Step]) -> bool + Send + Sync + 'static) -> Self {
        self.config.stop_when.push(Arc::new(condition));
        self
    }

    /// Lets a tool be called in the next step only if `allow` holds for it and the steps so far.
    ///
    /// The others stay declared, so that the provider's cache and signatures hold, and are refused if called.
    /// It is asked again just before a call runs, so it also holds for a tool that was added since, and on resuming.
    pub fn callable_if(self, allow: impl Fn(&Tool, &[Step]) -> bool + Send + Sync + 'static) -> Self {
        self.callable_if_scoped(move |tool, steps, _| allow(tool, steps))
    }

    /// Like [`callable_if`](Self::callable_if), for a predicate that also takes the run's [`Scope`].
    pub fn callable_if_scoped(
        mut self,
        allow: impl Fn(&Tool, &[Step], &Scope) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.config.callable_if.push(Arc::new(allow));
        self
    }

    /// Adds a hook that may give each request other history, instructions or settings. What is stored stays as it is.
    ///
    /// Hooks run in the order in which they were added. An error or a panic fails the turn, as the model's would.
    ///
    /// ```
    /// use toolwright::{Agent, model::Echo};
    ///
    /// struct User { name: String }
    ///
    /// let agent = Agent::builder(Echo).before_step(async |request, scope| match scope.state::<User>() {
    ///     Some(user) => Ok(request.with_instructions(format!("You are talking to {}.", user.name))),
    ///     None => Ok(request),
    /// });
    /// ```
    pub fn before_step<F>(mut self, hook: impl Fn(OwnedRequest, Scope) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<OwnedRequest, ModelError>> + Send + 'static,
    {
        self.config.before_step.push(Arc::new(move |request, scope| Box::pin(hook(request, scope))));
        self
    }

    /// Records every run in `store`, from which any process can [load](Agent::load) its conversation.
    ///
    /// A call is recorded before it starts, and does not run if that fails.
    pub fn store(mut self, store: impl Store) -> Self {
        self.config.recorder = Some(Recorder::new(store));
        self
    }

    /// Pauses a run at a call that needs approval when the executor has no handler, rather than denying the call.
    pub fn pause_for_approval(mut self) -> Self {
        self.config.without_handler = WithoutHandler::Pause;
        self
    }

    /// Sets the texts about background work. They come before the executor's, and after a toolset's.
    pub fn templates(self, templates: Templates) -> Self {
        Self { templates, ..self }
    }

    /// Finishes the agent. Two profiles with one name are an error.
    pub fn build(mut self) -> Result<Agent, AgentError> {
        let config = &mut self.config;
        config.executor.set_templates(self.templates.or(config.executor.templates()));
        for (name, registry) in self.profiles {
            if config.profiles.iter().any(|(other, _)| *other == name) {
                return Err(AgentError::new(AgentErrorKind::Settings, format!("two profiles are named {name:?}")));
            }
            config.profiles.push((name, config.executor.with_registry(registry)));
        }
        Ok(Agent(Arc::new(self.config)))
    }

    pub(crate) fn without_store(mut self) -> Self {
        self.config.recorder = None;
        self
    }

    pub(crate) fn model(mut self, model: AnyModel) -> Self {
        self.config.model = model;
        self
    }

    /// Sets the executor, and makes its tools those of `profile` too.
    pub(crate) fn only_tools(mut self, executor: Executor, profile: Option<&str>) -> Self {
        self.profiles.clear();
        if let Some(name) = profile {
            self.profiles.push((name.to_owned(), executor.user_registry().clone()));
        }
        self.tools(executor)
    }
}

impl Agent {
    /// A builder with the same settings and no profiles.
    pub(crate) fn to_builder(&self) -> AgentBuilder {
        let config = AgentConfig { profiles: Vec::new(), ..(*self.0).clone() };
        AgentBuilder { config, profiles: Vec::new(), templates: Templates::new() }
    }

    /// Its store, if that is an `S`.
    pub(crate) fn store<S: Store>(&self) -> Option<&S> {
        self.0.recorder.as_ref()?.store()
    }

    /// The executor that holds a profile's tools.
    pub(crate) fn profile(&self, name: Option<&str>) -> Result<&Executor, AgentError> {
        let Some(name) = name else { return Ok(&self.0.executor) };
        if let Some((_, executor)) = self.0.profiles.iter().find(|(other, _)| other == name) {
            return Ok(executor);
        }
        let names: Vec<_> = self.0.profiles.iter().map(|(name, _)| name.as_str()).collect();
        Err(AgentError::new(
            AgentErrorKind::Settings,
            format!("there is no profile {name:?}; the profiles are {names:?}"),
        ))
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("model", &self.config.model).finish_non_exhaustive()
    }
}
