//! The texts that a model reads about background work.

use std::fmt;
use std::sync::Arc;

use crate::sync::catch;
use crate::tool::Tool;
use crate::toolset::ToolsetBuilder;

/// A text with `{name}`, `{id}` and `{message}` to fill in, or a closure that writes one.
#[derive(Clone)]
pub struct Template(Arc<dyn Fn(&TemplateValues<'_>) -> String + Send + Sync>);

/// What a [`Template`] can speak of.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TemplateValues<'a> {
    /// The tool's name.
    pub name: &'a str,
    /// The id of the call that is running. For a deferred reply, the ids of the waiting results.
    pub id: &'a str,
    /// The update, or for a duplicate the running call's arguments.
    pub message: &'a str,
}

impl Template {
    /// A template that a closure writes. If it panics, the default text is used.
    pub fn from_fn(write: impl Fn(&TemplateValues<'_>) -> String + Send + Sync + 'static) -> Self {
        Self(Arc::new(write))
    }
}

impl From<String> for Template {
    fn from(text: String) -> Self {
        Self::from_fn(move |values| fill(&text, values))
    }
}

impl From<&str> for Template {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Template")
    }
}

/// One pass, so that braces in a value stay text.
fn fill(mut text: &str, values: &TemplateValues<'_>) -> String {
    let mut out = String::new();
    while let Some(start) = text.find('{') {
        out.push_str(&text[..start]);
        let known = [("{name}", values.name), ("{id}", values.id), ("{message}", values.message)];
        let (key, value) = known.into_iter().find(|(key, _)| text[start..].starts_with(key)).unwrap_or(("{", "{"));
        out.push_str(value);
        text = &text[start + key.len()..];
    }
    out + text
}

#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    Update,
    DuplicateRejected,
    DuplicateUnconfirmed,
    DeferredReply,
}

const DEFAULTS: [&str; 4] = [
    "{message}\n[{name} is still running as call {id}; its result will follow.]",
    "{name} is already running as call {id} with {message}; wait for its result",
    "{name} is already running as call {id} with {message}; to start it again anyway, set confirm_duplicate to true",
    "[Background work has reported back: {id}. Tell the user whatever is new and matters.]",
];

/// The texts about background work. For each, the innermost toolset's wins, then the agent's or executor's, then the
/// conversation's.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Templates([Option<Template>; 4]);

impl Templates {
    /// No text set yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The result that carries an update.
    pub fn update(self, template: impl Into<Template>) -> Self {
        self.set(Occasion::Update, template.into())
    }

    /// The error for a duplicate that is rejected, or that cannot replace the running call.
    pub fn duplicate_rejected(self, template: impl Into<Template>) -> Self {
        self.set(Occasion::DuplicateRejected, template.into())
    }

    /// The error for a duplicate that has not been confirmed.
    pub fn duplicate_unconfirmed(self, template: impl Into<Template>) -> Self {
        self.set(Occasion::DuplicateUnconfirmed, template.into())
    }

    /// The prompt that asks an idle conversation's model to reply to waiting results.
    pub fn deferred_reply(self, template: impl Into<Template>) -> Self {
        self.set(Occasion::DeferredReply, template.into())
    }

    fn set(mut self, occasion: Occasion, template: Template) -> Self {
        self.0[occasion as usize] = Some(template);
        self
    }

    pub(crate) fn or(&self, outer: &Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].as_ref().or(outer.0[index].as_ref()).cloned()))
    }

    pub(super) fn render(&self, occasion: Occasion, tool: Option<&Tool>, values: &TemplateValues<'_>) -> String {
        let of_toolsets = tool.into_iter().flat_map(|tool| tool.inherited().all::<Self>());
        let chosen = of_toolsets.chain([self]).find_map(|templates| templates.0[occasion as usize].as_ref());
        if let Some(Template(write)) = chosen
            && let Ok(text) = catch(|| write(values))
        {
            return text;
        }
        fill(DEFAULTS[occasion as usize], values)
    }

    pub(crate) fn deferred_reply_text(&self, tool: Option<&Tool>, ids: &str) -> String {
        self.render(
            Occasion::DeferredReply,
            tool,
            &TemplateValues { name: tool.map_or("", Tool::name), id: ids, message: "" },
        )
    }
}

impl ToolsetBuilder {
    /// Sets the texts about these tools' background work.
    pub fn templates(self, templates: Templates) -> Self {
        self.state(templates)
    }
}
