//! Tools that are made without a macro.

use std::any::{Any, TypeId};
use std::future::{Future, ready};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Attributes, Body, BodyFuture, Context, Exit, Input, Needs, Restored, Slot, Source, Tool};
use crate::call::{Attachment, ToolError, ToolOutput};
use crate::schema::{Dialect, RawSchema};

impl Tool {
    /// A tool from an async closure. The fields of `A` are the arguments; with `()` there are none.
    ///
    /// For a raw schema, take a `serde_json::Value` and add [`with_raw_schema`](Self::with_raw_schema). A `String`
    /// or `&'static str` goes to the model as it is, `()` as an acknowledgement, a [`ToolOutput`] with its
    /// attachments, and any other value as JSON.
    ///
    /// ```
    /// use toolwright::Tool;
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Pair { a: i64, b: i64 }
    ///
    /// let add = Tool::from_fn("add", |pair: Pair, _| async move { Ok(pair.a + pair.b) })
    ///     .with_description("Add two integers.");
    /// let now = Tool::from_fn("now", |(), _| async { Ok("noon") });
    /// ```
    #[must_use]
    pub fn from_fn<A, T, F>(name: impl Into<String>, function: impl Fn(A, Context) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize + 'static,
        F: Future<Output = Result<T, ToolError>> + Send,
    {
        let function = Arc::new(function);
        Self::with_body(name.into(), move |mut input| {
            let function = function.clone();
            Box::pin(async move {
                let mut arguments = arguments_slot::<A>();
                let mut context = Slot::<Context>::injected("");
                if !input.fill(&mut [&mut arguments, &mut context]) {
                    return input.exit_early(None);
                }
                match function(arguments.take(), context.take()).await.and_then(to_output) {
                    Ok(output) => Exit::Returned(output),
                    Err(error) => Exit::Failed(error),
                }
            })
        })
    }

    /// Like [`from_fn`](Self::from_fn), for a sync closure. An executor runs it on the blocking pool.
    #[must_use]
    pub fn from_blocking_fn<A, T>(
        name: impl Into<String>,
        function: impl Fn(A, Context) -> Result<T, ToolError> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize + 'static,
    {
        let tool =
            Self::from_fn(name, move |arguments, context| ready(function(arguments, context).and_then(to_output)));
        tool.set(|attributes| attributes.blocking = true)
    }

    /// A tool with a schema and no implementation. Mark it [`external`](Self::external) to answer its calls yourself.
    #[must_use]
    pub fn declared(name: impl Into<String>, schema: impl Into<RawSchema>) -> Self {
        Self::assemble(name.into(), Body::Declared, Attributes::default()).with_raw_schema(schema)
    }

    /// A tool that is declared as the one was whose normal form was saved.
    pub(crate) fn restored(name: &str, schema: &str, distinct_null: Option<String>) -> Self {
        Self::declared(name, schema).set(|attributes| attributes.restored = Some(Restored { distinct_null }))
    }

    /// A tool that the provider runs, such as its web search.
    ///
    /// `declaration` is the provider's own entry for the `tools` list. It is sent only in `dialect`, strict or not.
    #[must_use]
    pub fn hosted(name: impl Into<String>, dialect: Dialect, declaration: impl Into<RawSchema>) -> Self {
        Self::assemble(name.into(), Body::Hosted(dialect.family(), declaration.into()), Attributes::default())
    }

    fn with_body(name: String, body: impl for<'a> Fn(Input<'a>) -> BodyFuture<'a> + Send + Sync + 'static) -> Self {
        Self::assemble(name, Body::Closure(Arc::new(body)), Attributes::default())
    }

    /// A tool that is never run, whose arguments are read as `A`.
    pub(crate) fn reading<A: DeserializeOwned + JsonSchema + Send + 'static>(name: &str) -> Self {
        Self::from_fn(name, |_: A, _| ready(Ok(())))
    }

    /// Keeps the schema and the checks, and answers with `stand_in` instead of running the tool or its toolbox's hook.
    #[cfg(feature = "testing")]
    pub(crate) fn answered_by<F>(mut self, stand_in: impl Fn(Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<ToolOutput, ToolError>> + Send + 'static,
    {
        let definition = self.definition_mut();
        definition.stand_in = Some(Arc::new(move |context| Box::pin(stand_in(context))));
        self.set(|attributes| {
            attributes.blocking = false;
            attributes.locking = super::Locking::None;
            attributes.external = false;
        })
    }
}

fn arguments_slot<'a, A: DeserializeOwned + JsonSchema + 'static>() -> Slot<'a, A> {
    if TypeId::of::<A>() == TypeId::of::<()>() {
        // Nothing comes from the model, so the tool is declared and checked as a function without parameters is.
        let unit = |_, _| A::deserialize(serde_json::Value::Null).map_err(ToolError::internal);
        return Slot::new("", Source::Injected(unit, Needs::Nothing));
    }
    let source = Source::Model(|decoder| A::deserialize(decoder), Some(|generator| generator.subschema_for::<A>()));
    Slot::new("", source).flattened()
}

/// A closure's types are not visible where it is written, so the text types are told apart at run time.
fn to_output<T: Serialize + 'static>(value: T) -> Result<ToolOutput, ToolError> {
    fn take<U: Into<ToolOutput> + 'static>(value: &mut dyn Any) -> Option<ToolOutput> {
        value.downcast_mut::<Option<U>>()?.take().map(Into::into)
    }
    let mut value = Some(value);
    let ways = [take::<ToolOutput>, take::<String>, take::<&'static str>, take::<()>, take::<Attachment>];
    for take in ways {
        if let Some(output) = take(&mut value) {
            return Ok(output);
        }
    }
    ToolOutput::json(&value)
}
