//! A schema in normal form, compiled to a graph that is quick to walk.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use regex_lite::Regex;

use super::constraints::Constraints;
use super::kinds::Kinds;
use super::spelling::spelling;
use crate::json::{Json, OwnedJson};
use crate::schema::{branches, reference};

pub(super) type NodeId = usize;

/// The node that allows everything, and is its own child.
pub(super) const ANY: NodeId = 0;

pub(crate) struct Checker {
    nodes: Vec<Node>,
    pub(super) root: NodeId,
    /// Whether the schema was derived from the types that are decoded.
    pub(super) typed: bool,
    /// Patterns that regex-lite cannot compile, and that are therefore not enforced.
    pub(crate) bad_patterns: Vec<String>,
}

#[derive(Default)]
pub(super) struct Node {
    /// For a union, the kinds of all its branches.
    pub(super) kinds: Kinds,
    /// The kinds for which a value needs no further look of its own.
    pub(super) unconstrained: Kinds,
    /// The integers that need no further look.
    pub(super) integers: Range<i64>,
    pub(super) constraints: Option<Box<Constraints>>,
    /// The range of the Rust integer type.
    pub(super) width: Option<(i128, i128)>,
    pub(super) properties: Vec<Property>,
    /// A bit for each of the first 64 properties.
    pub(super) required: u64,
    pub(super) patterns: Vec<(Regex, NodeId)>,
    pub(super) extra: Extra,
    pub(super) prefix: Vec<NodeId>,
    pub(super) items: NodeId,
    /// The choices of a union, none of which is a union itself.
    pub(super) branches: Vec<NodeId>,
    /// Further schemas that the value must fit as it is.
    pub(super) all_of: Vec<NodeId>,
    /// Whether a list or object can be checked as it streams by.
    pub(super) streams: bool,
}

pub(super) struct Property {
    pub(super) name: String,
    /// The name as JSON text.
    pub(super) quoted: String,
    pub(super) spelling: String,
    pub(super) node: NodeId,
    pub(super) required: bool,
}

/// What an object does with a key that it does not name.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Extra {
    /// Refused unless the tool allows unknown keys.
    #[default]
    Unstated,
    Refused,
    Taken(NodeId),
}

impl Node {
    pub(super) fn property(&self, name: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == name)
    }

    #[inline]
    pub(super) fn item(&self, index: usize) -> NodeId {
        self.prefix.get(index).copied().unwrap_or(self.items)
    }

    /// The schemas of the patterns that `key` matches.
    pub(super) fn matching<'n>(&'n self, key: &'n str) -> impl Iterator<Item = NodeId> + 'n {
        self.patterns.iter().filter(move |(pattern, _)| pattern.is_match(key)).map(|(_, node)| *node)
    }

    /// The schema for a key that is not a named property.
    pub(super) fn other_key(&self, key: &str) -> Option<NodeId> {
        self.matching(key).next().or(if let Extra::Taken(node) = self.extra { Some(node) } else { None })
    }

    pub(super) fn values(&self) -> Option<&[OwnedJson]> {
        self.constraints.as_ref()?.values.as_deref()
    }

    /// The one string that this node allows, as an enum's tag does.
    pub(super) fn tag(&self) -> Option<&str> {
        if let [only] = self.values()? { only.as_str() } else { None }
    }
}

impl Checker {
    /// `typed` says that the schema came from Rust types, whose `format` gives an integer's width.
    pub(crate) fn compile(schema: &OwnedJson, typed: bool) -> Self {
        let any = Node {
            kinds: Kinds::ANY,
            unconstrained: Kinds::ANY,
            integers: i64::MIN..i64::MAX,
            extra: Extra::Taken(ANY),
            streams: true,
            ..Node::default()
        };
        let definitions = schema.at("$defs").entries();
        let mut compiler = Compiler {
            checker: Self { nodes: vec![any], root: ANY, typed, bad_patterns: Vec::new() },
            named: definitions.iter().map(|(name, _)| name.as_ref()).zip(1..).collect(),
        };
        compiler.checker.nodes.resize_with(definitions.len() + 1, Node::default);
        for ((_, definition), id) in definitions.iter().zip(1..) {
            // A union of one, so that a definition may itself be a reference.
            compiler.checker.nodes[id].branches = vec![compiler.node(definition)];
        }
        compiler.checker.root = compiler.node(schema);
        compiler.checker.flatten_unions();
        compiler.checker
    }

    #[inline]
    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }

    /// A union's branches, or else the node alone.
    pub(super) fn choices<'c>(&'c self, node: &'c Node) -> impl Iterator<Item = &'c Node> {
        node.branches.iter().map(|&id| self.node(id)).chain(node.branches.is_empty().then_some(node))
    }

    /// Whether the root names no parameter and takes no other key.
    pub(super) fn takes_nothing(&self, open: bool) -> bool {
        let root = self.node(self.root);
        let is_closed = root.extra == Extra::Refused || (root.extra == Extra::Unstated && !open);
        is_closed && root.branches.is_empty() && root.properties.is_empty() && root.patterns.is_empty()
    }

    /// Also breaks cycles of references that consume no input.
    fn flatten_unions(&mut self) {
        let leaves_of = |id: NodeId| {
            let (mut pending, mut seen, mut leaves) = (vec![id], HashSet::new(), Vec::new());
            while let Some(next) = pending.pop() {
                match &self.nodes[next].branches[..] {
                    _ if !seen.insert(next) => {}
                    [] => leaves.push(next),
                    branches => pending.extend(branches.iter().rev()),
                }
            }
            (id, leaves)
        };
        let unions: Vec<_> =
            (0..self.nodes.len()).filter(|&id| !self.nodes[id].branches.is_empty()).map(leaves_of).collect();
        for (id, branches) in unions {
            let kinds = branches.iter().fold(Kinds::default(), |kinds, &branch| kinds.with(self.nodes[branch].kinds));
            self.nodes[id] = Node { kinds, branches, ..Node::default() };
        }
    }
}

struct Compiler<'s> {
    checker: Checker,
    named: HashMap<&'s str, NodeId>,
}

impl Compiler<'_> {
    fn node(&mut self, schema: &OwnedJson) -> NodeId {
        if let Some(name) = reference(schema) {
            return self.named.get(name).copied().unwrap_or(ANY);
        }
        if !schema.is_object() {
            return ANY;
        }
        let node = if schema.has("anyOf") {
            Node { branches: self.nodes(branches(schema)), ..Node::default() }
        } else {
            self.plain(schema)
        };
        self.checker.nodes.push(node);
        self.checker.nodes.len() - 1
    }

    fn nodes(&mut self, schemas: &[OwnedJson]) -> Vec<NodeId> {
        schemas.iter().map(|schema| self.node(schema)).collect()
    }

    fn plain(&mut self, schema: &OwnedJson) -> Node {
        let mut node = Node {
            kinds: Kinds::of_schema(schema),
            constraints: Constraints::read(schema, &mut |pattern| self.pattern(pattern)),
            width: width(schema.text("format")).filter(|_| self.checker.typed),
            prefix: self.nodes(schema.at("prefixItems").items()),
            items: self.node(schema.at("items")),
            all_of: self.nodes(schema.at("allOf").items()),
            extra: match schema.get("additionalProperties") {
                Some(Json::Bool(false)) => Extra::Refused,
                Some(extra) => Extra::Taken(self.node(extra)),
                None if schema.has("properties") => Extra::Unstated,
                None => Extra::Taken(ANY),
            },
            ..Node::default()
        };
        for (pattern, value) in schema.at("patternProperties").entries() {
            let entry = self.pattern(pattern).map(|pattern| (pattern, self.node(value)));
            node.patterns.extend(entry);
        }
        self.properties(schema, &mut node);
        let is_overlaid =
            node.patterns.len() > 1 || node.properties.iter().any(|p| node.matching(&p.name).next().is_some());
        node.streams = node.all_of.is_empty()
            && node.properties.len() <= 64
            && !is_overlaid
            && !node.constraints.as_ref().is_some_and(|constraints| constraints.needs_whole_container());
        if node.constraints.is_none() && node.all_of.is_empty() {
            node.unconstrained = node.kinds;
        }
        if node.kinds.has(Kinds::INTEGER) && node.all_of.is_empty() {
            node.integers = node.constraints.as_deref().map_or(i64::MIN..i64::MAX, Constraints::integers);
        }
        node
    }

    fn properties(&mut self, schema: &OwnedJson, node: &mut Node) {
        let required: Vec<_> = schema.at("required").items().iter().filter_map(Json::as_str).collect();
        let is_required: HashSet<_> = required.iter().copied().collect();
        let mut seen = HashSet::new();
        let named = schema.at("properties").entries().iter().map(|(name, inner)| (name.as_ref(), Some(inner)));
        for (name, inner) in
            named.chain(required.iter().map(|name| (*name, None))).filter(|(name, _)| seen.insert(*name))
        {
            let id = inner.map_or_else(|| node.other_key(name).unwrap_or(ANY), |inner| self.node(inner));
            let required = is_required.contains(name);
            node.required |= u64::from(required).checked_shl(node.properties.len() as u32).unwrap_or(0);
            let quoted = Json::from(name).to_text();
            node.properties.push(Property {
                name: name.to_owned(),
                quoted,
                spelling: spelling(name),
                node: id,
                required,
            });
        }
    }

    fn pattern(&mut self, pattern: &str) -> Option<Regex> {
        Regex::new(pattern).inspect_err(|_| self.checker.bad_patterns.push(pattern.to_owned())).ok()
    }
}

fn width(format: &str) -> Option<(i128, i128)> {
    let signed = format.strip_prefix('u').is_none();
    let bits = match format.trim_start_matches('u').strip_prefix("int")? {
        "" => usize::BITS,
        bits => bits.parse().ok().filter(|bits| (8..=64).contains(bits))?,
    };
    Some(if signed { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) })
}
