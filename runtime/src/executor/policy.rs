//! Which tools may run at all.

use crate::call::{ErrorKind, ToolError};
use crate::tool::Tool;

/// Allows or denies tools by name, tag, effect or flag. A denial always wins.
///
/// Once any name or tag is allowed, a tool must have an allowed name or tag. Once any effect is allowed, a tool must
/// declare no other. The search tool for [deferred](Tool::deferred) tools need not be listed.
///
/// ```
/// let offline = toolwright::Policy::new().deny_effects(["http"]).deny_destructive();
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Policy {
    names: Lists,
    tags: Lists,
    effects: Lists,
    deny_destructive: bool,
    only_idempotent: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Lists {
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
}

impl Lists {
    fn allows(&self, word: &str) -> bool {
        self.allowed.iter().flatten().any(|allowed| allowed == word)
    }

    fn first_denied<'w>(&self, words: &'w [String]) -> Option<&'w String> {
        words.iter().find(|word| self.denied.contains(word))
    }
}

macro_rules! lists {
    ($($allow:ident, $deny:ident: $field:ident, $what:literal;)*) => {$(
        #[doc = concat!("Allows tools with these ", $what, ". An empty list allows none.")]
        pub fn $allow(mut self, $field: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.$field.allowed.get_or_insert_default().extend($field.into_iter().map(Into::into));
            self
        }

        #[doc = concat!("Denies tools with any of these ", $what, ".")]
        pub fn $deny(mut self, $field: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.$field.denied.extend($field.into_iter().map(Into::into));
            self
        }
    )*};
}

impl Policy {
    /// A policy that allows everything.
    pub fn new() -> Self {
        Self::default()
    }

    lists! {
        allow_names, deny_names: names, "names";
        allow_tags, deny_tags: tags, "tags";
        allow_effects, deny_effects: effects, "effects";
    }

    /// Denies `destructive` tools.
    pub fn deny_destructive(self) -> Self {
        Self { deny_destructive: true, ..self }
    }

    /// Denies tools that are neither `idempotent` nor `read_only`.
    pub fn only_idempotent(self) -> Self {
        Self { only_idempotent: true, ..self }
    }

    pub(super) fn check(&self, tool: &Tool) -> Result<(), ToolError> {
        let has_list = self.names.allowed.is_some() || self.tags.allowed.is_some();
        let is_listed = self.names.allows(tool.name()) || tool.tags().iter().any(|tag| self.tags.allows(tag));
        let unlisted =
            tool.effects().iter().find(|effect| self.effects.allowed.is_some() && !self.effects.allows(effect));
        let why = if self.names.denied.iter().any(|name| name == tool.name()) {
            "it is denied by name".to_owned()
        } else if let Some(tag) = self.tags.first_denied(tool.tags()) {
            format!("it has the tag \"{tag}\"")
        } else if let Some(effect) = self.effects.first_denied(tool.effects()).or(unlisted) {
            format!("it has the effect \"{effect}\"")
        } else if self.deny_destructive && tool.is_destructive() {
            "it is destructive".to_owned()
        } else if self.only_idempotent && !tool.is_safe_to_repeat() {
            "it is not idempotent".to_owned()
        } else if has_list && !is_listed && !tool.is_search() {
            "it is not among the allowed tools".to_owned()
        } else {
            return Ok(());
        };
        Err(forbidden(tool, &why))
    }
}

pub(super) fn forbidden(tool: &Tool, why: &str) -> ToolError {
    ToolError::new(ErrorKind::Policy, format_args!("policy forbids tool \"{}\": {why}", tool.name()))
}
