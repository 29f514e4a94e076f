//! Narrowing a scope by what a tool is, and not only by its name.

use super::Tool;
use crate::call::Scope;

impl Scope {
    /// Lets a tool be called only if `allow` holds for it and its scope, also in the calls that tools make.
    ///
    /// `look_up` serves whoever asks with a name alone. A name that it does not know is allowed.
    pub(crate) fn narrowed_by_tool(
        &self,
        look_up: impl Fn(&str) -> Option<Tool> + Send + Sync + 'static,
        allow: impl Fn(&Tool, &Scope) -> bool + Send + Sync + 'static,
    ) -> Self {
        let unnarrowed = self.clone();
        self.clone().filtered(move |name, tool, scope| {
            let tool = match tool.and_then(|tool| tool.downcast_ref::<Tool>()) {
                Some(given) => Some(given.clone()),
                None => look_up(name),
            };
            let Some(tool) = tool else { return true };
            // A rule may ask the scope what it allows, which must not lead back here.
            allow(&tool, &scope.for_tool(tool.inherited()).with_filters_of(&unnarrowed))
        })
    }

    /// The search tool is always allowed, since it shows only what is.
    pub(crate) fn allows(&self, tool: &Tool) -> bool {
        tool.is_search() || self.passes_filters(tool.name(), Some(tool))
    }
}
