//! Making ids.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::name::digest;

/// `prefix` and a lower-case ULID.
pub(crate) fn fresh_id(prefix: &str) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    // Each `RandomState` has fresh keys that come from the operating system.
    let keys = RandomState::new();
    let random = u128::from(keys.hash_one(0_u8) as u16) << 64 | u128::from(keys.hash_one(1_u8));
    spell(prefix, now.as_millis() << 80 | random)
}

/// An id of the same shape as a fresh one, which depends on `seed` alone.
pub(crate) fn derived_id(prefix: &str, seed: &str) -> String {
    let high = digest(seed);
    let low = digest(&format!("{high}{seed}"));
    spell(prefix, u128::from(high) << 64 | u128::from(low))
}

fn spell(prefix: &str, number: u128) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let digits: [u8; 26] = std::array::from_fn(|place| ALPHABET[(number >> (5 * (25 - place))) as usize & 31]);
    [prefix, str::from_utf8(&digits).unwrap_or_default()].concat()
}
