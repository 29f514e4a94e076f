//! Ids that sort by time and do not collide between processes.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

/// `prefix` and a lower-case ULID.
pub(crate) fn fresh_id(prefix: &str) -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    // Each `RandomState` has fresh keys that come from the operating system.
    let keys = RandomState::new();
    let random = u128::from(keys.hash_one(0_u8) as u16) << 64 | u128::from(keys.hash_one(1_u8));
    let ulid = now.as_millis() << 80 | random;
    let mut id = String::with_capacity(prefix.len() + 26);
    id.push_str(prefix);
    id.extend((0..26).rev().map(|place| char::from(ALPHABET[(ulid >> (5 * place)) as usize & 31])));
    id
}
