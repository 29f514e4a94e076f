//! Other readings of a value whose type is not the one that the schema wants.

use super::checker::{Checker, Node};
use super::kinds::Kinds;
use super::lenient::{self, Leniency};
use super::repair::{Repair, Repairs};
use crate::json::{Json, Lexer, OwnedJson, whole_number};

pub(super) struct Coercion<'c> {
    pub(super) checker: &'c Checker,
    /// Whether numbers have lost their source text.
    pub(super) parsed: bool,
    pub(super) leniency: Leniency,
}

impl Coercion<'_> {
    /// Converts `value` to a kind that `node` takes, if it has exactly one such reading.
    pub(super) fn convert(&self, node: &Node, value: &mut Json<'_>, repairs: &mut Repairs) -> bool {
        let mut own = Repairs::default();
        match (self.reading(node, value, &mut own), self.is_list_of_one(node, value)) {
            (Some(reading), false) => *value = reading,
            (None, true) => {
                *value = Json::Array(vec![value.take()]);
                own = Repairs(vec![Repair::ListOfOne]);
            }
            _ => return false,
        }
        repairs.absorb(own);
        true
    }

    fn reading(&self, node: &Node, value: &Json<'_>, repairs: &mut Repairs) -> Option<OwnedJson> {
        let (reading, repair) = match value {
            Json::Number(text) => self.of_number(node, text)?,
            Json::String(text) if text.trim_start().starts_with(['[', '{']) => {
                let reading = lenient::read_encoded(text, self.leniency, repairs).ok()?;
                return if node.kinds.has(Kinds::of(&reading)) { Some(reading) } else { None };
            }
            Json::String(text) => (of_string(node, text.trim())?, Repair::QuotedScalar),
            _ => return None,
        };
        repairs.note(repair);
        Some(reading)
    }

    fn of_number(&self, node: &Node, text: &str) -> Option<(OwnedJson, Repair)> {
        let is_rounded = self.parsed && Kinds::of_number(text) == Kinds::FLOAT;
        // From 2^53 on, a float stands for more than one integer.
        let is_exact = !is_rounded || text.parse().is_ok_and(|float: f64| float.abs() < 9_007_199_254_740_992.0);
        if node.kinds.has(Kinds::INTEGER)
            && let Some(digits) = whole_number(text)
        {
            return if is_exact { Some((Json::Number(digits.into()), Repair::WholeNumber)) } else { None };
        }
        if node.kinds.has(Kinds::STRING) && !is_rounded {
            return Some((text.to_owned().into(), Repair::NumberAsText));
        }
        None
    }

    fn is_list_of_one(&self, node: &Node, value: &Json<'_>) -> bool {
        let item = self.checker.node(node.item(0));
        let is_one_value = match value {
            Json::Null | Json::Array(_) => false,
            Json::Object(entries) => !entries.is_empty() && item.kinds.has(Kinds::OBJECT),
            Json::String(text) if text.trim_start().starts_with('{') => !item.kinds.has(Kinds::STRING),
            Json::String(text) => {
                !is_no_value(text) && !text.trim_start().starts_with('[') && !text.contains([',', ';', '\n'])
            }
            _ => true,
        };
        let is_nested = item.kinds.has(Kinds::ARRAY) && !item.kinds.has(Kinds::of(value));
        node.kinds.has(Kinds::ARRAY) && is_one_value && !is_nested && self.leniency.depth > 0
    }

    /// Whether `value` is a word such as `"None"` that can only mean "no value" here.
    pub(super) fn means_no_value(&self, node: &Node, value: &Json<'_>) -> bool {
        let Some(text) = value.as_str() else { return false };
        // An empty text could then mean either.
        let is_ambiguous =
            !self.checker.distinct_nulls.is_empty() && node.kinds.has(Kinds::NULL) && text.trim().is_empty();
        if !is_no_value(text) || is_ambiguous {
            return false;
        }
        let could_be_text = |node: &Node| {
            node.kinds.has(Kinds::STRING)
                && node.listed().is_none_or(|listed| listed.spelled_like(text).next().is_some())
        };
        let could_be_item = |node: &Node| {
            let item = self.checker.node(node.item(0));
            node.kinds.has(Kinds::ARRAY) && !text.is_empty() && self.checker.choices(item).any(could_be_text)
        };
        !self.checker.choices(node).any(|node| could_be_text(node) || could_be_item(node))
    }
}

fn is_no_value(text: &str) -> bool {
    ["", "null", "none"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

fn of_string(node: &Node, text: &str) -> Option<OwnedJson> {
    let is_true = text.eq_ignore_ascii_case("true");
    if is_true || text.eq_ignore_ascii_case("false") {
        return if node.kinds.has(Kinds::BOOLEAN) { Some(Json::Bool(is_true)) } else { None };
    }
    if !node.kinds.has(Kinds::NUMBER) || Lexer::new(text).number() != Ok(text) {
        return None;
    }
    if node.kinds.has(Kinds::of_number(text)) {
        return Some(Json::Number(text.to_owned().into()));
    }
    // In much of the world "1.000" is a thousand.
    let may_be_grouped = text.split_once('.').is_some_and(|(whole, fraction)| whole.len() <= 4 && fraction.len() == 3);
    if may_be_grouped {
        return None;
    }
    Some(Json::Number(whole_number(text)?.into()))
}
