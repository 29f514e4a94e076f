//! Finding an integer in a script's text that JavaScript would round as it reads it.

/// 2^53 - 1.
const MAX_SAFE_INTEGER: u128 = 9_007_199_254_740_991;

/// The code with an `@` before each such run of digits, if it has any.
///
/// That changes only the text of a string, a pattern or a comment, and anywhere else it is a syntax error. So the
/// engine's own parser tells which of them are numbers.
pub(super) fn marked(code: &str) -> Option<String> {
    let is_in_token = |character: char| character.is_alphanumeric() || matches!(character, '_' | '$' | '.');
    let mut marked = String::new();
    for piece in code.split_inclusive(|character| !is_in_token(character)) {
        if is_unsafe_integer(piece.trim_end_matches(|character| !is_in_token(character))) {
            marked.push('@');
        }
        marked += piece;
    }
    if marked.len() > code.len() { Some(marked) } else { None }
}

fn is_unsafe_integer(token: &str) -> bool {
    if !token.starts_with(|character: char| character.is_ascii_digit()) {
        return false;
    }
    let token = token.replace('_', "").to_ascii_lowercase();
    let token = match token.split_once('.') {
        Some((whole, fraction)) if fraction.chars().all(|digit| digit == '0') => whole,
        _ => &token,
    };
    let (digits, radix) = match token.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => (token, 10),
    };
    let is_integer = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    is_integer && !u128::from_str_radix(digits, radix).is_ok_and(|value| value <= MAX_SAFE_INTEGER)
}
