//! The tools that an executor was given, with those that it adds itself.

use std::sync::OnceLock;

use super::control::CONTROLS;
use super::search;
use crate::registry::Registry;
use crate::tool::Tool;

/// An executor's tools, and the views of them that are made on first use.
pub(super) struct Tools {
    given: Variant,
    with_controls: OnceLock<Variant>,
    with_search: OnceLock<Variant>,
    with_both: OnceLock<Variant>,
}

struct Variant {
    all: Registry,
    without_hosted: OnceLock<Registry>,
}

impl From<Registry> for Variant {
    fn from(all: Registry) -> Self {
        Self { all, without_hosted: OnceLock::new() }
    }
}

impl Tools {
    pub(super) fn new(given: Registry) -> Self {
        Self {
            given: given.into(),
            with_controls: OnceLock::new(),
            with_search: OnceLock::new(),
            with_both: OnceLock::new(),
        }
    }

    #[inline]
    pub(super) fn given(&self) -> &Registry {
        &self.given.all
    }

    #[inline]
    pub(super) fn all(&self) -> &Registry {
        &self.current().all
    }

    /// All but the hosted tools that `is_withheld` names, which must be the same on every call.
    pub(super) fn without_hosted(&self, is_withheld: impl Fn(&Tool) -> bool + Send + Sync + 'static) -> &Registry {
        let Variant { all, without_hosted } = self.current();
        if !all.with_catalog(|catalog| catalog.has_hosted) {
            return all;
        }
        without_hosted.get_or_init(|| all.filter(move |tool| !is_withheld(tool)))
    }

    #[inline]
    fn current(&self) -> &Variant {
        let given = self.given();
        match given.with_catalog(|catalog| (catalog.has_cancellable, catalog.lacks_search)) {
            (false, false) => &self.given,
            (true, false) => self.with_controls.get_or_init(|| with_controls(given).into()),
            (false, true) => self.with_search.get_or_init(|| with_search(given).into()),
            (true, true) => self.with_both.get_or_init(|| with_search(&with_controls(given)).into()),
        }
    }
}

fn with_controls(given: &Registry) -> Registry {
    // A tool of the user's with one of these names takes its place.
    extended(given, CONTROLS.iter().filter(|tool| !given.contains(tool.name())).cloned())
}

fn with_search(given: &Registry) -> Registry {
    extended(given, [search::tool_for(given)])
}

fn extended(given: &Registry, own: impl IntoIterator<Item = Tool>) -> Registry {
    Registry::builder().with(given.clone()).with_all(own).build().unwrap_or_else(|_| given.clone())
}
