//! Parameters that the application supplies rather than the model.

use std::any::type_name;
use std::ops::Deref;
use std::sync::Arc;

use super::{Context, Needs};
use crate::call::{Scope, ToolCall, ToolError};

/// A parameter type that is filled in from the call's [`Context`]. It never appears in the schema.
///
/// ```
/// use toolwright::{Context, Inject, State, ToolError, tool};
///
/// struct Session { user: String }
/// struct User(String);
///
/// impl Inject for User {
///     fn inject(context: &Context) -> Result<Self, ToolError> {
///         Ok(User(context.get::<State<Session>>()?.user.clone()))
///     }
/// }
///
/// /// Say who is asking.
/// #[tool]
/// fn whoami(user: User) -> String { user.0 }
/// ```
pub trait Inject: Sized {
    /// Makes the value. An error becomes the call's result, and the tool does not run.
    fn inject(context: &Context) -> Result<Self, ToolError>;

    #[doc(hidden)]
    const NEEDS: Needs = Needs::Control;

    /// The value itself, where the caller already holds one.
    #[doc(hidden)]
    fn lend<'a>(_: &'a ToolCall, _: Option<&'a Context>) -> Option<&'a Self> {
        None
    }
}

impl Context {
    /// Any injectable value, such as a [`State`](crate::State) or an [`Instance`](crate::Instance).
    pub fn get<T: Inject>(&self) -> Result<T, ToolError> {
        T::inject(self)
    }
}

impl Inject for ToolCall {
    const NEEDS: Needs = Needs::Values;

    fn inject(context: &Context) -> Result<Self, ToolError> {
        Ok(context.call().clone())
    }

    fn lend<'a>(call: &'a ToolCall, _: Option<&'a Context>) -> Option<&'a Self> {
        Some(call)
    }
}

impl Inject for Context {
    fn inject(context: &Context) -> Result<Self, ToolError> {
        Ok(context.clone())
    }

    fn lend<'a>(_: &'a ToolCall, context: Option<&'a Context>) -> Option<&'a Self> {
        context
    }
}

impl Inject for Scope {
    fn inject(context: &Context) -> Result<Self, ToolError> {
        Ok(context.scope().clone())
    }

    fn lend<'a>(_: &'a ToolCall, context: Option<&'a Context>) -> Option<&'a Self> {
        context.map(Context::scope)
    }
}

/// The application's value of type `T`, given to a registry, a toolset or one run. A run's value wins.
///
/// ```
/// use toolwright::{Registry, State, tool};
///
/// struct Shop { name: String }
///
/// /// Name the shop.
/// #[tool]
/// fn shop_name(shop: State<Shop>) -> String { shop.name.clone() }
///
/// let registry = Registry::builder().with(shop_name_tool()).state(Shop { name: "Leaf".into() }).build()?;
/// # Ok::<(), toolwright::RegistryError>(())
/// ```
#[derive(Debug)]
pub struct State<T>(Arc<T>);

impl<T> State<T> {
    /// Wraps a value, for calling a tool's function directly.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + Sync + 'static> Inject for State<T> {
    const NEEDS: Needs = Needs::Values;

    fn inject(context: &Context) -> Result<Self, ToolError> {
        match context.scope().shared_state() {
            Some(value) => Ok(Self(value)),
            None => {
                Err(ToolError::failed(format_args!("the application gave no state of type `{}`", type_name::<T>())))
            }
        }
    }
}
