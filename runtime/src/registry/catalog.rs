//! A registry's tree of toolsets, flattened at one moment.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::{Arc, OnceLock};

use futures_util::future::select_all;

use super::Offer;
use super::search::Index;
use crate::call::{ErrorText, Secrets};
use crate::sync::catch;
use crate::tool::Tool;
use crate::toolset::{Member, PrepareError, RegistryError, Toolset};

/// Where each name stands in a list of tools.
type Positions = HashMap<String, usize, BuildHasherDefault<NameHasher>>;

pub(crate) struct Catalog {
    pub(crate) offer: Arc<Offer>,
    /// What a conversation declares at its start. That is all, unless there is a search tool to find the deferred ones.
    pub(crate) first_offer: Arc<Offer>,
    index: OnceLock<Index>,
    positions: Positions,
    /// Only for the tools that have an `mcp_name` of their own.
    mcp_positions: Positions,
    /// Each named toolset once.
    toolsets: Vec<Seen>,
    /// Tools that were left out.
    pub(super) faults: Vec<LeftOut>,
    /// The names of tools that were added again with other state, which they never get.
    pub(super) shadowed: Vec<String>,
    pub(super) secrets: Secrets,
    /// For a failure that belongs to no one tool: hidden if any toolset hides its errors.
    pub(crate) error_text: ErrorText,
    pub(crate) has_cancellable: bool,
    pub(crate) has_hosted: bool,
    /// Whether it has deferred tools, and no search tool to find them.
    pub(crate) lacks_search: bool,
    /// Whether no tool had a hook left to run when the catalog was made.
    was_prepared: bool,
}

pub(super) struct LeftOut {
    pub(super) error: RegistryError,
    /// The toolset that added the tool at run time.
    pub(super) late_in: Option<Toolset>,
}

/// A toolset as it was found in the tree.
struct Seen {
    toolset: Toolset,
    version: u64,
    /// The nearest toolset around it that has a prepare hook.
    outer_hook: Option<Toolset>,
}

/// A tool as it was found in the tree.
struct Found {
    tool: Tool,
    late_in: Option<Toolset>,
}

/// What the toolsets themselves add to a catalog.
#[derive(Default)]
struct Visited {
    toolsets: Vec<Seen>,
    secrets: Secrets,
    error_text: ErrorText,
}

impl Catalog {
    pub(super) fn of(root: &Toolset) -> Self {
        let mut visited = Visited::default();
        let mut found = flatten(root, None, &mut visited);
        // A late tool never moves or displaces one that was there from the start.
        found.sort_by_key(|found| found.late_in.is_some());

        let mut tools: Vec<Tool> = Vec::new();
        let mut positions = Positions::default();
        let mut mcp_positions = Positions::default();
        let mut faults = Vec::new();
        let mut shadowed = Vec::new();
        for Found { tool, late_in } in found {
            if let Some(&position) = positions.get(tool.name()) {
                let first = &tools[position];
                if *first != tool {
                    faults.push(LeftOut { error: RegistryError::Duplicate(tool.name().to_owned()), late_in });
                } else if tool.takes_state() && !tool.inherited().is_same_but_for::<Toolset>(first.inherited()) {
                    shadowed.push(tool.name().to_owned());
                }
            } else if let Err(error) = tool.validate() {
                faults.push(LeftOut { error, late_in });
            } else if find_by_mcp_name(tool.mcp_name(), &tools, &positions, &mcp_positions).is_some() {
                faults.push(LeftOut { error: RegistryError::Duplicate(tool.mcp_name().to_owned()), late_in });
            } else {
                if tool.mcp_name() != tool.name() {
                    mcp_positions.insert(tool.mcp_name().to_owned(), tools.len());
                }
                positions.insert(tool.name().to_owned(), tools.len());
                tools.push(tool);
            }
        }

        let Visited { mut toolsets, secrets, error_text } = visited;
        let mut seen = HashSet::new();
        toolsets.retain(|found| seen.insert(found.toolset.address()));
        let offer = Arc::new(Offer::new(tools));
        let tools = offer.tools();
        let has_search = tools.iter().any(Tool::is_search);
        let first_offer = if has_search {
            Arc::new(Offer::new(tools.iter().filter(|tool| !tool.is_deferred()).cloned().collect()))
        } else {
            offer.clone()
        };
        Self {
            has_cancellable: tools.iter().any(Tool::is_cancellable),
            has_hosted: tools.iter().any(Tool::is_hosted),
            lacks_search: !has_search && tools.iter().any(Tool::is_deferred),
            was_prepared: tools.iter().all(|tool| tool.unprepared().next().is_none()),
            offer,
            first_offer,
            index: OnceLock::new(),
            positions,
            mcp_positions,
            toolsets,
            faults,
            shadowed,
            secrets,
            error_text,
        }
    }

    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&Tool> {
        self.positions.get(name).map(|&position| &self.offer.tools()[position])
    }

    pub(crate) fn get_by_mcp_name(&self, name: &str) -> Option<&Tool> {
        find_by_mcp_name(name, self.offer.tools(), &self.positions, &self.mcp_positions)
    }

    /// The tools that fit `query`, best first. One whose very name it is comes before all others.
    pub(crate) fn search(&self, query: &str) -> impl Iterator<Item = &Tool> + use<'_> {
        let tools = self.offer.tools();
        let mut ranked = self.index.get_or_init(|| Index::of(tools)).rank(query);
        if let Some(&named) = self.positions.get(query.trim()) {
            ranked.retain(|position| *position != named);
            ranked.insert(0, named);
        }
        ranked.into_iter().map(|position| &tools[position])
    }

    /// Waits until one of its toolsets has changed.
    pub(crate) async fn outdated(&self) {
        let mut changes = Vec::new();
        for seen in &self.toolsets {
            changes.push(Box::pin(seen.toolset.changed_since(seen.version)));
        }
        if changes.is_empty() {
            return std::future::pending().await;
        }
        select_all(changes).await;
    }

    #[inline]
    pub(super) fn is_current(&self) -> bool {
        self.toolsets.iter().all(|seen| seen.toolset.version() == seen.version)
    }

    pub(crate) fn toolsets(&self) -> impl Iterator<Item = &Toolset> {
        self.toolsets.iter().map(|seen| &seen.toolset)
    }

    /// The toolsets with a hook that lie directly inside `outer`, leaving aside those without one.
    pub(super) fn hooks_inside<'c>(&'c self, outer: Option<&'c Toolset>) -> impl Iterator<Item = &'c Toolset> {
        let inside = self.toolsets.iter().filter(move |seen| seen.outer_hook.as_ref() == outer);
        inside.map(|seen| &seen.toolset).filter(|toolset| toolset.has_hook())
    }

    /// Whether a test has replaced each of the toolset's tools, and so does not want its real hook to run.
    pub(super) fn is_canned(&self, toolset: &Toolset) -> bool {
        let mut are_canned = Vec::new();
        for tool in self.offer.tools() {
            if tool.is_inside(toolset) {
                are_canned.push(tool.unprepared().next().is_none());
            } else if let Some(inner) = tool.inner_tools() {
                let inner = inner.tools().into_iter().filter(|inner| inner.is_inside(toolset));
                are_canned.extend(inner.map(|inner| tool.is_canned() || inner.is_canned()));
            }
        }
        !are_canned.is_empty() && !are_canned.contains(&false)
    }

    /// The first late tool that was left out by a toolset that `matters`.
    pub(super) fn late_fault(&self, matters: impl Fn(&Toolset) -> bool) -> Result<(), PrepareError> {
        for fault in &self.faults {
            if let Some(toolset) = &fault.late_in
                && matters(toolset)
            {
                return Err(PrepareError::new(toolset, fault.error.clone().into()));
            }
        }
        Ok(())
    }

    /// Whether the toolsets of one of its tools are all prepared.
    #[inline]
    pub(super) fn is_prepared(&self, tool: &Tool) -> bool {
        self.was_prepared || tool.unprepared().next().is_none()
    }
}

fn find_by_mcp_name<'t>(name: &str, tools: &'t [Tool], own: &Positions, mcp: &Positions) -> Option<&'t Tool> {
    let tool = &tools[*mcp.get(name).or(own.get(name))?];
    if tool.mcp_name() == name { Some(tool) } else { None }
}

fn flatten(group: &Toolset, outer_hook: Option<&Toolset>, visited: &mut Visited) -> Vec<Found> {
    if group.is_named() {
        // Read before the members, so that a change in between is noticed later.
        visited.toolsets.push(Seen {
            toolset: group.clone(),
            version: group.version(),
            outer_hook: outer_hook.cloned(),
        });
    }
    visited.secrets = visited.secrets.and(group.secrets());
    if group.error_text() == Some(ErrorText::Hidden) {
        visited.error_text = ErrorText::Hidden;
    }
    let nearest_hook = if group.is_named() && group.has_hook() { Some(group) } else { outer_hook };
    let mut members = Vec::new();
    for member in group.members() {
        match member {
            Member::Tool(tool) => members.push(Found { tool, late_in: None }),
            Member::Derived(make) => members.push(Found { tool: make(), late_in: None }),
            Member::Late(tool) => members.push(Found { tool, late_in: Some(group.clone()) }),
            Member::Set(inner) => members.extend(flatten(&inner, nearest_hook, visited)),
        }
    }
    let mut shown = Vec::new();
    for Found { tool, late_in } in members {
        if let Some(tool) = as_shown_by(group, tool) {
            if let Some(secrets) = tool.inner_secrets() {
                visited.secrets.add_all(secrets);
            }
            shown.push(Found { tool, late_in });
        }
    }
    shown
}

/// The member as the group's view shows it, if it does.
fn as_shown_by(group: &Toolset, member: Tool) -> Option<Tool> {
    let tool = member.inside(group);
    let view = group.view();
    if let Some(replacement) = view.overrides.get(tool.name()) {
        return Some(replacement.clone()?.inside(group).with_name(tool.name()));
    }
    match &view.filter {
        Some(keep) if !catch(|| keep(&tool)).unwrap_or(false) => None,
        _ => Some(tool),
    }
}

/// A quick hash for short names. The keys are tools' names, so a model can only ever look one up.
#[derive(Default)]
struct NameHasher(u64);

impl Hasher for NameHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let word = chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            self.0 = (self.0 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32);
        }
    }

    /// `str` ends its bytes with a marker, which adds nothing when the string is the whole key.
    #[inline]
    fn write_u8(&mut self, _: u8) {}

    #[inline]
    fn finish(&self) -> u64 {
        self.0 ^ self.0 << 32
    }
}
