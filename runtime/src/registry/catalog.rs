//! A registry's tree of toolsets, flattened at one moment.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use super::Offer;
use crate::sync::catch;
use crate::tool::Tool;
use crate::toolset::{Member, PrepareError, RegistryError, Toolset};

pub(crate) struct Catalog {
    pub(crate) offer: Arc<Offer>,
    positions: HashMap<String, usize, BuildHasherDefault<NameHasher>>,
    /// Each named toolset once, with the version that was read.
    toolsets: Vec<(Toolset, u64)>,
    /// Tools that were left out.
    pub(super) faults: Vec<Fault>,
    pub(crate) has_cancellable: bool,
}

pub(super) struct Fault {
    pub(super) error: RegistryError,
    /// The toolset that added the tool at run time.
    pub(super) late_in: Option<Toolset>,
}

struct Entry {
    tool: Tool,
    late_in: Option<Toolset>,
}

impl Catalog {
    pub(super) fn of(root: &Toolset) -> Self {
        let mut toolsets = Vec::new();
        let mut entries = flatten(root, &mut toolsets);
        // A late tool never moves or displaces one that was there from the start.
        entries.sort_by_key(|entry| entry.late_in.is_some());
        let (mut tools, mut positions, mut faults) = (Vec::<Tool>::new(), HashMap::default(), Vec::new());
        for Entry { tool, late_in } in entries {
            let verdict = match positions.get(tool.name()) {
                Some(&position) if tools.get(position) == Some(&tool) => continue,
                Some(_) => Err(RegistryError::Duplicate(tool.name().to_owned())),
                None => tool.validate(),
            };
            if let Err(error) = verdict {
                faults.push(Fault { error, late_in });
            } else {
                positions.insert(tool.name().to_owned(), tools.len());
                tools.push(tool);
            }
        }
        let mut seen = HashSet::new();
        toolsets.retain(|(toolset, _): &(Toolset, u64)| seen.insert(toolset.address()));
        let has_cancellable = tools.iter().any(Tool::is_cancellable);
        Self { offer: Arc::new(Offer::new(tools)), positions, toolsets, faults, has_cancellable }
    }

    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&Tool> {
        self.positions.get(name).map(|&position| &self.offer.tools()[position])
    }

    #[inline]
    pub(super) fn is_current(&self) -> bool {
        self.toolsets.iter().all(|(toolset, version)| toolset.version() == *version)
    }

    pub(super) fn toolsets(&self) -> impl Iterator<Item = &Toolset> {
        self.toolsets.iter().map(|(toolset, _)| toolset)
    }

    /// Whether a test has replaced each of the toolset's tools, and so does not want its real hook to run.
    pub(super) fn is_canned(&self, toolset: &Toolset) -> bool {
        let mut own = self.offer.tools().iter().filter(|tool| tool.is_inside(toolset)).peekable();
        own.peek().is_some() && own.all(|tool| tool.unprepared().next().is_none())
    }

    /// The first late tool that was left out by a toolset that `matters`.
    pub(super) fn late_fault(&self, matters: impl Fn(&Toolset) -> bool) -> Result<(), PrepareError> {
        let mut late = self.faults.iter().filter_map(|fault| Some((fault.late_in.as_ref()?, &fault.error)));
        late.find(|(toolset, _)| matters(toolset))
            .map_or(Ok(()), |(toolset, error)| Err(PrepareError::new(toolset, error.clone().into())))
    }
}

fn flatten(group: &Toolset, toolsets: &mut Vec<(Toolset, u64)>) -> Vec<Entry> {
    if group.is_named() {
        // Read before the members, so that a change in between is noticed later.
        toolsets.push((group.clone(), group.version()));
    }
    let mut entries = Vec::new();
    for member in group.members() {
        match member {
            Member::Tool(tool) => entries.push(Entry { tool, late_in: None }),
            Member::Late(tool) => entries.push(Entry { tool, late_in: Some(group.clone()) }),
            Member::Set(inner) => entries.extend(flatten(&inner, toolsets)),
        }
    }
    let view = group.view();
    let place = |Entry { tool, late_in }| {
        let tool = tool.inside(group);
        let tool = match view.overrides.get(tool.name()) {
            Some(other) => other.clone()?.inside(group).with_name(tool.name()),
            None if view.filter.as_ref().is_none_or(|keep| catch(|| keep(&tool)).unwrap_or(false)) => tool,
            None => return None,
        };
        Some(Entry { tool, late_in })
    };
    entries.into_iter().filter_map(place).collect()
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
