//! Making ids, and fitting outside names to what providers take.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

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
    let mut id = String::with_capacity(prefix.len() + 26);
    id.push_str(prefix);
    for place in (0..26).rev() {
        id.push(char::from(ALPHABET[(number >> (5 * place)) as usize & 31]));
    }
    id
}

/// A short digest that is the same in every build, for names that must stay stable. It is FNV-1a.
fn digest(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// `name` as at most `most` letters, digits, `_` and `-`. A name that has to change gets a digest, so two stay two.
pub(crate) fn portable(name: &str, most: usize) -> std::borrow::Cow<'_, str> {
    if !name.is_empty() && name.len() <= most && name.chars().all(is_name_character) {
        return name.into();
    }
    let kept: String =
        name.chars().map(|c| if is_name_character(c) { c } else { '_' }).take(most.saturating_sub(9)).collect();
    format!("{kept}_{:08x}", digest(name) >> 32).into()
}

pub(crate) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}
