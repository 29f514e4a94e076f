//! The [`Tool`] type: what it is made of, and what can be read from it.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::glue::{Input, Pending};
use super::plan::Plan;
use super::settings::{Approval, Settings};
use super::{Context, ToolError, ToolOutput, Toolset};
use crate::arguments::ArgumentRules;
use crate::schema::{Family, RawSchema, Schema};
use crate::sync::BoxFuture;

/// Something that a model can call: a name, a description, a schema and, usually, an implementation.
///
/// [`#[tool]`](crate::tool) makes one from a function, and [`Tool::from_fn`] from a closure. Clones are cheap. Two
/// tools are equal when they have the same name, settings and implementation.
#[derive(Clone)]
pub struct Tool(pub(super) Arc<Placed>);

/// A definition in its place: under a name, inside toolsets.
#[derive(Clone)]
pub(super) struct Placed {
    pub(super) name: String,
    pub(super) definition: Arc<Definition>,
    /// Innermost first.
    pub(super) owners: Vec<Toolset>,
    /// The tool's own rules, filled in by its owners'.
    pub(super) rules: ArgumentRules,
}

pub(super) struct Definition {
    pub(super) settings: Settings,
    pub(super) body: Body,
    /// Answers in the body's place, once the body has read the arguments.
    pub(super) stand_in: Option<Arc<StandIn>>,
    pub(super) plan: OnceLock<Result<Plan, String>>,
}

pub(super) type StandIn = dyn Fn(Context) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send + Sync;
pub(super) type Closure = dyn for<'a> Fn(Input<'a>) -> Pending<'a> + Send + Sync;

#[derive(Clone)]
pub(super) enum Body {
    /// From a macro. The place of the expansion is its identity, since function addresses are not.
    Function {
        run: for<'a> fn(Input<'a>) -> Pending<'a>,
        module: &'static str,
        location: &'static Location<'static>,
    },
    Closure(Arc<Closure>),
    Declared,
    Hosted(Family, RawSchema),
}

impl Clone for Definition {
    /// The copy is about to change, so it gets a plan of its own.
    fn clone(&self) -> Self {
        Self {
            settings: self.settings.clone(),
            body: self.body.clone(),
            stand_in: self.stand_in.clone(),
            plan: OnceLock::new(),
        }
    }
}

impl Tool {
    pub(super) fn assemble(name: String, body: Body, settings: Settings) -> Self {
        let definition = Arc::new(Definition { settings, body, stand_in: None, plan: OnceLock::new() });
        Self(Arc::new(Placed { name, definition, owners: Vec::new(), rules: ArgumentRules::new() }))
    }

    /// The name that a model calls it by.
    #[inline]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A name for people.
    pub fn title(&self) -> Option<&str> {
        self.settings().title.as_deref()
    }

    /// What the model is told about the tool.
    pub fn description(&self) -> Option<&str> {
        self.settings().description.as_deref()
    }

    /// The version. A paused run does not resume with another one.
    pub fn version(&self) -> Option<&str> {
        self.settings().version.as_deref()
    }

    /// The canonical schema of the arguments, before any lowering. A raw schema is given as it was written.
    pub fn schema(&self) -> &Schema {
        &self.plan_or_empty().schema
    }

    /// The schema of the output: as declared, or derived from a return type that is sent as JSON.
    pub fn output_schema(&self) -> Option<&Schema> {
        self.plan_or_empty().output_schema()
    }

    /// Whether the tool changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.settings().read_only
    }

    /// Whether the tool may overlap with its neighbours in a batch, as a `read_only` or `concurrent` one may.
    #[inline]
    pub fn is_concurrent(&self) -> bool {
        self.settings().read_only || self.settings().concurrent
    }

    /// Whether running it twice is the same as running it once.
    pub fn is_idempotent(&self) -> bool {
        self.settings().idempotent
    }

    /// Whether it may destroy data.
    pub fn is_destructive(&self) -> bool {
        self.settings().destructive
    }

    /// Whether the model may cancel it while it runs in the background.
    pub fn is_cancellable(&self) -> bool {
        self.settings().cancellable
    }

    /// Whether a provider runs it, rather than this process.
    pub fn is_hosted(&self) -> bool {
        self.hosted_by().is_some()
    }

    /// Whether some or all of its calls need approval.
    #[inline]
    pub fn may_need_approval(&self) -> bool {
        self.settings().approval != Approval::Never
    }

    /// What it touches, such as `http` or `fs`.
    pub fn effects(&self) -> &[String] {
        &self.settings().effects
    }

    /// Labels for policies and views.
    pub fn tags(&self) -> &[String] {
        &self.settings().tags
    }

    /// Its own time-out.
    pub fn timeout(&self) -> Option<Duration> {
        self.settings().timeout
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.0.definition.settings
    }

    #[inline]
    pub(crate) fn rules(&self) -> &ArgumentRules {
        &self.0.rules
    }

    #[inline]
    pub(crate) fn owners(&self) -> &[Toolset] {
        &self.0.owners
    }

    /// The owners' values of type `T`, innermost first.
    pub(crate) fn owner_states<T: Send + Sync + 'static>(&self) -> impl Iterator<Item = Arc<T>> {
        self.owners().iter().filter_map(|owner| owner.state().get())
    }

    pub(crate) fn hosted_by(&self) -> Option<(Family, &RawSchema)> {
        if let Body::Hosted(family, declaration) = &self.0.definition.body {
            Some((*family, declaration))
        } else {
            None
        }
    }

    /// The tool as a member of `owner`.
    pub(crate) fn inside(mut self, owner: &Toolset) -> Self {
        let placed = Arc::make_mut(&mut self.0);
        if let Some(prefix) = owner.prefix() {
            placed.name = format!("{prefix}_{}", placed.name);
        }
        placed.rules = placed.rules.or(owner.rules());
        placed.owners.push(owner.clone());
        self
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        let (left, right) = (&self.0.definition, &other.0.definition);
        let same_body = match (&left.body, &right.body) {
            (Body::Function { module, location, .. }, Body::Function { module: other, location: place, .. }) => {
                module == other && location == place
            }
            (Body::Closure(left), Body::Closure(right)) => Arc::ptr_eq(left, right),
            (Body::Declared, Body::Declared) => true,
            (Body::Hosted(..), Body::Hosted(..)) => self.hosted_by() == other.hosted_by(),
            _ => false,
        };
        let stand_in = |definition: &Definition| definition.stand_in.as_ref().map(|it| Arc::as_ptr(it).cast::<()>());
        let instance = |tool: &Self| tool.owners().iter().find(|owner| owner.instance().is_some()).cloned();
        self.name() == other.name()
            && same_body
            && left.settings == right.settings
            && stand_in(left) == stand_in(right)
            && instance(self) == instance(other)
    }
}

impl Eq for Tool {}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}
