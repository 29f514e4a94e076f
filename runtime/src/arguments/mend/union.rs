//! Choosing the branch of a union that a value was meant for.

use std::mem;

use super::{Mender, Tolerance};
use crate::arguments::checker::{Extra, Node, NodeId};
use crate::arguments::faults::{PathSegment, listed};
use crate::arguments::kinds::Kinds;
use crate::arguments::repair::Repairs;
use crate::arguments::spelling::{sole, spelling};
use crate::arguments::wording;
use crate::budget;
use crate::json::{Json, quoted};

/// How well an object's keys suit a branch, without a look at the values below them.
#[derive(Default)]
struct BranchFit {
    id: NodeId,
    /// Whether a tag has another value than this branch's. With several tags, both this and `right_tag` may hold.
    wrong_tag: bool,
    right_tag: bool,
    /// How many keys name a property.
    known: usize,
    /// How many keys are unknown or missing.
    misfits: usize,
}

impl BranchFit {
    fn is_viable(&self) -> bool {
        !self.wrong_tag && self.misfits == 0
    }

    /// Higher is likelier. A right tag outweighs any count of keys.
    fn score(&self) -> (bool, isize) {
        (self.right_tag, self.known as isize - self.misfits as isize)
    }
}

/// The key that tells a union's branches apart.
struct Discriminator {
    key: String,
    /// Its values, listed for a message.
    tags: String,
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
        let mut fits = Vec::new();
        for &id in &node.branches {
            if !budget::affords(budget::VALUE / 8) {
                return;
            }
            if checker.node(id).kinds.has(kind) {
                fits.push(self.branch_fit(id, value));
            }
        }
        let viable: Vec<_> = fits.iter().filter(|fit| fit.is_viable()).map(|fit| fit.id).collect();
        if is_container(value)
            && let [only] = viable[..]
        {
            return self.value(only, value);
        }
        let unchanged = self.options.tolerance.min(Tolerance::Check);
        if viable.iter().any(|&id| self.try_branch(id, value, unchanged).is_some()) {
            return;
        }
        // A value that is already the right kind of container is never wrapped or converted.
        let candidates = if is_container(value) && !fits.is_empty() { &viable } else { &node.branches };
        for tolerance in [Tolerance::Adapt, Tolerance::Coerce] {
            if tolerance <= self.options.tolerance && self.mend_among(node, candidates, value, tolerance) {
                return;
            }
        }
        self.blame(node, &fits, value);
    }

    /// Reads a list or object out of a string once, rather than once for each branch.
    fn unquote(&mut self, node: &Node, value: &mut Json<'a>) {
        let Some(text) = value.as_str() else { return };
        let kinds = match text.trim_start().chars().next() {
            Some('{') => Kinds::OBJECT,
            Some('[') => Kinds::ARRAY,
            _ => return,
        };
        if node.kinds.has(kinds) {
            self.convert(&Node { kinds, ..Node::default() }, value);
        }
    }

    /// True when that settles the value: it was mended, or it has several readings.
    fn mend_among(&mut self, node: &Node, candidates: &[NodeId], value: &mut Json<'a>, tolerance: Tolerance) -> bool {
        let mut found: Option<(Json<'a>, Repairs)> = None;
        for &id in candidates {
            if budget::is_spent() {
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
        let outer_tolerance = mem::replace(&mut self.options.tolerance, tolerance);
        let was_speculative = mem::replace(&mut self.speculative, true);
        let had_failed = mem::replace(&mut self.failed, false);
        let outer_repairs = mem::take(&mut self.repairs);

        self.value(id, value);

        self.options.tolerance = outer_tolerance;
        self.speculative = was_speculative;
        let failed = mem::replace(&mut self.failed, had_failed);
        let repairs = mem::replace(&mut self.repairs, outer_repairs);
        if failed { None } else { Some(repairs) }
    }

    /// Words the faults against the branch that was most likely meant, or else against the whole union.
    fn blame(&mut self, node: &Node, fits: &[BranchFit], value: &mut Json<'a>) {
        if self.speculative {
            self.failed = true;
        } else if let Some(Discriminator { key, tags }) = self.unmatched_discriminator(fits, value) {
            let got = match value.get(&key) {
                Some(tag) => wording::got(tag),
                None => "nothing".into(),
            };
            self.path.push(PathSegment::Key(key.into()));
            self.fault(|| format!("expected one of {tags}, got {got}"));
            self.path.pop();
        } else if is_container(value)
            && let Some(id) = likeliest_branch(fits, value)
        {
            self.value(id, value);
        } else {
            self.mismatch(node, value);
        }
    }

    /// The union's discriminator, when the object has none of its values.
    fn unmatched_discriminator(&self, fits: &[BranchFit], value: &Json<'a>) -> Option<Discriminator> {
        if fits.len() < 2 || fits.iter().any(|fit| fit.right_tag) {
            return None;
        }
        let checker = self.options.checker;
        let tag_of = |fit: &BranchFit, key: &str| {
            let property = checker.node(fit.id).property(key)?;
            checker.node(property.node).tag()
        };
        for property in &checker.node(fits[0].id).properties {
            let key = &property.name;
            if budget::is_spent() {
                break;
            }
            // An optional enum also has a branch without the key.
            let refuses_key = |fit: &BranchFit| value.has(key) && checker.node(fit.id).property(key).is_none();
            let is_tag = tag_of(&fits[0], key).is_some();
            if is_tag && fits.iter().all(|fit| tag_of(fit, key).is_some() || refuses_key(fit)) {
                let tags = listed(fits.iter().filter_map(|fit| tag_of(fit, key)).map(quoted));
                return Some(Discriminator { key: key.clone(), tags });
            }
        }
        None
    }

    fn branch_fit(&self, id: NodeId, value: &Json<'a>) -> BranchFit {
        let mut fit = BranchFit { id, ..BranchFit::default() };
        if !value.is_object() {
            return fit;
        }
        let checker = self.options.checker;
        let node = checker.node(id);
        if !budget::affords(value.own_weight() + node.cost_of_matching(value.entries().len())) {
            return fit;
        }
        let takes_unknown_keys = self.options.open && node.extra == Extra::Unstated;
        let mut present = vec![false; node.properties.len()];
        for (key, inner) in value.entries() {
            if budget::is_spent() {
                break;
            }
            let Some(index) = self.property_meant(id, key) else {
                if node.other_key(key).is_none() && !takes_unknown_keys {
                    fit.misfits += 1;
                }
                continue;
            };
            present[index] = true;
            fit.known += 1;
            let property = &node.properties[index];
            if property.required
                && let Some(tag) = checker.node(property.node).tag()
                && let Some(text) = inner.as_str()
            {
                if spelling(text) == spelling(tag) {
                    fit.right_tag = true;
                } else {
                    fit.wrong_tag = true;
                }
            }
        }
        for (property, is_present) in node.properties.iter().zip(present) {
            if property.required && !is_present {
                fit.misfits += 1;
            }
        }
        fit
    }

    /// The position of the property that `key` names: exactly, as an alias, or in another spelling.
    fn property_meant(&self, id: NodeId, key: &str) -> Option<usize> {
        let properties = &self.options.checker.node(id).properties;
        let position = |name: &str| properties.iter().position(|property| property.name == name);
        if let Some(index) = position(key) {
            return Some(index);
        }
        if let Some(name) = self.options.aliases.keys.get(&(id, key.to_owned()))
            && let Some(index) = position(name)
        {
            return Some(index);
        }
        let wanted = spelling(key);
        properties.iter().position(|property| property.spelling == wanted)
    }
}

/// The branch that suits the value best, unless there is a tie.
fn likeliest_branch(fits: &[BranchFit], value: &Json<'_>) -> Option<NodeId> {
    let must_know_a_key = value.is_object() && fits.len() > 1;
    let plausible: Vec<_> = fits.iter().filter(|fit| !fit.wrong_tag && (fit.known > 0 || !must_know_a_key)).collect();
    let best_score = plausible.iter().map(|fit| fit.score()).max()?;
    let best = sole(plausible.iter().filter(|fit| fit.score() == best_score))?;
    Some(best.id)
}

fn is_container(value: &Json<'_>) -> bool {
    matches!(value, Json::Object(_) | Json::Array(_))
}
