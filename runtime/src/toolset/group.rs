//! Named groups of tools.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::RegistryError;
use super::hook::Prepare;
use crate::arguments::ArgumentRules;
use crate::call::{ErrorText, Secrets, StateMap};
use crate::sync::lock;
use crate::tool::{SetErrorText, Tool};

/// A named group of tools, toolboxes and further toolsets, with settings that apply to all of them.
///
/// Clones are the same toolset: they compare equal, and a tool added to one is seen by every registry that holds it.
///
/// ```
/// use toolwright::{Registry, Toolset, tool};
///
/// /// Tell the time.
/// #[tool]
/// fn now() -> &'static str { "noon" }
///
/// let clock = Toolset::builder("clock").prefix("clock").with(now_tool()).build();
/// assert_eq!(Registry::builder().with(clock).build()?.names(), ["clock_now"]);
/// # Ok::<(), toolwright::RegistryError>(())
/// ```
#[derive(Clone)]
pub struct Toolset(pub(super) Arc<Group>);

#[derive(Default)]
pub(super) struct Group {
    /// None for the unnamed group at the root of a registry.
    name: Option<String>,
    pub(super) prefix: Option<String>,
    view: View,
    pub(super) defers: bool,
    pub(super) rules: ArgumentRules,
    pub(super) state: StateMap,
    secrets: Secrets,
    pub(super) prepare: Option<Prepare>,
    members: Mutex<Vec<Member>>,
    /// Rises with each change of members, so that registries know to look again.
    version: AtomicU64,
    changed: Notify,
}

pub(crate) type ToolFilter = Arc<dyn Fn(&Tool) -> bool + Send + Sync>;

/// Which of its members a group shows.
#[derive(Clone, Default)]
pub(crate) struct View {
    pub(crate) filter: Option<ToolFilter>,
    /// By name: the tool that takes a member's place, or none.
    pub(crate) overrides: HashMap<String, Option<Tool>>,
}

#[derive(Clone)]
pub enum Member {
    Tool(Tool),
    /// A tool that was added after the group was built.
    Late(Tool),
    Set(Toolset),
    /// A tool that is made anew whenever a toolset of its registry has changed.
    Derived(Arc<dyn Fn() -> Tool + Send + Sync>),
}

/// What a registry or a toolset can hold: a [`Tool`], a `#[toolbox]` value, an `Arc` or an
/// [`Instance`](crate::Instance) of one, a [`Toolset`] or a [`Registry`](crate::Registry).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool, a toolbox or a toolset",
    note = "for `#[tool] fn search`, pass `search_tool()`; for a struct, put `#[toolbox]` on its impl block",
    note = "an `Arc` can hold only a toolbox without `&mut self` tools or hooks; share any other as an `Instance`"
)]
pub trait ToolSource {
    #[doc(hidden)]
    fn into_member(self) -> Member;
}

impl ToolSource for Tool {
    fn into_member(self) -> Member {
        Member::Tool(self)
    }
}

impl ToolSource for Toolset {
    fn into_member(self) -> Member {
        Member::Set(self)
    }
}

/// Builds a [`Toolset`].
#[derive(Default)]
#[must_use]
pub struct ToolsetBuilder(pub(super) Group);

impl ToolsetBuilder {
    /// Adds a tool, a toolbox, a toolset or a registry.
    pub fn with(self, source: impl ToolSource) -> Self {
        lock(&self.0.members).push(source.into_member());
        self
    }

    /// Like [`with`](Self::with), and [defers](Tool::deferred) all its tools, also those that it gets later.
    pub fn with_deferred(self, source: impl ToolSource) -> Self {
        self.with(Self(Group { defers: true, ..Group::default() }).with(source).build())
    }

    /// Names each tool `PREFIX_NAME`. An empty prefix is none.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        let prefix = prefix.into();
        self.0.prefix = if prefix.is_empty() { None } else { Some(prefix) };
        self
    }

    /// Gives these tools a value to take as [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.0.state.insert(value);
        self
    }

    /// Registers a value to be replaced by `[secret]` in all text that leaves any tool of a registry that holds this.
    pub fn secret(mut self, secret: impl AsRef<str>) -> Self {
        self.0.secrets.add(secret.as_ref());
        self
    }

    /// Sets how these tools read their arguments, where they do not say themselves.
    pub fn argument_rules(mut self, rules: ArgumentRules) -> Self {
        self.0.rules = rules.or(self.0.rules);
        self
    }

    /// Sets what the model reads of these tools' errors, where they do not say themselves.
    pub fn error_text(self, text: ErrorText) -> Self {
        self.state(SetErrorText(text))
    }

    /// Finishes the toolset. Names are checked when it enters a registry.
    pub fn build(self) -> Toolset {
        Toolset(Arc::new(self.0))
    }

    pub(crate) fn with_derived(self, make: impl Fn() -> Tool + Send + Sync + 'static) -> Self {
        lock(&self.0.members).push(Member::Derived(Arc::new(make)));
        self
    }

    pub(crate) fn view(mut self, view: View) -> Self {
        self.0.view = view;
        self
    }
}

impl Toolset {
    /// Starts a toolset. The name is for messages, and need not be unique.
    pub fn builder(name: impl Into<String>) -> ToolsetBuilder {
        ToolsetBuilder(Group { name: Some(name.into()), ..Group::default() })
    }

    /// The name.
    pub fn name(&self) -> &str {
        self.0.name.as_deref().unwrap_or_default()
    }

    /// Adds a tool at run time, under the toolset's prefix.
    ///
    /// A clash inside this toolset is the error here. A clash with another member of a registry is a failure of
    /// that registry's [`prepare`](crate::Registry::prepare).
    pub fn add(&self, tool: Tool) -> Result<(), RegistryError> {
        self.add_all(vec![tool])
    }

    /// Adds all of the tools, or none.
    pub(super) fn add_all(&self, tools: Vec<Tool>) -> Result<(), RegistryError> {
        for tool in &tools {
            tool.clone().inside(self).validate()?;
        }
        let mut members = lock(&self.0.members);
        let mut new = Vec::new();
        let mut known: HashMap<_, _> =
            members.iter().filter_map(Member::tool).map(|tool| (tool.name(), tool)).collect();
        for tool in &tools {
            match known.insert(tool.name(), tool) {
                None => new.push(Member::Late(tool.clone())),
                Some(other) if other != tool => return Err(RegistryError::Duplicate(tool.name().to_owned())),
                Some(_) => {}
            }
        }
        members.extend(new);
        self.note_change();
        Ok(())
    }

    fn note_change(&self) {
        self.0.version.fetch_add(1, Ordering::Release);
        self.0.changed.notify_waiters();
    }

    /// Waits until its members are no longer those of `version`.
    pub(crate) async fn changed_since(&self, version: u64) {
        let changed = self.0.changed.notified();
        if self.version() == version {
            changed.await;
        }
    }

    /// A handle that gives the toolset back for as long as anyone else keeps it.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + Send + Sync + use<> {
        let group = Arc::downgrade(&self.0);
        move || group.upgrade().map(Self)
    }

    /// Swaps the whole list, as a remote server may.
    pub(crate) fn replace_tools(&self, tools: Vec<Tool>) {
        let earlier = std::mem::replace(&mut *lock(&self.0.members), tools.into_iter().map(Member::Late).collect());
        self.note_change();
        drop(earlier);
    }

    /// A builder for a group with the same members and settings. The group must have no lifecycle of its own.
    pub(crate) fn to_builder(&self) -> ToolsetBuilder {
        let Group { name, prefix, view, rules, state, secrets, .. } = &*self.0;
        ToolsetBuilder(Group {
            name: name.clone(),
            prefix: prefix.clone(),
            view: view.clone(),
            rules: *rules,
            state: state.clone(),
            secrets: secrets.clone(),
            members: self.members().into(),
            ..Group::default()
        })
    }

    /// A builder for a group that holds this one, and gives further members the same state and rules.
    pub(crate) fn wrapped(&self) -> ToolsetBuilder {
        let mut outer = Group::default();
        let mut group = Some(self.clone());
        // A view has no settings of its own: they are those of the registry that it was made from.
        while let Some(inner) = group {
            outer.state = inner.0.state.or(&outer.state);
            outer.rules = inner.0.rules.or(outer.rules);
            group = match &inner.members()[..] {
                [Member::Set(only)] if inner.is_view() && !only.is_named() => Some(only.clone()),
                _ => None,
            };
        }
        ToolsetBuilder(outer).with(self.clone())
    }

    /// Whether it renames, hides or replaces members.
    pub(crate) fn is_view(&self) -> bool {
        self.0.prefix.is_some() || self.0.view.filter.is_some() || !self.0.view.overrides.is_empty()
    }

    pub(crate) fn is_named(&self) -> bool {
        self.0.name.is_some()
    }

    pub(crate) fn members(&self) -> Vec<Member> {
        lock(&self.0.members).clone()
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.0.version.load(Ordering::Acquire)
    }

    pub(crate) fn view(&self) -> &View {
        &self.0.view
    }

    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.0.secrets
    }

    pub(crate) fn error_text(&self) -> Option<ErrorText> {
        self.0.state.all().next().map(|SetErrorText(text)| *text)
    }

    pub(super) fn state(&self) -> &StateMap {
        &self.0.state
    }
}

impl Member {
    fn tool(&self) -> Option<&Tool> {
        if let Self::Tool(tool) | Self::Late(tool) = self { Some(tool) } else { None }
    }
}

impl PartialEq for Toolset {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Toolset {}

impl fmt::Debug for ToolsetBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolsetBuilder").field("name", &self.0.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for Toolset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Toolset").field(&self.name()).finish()
    }
}
