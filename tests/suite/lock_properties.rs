//! No change that the lock file lets pass refuses a value that was valid. The jsonschema crate is the judge of that.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolwright::Tool;

use crate::lock::changes;

const KEYS: [&str; 3] = ["a", "b", "c"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const CASES: u64 = 1_500;

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

fn several<T>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(1..=2)).map(|_| make(rng)).collect()
}

fn number(rng: &mut Rng) -> Value {
    pick(rng, &[json!(-1), json!(0), json!(1), json!(1.5), json!(2), json!(3), json!(4)])
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => pick(rng, &[json!(null), json!(true), json!(false)]),
        1 | 2 => number(rng),
        3 => pick(rng, &["", "a", "b", "ab", "abc"]).into(),
        4 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4)).map(|_| (pick(rng, &KEYS), value(rng, depth - 1))).collect(),
    }
}

/// Sets one keyword at random.
fn add_keyword(rng: &mut Rng, schema: &mut Map<String, Value>, depth: u8) {
    let inner = |rng: &mut Rng| self::schema(rng, depth.saturating_sub(1));
    let (keyword, value) = match rng.u8(..if depth == 0 { 11 } else { 20 }) {
        0 | 1 => ("type", pick(rng, &TYPES).into()),
        2 => ("type", json!([pick(rng, &TYPES[..3]), pick(rng, &TYPES[3..])])),
        3 => ("enum", several(rng, |rng| value(rng, 1)).into()),
        4 => ("const", value(rng, 0)),
        5 => (pick(rng, &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]), number(rng)),
        6 => ("multipleOf", pick(rng, &[json!(0.5), json!(1), json!(2), json!(4)])),
        7 => {
            let counts = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
            (pick(rng, &counts), rng.u8(..3).into())
        }
        8 => ("pattern", pick(rng, &["^a", "b$"]).into()),
        9 => ("uniqueItems", rng.bool().into()),
        10 => ("required", json!([pick(rng, &KEYS)])),
        11 | 12 => ("properties", several(rng, |rng| (pick(rng, &KEYS), inner(rng))).into_iter().collect()),
        13 => ("additionalProperties", if rng.bool() { rng.bool().into() } else { inner(rng) }),
        14 => ("patternProperties", json!({pick(rng, &["^a", "b|c"]): inner(rng)})),
        15 => ("items", if rng.u8(..4) == 0 { json!({"$ref": "#/$defs/shared"}) } else { inner(rng) }),
        16 | 17 => (pick(rng, &["prefixItems", "anyOf", "anyOf", "oneOf", "allOf"]), several(rng, inner).into()),
        18 => (pick(rng, &["not", "if", "then", "else", "contains", "propertyNames"]), inner(rng)),
        _ => (pick(rng, &["unevaluatedProperties", "unevaluatedItems"]), false.into()),
    };
    schema.insert(keyword.into(), value);
}

fn schema(rng: &mut Rng, depth: u8) -> Value {
    let mut schema = Map::new();
    for _ in 0..rng.u8(1..=3) {
        add_keyword(rng, &mut schema, depth);
    }
    schema.into()
}

fn subschemas(schema: &mut Value) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("enum" | "const" | "type" | "required", _) => {}
            ("properties" | "patternProperties" | "$defs", Value::Object(named)) => found.extend(named.values_mut()),
            (_, Value::Array(list)) => found.extend(list),
            (_, inner) if inner.is_object() => found.push(inner),
            _ => {}
        }
    }
    found
}

/// Adds, replaces or removes one keyword, somewhere inside.
fn edit(rng: &mut Rng, schema: &mut Value) {
    let mut inner = subschemas(schema);
    if !inner.is_empty() && rng.bool() {
        let position = rng.usize(..inner.len());
        return edit(rng, inner.swap_remove(position));
    }
    let keywords = schema.as_object_mut().unwrap();
    let mut names: Vec<_> = keywords.keys().cloned().collect();
    names.sort();
    if !names.is_empty() && rng.bool() {
        keywords.remove(&pick(rng, &names));
    } else {
        add_keyword(rng, keywords, 1);
    }
}

/// Says of each object whether it takes other keys, since JSON Schema and toolwright assume the opposite.
fn state_openness(schema: &mut Value, is_open: bool) {
    if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
        schema["additionalProperties"] = is_open.into();
    }
    for inner in subschemas(schema) {
        state_openness(inner, is_open);
    }
}

/// Two schemas of arguments that differ a little.
fn versions(rng: &mut Rng) -> [Value; 2] {
    let old = [schema(rng, 2), schema(rng, 1)];
    let mut new = old.clone();
    for _ in 0..rng.u8(1..=2) {
        let part = usize::from(rng.u8(..5) == 0);
        edit(rng, &mut new[part]);
    }
    let is_open = rng.bool();
    [old, new].map(|[property, shared]| {
        let mut root = json!({"type": "object", "properties": {"x": property}, "$defs": {"shared": shared}});
        state_openness(&mut root, is_open);
        root
    })
}

#[track_caller]
fn assert_contains(rng: &mut Rng, narrow: &Value, wide: &Value) {
    let [narrow_validator, wide_validator] = [narrow, wide].map(|schema| jsonschema::validator_for(schema).unwrap());
    for _ in 0..300 {
        let arguments = json!({"x": value(rng, 2)});
        let is_lost = narrow_validator.is_valid(&arguments) && !wide_validator.is_valid(&arguments);
        assert!(!is_lost, "{arguments} fits\n{narrow}\nand not\n{wide}");
    }
}

#[test]
fn arguments_that_were_valid_stay_valid_after_a_change_that_passes() {
    let mut passed = 0;
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let [old, new] = versions(rng);
        if old != new && changes(Tool::declared("t", &old), Tool::declared("t", &new)).is_ok() {
            assert_contains(rng, &old, &new);
            passed += 1;
        }
    }
    assert!(passed > CASES / 4, "only {passed} changes passed, which shows too little");
}

#[test]
fn an_output_still_fits_its_old_schema_after_a_change_that_passes() {
    let giving = |schema: &Value| Tool::declared("t", "{}").with_output_schema(schema);
    let mut passed = 0;
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let [old, new] = versions(rng);
        if old != new && changes(giving(&old), giving(&new)).is_ok() {
            assert_contains(rng, &new, &old);
            passed += 1;
        }
    }
    assert!(passed > CASES / 4, "only {passed} changes passed, which shows too little");
}
