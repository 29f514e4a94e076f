//! An agent's settings.

use std::sync::Arc;

use super::{Agent, AgentError, AgentErrorKind, Recorder, Step};
use crate::executor::{Executor, Templates};
use crate::model::{AnyModel, Settings};
use crate::registry::Registry;
use crate::tool::Tool;

type Condition = Arc<dyn Fn(&[Step]) -> bool + Send + Sync>;
type Narrowing = Arc<dyn Fn(&Tool, &[Step]) -> bool + Send + Sync>;

#[derive(Clone)]
pub(super) struct Config {
    pub(super) model: AnyModel,
    pub(super) executor: Executor,
    /// Each has the default executor's settings.
    pub(super) profiles: Vec<(String, Executor)>,
    pub(super) settings: Settings,
    pub(super) stop_when: Vec<Condition>,
    pub(super) callable_if: Vec<Narrowing>,
    pub(super) pauses: bool,
    pub(super) recorder: Option<Arc<dyn Recorder>>,
}

/// Builds an [`Agent`].
#[must_use]
pub struct AgentBuilder {
    config: Config,
    profiles: Vec<(String, Registry)>,
    templates: Templates,
}

impl AgentBuilder {
    pub(super) fn new(model: AnyModel) -> Self {
        let config = Config {
            model,
            executor: Executor::new(Registry::default()),
            profiles: Vec::new(),
            settings: Settings::new(),
            stop_when: Vec::new(),
            callable_if: Vec::new(),
            pauses: false,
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

    /// Stops a run when `condition` holds for the steps so far. It is asked before the newest step's calls run.
    pub fn stop_when(mut self, condition: impl Fn(&[Step]) -> bool + Send + Sync + 'static) -> Self {
        self.config.stop_when.push(Arc::new(condition));
        self
    }

    /// Lets a tool be called in the next step only if `allow` holds for it and the steps so far.
    ///
    /// The others stay declared, so that the provider's cache and signatures hold, and are refused if called.
    pub fn callable_if(mut self, allow: impl Fn(&Tool, &[Step]) -> bool + Send + Sync + 'static) -> Self {
        self.config.callable_if.push(Arc::new(allow));
        self
    }

    /// Pauses a run at a call that needs approval when the executor has no handler, rather than denying the call.
    pub fn pause_for_approval(mut self) -> Self {
        self.config.pauses = true;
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

    pub(crate) fn recorder(mut self, recorder: Option<Arc<dyn Recorder>>) -> Self {
        self.config.recorder = recorder;
        self
    }

    pub(crate) fn model(mut self, model: AnyModel) -> Self {
        self.config.model = model;
        self
    }

    /// Sets the executor, and makes its tools those of `profile` too.
    pub(crate) fn only_tools(mut self, executor: Executor, profile: Option<&str>) -> Self {
        self.profiles = profile.map(|name| (name.to_owned(), executor.user_registry().clone())).into_iter().collect();
        self.tools(executor)
    }
}

impl Agent {
    /// A builder with the same settings and no profiles.
    pub(crate) fn to_builder(&self) -> AgentBuilder {
        let config = Config { profiles: Vec::new(), ..(*self.0).clone() };
        AgentBuilder { config, profiles: Vec::new(), templates: Templates::new() }
    }

    pub(crate) fn recorder<T: Recorder>(&self) -> Option<&T> {
        (self.0.recorder.as_deref()? as &dyn std::any::Any).downcast_ref()
    }

    /// The executor that holds a profile's tools.
    pub(crate) fn profile(&self, name: Option<&str>) -> Result<&Executor, AgentError> {
        let Some(name) = name else { return Ok(&self.0.executor) };
        let found = self.0.profiles.iter().find(|(other, _)| other == name);
        found.map(|(_, executor)| executor).ok_or_else(|| {
            let names: Vec<_> = self.0.profiles.iter().map(|(name, _)| name.as_str()).collect();
            AgentError::new(
                AgentErrorKind::Settings,
                format!("there is no profile {name:?}; the profiles are {names:?}"),
            )
        })
    }
}
