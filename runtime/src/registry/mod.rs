//! A named, cheaply cloned set of tools, and views of it.

mod catalog;
mod definitions;
mod direct;
mod enforcement;
mod finding;
mod inner;
mod report;
mod search;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};

pub(crate) use catalog::Catalog;
pub use definitions::Definitions;
pub(crate) use definitions::{Offer, declare};
pub(crate) use direct::no_such_tool;
pub use finding::{Finding, Severity};
pub use report::Report;

use crate::arguments::ArgumentRules;
use crate::call::{ErrorText, Secrets};
use crate::schema::Dialect;
use crate::sync::lock;
use crate::tool::Tool;
use crate::toolset::{Member, RegistryError, ToolSource, Toolset, ToolsetBuilder, View};

/// The tools that a model may call, by name. Clones are cheap.
///
/// Two registries are equal when they hold the same tools and the same toolsets, in any order.
///
/// ```
/// use toolwright::{Dialect, Registry, ToolCall, tool};
///
/// /// Multiply two integers.
/// #[tool]
/// fn multiply(a: i64, b: i64) -> i64 { a * b }
///
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let registry = Registry::builder().with(multiply_tool()).build().unwrap();
/// let declarations = serde_json::to_string(&registry.definitions(Dialect::Anthropic)).unwrap();
/// let result = registry.call(&ToolCall::new("multiply", "{a: 6, b: '7'}")).await;
/// assert_eq!(result.text(), "42");
/// # });
/// ```
#[derive(Clone)]
pub struct Registry(Arc<RegistryParts>);

struct RegistryParts {
    root: Toolset,
    /// Calls read this without a lock for as long as no toolset has changed.
    first: Arc<Catalog>,
    latest: Mutex<Option<Arc<Catalog>>>,
}

/// Builds a [`Registry`].
#[derive(Debug, Default)]
#[must_use]
pub struct RegistryBuilder(ToolsetBuilder);

impl RegistryBuilder {
    /// Adds a tool, a toolbox, a toolset or another registry. Tools are offered in the order in which they are added.
    pub fn with(self, source: impl ToolSource) -> Self {
        Self(self.0.with(source))
    }

    /// Like [`with`](Self::with), and [defers](Tool::deferred) all its tools, also those that it gets later.
    pub fn with_deferred(self, source: impl ToolSource) -> Self {
        Self(self.0.with_deferred(source))
    }

    /// Adds each of several.
    pub fn with_all(self, sources: impl IntoIterator<Item = impl ToolSource>) -> Self {
        sources.into_iter().fold(self, Self::with)
    }

    /// Gives the tools a value to take as [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(self, value: T) -> Self {
        Self(self.0.state(value))
    }

    /// Registers a value, such as an API key, to be replaced by `[secret]` in all text that leaves these tools.
    pub fn secret(self, secret: impl AsRef<str>) -> Self {
        Self(self.0.secret(secret))
    }

    /// Sets how the tools read their arguments, where they do not say themselves.
    pub fn argument_rules(self, rules: ArgumentRules) -> Self {
        Self(self.0.argument_rules(rules))
    }

    /// Sets what the model reads of the tools' errors, where they do not say themselves.
    pub fn error_text(self, text: ErrorText) -> Self {
        Self(self.0.error_text(text))
    }

    /// Checks every name and schema. The same tool added twice is kept once. No `#[prepare]` hook runs.
    pub fn build(self) -> Result<Registry, RegistryError> {
        let registry = Registry::of(self.0);
        match registry.0.first.faults.iter().find(|fault| fault.late_in.is_none()) {
            Some(fault) => Err(fault.error.clone()),
            None => Ok(registry),
        }
    }
}

impl Registry {
    /// Starts a registry.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::default()
    }

    fn of(root: ToolsetBuilder) -> Self {
        let root = root.build();
        Self(Arc::new(RegistryParts { first: Arc::new(Catalog::of(&root)), root, latest: Mutex::default() }))
    }

    /// The tool of that name.
    pub fn get(&self, name: &str) -> Option<Tool> {
        self.with_catalog(|catalog| catalog.get(name).cloned())
    }

    /// Whether a tool has that name.
    pub fn contains(&self, name: &str) -> bool {
        self.catalog().get(name).is_some()
    }

    /// The tools, in the order in which they are offered.
    pub fn tools(&self) -> Vec<Tool> {
        self.catalog().offer.tools().to_vec()
    }

    /// The names, sorted.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.catalog().offer.tools().iter().map(|tool| tool.name().to_owned()).collect();
        names.sort();
        names
    }

    /// Up to `most` tools that fit `query`, best first, by BM25 over their names, descriptions and parameters.
    ///
    /// The index is built at the first search, and again after the tools have changed.
    ///
    /// ```
    /// use toolwright::{Registry, tool};
    ///
    /// /// Give a customer's money back.
    /// #[tool]
    /// fn refund_order(order: u32) {}
    ///
    /// let registry = Registry::builder().with(refund_order_tool()).build()?;
    /// assert_eq!(registry.search("refunding orders", 5)[0].name(), "refund_order");
    /// # Ok::<(), toolwright::RegistryError>(())
    /// ```
    pub fn search(&self, query: &str, most: usize) -> Vec<Tool> {
        self.catalog().search(query).take(most).cloned().collect()
    }

    /// How many tools there are.
    pub fn len(&self) -> usize {
        self.catalog().offer.tools().len()
    }

    /// Whether there are no tools.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The tools' declarations, as a provider takes them. They are computed once, and no `#[prepare]` hook runs.
    pub fn definitions(&self, dialect: Dialect) -> Definitions {
        self.catalog().offer.definitions(dialect).clone()
    }

    /// What a provider would refuse or lose of these tools, what is undescribed, and each tool's size.
    pub fn check(&self, dialect: Dialect) -> Report {
        Report::of(&self.catalog(), dialect)
    }

    /// Adds a tool, a toolbox, a toolset or another registry. Earlier clones are unchanged, and so is this on an error.
    ///
    /// It gets the state and rules that this registry was built with. No filter or prefix of a view applies to it.
    pub fn add(&mut self, source: impl ToolSource) -> Result<(), RegistryError> {
        let root = &self.0.root;
        let builder = if root.is_view() { root.wrapped() } else { root.to_builder() };
        *self = RegistryBuilder(builder).with(source).build()?;
        Ok(())
    }

    /// Takes a tool out of this registry. Earlier clones keep it.
    pub fn remove(&mut self, name: &str) -> Option<Tool> {
        let removed = self.get(name)?;
        self.overrule(name, None);
        Some(removed)
    }

    /// Puts `tool` in the place of the one with its name, and gives that one back. Earlier clones are unchanged.
    pub fn replace(&mut self, tool: Tool) -> Result<Tool, RegistryError> {
        tool.validate()?;
        let replaced = self.get(tool.name()).ok_or_else(|| RegistryError::NotFound(tool.name().to_owned()))?;
        self.overrule(replaced.name(), Some(tool));
        Ok(replaced)
    }

    fn overrule(&mut self, name: &str, tool: Option<Tool>) {
        let mut view = self.0.root.view().clone();
        view.overrides.insert(name.to_owned(), tool);
        *self = Self::of(self.0.root.to_builder().view(view));
    }

    /// A view with only the tools that `keep` accepts, late ones included.
    ///
    /// The others are neither offered nor callable through it. Their toolsets are still prepared.
    #[must_use]
    pub fn filter(&self, keep: impl Fn(&Tool) -> bool + Send + Sync + 'static) -> Self {
        Self::of(
            ToolsetBuilder::default().with(self.clone()).view(View { filter: Some(Arc::new(keep)), ..View::default() }),
        )
    }

    /// A view without the named tools.
    #[must_use]
    pub fn hide(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: HashSet<String> = names.into_iter().map(Into::into).collect();
        self.filter(move |tool| !names.contains(tool.name()))
    }

    /// A view that names each tool `PREFIX_NAME`.
    pub fn prefixed(&self, prefix: impl Into<String>) -> Result<Self, RegistryError> {
        RegistryBuilder(ToolsetBuilder::default().prefix(prefix)).with(self.clone()).build()
    }

    #[inline]
    pub(crate) fn secrets(&self) -> &Secrets {
        // Only tools can be added later, so only a late sub-agent has secrets that are not among these.
        &self.0.first.secrets
    }

    /// Looks at the tools as they are now, without touching a shared counter while they have not changed.
    #[inline]
    pub(crate) fn with_catalog<T>(&self, look: impl FnOnce(&Catalog) -> T) -> T {
        if self.0.first.is_current() { look(&self.0.first) } else { look(&self.catalog()) }
    }

    /// The tools as they are now.
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        if self.0.first.is_current() {
            return self.0.first.clone();
        }
        let latest = lock(&self.0.latest).clone();
        if let Some(latest) = latest
            && latest.is_current()
        {
            return latest;
        }
        // Built, and the old one dropped, outside the lock: a view's filter and a tool's state are the user's code.
        let catalog = Arc::new(Catalog::of(&self.0.root));
        let _earlier = lock(&self.0.latest).replace(catalog.clone());
        catalog
    }
}

impl Default for Registry {
    /// A registry without tools.
    fn default() -> Self {
        Self::of(ToolsetBuilder::default())
    }
}

impl ToolSource for Registry {
    fn into_member(self) -> Member {
        Member::Set(self.0.root.clone())
    }
}

impl PartialEq for Registry {
    fn eq(&self, other: &Self) -> bool {
        let (left, right) = (self.catalog(), other.catalog());
        let toolsets = |catalog: &Catalog| catalog.toolsets().map(Toolset::address).collect::<HashSet<_>>();
        left.offer.tools().len() == right.offer.tools().len()
            && left.offer.tools().iter().all(|tool| right.get(tool.name()) == Some(tool))
            && toolsets(&left) == toolsets(&right)
    }
}

impl Eq for Registry {}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Registry").field(&self.names()).finish()
    }
}
