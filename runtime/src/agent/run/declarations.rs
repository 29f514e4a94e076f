//! The tools that a conversation has declared. The list only grows at its end, so that caches and signatures hold.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, OnceLock};

use crate::call::ToolResult;
use crate::model::{Addition, DeclaredTool, Message};
use crate::registry::{Catalog, Offer};
use crate::tool::Tool;

pub(super) static NOTHING: LazyLock<Arc<Offer>> = LazyLock::new(|| Arc::new(Offer::new(Vec::new())));

#[derive(Clone, Default)]
pub(in crate::agent) struct Declarations {
    /// None before the first request. Usually the registry's own, so that conversations share it.
    offer: Option<Arc<Offer>>,
    additions: Vec<Addition>,
    /// The registry's tools at the last look. None after loading, when only `saved` knows them.
    catalog: Option<Arc<Catalog>>,
    /// Worked out when it is first needed after a change.
    saved: OnceLock<Arc<[DeclaredTool]>>,
}

impl Declarations {
    pub(in crate::agent) fn load(saved: Option<Arc<[DeclaredTool]>>) -> Self {
        let Some(saved) = saved else { return Self::default() };
        let offer = Offer::new(saved.iter().map(DeclaredTool::stand_in).collect());
        Self {
            offer: Some(Arc::new(offer)),
            additions: DeclaredTool::additions(&saved),
            catalog: None,
            saved: saved.into(),
        }
    }

    pub(in crate::agent) fn saved(&self) -> Option<&Arc<[DeclaredTool]>> {
        let offer = self.offer.as_ref()?;
        Some(self.saved.get_or_init(|| {
            let mut list = DeclaredTool::list(offer.tools(), &self.additions);
            for declared in &mut list {
                declared.compare_with(self.live(&declared.name));
            }
            list.into()
        }))
    }

    pub(super) fn offer(&self) -> &Arc<Offer> {
        self.offer.as_ref().unwrap_or(&NOTHING)
    }

    pub(super) fn additions(&self) -> &[Addition] {
        &self.additions
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.offer().tools().iter().any(|tool| tool.name() == name)
    }

    /// The name of the tool that finds the deferred ones.
    pub(super) fn search_tool(&self) -> Option<&str> {
        self.offer().tools().iter().find(|tool| tool.is_search()).map(Tool::name)
    }

    /// What is known of a tool, which is the same whether or not the run was saved and loaded since.
    pub(super) fn get(&self, name: &str) -> Option<DeclaredTool> {
        if let Some(saved) = self.saved.get() {
            return saved.iter().find(|declared| declared.name == name).cloned();
        }
        let mut declared = DeclaredTool::of(self.offer().tools().iter().find(|tool| tool.name() == name)?);
        declared.compare_with(self.live(name));
        Some(declared)
    }

    /// The registry's own tool, if the run has seen the registry since it was loaded.
    pub(super) fn live(&self, name: &str) -> Option<&Tool> {
        self.catalog.as_ref()?.get(name)
    }

    pub(super) fn ends_run(&self, name: &str) -> bool {
        match self.saved.get() {
            Some(saved) => saved.iter().any(|declared| declared.ends_run && declared.name == name),
            None => self.live(name).is_some_and(Tool::is_run_ending) && self.contains(name),
        }
    }

    pub(super) fn max_calls_per_run(&self, name: &str) -> Option<usize> {
        match self.saved.get() {
            Some(saved) => saved.iter().find(|declared| declared.name == name)?.max_calls_per_run,
            None => self.live(name)?.attributes().max_calls_per_run,
        }
    }

    /// Whether the declarations are the tools that the catalog begins with, no more and no fewer.
    pub(super) fn is_exactly(&self, catalog: &Catalog) -> bool {
        self.offer.as_ref().is_some_and(|offer| Arc::ptr_eq(offer, &catalog.first_offer))
    }

    /// Notes what the registry holds now, without declaring anything.
    pub(super) fn look_at(&mut self, catalog: &Arc<Catalog>) {
        if !self.catalog.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, catalog)) {
            self.catalog = Some(catalog.clone());
            self.saved = OnceLock::new();
        }
    }

    /// Appends those of `tools` that are not declared yet. `after` is the length of the history that they follow.
    pub(super) fn declare(&mut self, tools: &[&Tool], after: usize) {
        let Some(offer) = self.offer.clone() else {
            return self.set(tools.iter().copied().cloned().collect());
        };
        let mut list: Vec<_> = offer.tools().iter().map(|declared| self.live_twin(declared).clone()).collect();
        let mut known: HashSet<_> = offer.tools().iter().map(Tool::name).collect();
        for &tool in tools {
            if known.insert(tool.name()) {
                self.additions.push(Addition { tool: list.len(), after, found_by: None, last_found: None });
                list.push(tool.clone());
            }
        }
        if list != offer.tools() {
            self.set(list);
        }
    }

    /// Appends the deferred tools that searches in `history` have found, each after the search that first did.
    pub(super) fn declare_found(&mut self, history: &[Message], catalog: &Catalog) {
        let mut finds = Vec::new();
        for (position, message) in history.iter().enumerate() {
            let Message::Results(results) = message else { continue };
            for search in results.iter() {
                self.declare_found_by(search, position + 1, catalog);
                finds.extend(search.found_tools());
            }
        }
        let offer = self.offer().clone();
        for addition in &mut self.additions {
            addition.last_found = finds.iter().rposition(|name| *name == offer.tools()[addition.tool].name());
        }
    }

    fn declare_found_by(&mut self, search: &ToolResult, after: usize, catalog: &Catalog) {
        let names = search.found_tools().iter().filter(|name| !self.contains(name));
        let found: Vec<_> = names.filter_map(|name| catalog.get(name)).collect();
        if found.is_empty() {
            return;
        }
        let known = self.additions.len();
        // One that the registry lacked for a while must still come after those that were added meanwhile.
        let latest = self.additions.last().map_or(0, |addition| addition.after);
        self.declare(&found, after.max(latest));
        for addition in &mut self.additions[known..] {
            addition.found_by = Some(search.call().id().to_owned());
        }
    }

    /// Takes tools out, which is done only where leaving them declared would let them run. True if there were any.
    pub(super) fn withdraw(&mut self, must_go: impl Fn(&Tool) -> bool) -> bool {
        let offer = self.offer().clone();
        let mut kept = Vec::new();
        let mut additions = Vec::new();
        for (position, tool) in offer.tools().iter().enumerate() {
            if must_go(tool) {
                continue;
            }
            if let Some(addition) = self.additions.iter().find(|addition| addition.tool == position) {
                additions.push(Addition { tool: kept.len(), ..addition.clone() });
            }
            kept.push(tool.clone());
        }
        if kept.len() == offer.tools().len() {
            return false;
        }
        self.additions = additions;
        self.set(kept);
        true
    }

    /// Whether a model would be told the same by both.
    pub(super) fn says_same_as(&self, other: &Self) -> bool {
        DeclaredTool::list(self.offer().tools(), &self.additions)
            == DeclaredTool::list(other.offer().tools(), &other.additions)
    }

    /// The registry's own tool if it is declared in the same words, so that a loaded stand-in gives way to it.
    fn live_twin<'t>(&'t self, declared: &'t Tool) -> &'t Tool {
        match self.live(declared.name()) {
            Some(live) if live == declared || DeclaredTool::of(live) == DeclaredTool::of(declared) => live,
            _ => declared,
        }
    }

    fn set(&mut self, tools: Vec<Tool>) {
        self.offer = Some(match &self.catalog {
            Some(catalog) if tools == catalog.first_offer.tools() => catalog.first_offer.clone(),
            _ => Arc::new(Offer::new(tools)),
        });
        self.saved = OnceLock::new();
    }
}
