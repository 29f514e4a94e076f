//! Awkward types, each as a tool that takes one and gives it back.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::num::NonZeroU8;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolwright::{Registry, tool};

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Deserialize, Serialize, JsonSchema)] $item)* };
}

types! {
    struct Point { y: i8, #[serde(alias = "ex")] x: i8 }
    struct Nested { zebra: Option<u8>, middle: Vec<Point>, #[serde(default)] apple: u8, empty: Option<Empty> }
    struct Empty {}
    struct Keywords { title: String, default: bool, format: String, r#type: u8, description: Option<String>, properties: u8 }
    /// How urgent it is.
    #[serde(rename_all = "snake_case")]
    enum Documented {
        /// It can wait.
        Low,
        Normal,
        /// Drop everything.
        VeryHigh,
    }
    enum Single { Only }
    enum External { Unit, New(u8), Pair(u8, bool), Fields { b: u8, a: Option<u8> } }
    #[serde(tag = "kind", rename_all = "lowercase")]
    enum Internal { Dot, Circle { #[schemars(range(max = 9))] #[serde(alias = "r")] radius: u8 }, At(Point) }
    #[serde(tag = "t", content = "c")]
    enum Adjacent { None, Many(Vec<u8>), At(Point) }
    #[serde(untagged)]
    enum Untagged { Number(u8), List(Vec<bool>), At(Point) }
    struct Flat { id: u8, #[serde(flatten)] point: Point }
    struct FlatEnum { id: u8, #[serde(flatten)] shape: Internal }
    struct FlatMap { id: u8, #[serde(flatten)] rest: BTreeMap<String, bool> }
    struct Tree { value: u8, #[serde(default)] children: Vec<Tree> }
    #[serde(tag = "op")]
    enum Expression { Leaf { n: u8 }, Not { inner: Box<Expression> } }
    struct Constrained {
        #[schemars(length(min = 1, max = 3), regex(pattern = "^[a-z]+$"))] code: String,
        #[validate(range(min = 1, max = 5))] stars: u8,
        #[schemars(length(min = 2, max = 2000), inner(range(max = 3)))] list: Vec<u8>,
        #[validate(required)] needed: Option<bool>,
    }
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Renamed { first_name: String, #[serde(rename = "n", default = "seven")] count: u8 }
    struct Newtype(u16);
    struct Shared { from: Point, to: Point, via: Option<Point> }
}

fn seven() -> u8 {
    7
}

macro_rules! gallery {
    ($($(#[$option:meta])? $name:ident: $kind:ty,)*) => {
        pub static GALLERY: LazyLock<Registry> = LazyLock::new(|| {
            crate::support::registry_of([$({
                #[tool]
                fn give($(#[$option])? value: $kind) -> Value {
                    serde_json::to_value(value).unwrap()
                }
                give_tool().with_name(stringify!($name))
            }),*, nothing_tool()])
        });
    };
}

#[tool]
fn nothing() {}

gallery! {
    nested: Nested,
    keywords: Keywords,
    documented: Documented,
    optional_enum: Option<Documented>,
    single: Single,
    external: External,
    internal: Internal,
    optional_union: Option<Internal>,
    adjacent: Adjacent,
    untagged: Untagged,
    flat: Flat,
    flat_enum: FlatEnum,
    flat_map: FlatMap,
    tree: Tree,
    expression: Expression,
    constrained: Constrained,
    renamed: Renamed,
    newtype: Newtype,
    shared: Shared,
    map: BTreeMap<String, Point>,
    integer_keys: BTreeMap<u8, bool>,
    set: BTreeSet<u8>,
    tuple: (u8, String),
    array: [u8; 2],
    any: Value,
    any_list: Vec<Value>,
    character: char,
    address: Ipv4Addr,
    non_zero: NonZeroU8,
    wide: Option<Option<i64>>,
    float: f32,
    #[arg(flatten)] root_union: FlatEnum,
    #[arg(flatten)] root_tree: Tree,
}
