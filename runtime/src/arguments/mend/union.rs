//! Choosing the branch of a union that a value was meant for.

use super::{Mender, Tolerance};
use crate::arguments::checker::{Extra, Node, NodeId};
use crate::arguments::faults::{PathSegment, listed};
use crate::arguments::kinds::Kinds;
use crate::arguments::repair::Repairs;
use crate::arguments::spelling::{sole, spelling};
use crate::arguments::wording;
use crate::json::{Json, quoted};

/// How well an object's keys suit a branch, without a look at the values below them.
#[derive(Clone, Copy, Default)]
struct Likeness {
    wrong_tag: bool,
    right_tag: bool,
    known: usize,
    misfits: usize,
}

impl<'a> Mender<'_, 'a> {
    pub(super) fn union(&mut self, node: &Node, value: &mut Json<'a>) {
        if let [only] = node.branches[..] {
            return self.value(only, value);
        }
        let checker = self.options.checker;
        let kind = Kinds::of(value);
        if kind == Kinds::STRING && !node.kinds.has(kind) && self.options.tolerance == Tolerance::Coerce {
            self.unquote(node, value);
        }
        let kind = self.kind_of(value);
        let same_kind = || node.branches.iter().copied().filter(|&id| checker.node(id).kinds.has(kind));
        let ranked: Vec<_> = same_kind().map(|id| (id, self.likeness(id, value))).collect();
        let viable: Vec<_> =
            ranked.iter().filter(|(_, it)| !it.wrong_tag && it.misfits == 0).map(|(id, _)| *id).collect();
        if let (&[only], Json::Object(_) | Json::Array(_)) = (&viable[..], &*value) {
            return self.value(only, value);
        }
        let unchanged = self.options.tolerance.min(Tolerance::Check);
        if viable.iter().any(|&id| self.try_branch(id, value, unchanged).is_some()) {
            return;
        }
        // A value that is already the right kind of container is never wrapped or converted.
        let is_container = kind.has(Kinds::OBJECT.with(Kinds::ARRAY)) && !ranked.is_empty();
        let candidates = if is_container { &viable } else { &node.branches };
        for tolerance in [Tolerance::Adapt, Tolerance::Coerce] {
            if tolerance <= self.options.tolerance && self.mend_among(node, candidates, value, tolerance) {
                return;
            }
        }
        self.blame(node, &ranked, value);
    }

    /// Reads a list or object out of a string once, rather than once for each branch.
    fn unquote(&mut self, node: &Node, value: &mut Json<'a>) {
        let opens = |bracket, kind| {
            value.as_str().is_some_and(|text| text.trim_start().starts_with(bracket)) && node.kinds.has(kind)
        };
        if let Some((_, kinds)) =
            [('{', Kinds::OBJECT), ('[', Kinds::ARRAY)].into_iter().find(|&(bracket, kind)| opens(bracket, kind))
        {
            self.convert(&Node { kinds, ..Node::default() }, value);
        }
    }

    /// True when that settles the value: it was mended, or it has several readings.
    fn mend_among(&mut self, node: &Node, candidates: &[NodeId], value: &mut Json<'a>, tolerance: Tolerance) -> bool {
        let mut found: Option<(Json<'a>, Repairs)> = None;
        let size = value.size();
        for &id in candidates {
            if !self.spend(size) {
                return true;
            }
            let mut copy = value.clone();
            let Some(repairs) = self.try_branch(id, &mut copy, tolerance) else { continue };
            if found.as_ref().is_some_and(|(other, _)| *other != copy) {
                let checker = self.options.checker;
                self.fault(|| {
                    format!("{}, which could be read in more than one way", wording::mismatch(checker, node, value))
                });
                return true;
            }
            found.get_or_insert((copy, repairs));
        }
        let Some((mended, repairs)) = found else { return false };
        *value = mended;
        self.repairs.absorb(repairs);
        true
    }

    /// The repairs that made `value` fit the branch, if it does.
    fn try_branch(&mut self, id: NodeId, value: &mut Json<'a>, tolerance: Tolerance) -> Option<Repairs> {
        let outer = (self.options.tolerance, self.speculative, self.failed, std::mem::take(&mut self.repairs));
        (self.options.tolerance, self.speculative, self.failed) = (tolerance, true, false);
        self.value(id, value);
        let (fits, repairs) = (!self.failed, std::mem::take(&mut self.repairs));
        (self.options.tolerance, self.speculative, self.failed, self.repairs) = outer;
        fits.then_some(repairs)
    }

    /// Words the faults against the branch that was most likely meant, or else against the whole union.
    fn blame(&mut self, node: &Node, ranked: &[(NodeId, Likeness)], value: &mut Json<'a>) {
        let is_object = value.is_object();
        let plausible =
            ranked.iter().filter(|(_, it)| !it.wrong_tag && (it.known > 0 || !is_object || ranked.len() == 1));
        let score = |it: &Likeness| (it.right_tag, it.known as isize - it.misfits as isize);
        let best = plausible.clone().map(|(_, it)| score(it)).max();
        let likeliest = sole(plausible.filter(|(_, it)| Some(score(it)) == best)).map(|(id, _)| *id);
        let is_container = matches!(value, Json::Object(_) | Json::Array(_));
        if self.speculative {
            self.failed = true;
        } else if let Some((key, tags)) = self.unmatched_tag(ranked) {
            let got = value.get(&key).map_or_else(|| "nothing".into(), wording::got);
            self.path.push(PathSegment::Key(key.into()));
            self.fault(|| format!("expected one of {tags}, got {got}"));
            self.path.pop();
        } else if let Some(id) = likeliest.filter(|_| is_container) {
            self.value(id, value);
        } else {
            self.mismatch(node, value);
        }
    }

    /// The key that tells the branches apart, with its values, when the object has none of them.
    fn unmatched_tag(&self, ranked: &[(NodeId, Likeness)]) -> Option<(String, String)> {
        let checker = self.options.checker;
        let tag = |id: NodeId, key: &str| checker.node(checker.node(id).property(key)?.node).tag();
        let mut keys = checker.node(ranked.first()?.0).properties.iter().map(|property| &property.name);
        let key = keys
            .find(|key| ranked.len() > 1 && ranked.iter().all(|(id, it)| !it.right_tag && tag(*id, key).is_some()))?;
        Some((key.clone(), listed(ranked.iter().filter_map(|(id, _)| tag(*id, key)).map(quoted))))
    }

    fn likeness(&self, id: NodeId, value: &Json<'a>) -> Likeness {
        let (checker, mut likeness) = (self.options.checker, Likeness::default());
        let node = checker.node(id);
        if !value.is_object() {
            return likeness;
        }
        let mut present = vec![false; node.properties.len()];
        for (key, inner) in value.entries() {
            let position = |name: &str| node.properties.iter().position(|property| property.name == name);
            let aliased = || position(self.options.aliases.get(&(id, key.to_string()))?);
            let respelled = || {
                let wanted = spelling(key);
                node.properties.iter().position(|property| property.spelling == wanted)
            };
            let is_taken = || node.other_key(key).is_some() || (self.options.open && node.extra == Extra::Unstated);
            let Some(index) = position(key).or_else(aliased).or_else(respelled) else {
                likeness.misfits += usize::from(!is_taken());
                continue;
            };
            present[index] = true;
            likeness.known += 1;
            let property = &node.properties[index];
            if let Some(tag) = checker.node(property.node).tag().filter(|_| property.required) {
                let matches = inner.as_str().is_some_and(|text| spelling(text) == spelling(tag));
                likeness.right_tag |= matches;
                likeness.wrong_tag |= !matches && inner.as_str().is_some();
            }
        }
        likeness.misfits +=
            node.properties.iter().zip(present).filter(|(property, is)| property.required && !is).count();
        likeness
    }
}
