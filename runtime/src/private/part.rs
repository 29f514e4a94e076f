//! A toolbox in parts. Each part is known by a hash of its name, so that no block needs a path to another.

use std::marker::PhantomData;

use crate::tool::Tool;
use crate::toolset::{Locked, PartOf, PrepareHook};

/// Stands for a listed part that is configured out.
pub const ABSENT: u64 = 0;

/// FNV-1a.
pub const fn hash(name: &str) -> u64 {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    let mut rest = name.as_bytes();
    while let [byte, later @ ..] = rest {
        hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
        rest = later;
    }
    hash
}

/// The access that a part needs: [`Exclusive`] if it has a `&mut self` tool or hook.
pub struct Shared;
pub struct Exclusive;

pub trait Part<const ID: u64>: Sized {
    type __Access;

    const __CLAIMS: &'static [Claim] = &[];
    const __SHARED_LOCK: Option<fn(Self) -> Locked<Self>> = None;

    fn __tools(&self) -> Vec<Tool> {
        Vec::new()
    }

    fn __prepare() -> Option<PrepareHook<Self>> {
        None
    }
}

/// The toolbox's `parts` names this one.
pub trait Listed<const ID: u64> {}

impl<T> Part<ABSENT> for T {
    type __Access = Shared;
}

/// Finds a part, or else an empty one, so that a missing part gives just the one error that is written for it.
pub struct Find<T, const ID: u64>(PhantomData<T>);

impl<T: Part<ID>, const ID: u64> Find<T, ID> {
    pub const CLAIMS: &'static [Claim] = T::__CLAIMS;

    pub fn part() -> PartOf<T> {
        PartOf { tools: T::__tools, prepare: T::__prepare, shared_lock: T::__SHARED_LOCK }
    }
}

pub trait Missing<T> {
    const CLAIMS: &'static [Claim] = &[];

    fn part() -> PartOf<T> {
        Find::<T, ABSENT>::part()
    }
}

impl<T, const ID: u64> Missing<T> for Find<T, ID> {}

/// A tool's name, or the prepare hook, which only one block may have.
pub struct Claim {
    name: u64,
    /// The message for a second claim.
    clash: &'static str,
}

pub const fn claim(name: &str, clash: &'static str) -> Claim {
    Claim { name: hash(name), clash }
}

/// The message for the first thing that two of the blocks claim.
pub const fn clash(mut blocks: &[&[Claim]]) -> Option<&'static str> {
    while let [block, later_blocks @ ..] = blocks {
        let mut claims = *block;
        while let [claim, later_claims @ ..] = claims {
            if is_claimed(claim.name, later_blocks) {
                return Some(claim.clash);
            }
            claims = later_claims;
        }
        blocks = later_blocks;
    }
    None
}

const fn is_claimed(name: u64, mut blocks: &[&[Claim]]) -> bool {
    while let [block, later_blocks @ ..] = blocks {
        let mut claims = *block;
        while let [claim, later_claims @ ..] = claims {
            if claim.name == name {
                return true;
            }
            claims = later_claims;
        }
        blocks = later_blocks;
    }
    false
}
