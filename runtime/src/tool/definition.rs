//! The [`Tool`] type: what it is made of, and what can be read from it.

use std::any::Any;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::input::Surroundings;
use super::plan::Plan;
use super::threads::{DEFAULT_MAX_THREADS, Threads};
use super::{Approval, Attributes, BodyFuture, Context, DuplicateBy, Input, OnDuplicate};
use crate::arguments::ArgumentRules;
use crate::call::{ErrorText, StateMap, ToolError, ToolOutput};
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
    pub(super) surroundings: Surroundings,
}

pub(super) struct Definition {
    pub(super) attributes: Attributes,
    pub(super) body: Body,
    /// Answers in the body's place, once the body has read the arguments.
    pub(super) stand_in: Option<Arc<StandIn>>,
    pub(super) plan: OnceLock<Result<Plan, String>>,
    pub(super) threads: Threads,
}

pub(super) type StandIn = dyn Fn(Context) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send + Sync;
pub(super) type Closure = dyn for<'a> Fn(Input<'a>) -> BodyFuture<'a> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Body {
    /// From a macro. The place of the expansion is its identity, since function addresses are not.
    Function {
        run: for<'a> fn(Input<'a>) -> BodyFuture<'a>,
        module: &'static str,
        location: &'static Location<'static>,
    },
    Closure(Arc<Closure>),
    Declared,
    Hosted(Family, RawSchema),
}

/// The lock around a toolbox, or the toolbox itself if it needs none, as its tools inherit it.
pub(crate) struct InstanceLock(pub(crate) Arc<dyn Any + Send + Sync>);

/// A toolset's setting, as its tools inherit it.
pub(crate) struct SetErrorText(pub(crate) ErrorText);

/// Inherited from a group whose tools are all deferred.
pub(crate) struct Deferred;

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Function { module, location, .. },
                Self::Function { module: other_module, location: other_location, .. },
            ) => module == other_module && location == other_location,
            (Self::Closure(left), Self::Closure(right)) => Arc::ptr_eq(left, right),
            (Self::Declared, Self::Declared) => true,
            (Self::Hosted(family, declaration), Self::Hosted(other_family, other_declaration)) => {
                family == other_family && declaration == other_declaration
            }
            _ => false,
        }
    }
}

impl Clone for Definition {
    /// The copy is about to change, so it gets a plan of its own.
    fn clone(&self) -> Self {
        Self {
            attributes: self.attributes.clone(),
            body: self.body.clone(),
            stand_in: self.stand_in.clone(),
            plan: OnceLock::new(),
            threads: self.threads.clone(),
        }
    }
}

impl Tool {
    pub(crate) fn assemble(name: String, body: Body, attributes: Attributes) -> Self {
        let threads = Threads::new(DEFAULT_MAX_THREADS);
        let definition = Arc::new(Definition { attributes, body, stand_in: None, plan: OnceLock::new(), threads });
        Self(Arc::new(Placed { name, definition, surroundings: Surroundings::default() }))
    }

    /// The name that a model calls it by.
    #[inline]
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name that MCP clients see and call. It is the [name](Self::name) unless [another](Self::with_mcp_name) is set.
    pub fn mcp_name(&self) -> &str {
        self.attributes().mcp_name.as_deref().unwrap_or(self.name())
    }

    /// A name for people.
    pub fn title(&self) -> Option<&str> {
        self.attributes().title.as_deref()
    }

    /// What the model is told about the tool.
    pub fn description(&self) -> Option<&str> {
        self.attributes().description.as_deref()
    }

    /// The version. A pending call does not resume with another one.
    pub fn version(&self) -> Option<&str> {
        self.attributes().version.as_deref()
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
        self.attributes().read_only
    }

    /// Whether the tool may overlap with its neighbours in a batch, as a `read_only` or `concurrent` one may.
    #[inline]
    pub fn is_concurrent(&self) -> bool {
        self.attributes().read_only || self.attributes().concurrent
    }

    /// Whether running it twice is the same as running it once.
    pub fn is_idempotent(&self) -> bool {
        self.attributes().idempotent
    }

    pub(crate) fn is_safe_to_repeat(&self) -> bool {
        self.is_read_only() || self.is_idempotent()
    }

    /// Whether it may destroy data.
    pub fn is_destructive(&self) -> bool {
        self.attributes().destructive == Some(true)
    }

    /// Whether it is [stated to destroy nothing](Self::non_destructive).
    pub fn is_non_destructive(&self) -> bool {
        self.attributes().destructive == Some(false)
    }

    /// Whether it [reaches an open world](Self::open_world), if that was stated.
    pub fn is_open_world(&self) -> Option<bool> {
        self.attributes().open_world
    }

    /// Whether the model may cancel it while it runs in the background.
    pub fn is_cancellable(&self) -> bool {
        self.attributes().cancellable
    }

    /// Whether an executor runs it on the blocking pool, as it does a sync tool that is not `inline`.
    #[inline]
    pub fn is_blocking(&self) -> bool {
        self.attributes().blocking
    }

    /// Whether its calls are [answered elsewhere](Self::external).
    #[inline]
    pub fn is_external(&self) -> bool {
        self.attributes().external
    }

    /// Whether a model must [find it](Self::deferred) before it can call it.
    pub fn is_deferred(&self) -> bool {
        let is_marked = self.attributes().deferred || self.inherited().all::<Deferred>().next().is_some();
        is_marked && !self.is_hosted() && !self.is_search()
    }

    /// Whether it is an executor's own tool for finding the deferred ones.
    #[inline]
    pub(crate) fn is_search(&self) -> bool {
        self.attributes().is_search
    }

    /// Whether it can be [replayed](Self::replayable), so that the calls that it makes can pause a run.
    pub fn is_replayable(&self) -> bool {
        self.attributes().replayable
    }

    /// Whether its success [ends an agent's run](Self::ends_run).
    pub fn is_run_ending(&self) -> bool {
        self.attributes().ends_run
    }

    /// Whether it is [withheld from an opening turn](Self::ignore_on_enter).
    pub fn is_ignored_on_enter(&self) -> bool {
        self.attributes().ignore_on_enter
    }

    /// What [happens to a call](Self::on_duplicate) while an earlier one is still running.
    #[inline]
    pub fn duplicate_policy(&self) -> OnDuplicate {
        self.attributes().on_duplicate
    }

    /// What [counts as a duplicate](Self::duplicate_by).
    pub fn duplicate_key(&self) -> DuplicateBy {
        self.attributes().duplicate_by
    }

    /// Whether a provider runs it, rather than this process.
    pub fn is_hosted(&self) -> bool {
        self.hosted_by().is_some()
    }

    /// Whether some or all of its calls need approval.
    #[inline]
    pub fn may_need_approval(&self) -> bool {
        self.attributes().approval != Approval::Never
    }

    /// What it touches, such as `http` or `fs`.
    pub fn effects(&self) -> &[String] {
        &self.attributes().effects
    }

    /// Labels for policies and views.
    pub fn tags(&self) -> &[String] {
        &self.attributes().tags
    }

    /// Its own time-out.
    pub fn timeout(&self) -> Option<Duration> {
        self.attributes().timeout
    }

    #[inline]
    pub(crate) fn attributes(&self) -> &Attributes {
        &self.0.definition.attributes
    }

    #[inline]
    pub(crate) fn rules(&self) -> &ArgumentRules {
        &self.0.surroundings.rules
    }

    #[inline]
    pub(crate) fn inherited(&self) -> &StateMap {
        &self.0.surroundings.inherited
    }

    /// Copies the definition first if another tool shares it.
    pub(super) fn definition_mut(&mut self) -> &mut Definition {
        Arc::make_mut(&mut Arc::make_mut(&mut self.0).definition)
    }

    pub(crate) fn threads(&self) -> &Threads {
        &self.0.definition.threads
    }

    pub(crate) fn error_text(&self) -> ErrorText {
        let inherited = self.inherited().all().next().map(|SetErrorText(text)| *text);
        self.attributes().error_text.or(inherited).unwrap_or_default()
    }

    /// Whether a test answers in the place of its body.
    #[inline]
    pub(crate) fn is_canned(&self) -> bool {
        self.0.definition.stand_in.is_some()
    }

    pub(crate) fn hosted_by(&self) -> Option<(Family, &RawSchema)> {
        if let Body::Hosted(family, declaration) = &self.0.definition.body {
            Some((*family, declaration))
        } else {
            None
        }
    }

    /// The tool with the rules and the values of one more toolset around it.
    pub(crate) fn inheriting(mut self, rules: ArgumentRules, values: &StateMap) -> Self {
        let surroundings = &mut Arc::make_mut(&mut self.0).surroundings;
        surroundings.rules = surroundings.rules.or(rules);
        surroundings.inherited = surroundings.inherited.or(values);
        self
    }

    fn stand_in_address(&self) -> Option<usize> {
        let stand_in = self.0.definition.stand_in.as_ref()?;
        Some(Arc::as_ptr(stand_in).addr())
    }

    fn instance_address(&self) -> Option<usize> {
        let InstanceLock(lock) = self.inherited().all().next()?;
        Some(Arc::as_ptr(lock).addr())
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        if Arc::ptr_eq(&self.0, &other.0) {
            return true;
        }
        self.name() == other.name()
            && self.0.definition.body == other.0.definition.body
            && self.attributes() == other.attributes()
            && self.stand_in_address() == other.stand_in_address()
            && self.instance_address() == other.instance_address()
    }
}

impl Eq for Tool {}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}
