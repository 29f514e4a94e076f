//! A conversation's tool declarations, which only ever grow at their end.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::agent::{AgentError, AgentErrorKind};
use crate::arguments::ArgumentRules;
use crate::model::Addition;
use crate::registry::{Catalog, Offer};
use crate::schema::{Dialect, Family};
use crate::tool::Tool;

static NOTHING: LazyLock<Offer> = LazyLock::new(|| Offer::new(Vec::new()));

#[derive(Clone, Default)]
pub(super) struct Declared {
    /// None before the first request. Usually the registry's own, so that conversations share it.
    offer: Option<Arc<Offer>>,
    additions: Vec<Addition>,
    /// The registry's tools at the last look.
    catalog: Option<Arc<Catalog>>,
    /// After loading, until a registry is seen: the tools as they were saved.
    loaded: Option<Vec<DeclaredTool>>,
}

/// A declaration as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeclaredTool {
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
    /// JSON text, which keeps the order of the keys. For a hosted tool, its declaration.
    pub(crate) schema: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hosted_by: Option<Family>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) open: bool,
    /// For a tool that came late, how many messages the history had then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) added_after: Option<usize>,
    /// Whether the registry no longer had it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) gone: bool,
}

impl DeclaredTool {
    fn of(tool: &Tool) -> Self {
        let hosted = tool.hosted_by();
        let schema =
            hosted.and_then(|(_, declaration)| declaration.0.as_ref().ok()).unwrap_or(&tool.plan_or_empty().normal);
        Self {
            name: tool.name().to_owned(),
            description: tool.description().map(str::to_owned),
            version: tool.version().map(str::to_owned),
            schema: schema.to_text(),
            hosted_by: hosted.map(|(family, _)| family),
            open: tool.rules().is_open(),
            added_after: None,
            gone: false,
        }
    }

    /// A tool that is declared as this one was.
    fn stand_in(&self) -> Tool {
        let host = Dialect::ALL.iter().find(|dialect| Some(dialect.family()) == self.hosted_by);
        let tool = match host {
            Some(dialect) => Tool::hosted(&self.name, *dialect, self.schema.as_str()),
            None => Tool::declared(&self.name, self.schema.as_str()),
        };
        let tool = tool.with_description(self.description.clone().unwrap_or_default());
        let tool = tool.with_argument_rules(ArgumentRules::new().allow_unknown_keys(self.open));
        self.version.iter().fold(tool, Tool::with_version)
    }

    fn takes_same_calls(&self, other: &Self) -> bool {
        self.schema == other.schema && self.version == other.version
    }
}

impl Declared {
    pub(super) fn load(tools: Option<Vec<DeclaredTool>>) -> Self {
        let Some(tools) = tools else { return Self::default() };
        let additions =
            tools.iter().enumerate().filter_map(|(tool, saved)| Some(Addition { tool, after: saved.added_after? }));
        let offer = Arc::new(Offer::new(tools.iter().map(DeclaredTool::stand_in).collect()));
        Self { offer: Some(offer), additions: additions.collect(), catalog: None, loaded: Some(tools) }
    }

    pub(super) fn save(&self) -> Option<Vec<DeclaredTool>> {
        if self.loaded.is_some() {
            return self.loaded.clone();
        }
        let is_gone = |tool: &Tool| self.catalog.as_ref().is_some_and(|catalog| catalog.get(tool.name()).is_none());
        let tools = self
            .offer
            .as_ref()?
            .tools()
            .iter()
            .map(|tool| DeclaredTool { gone: is_gone(tool), ..DeclaredTool::of(tool) });
        let mut tools: Vec<_> = tools.collect();
        self.additions.iter().for_each(|addition| tools[addition.tool].added_after = Some(addition.after));
        Some(tools)
    }

    pub(super) fn offer(&self) -> &Offer {
        self.offer.as_deref().unwrap_or(&NOTHING)
    }

    pub(super) fn additions(&self) -> &[Addition] {
        &self.additions
    }

    /// The tool that would run under this name, or else the one that is declared.
    pub(super) fn get(&self, name: &str) -> Option<&Tool> {
        let live = self.catalog.as_ref().and_then(|catalog| catalog.get(name));
        live.or_else(|| self.offer().tools().iter().find(|tool| tool.name() == name))
    }

    pub(super) fn is_exactly(&self, catalog: &Catalog) -> bool {
        self.offer.as_ref().is_some_and(|offer| Arc::ptr_eq(offer, &catalog.offer))
    }

    /// Appends the catalog's tools that are not declared yet. `after` is the length of the history.
    pub(super) fn extend(&mut self, catalog: &Arc<Catalog>, after: usize) {
        if self.catalog.replace(catalog.clone()).is_some_and(|seen| Arc::ptr_eq(&seen, catalog)) {
            return;
        }
        let Some(offer) = self.offer.take() else { return self.offer = Some(catalog.offer.clone()) };
        // A loaded stand-in gives way to the real tool, if that is declared in the same words.
        let was_loaded = self.loaded.take().is_some();
        let real = |tool: &Tool| {
            catalog
                .get(tool.name())
                .filter(|real| was_loaded && DeclaredTool::of(real) == DeclaredTool::of(tool))
                .unwrap_or(tool)
                .clone()
        };
        let mut tools: Vec<_> = offer.tools().iter().map(real).collect();
        let known: HashSet<_> = offer.tools().iter().map(Tool::name).collect();
        for tool in catalog.offer.tools().iter().filter(|tool| !known.contains(tool.name())) {
            self.additions.push(Addition { tool: tools.len(), after });
            tools.push(tool.clone());
        }
        let is_shared = tools == catalog.offer.tools();
        self.offer = Some(if is_shared { catalog.offer.clone() } else { Arc::new(Offer::new(tools)) });
    }

    /// Checks that a run can go on with these tools.
    pub(super) fn verify(&self, catalog: &Arc<Catalog>) -> Result<(), AgentError> {
        if self.catalog.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, catalog)) {
            return Ok(());
        }
        for saved in self.save().iter().flatten().filter(|saved| !saved.gone) {
            let fault = match catalog.get(&saved.name) {
                None => "is missing",
                Some(tool) if !DeclaredTool::of(tool).takes_same_calls(saved) => "has another schema or version now",
                Some(_) => continue,
            };
            let message = format!(
                "the run cannot be resumed: its tool {:?} {fault}; restore the tool, or abandon the run",
                saved.name
            );
            return Err(AgentError::new(AgentErrorKind::ToolChanged, message));
        }
        Ok(())
    }
}

impl super::Run {
    /// Makes sure that a run which is taken up again has the tools that it had.
    pub(in crate::agent) fn reattach(&mut self, tools: &crate::registry::Registry) -> Result<(), AgentError> {
        let catalog = tools.catalog();
        self.declared.verify(&catalog)?;
        // A tool that is new since the pause is announced after the open step, if there is one.
        let open = if self.planned().is_some() { 2 } else { 0 };
        if self.declared.offer.is_some() {
            self.declared.extend(&catalog, self.history.len() + open);
        }
        Ok(())
    }
}
