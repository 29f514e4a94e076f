//! The places in a tool's arguments that a schema in normal form describes.

use std::collections::HashSet;

use super::keywords::{is_required, reference, subschemas, tag_entries};
use crate::budget;
use crate::json::{Json, OwnedJson};

/// One place in the arguments, as the way there from the root.
#[derive(Clone, Default)]
pub(crate) struct Site {
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    /// `tags` is the JSON text of the object's constant entries.
    Property {
        name: String,
        is_required: bool,
        tags: String,
    },
    /// A map's value, under a key such as this.
    Entry(&'static str),
    Item,
    TupleItem,
    /// To a branch or a definition, which describes the same value.
    Same,
}

impl Site {
    /// A path such as `items[].sku`.
    pub(crate) fn path(&self) -> String {
        let mut path = String::new();
        for step in &self.steps {
            match step {
                Step::Property { name, .. } => extend_path(&mut path, name),
                Step::Entry(_) => extend_path(&mut path, "*"),
                Step::Item | Step::TupleItem => path += "[]",
                Step::Same => {}
            }
        }
        path
    }

    /// The steps of work that a copy takes. Through definitions, the way to a site can be of any length.
    fn weight(&self) -> usize {
        let text_bytes = |step: &Step| match step {
            Step::Property { name, tags, .. } => name.len() + tags.len(),
            _ => 0,
        };
        self.steps.iter().map(|step| budget::VALUE / 4 + text_bytes(step)).sum()
    }

    /// How many lists and objects are around the value.
    pub(crate) fn depth(&self) -> usize {
        self.steps.iter().filter(|step| !matches!(step, Step::Same)).count()
    }

    /// The key of the root that the value lies under.
    pub(crate) fn root_key(&self) -> Option<&str> {
        match self.steps.iter().find(|step| !matches!(step, Step::Same))? {
            Step::Property { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The property's name, where the schema is a property's own and not one of its branches.
    pub(crate) fn property(&self) -> Option<&str> {
        if let Step::Property { name, .. } = self.steps.last()? { Some(name) } else { None }
    }

    /// The site of one property of the `object` that is here.
    pub(crate) fn of_property(&self, object: &OwnedJson, name: &str) -> Self {
        let step =
            Step::Property { name: name.into(), is_required: is_required(object, name), tags: tag_entries(object) };
        Self { steps: [&self.steps[..], &[step]].concat() }
    }

    pub(crate) fn is_optional_property(&self) -> bool {
        matches!(self.steps.last(), Some(Step::Property { is_required: false, .. }))
    }

    /// The JSON text before and after a value here, in arguments that hold nothing else. A tuple has no such text.
    pub(crate) fn surrounding_text(&self) -> Option<(String, String)> {
        let mut before = String::new();
        let mut after = String::new();
        for step in &self.steps {
            let (opening, closing) = match step {
                Step::Property { name, tags, .. } => (format!("{{{tags}{}:", Json::from(&**name).to_text()), '}'),
                Step::Entry(key) => (format!("{{\"{key}\":"), '}'),
                Step::Item => ("[".to_owned(), ']'),
                Step::TupleItem => return None,
                Step::Same => continue,
            };
            before += &opening;
            after.insert(0, closing);
        }
        Some((before, after))
    }
}

pub(crate) fn join_path(path: &str, name: &str) -> String {
    let mut joined = path.to_owned();
    extend_path(&mut joined, name);
    joined
}

fn extend_path(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(name);
}

/// Calls `action` for each schema that describes a value, parents first. A definition is visited where it is first used.
pub(crate) fn each_site(root: &mut OwnedJson, action: &mut dyn FnMut(&Site, &mut OwnedJson)) {
    let mut walk = Walk { action, site: Site::default(), seen: HashSet::new(), definitions_due: Vec::new() };
    walk.schema(root);
    while let Some((name, site)) = walk.definitions_due.pop() {
        if let Some(definition) = root.get_mut("$defs").and_then(|definitions| definitions.get_mut(&name)) {
            walk.site = site;
            walk.step(Step::Same, definition);
        }
    }
}

struct Walk<'w> {
    action: &'w mut dyn FnMut(&Site, &mut OwnedJson),
    site: Site,
    seen: HashSet<String>,
    /// Kept for later, so that a chain of definitions cannot overflow the stack.
    definitions_due: Vec<(String, Site)>,
}

impl Walk<'_> {
    fn schema(&mut self, schema: &mut OwnedJson) {
        if !budget::affords(self.site.weight()) {
            return;
        }
        (self.action)(&self.site, schema);
        if let Some(name) = reference(schema)
            && self.seen.insert(name.to_owned())
        {
            self.definitions_due.push((name.to_owned(), self.site.clone()));
        }
        self.properties(schema);
        for (keyword, value) in schema.entries_mut() {
            let step = match keyword.as_ref() {
                "anyOf" | "allOf" => Step::Same,
                "items" => Step::Item,
                "prefixItems" => Step::TupleItem,
                "additionalProperties" => Step::Entry("key"),
                // schemars describes a map with integer keys by a pattern.
                "patternProperties" => Step::Entry("0"),
                _ => continue,
            };
            for inner in subschemas(keyword, value) {
                self.step(step.clone(), inner);
            }
        }
    }

    fn properties(&mut self, schema: &mut OwnedJson) {
        let tags = tag_entries(schema);
        let names = schema.at("properties").entries().iter().map(|(name, _)| name);
        let required: Vec<bool> = names.map(|name| is_required(schema, name)).collect();
        let Some(properties) = schema.get_mut("properties") else { return };
        for ((name, property), is_required) in properties.entries_mut().iter_mut().zip(required) {
            if budget::is_spent() {
                return;
            }
            self.step(Step::Property { name: name.to_string(), is_required, tags: tags.clone() }, property);
        }
    }

    fn step(&mut self, step: Step, schema: &mut OwnedJson) {
        self.site.steps.push(step);
        self.schema(schema);
        self.site.steps.pop();
    }
}
