//! Fitting outside names to what providers take.

/// A short digest that is the same in every build, for names that must stay stable. It is FNV-1a.
pub(crate) fn digest(text: &str) -> u64 {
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

pub(crate) fn starts_like_a_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

pub(crate) fn is_mcp_name(name: &str) -> bool {
    (1..=128).contains(&name.len()) && name.chars().all(|c| is_name_character(c) || c == '.')
}
