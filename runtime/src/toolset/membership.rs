//! A tool inside toolsets: what it must be to enter one, and what it gets from each.

use super::{RegistryError, Toolset};
use crate::name::{is_name_character, starts_like_a_name};
use crate::tool::{Deferred, Tool};

impl Tool {
    /// Whether the tool can be offered to every provider.
    pub(crate) fn validate(&self) -> Result<(), RegistryError> {
        if !is_portable_name(self.name()) {
            return Err(RegistryError::InvalidName(self.name().to_owned()));
        }
        match self.flaw() {
            Some(reason) => Err(RegistryError::InvalidTool { tool: self.name().to_owned(), reason: reason.to_owned() }),
            None => Ok(()),
        }
    }

    /// The tool as a member of `toolset`.
    pub(crate) fn inside(mut self, toolset: &Toolset) -> Self {
        let group = &toolset.0;
        if let Some(prefix) = &group.prefix {
            let name = format!("{prefix}_{}", self.name());
            self = self.with_name(name);
        }
        let mut values = group.state.clone();
        values.push(toolset.clone());
        if group.defers {
            values.push(Deferred);
        }
        self.inheriting(group.rules, &values)
    }

    /// The toolsets around it, innermost first.
    #[inline]
    pub(crate) fn toolsets(&self) -> impl DoubleEndedIterator<Item = &Toolset> {
        self.inherited().all()
    }

    pub(crate) fn is_inside(&self, toolset: &Toolset) -> bool {
        self.toolsets().any(|own| own == toolset)
    }
}

fn is_portable_name(name: &str) -> bool {
    name.len() <= 64 && starts_like_a_name(name) && name.chars().all(is_name_character)
}
