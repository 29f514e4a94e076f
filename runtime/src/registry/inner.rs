//! The registry and the secrets behind a tool, such as a script's or a sub-agent's.

use super::Registry;
use crate::arguments::ArgumentRules;
use crate::call::{Secrets, StateMap};
use crate::tool::Tool;

struct InnerTools(Registry);
struct InnerSecrets(Secrets);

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

    /// Gives these secrets to any registry that holds the tool, since its calls wait and are answered in the run around it.
    pub(crate) fn with_inner_secrets(self, secrets: Secrets) -> Self {
        let mut values = StateMap::default();
        values.push(InnerSecrets(secrets));
        self.inheriting(ArgumentRules::new(), &values)
    }

    pub(super) fn inner_secrets(&self) -> Option<&Secrets> {
        self.inherited().all().next().map(|InnerSecrets(secrets)| secrets)
    }
}
