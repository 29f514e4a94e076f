//! A schema in normal form, compiled to a graph that is quick to walk.

use std::collections::{HashMap, HashSet};

use super::choices::Choices;
use super::constraints::Constraints;
use super::kinds::Kinds;
use super::obvious::Obvious;
use super::pattern::Pattern;
use super::spelling::spelling;
use crate::budget;
use crate::json::{Json, Literal, OwnedJson};
use crate::schema::{branches, reference};

pub(super) type NodeId = usize;

/// The node that allows everything, and is its own child.
pub(super) const ANY: NodeId = 0;

/// A union's tags are tried one by one and at no charge, so only its first ones are listed.
const MOST_TAGGED_BRANCHES: usize = 32;

pub(crate) struct Checker {
    nodes: Vec<Node>,
    pub(super) root: NodeId,
    /// Whether the schema was derived from the types that are decoded.
    pub(crate) typed: bool,
    /// Without any, no type in it is recursive.
    pub(super) has_definitions: bool,
    /// Whether a variant that the type knows and the schema does not is taken for an alias.
    pub(crate) takes_variant_aliases: bool,
    /// Whether an untagged enum may read a value as an earlier variant than it was meant for, without any error.
    pub(super) has_overlapping_variants: bool,
    /// Keys that such an earlier variant would ignore.
    pub(crate) shadowed_keys: Vec<String>,
    /// The paths of the properties whose null does not mean "left out".
    pub(crate) distinct_nulls: Vec<String>,
    /// For each pattern that is not enforced, why.
    pub(crate) pattern_faults: Vec<String>,
}

#[derive(Default)]
pub(super) struct Node {
    /// For a union, the kinds of all its branches.
    pub(super) kinds: Kinds,
    pub(super) obvious: Obvious,
    pub(super) constraints: Option<Box<Constraints>>,
    pub(super) width: Option<IntegerWidth>,
    pub(super) is_f32: bool,
    pub(super) properties: Vec<Property>,
    /// A bit for each of the first 64 properties.
    pub(super) required: u64,
    pub(super) patterns: Vec<(Pattern, NodeId)>,
    pub(super) extra: Extra,
    pub(super) prefix: Vec<NodeId>,
    pub(super) items: NodeId,
    /// The choices of a union, none of which is a union itself.
    pub(super) branches: Vec<NodeId>,
    /// The first few of those that have a tag, all under the same key.
    pub(super) tagged_branches: Vec<TaggedBranch>,
    /// Further schemas that the value must fit as it is.
    pub(super) all_of: Vec<NodeId>,
    /// Whether a list or object can be checked as it streams by.
    pub(super) streams: bool,
}

/// The range of a Rust integer type.
#[derive(Clone, Copy)]
pub(super) struct IntegerWidth {
    pub(super) min: i128,
    pub(super) max: i128,
}

pub(super) struct Property {
    pub(super) name: String,
    /// The name as JSON text, and the colon after it.
    pub(super) label: Literal,
    pub(super) spelling: String,
    pub(super) node: NodeId,
    pub(super) required: bool,
    /// In the root, the position of the parameter that takes it.
    pub(super) parameter: Option<usize>,
}

/// An object in a union that has a tag.
pub(super) struct TaggedBranch {
    pub(super) node: NodeId,
    /// Where the tag is among its properties.
    pub(super) property: usize,
    /// The tag's value as JSON text.
    pub(super) tag: Literal,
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
        budget::charge(self.properties.len());
        self.properties.iter().find(|property| property.name == name)
    }

    fn add_property(&mut self, name: &str, node: NodeId, required: bool) {
        let index = self.properties.len();
        if required && index < 64 {
            self.required |= 1 << index;
        }
        self.properties.push(Property {
            name: name.to_owned(),
            label: Literal::new(Json::from(name).to_text() + ":"),
            spelling: spelling(name),
            node,
            required,
            parameter: None,
        });
    }

    #[inline]
    pub(super) fn item(&self, index: usize) -> NodeId {
        self.prefix.get(index).copied().unwrap_or(self.items)
    }

    /// The schemas of the patterns that `key` matches.
    pub(super) fn matching<'n>(&'n self, key: &'n str) -> impl Iterator<Item = NodeId> + 'n {
        self.patterns
            .iter()
            .take_while(|_| !budget::is_spent())
            .filter(move |(pattern, _)| pattern.is_match(key))
            .map(|(_, node)| *node)
    }

    /// The schema for a key that is not a named property.
    pub(super) fn other_key(&self, key: &str) -> Option<NodeId> {
        if let Some(node) = self.matching(key).next() {
            return Some(node);
        }
        match self.extra {
            Extra::Taken(node) => Some(node),
            Extra::Unstated | Extra::Refused => None,
        }
    }

    /// The steps that it takes to hold so many keys against each property.
    pub(super) fn cost_of_matching(&self, keys: usize) -> usize {
        let names: usize = self.properties.iter().map(|property| property.name.len()).sum();
        names + (self.properties.len() + budget::VALUE / 4).saturating_mul(keys + 1)
    }

    pub(super) fn takes_other_keys(&self) -> bool {
        !self.patterns.is_empty() || matches!(self.extra, Extra::Taken(_))
    }

    pub(super) fn listed(&self) -> Option<&Choices> {
        self.constraints.as_ref()?.values.as_ref()
    }

    pub(super) fn values(&self) -> Option<&[OwnedJson]> {
        self.listed().map(Choices::values)
    }

    pub(super) fn is_const(&self) -> bool {
        self.constraints.as_ref().is_some_and(|constraints| constraints.is_const)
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
            obvious: Obvious::of(Kinds::ANY, None),
            extra: Extra::Taken(ANY),
            streams: true,
            ..Node::default()
        };
        let definitions = schema.at("$defs").entries();
        let mut compiler = Compiler {
            checker: Self {
                nodes: vec![any],
                root: ANY,
                typed,
                has_definitions: !definitions.is_empty(),
                takes_variant_aliases: typed,
                has_overlapping_variants: false,
                shadowed_keys: Vec::new(),
                distinct_nulls: Vec::new(),
                pattern_faults: Vec::new(),
            },
            named: definitions.iter().map(|(name, _)| name.as_ref()).zip(1..).collect(),
            patterns: HashMap::new(),
        };
        compiler.checker.nodes.resize_with(definitions.len() + 1, Node::default);
        for ((_, definition), id) in definitions.iter().zip(1..) {
            // A union of one, so that a definition may itself be a reference.
            compiler.checker.nodes[id].branches = vec![compiler.node(definition)];
        }
        compiler.checker.root = compiler.node(schema);
        compiler.checker.flatten_unions();
        if typed {
            compiler.checker.find_overlapping_variants();
        }
        compiler.checker
    }

    /// Says that the root's property of this name is the parameter at `position`.
    pub(crate) fn assign(&mut self, name: &str, position: usize) {
        let properties = &mut self.nodes[self.root].properties;
        if let Some(property) = properties.iter_mut().find(|property| property.name == name) {
            property.parameter = Some(position);
        }
    }

    #[inline]
    pub(super) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }

    /// A union's branches, or else the node alone.
    pub(super) fn choices<'c>(&'c self, node: &'c Node) -> impl Iterator<Item = &'c Node> {
        let alone = if node.branches.is_empty() { Some(node) } else { None };
        let affordable = node.branches.iter().take_while(|_| budget::affords(budget::VALUE / 8));
        affordable.map(|&id| self.node(id)).chain(alone)
    }

    pub(super) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Each branch of each union, with each later one.
    pub(super) fn branch_pairs(&self) -> impl Iterator<Item = (&Node, &Node)> {
        let mut pairs = Vec::new();
        for union in &self.nodes {
            for (position, &earlier) in union.branches.iter().enumerate() {
                pairs
                    .extend(union.branches[position + 1..].iter().map(|&later| (self.node(earlier), self.node(later))));
            }
        }
        pairs.into_iter()
    }

    /// Whether the root names no parameter and takes no other key.
    pub(super) fn takes_nothing(&self, open: bool) -> bool {
        let root = self.node(self.root);
        let is_closed = root.extra == Extra::Refused || (root.extra == Extra::Unstated && !open);
        is_closed && root.branches.is_empty() && root.properties.is_empty() && root.patterns.is_empty()
    }

    /// The schema of each property of that name, anywhere in the arguments.
    pub(super) fn properties_named<'c>(&'c self, name: &'c str) -> impl Iterator<Item = &'c Node> {
        self.nodes.iter().filter_map(|node| node.property(name)).map(|property| self.node(property.node))
    }

    /// Whether null under a key of that name may mean more than "left out".
    pub(crate) fn has_distinct_null(&self, key: &str) -> bool {
        let ends_in_key =
            |path: &String| path.strip_suffix(key).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        self.distinct_nulls.iter().any(ends_in_key)
    }

    fn find_overlapping_variants(&mut self) {
        let mut has_overlapping_variants = false;
        let mut shadowed_keys = Vec::new();
        for (earlier, later) in self.branch_pairs().filter(|(earlier, later)| self.may_take_values_of(earlier, later)) {
            has_overlapping_variants = true;
            for property in &later.properties {
                if earlier.extra == Extra::Unstated && earlier.property(&property.name).is_none() {
                    shadowed_keys.push(property.name.clone());
                }
            }
        }
        self.has_overlapping_variants = has_overlapping_variants;
        self.shadowed_keys = shadowed_keys;
    }

    /// Whether serde, which ignores unknown keys, may decode as `earlier` a list or an object that fits `later`.
    fn may_take_values_of(&self, earlier: &Node, later: &Node) -> bool {
        let both_take = |kind| earlier.kinds.has(kind) && later.kinds.has(kind);
        let may_be_met = |required: &Property| {
            let Some(property) = later.property(&required.name) else {
                return later.other_key(&required.name).is_some();
            };
            let (own, other) = (self.node(required.node), self.node(property.node));
            let tags_differ = own.tag().is_some() && other.tag().is_some() && own.tag() != other.tag();
            own.kinds.has(other.kinds) && !tags_differ
        };
        let mut required = earlier.properties.iter().filter(|property| property.required);
        both_take(Kinds::ARRAY) || (both_take(Kinds::OBJECT) && required.all(may_be_met))
    }

    /// Also breaks cycles of references that consume no input.
    fn flatten_unions(&mut self) {
        let mut unions = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            if !node.branches.is_empty() {
                unions.push((id, self.leaves(id)));
            }
        }
        for (id, branches) in unions {
            self.nodes[id] = self.union_of(branches);
        }
    }

    fn union_of(&self, branches: Vec<NodeId>) -> Node {
        let mut union = Node::default();
        for &id in &branches {
            union.kinds = union.kinds.with(self.node(id).kinds);
            union.obvious.add_branch(&self.node(id).obvious);
        }
        Node { tagged_branches: self.tagged_among(&branches), branches, ..union }
    }

    fn tagged_among(&self, branches: &[NodeId]) -> Vec<TaggedBranch> {
        let mut tagged = Vec::new();
        let mut first_key = None;
        for &id in branches.iter().take(MOST_TAGGED_BRANCHES) {
            let branch = self.node(id);
            let Some((position, tag)) = self.first_tag_of(branch) else { continue };
            let key = &branch.properties[position].name;
            if branch.streams && first_key.is_none_or(|first_key| first_key == key) {
                first_key = Some(key);
                let tag = Literal::new(Json::from(tag).to_text());
                tagged.push(TaggedBranch { node: id, property: position, tag });
            }
        }
        tagged
    }

    fn first_tag_of(&self, object: &Node) -> Option<(usize, &str)> {
        budget::charge(object.properties.len());
        let mut properties = object.properties.iter().enumerate();
        properties.find_map(|(position, property)| Some((position, self.node(property.node).tag()?)))
    }

    /// The nodes under a union that are not unions themselves, each once and in order.
    fn leaves(&self, union: NodeId) -> Vec<NodeId> {
        let mut leaves = Vec::new();
        let mut seen = HashSet::new();
        let mut pending = vec![union];
        while let Some(id) = pending.pop()
            && budget::affords(budget::VALUE / 2)
        {
            if !seen.insert(id) {
                continue;
            }
            match &self.nodes[id].branches[..] {
                [] => leaves.push(id),
                branches => pending.extend(branches.iter().rev()),
            }
        }
        leaves
    }
}

struct Compiler<'s> {
    checker: Checker,
    named: HashMap<&'s str, NodeId>,
    /// Each is compiled once. None for one that cannot be enforced.
    patterns: HashMap<String, Option<Pattern>>,
}

impl Compiler<'_> {
    fn node(&mut self, schema: &OwnedJson) -> NodeId {
        if let Some(name) = reference(schema) {
            return self.named.get(name).copied().unwrap_or(ANY);
        }
        if !schema.is_object() || !budget::affords(size_of::<Node>()) {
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
            width: if self.checker.typed { width(schema.text("format")) } else { None },
            is_f32: self.checker.typed && schema.at("format").is("float"),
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
            if let Some(regex) = self.pattern(pattern) {
                node.patterns.push((regex, self.node(value)));
            }
        }
        self.properties(schema, &mut node);
        // The decoder checks each value against one schema only.
        let key_may_have_two_schemas = node.patterns.len() > 1
            || node.properties.iter().any(|property| node.matching(&property.name).next().is_some());
        node.streams = node.all_of.is_empty()
            && node.properties.len() <= 64
            && !key_may_have_two_schemas
            && !node.constraints.as_ref().is_some_and(|constraints| constraints.needs_whole_container());
        if node.all_of.is_empty() {
            node.obvious = Obvious::of(node.kinds, node.constraints.as_deref());
        }
        node
    }

    fn properties(&mut self, schema: &OwnedJson, node: &mut Node) {
        let required: Vec<_> = schema.at("required").items().iter().filter_map(Json::as_str).collect();
        let is_required: HashSet<_> = required.iter().copied().collect();
        let mut seen = HashSet::new();
        for (name, property) in schema.at("properties").entries() {
            if seen.insert(name.as_ref()) {
                let id = self.node(property);
                node.add_property(name, id, is_required.contains(name.as_ref()));
            }
        }
        // A key may be required without being described.
        for name in required {
            if seen.insert(name) {
                let id = node.other_key(name).unwrap_or(ANY);
                node.add_property(name, id, true);
            }
        }
    }

    fn pattern(&mut self, source: &str) -> Option<Pattern> {
        let compile = || Pattern::compile(source).map_err(|fault| self.checker.pattern_faults.push(fault)).ok();
        self.patterns.entry(source.to_owned()).or_insert_with(compile).clone()
    }
}

/// Reads a `format` of schemars, such as `uint8` or `int`.
fn width(format: &str) -> Option<IntegerWidth> {
    let bits = match format.trim_start_matches('u').strip_prefix("int")? {
        "" => usize::BITS,
        bits => bits.parse().ok().filter(|bits| (8..=64).contains(bits))?,
    };
    if format.starts_with('u') {
        Some(IntegerWidth { min: 0, max: (1 << bits) - 1 })
    } else {
        Some(IntegerWidth { min: -(1 << (bits - 1)), max: (1 << (bits - 1)) - 1 })
    }
}

/// The least and the greatest value of the integer type that a `format` of schemars names.
pub(crate) fn integer_range(format: &str) -> Option<(i128, i128)> {
    width(format).map(|width| (width.min, width.max))
}
