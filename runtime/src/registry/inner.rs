//! The registry behind a tool, such as a script's or a sub-agent's.

use super::Registry;
use crate::arguments::ArgumentRules;
use crate::call::StateMap;
use crate::tool::Tool;

struct InnerTools(Registry);

impl Tool {
    /// Notes that its calls are made to these tools, and not to those of its own registry.
    pub(crate) fn with_inner_tools(self, tools: Registry) -> Self {
        let mut values = StateMap::default();
        values.push(InnerTools(tools));
        self.inheriting(ArgumentRules::new(), &values)
    }

    pub(crate) fn inner_tools(&self) -> Option<&Registry> {
        self.inherited().all().next().map(|InnerTools(tools)| tools)
    }
}
