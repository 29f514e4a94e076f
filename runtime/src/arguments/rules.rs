//! The settings for reading arguments.

use crate::budget;

/// How a tool reads its arguments. Set them on a tool, a toolset or a registry; the innermost setting wins.
///
/// ```
/// use toolwright::{ArgumentRules, Registry};
///
/// let rules = ArgumentRules::new().repair(false).max_bytes(64 * 1024);
/// let registry = Registry::builder().argument_rules(rules).build()?;
/// # Ok::<(), toolwright::RegistryError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ArgumentRules {
    repair: Option<bool>,
    coerce: Option<bool>,
    allow_unknown_keys: Option<bool>,
    full_validation: Option<bool>,
    max_bytes: Option<usize>,
    max_depth: Option<usize>,
    max_work: Option<usize>,
}

impl ArgumentRules {
    /// Rules that set nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether text that is not JSON is repaired. On by default.
    pub fn repair(self, on: bool) -> Self {
        Self { repair: Some(on), ..self }
    }

    /// Whether values and keys are converted to fit the schema. On by default.
    pub fn coerce(self, on: bool) -> Self {
        Self { coerce: Some(on), ..self }
    }

    /// Whether keys that the schema does not name are let through rather than refused. Off by default.
    pub fn allow_unknown_keys(self, on: bool) -> Self {
        Self { allow_unknown_keys: Some(on), ..self }
    }

    /// Whether every JSON Schema keyword is enforced, including `if`, `not` and `dependentRequired`. Off by default.
    #[cfg(feature = "validate")]
    pub fn full_validation(self, on: bool) -> Self {
        Self { full_validation: Some(on), ..self }
    }

    /// The longest argument text. 16 MiB by default.
    pub fn max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// The deepest nesting. 128 levels by default, and never more than 256, which protects the stack.
    pub fn max_depth(self, levels: usize) -> Self {
        Self { max_depth: Some(levels.clamp(1, 256)), ..self }
    }

    /// The most work that checking one call's arguments, or its output, may take. 64 million steps by default.
    ///
    /// Each byte of the text earns 128 steps more. A step is about a byte copied or compared, and is counted, not timed.
    pub fn max_work(self, steps: usize) -> Self {
        Self { max_work: Some(steps), ..self }
    }

    /// These rules, with `outer` filling in what they leave unset.
    pub(crate) fn or(self, outer: Self) -> Self {
        Self {
            repair: self.repair.or(outer.repair),
            coerce: self.coerce.or(outer.coerce),
            allow_unknown_keys: self.allow_unknown_keys.or(outer.allow_unknown_keys),
            full_validation: self.full_validation.or(outer.full_validation),
            max_bytes: self.max_bytes.or(outer.max_bytes),
            max_depth: self.max_depth.or(outer.max_depth),
            max_work: self.max_work.or(outer.max_work),
        }
    }

    pub(crate) fn repairs(&self) -> bool {
        self.repair.unwrap_or(true)
    }

    pub(crate) fn coerces(&self) -> bool {
        self.coerce.unwrap_or(true)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.allow_unknown_keys.unwrap_or(false)
    }

    pub(crate) fn validates_fully(&self) -> bool {
        self.full_validation.unwrap_or(false)
    }

    pub(crate) fn byte_limit(&self) -> usize {
        self.max_bytes.unwrap_or(16 << 20)
    }

    /// The steps that checking `text` may take.
    pub(crate) fn work_limit(&self, text: &str) -> usize {
        self.max_work.unwrap_or(64_000_000).saturating_add(text.len().saturating_mul(128))
    }

    /// As many of those steps as an async worker may be held for.
    pub(crate) fn quick_work_limit(&self, text: &str) -> usize {
        self.work_limit(text).min(budget::QUICK)
    }

    /// What mending and decoding each get when they are done apart, so that together they keep to the limit.
    pub(crate) fn half_quick_work_limit(&self, text: &str) -> usize {
        self.quick_work_limit(text) / 2
    }

    pub(crate) fn depth_limit(&self) -> usize {
        self.max_depth.unwrap_or(128)
    }
}
