//! JSON as the jsonschema crate reads it, where each look at a value draws on the budget.
//!
//! That crate cannot be told to stop, so the look that finds the budget spent unwinds out of it. No panic hook runs.

use std::borrow::Cow;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson};
use serde_json::{Map, Number, Value};

use crate::arguments::pattern::Pattern;
use crate::budget;

/// Whether validation can be stopped. Under `panic = "abort"` it runs to its end.
pub(super) const CAN_STOP: bool = cfg!(panic = "unwind");

/// How much of the stack validation may take, which grows with the value's depth times the schema's references.
const MAX_STACK_BYTES: usize = 512 << 10;

thread_local! {
    /// Where the stack stood when the validation on this thread began.
    static STACK_START: Cell<usize> = const { Cell::new(0) };
    /// The most that one of its errors can take.
    static ERROR_STEPS: Cell<usize> = const { Cell::new(0) };
}

struct Stopped;

/// None if the budget ran out on the way.
pub(super) fn until_spent<T>(error_steps: usize, validate: impl FnOnce() -> T) -> Option<T> {
    ERROR_STEPS.set(error_steps);
    STACK_START.set(stack_position());
    match catch_unwind(AssertUnwindSafe(validate)) {
        Ok(output) => Some(output),
        Err(payload) if payload.is::<Stopped>() => None,
        Err(panic) => resume_unwind(panic),
    }
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

fn pay(steps: usize) {
    if stack_position().abs_diff(STACK_START.get()) > MAX_STACK_BYTES {
        budget::charge(budget::left());
    }
    if !budget::affords(steps) && CAN_STOP {
        resume_unwind(Box::new(Stopped));
    }
}

pub(super) struct MeteredJson;

/// A value, an object or a list.
pub(super) struct Metered<'a, T: ?Sized> {
    pub(super) inner: &'a T,
    /// The patterns that a key may be held against.
    pub(super) key_patterns: &'a [Pattern],
}

impl<T: ?Sized> Clone for Metered<'_, T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<'a, T: ?Sized> Metered<'a, T> {
    fn look(&self) -> &'a T {
        pay(budget::VALUE / 4);
        self.inner
    }

    fn with<U: ?Sized>(&self, inner: &'a U) -> Metered<'a, U> {
        Metered { inner, key_patterns: self.key_patterns }
    }

    fn pay_for_key(&self, key: &str) {
        pay(key.len());
        for pattern in self.key_patterns {
            pay(pattern.cost(key));
        }
    }
}

impl Json for MeteredJson {
    type Node<'a> = Metered<'a, Value>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), key: &str, read: impl FnOnce(Self::Node<'_>) -> T) -> T {
        read(Metered { inner: &key.into(), key_patterns: &[] })
    }
}

impl<'a> Node<'a, MeteredJson> for Metered<'a, Value> {
    type Object = Metered<'a, Map<String, Value>>;
    type Array = Metered<'a, [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        Some(self.with(self.look().as_object()?))
    }

    fn as_array(&self) -> Option<Self::Array> {
        Some(self.with(self.look().as_array()?.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = self.look().as_str()?;
        pay(text.len());
        Some(text.into())
    }

    fn string_length(&self) -> Option<u64> {
        let text = self.look().as_str()?;
        pay(text.len() / 4);
        Some(text.chars().count() as u64)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.look().as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        self.look().is_null()
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.look())
    }

    fn equals_value(&self, expected: &Value) -> bool {
        jsonschema::json::cmp::equal(self.look(), expected)
    }

    /// Each error asks for this.
    fn to_value(&self) -> Cow<'a, Value> {
        pay(ERROR_STEPS.get());
        Cow::Borrowed(self.inner)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.look())
    }
}

impl<'a> Object<'a, MeteredJson> for Metered<'a, Map<String, Value>> {
    type Node = Metered<'a, Value>;
    type MemberName = &'a str;
    type MembersIter = Box<dyn Iterator<Item = (&'a str, Self::Node)> + 'a>;

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        Some(self.with(self.look().get(key)?))
    }

    fn members(&self) -> Self::MembersIter {
        let object = self.clone();
        Box::new(self.inner.iter().map(move |(key, value)| {
            object.pay_for_key(key);
            (key.as_str(), object.with(value))
        }))
    }
}

impl<'a> Array<'a, MeteredJson> for Metered<'a, [Value]> {
    type Node = Metered<'a, Value>;
    type ElementsIter = Box<dyn Iterator<Item = Self::Node> + 'a>;

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        pay(self.inner.len());
        let list = self.clone();
        Box::new(self.inner.iter().map(move |item| list.with(item)))
    }

    fn is_unique(&self) -> bool {
        pay(self.inner.iter().map(|item| budget::VALUE + item.to_string().len()).sum());
        jsonschema::json::unique::is_unique(self.inner)
    }
}
