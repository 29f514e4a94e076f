//! What travels with a call.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shared_list::SharedList;
use super::{CancelToken, Secrets, StateMap, ToolCall};
use crate::sync::{catch, if_any};

/// It takes a name, the tool where that is at hand, and the scope that asks. The tool's type lies above this module.
type Filter = Arc<dyn Fn(&str, Option<&dyn Any>, &Scope) -> bool + Send + Sync>;

/// What travels with a call: the application's state, ids, the parent call, cancellation and what may be called.
///
/// Give one to a [turn](crate::Turn::scope) or a [batch](crate::Batch::scope). Tools, hooks, approval handlers and
/// policies then read it. It is never saved, and the model never sees it.
///
/// ```
/// use toolwright::Scope;
///
/// struct User { is_admin: bool }
///
/// let scope = Scope::new().with_state(User { is_admin: false }).narrowed(|name| name != "wipe");
/// assert!(scope.state::<User>().is_some_and(|user| !user.is_admin));
/// assert!(!scope.may_call("wipe"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Scope {
    state: StateMap,
    /// From the toolsets of the tool that is being called.
    toolset_state: StateMap,
    /// From the toolsets of the tools whose calls lie around this one.
    parents_state: StateMap,
    conversation: Option<Arc<str>>,
    run: Option<Arc<str>>,
    parent: Option<ToolCall>,
    cancel: Option<CancelToken>,
    filters: SharedList<Filter>,
    secrets: Secrets,
}

/// Where an event comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Origin {
    /// The conversation's id, for a call of an agent or one whose [`Scope`] has ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// The run's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The id of the [parent call](Scope::parent).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

impl Scope {
    /// A scope with no state and no ids, in which every tool may be called.
    pub const fn new() -> Self {
        Self {
            state: StateMap::EMPTY,
            toolset_state: StateMap::EMPTY,
            parents_state: StateMap::EMPTY,
            conversation: None,
            run: None,
            parent: None,
            cancel: None,
            filters: SharedList::EMPTY,
            secrets: Secrets::NONE,
        }
    }

    /// Adds a value, in the place of any other of its type. Tools take it as [`State<T>`](crate::State).
    pub fn with_state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.state.insert(value);
        self
    }

    /// Sets the ids that events carry. An agent sets them itself.
    pub fn with_ids(self, conversation: &str, run: &str) -> Self {
        Self { conversation: Some(conversation.into()), run: Some(run.into()), ..self }
    }

    /// Registers a value, such as a tenant's token, to be replaced by `[secret]` in all text that leaves a tool.
    pub fn with_secret(mut self, secret: impl AsRef<str>) -> Self {
        self.secrets.add(secret.as_ref());
        self
    }

    /// Makes `token` cancel the scope, as well as any token that it had.
    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.cancel = Some(match &self.cancel {
            Some(earlier) => earlier.or(&token),
            None => token,
        });
        self
    }

    /// Lets a tool be called only if `allow` holds for its name. A scope can only get narrower.
    pub fn narrowed(self, allow: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.filtered(move |name, _, _| allow(name))
    }

    /// The scope for calls that the tool answering `parent` makes itself.
    pub fn child(&self, parent: &ToolCall) -> Self {
        self.clone().inside(parent, self)
    }

    /// The value of type `T`: the scope's own, or else that of the called tool's innermost toolset or registry, or else
    /// the parent call's.
    pub fn state<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.state.all().chain(self.toolset_state.all()).chain(self.parents_state.all()).next()
    }

    /// The id of the conversation.
    pub fn conversation_id(&self) -> Option<&str> {
        self.conversation.as_deref()
    }

    /// The id of the run.
    pub fn run_id(&self) -> Option<&str> {
        self.run.as_deref()
    }

    /// The call whose tool made this one, in a [child](Self::child) scope.
    pub fn parent(&self) -> Option<&ToolCall> {
        self.parent.as_ref()
    }

    /// Whether the scope's [narrowing](Self::narrowed) allows this name. An executor's gates may still refuse it.
    pub fn may_call(&self, name: &str) -> bool {
        self.passes_filters(name, None)
    }

    /// Whether the scope is cancelled. In a running tool, that is whether its call was told to stop.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(CancelToken::is_cancelled)
    }

    /// A [child](CancelToken::child) token that is cancelled with the scope, to pass on to other work.
    pub fn cancel_token(&self) -> CancelToken {
        match &self.cancel {
            Some(token) => token.child(),
            None => CancelToken::new(),
        }
    }

    /// Both scopes at once. Where only one value can hold, this one's does.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        let both = Self {
            state: self.state.or(&outer.state),
            toolset_state: StateMap::EMPTY,
            parents_state: self.parents_state.or(&outer.parents_state),
            conversation: self.conversation.clone().or(outer.conversation.clone()),
            run: self.run.clone().or(outer.run.clone()),
            parent: self.parent.clone().or(outer.parent.clone()),
            cancel: self.cancel.clone(),
            filters: outer.filters.and(&self.filters),
            secrets: self.secrets.and(&outer.secrets),
        };
        match &outer.cancel {
            Some(token) => both.cancel_on(token.clone()),
            None => both,
        }
    }

    /// The scope for calls that are made inside `parent`, which has the scope `outer`.
    pub(crate) fn inside(self, parent: &ToolCall, outer: &Self) -> Self {
        Self {
            toolset_state: StateMap::EMPTY,
            parents_state: outer.toolset_state.or(&outer.parents_state),
            conversation: outer.conversation.clone().or(self.conversation),
            run: outer.run.clone().or(self.run),
            parent: Some(parent.clone()),
            ..self
        }
    }

    pub(crate) fn filtered(
        mut self,
        allow: impl Fn(&str, Option<&dyn Any>, &Self) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.filters.push(Arc::new(allow));
        self
    }

    pub(crate) fn passes_filters(&self, name: &str, tool: Option<&dyn Any>) -> bool {
        self.filters.iter().all(|allow| catch(|| allow(name, tool, self)).unwrap_or(false))
    }

    pub(crate) fn with_secrets(self, more: &Secrets) -> Self {
        Self { secrets: self.secrets.and(more), ..self }
    }

    pub(crate) fn with_filters_of(self, other: &Self) -> Self {
        Self { filters: other.filters.clone(), ..self }
    }

    pub(crate) fn without_state<T: 'static>(mut self) -> Self {
        self.state.remove::<T>();
        self
    }

    /// Every value of type `T` in the scopes that were added up to this one.
    pub(crate) fn all_state<T: 'static>(&self) -> impl Iterator<Item = &T> {
        self.state.all()
    }

    /// The scope of a call to the tool that inherits these values.
    pub(crate) fn for_tool(&self, inherited: &StateMap) -> Self {
        Self { toolset_state: inherited.clone(), ..self.clone() }
    }

    /// The scope with no other token than this.
    pub(crate) fn cancelled_only_by(self, token: CancelToken) -> Self {
        Self { cancel: Some(token), ..self }
    }

    pub(crate) fn has_cancel_token(&self) -> bool {
        self.cancel.is_some()
    }

    pub(crate) async fn cancelled(&self) {
        // Boxed, so that the futures of calls without a token stay small.
        if_any(self.cancel.as_ref().map(|token| Box::pin(token.cancelled()))).await;
    }

    #[inline]
    pub(crate) fn is_narrowed(&self) -> bool {
        !self.filters.is_empty()
    }

    pub(crate) fn shared_state<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        [&self.state, &self.toolset_state, &self.parents_state].into_iter().find_map(StateMap::shared)
    }

    pub(crate) fn toolset_state(&self) -> &StateMap {
        &self.toolset_state
    }

    #[inline]
    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin {
            conversation: self.conversation_id().map(str::to_owned),
            run: self.run_id().map(str::to_owned),
            parent: self.parent().map(|call| call.id().to_owned()),
        }
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope")
            .field("conversation", &self.conversation)
            .field("run", &self.run)
            .field("parent", &self.parent().map(ToolCall::id))
            .finish_non_exhaustive()
    }
}
