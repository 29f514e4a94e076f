//! A quick way to accept text under the commonest kind of pattern, since the engine takes microseconds to start.

/// The characters besides letters and digits that stand for themselves, inside a class and outside.
const PLAIN_SIGNS: &[u8] = b"_@:/#%=, ";

/// A pattern such as `^[A-Z]{3}-\d+$`: anchored at both ends, and nothing but ASCII classes with counts.
pub(super) struct SimplePattern(Vec<Stretch>);

struct Stretch {
    class: Class,
    least: usize,
    most: usize,
}

/// A bit for each ASCII character.
#[derive(Clone, Copy, Default)]
struct Class(u128);

impl SimplePattern {
    /// None for any other pattern. `source` must be one that compiles.
    pub(super) fn of(source: &str) -> Option<Self> {
        let mut rest = source.strip_prefix('^')?.strip_suffix('$')?;
        let mut stretches = Vec::new();
        while !rest.is_empty() {
            let class = read_class(&mut rest)?;
            let (least, most) = read_count(&mut rest)?;
            stretches.push(Stretch { class, least, most });
        }
        Some(Self(stretches))
    }

    /// Each stretch takes all that it can, and gives nothing back. So a text that fails here may still match.
    pub(super) fn surely_matches(&self, text: &str) -> bool {
        let mut rest = text.as_bytes();
        for stretch in &self.0 {
            let length = rest.iter().take(stretch.most).take_while(|&&byte| stretch.class.has(byte)).count();
            if length < stretch.least {
                return false;
            }
            rest = &rest[length..];
        }
        rest.is_empty()
    }
}

impl Class {
    fn range(first: u8, last: u8) -> Self {
        let mut class = Self::default();
        for byte in first..=last {
            class.0 |= 1 << byte;
        }
        class
    }

    fn only(byte: u8) -> Self {
        Self::range(byte, byte)
    }

    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn has(self, byte: u8) -> bool {
        byte.is_ascii() && self.0 & (1 << byte) != 0
    }
}

fn read_class(rest: &mut &str) -> Option<Class> {
    if let Some(after) = rest.strip_prefix('-') {
        *rest = after;
        return Some(Class::only(b'-'));
    }
    let Some(after_bracket) = rest.strip_prefix('[') else { return read_character(rest) };
    let (mut members, after) = after_bracket.split_once(']')?;
    *rest = after;
    let mut class = read_member(&mut members)?;
    while !members.is_empty() {
        class = class.or(read_member(&mut members)?);
    }
    Some(class)
}

/// Reads one range or character between brackets.
fn read_member(members: &mut &str) -> Option<Class> {
    let (class, length) = match *members.as_bytes() {
        [first, b'-', last, ..] if first.is_ascii_alphanumeric() && last.is_ascii_alphanumeric() => {
            (Class::range(first, last), 3)
        }
        [sign @ (b'.' | b'+'), ..] | [sign @ b'-'] => (Class::only(sign), 1),
        _ => return read_character(members),
    };
    *members = &members[length..];
    Some(class)
}

fn read_character(rest: &mut &str) -> Option<Class> {
    let digits = Class::range(b'0', b'9');
    let (class, length) = match *rest.as_bytes() {
        [b'\\', b'd', ..] => (digits, 2),
        [b'\\', b'w', ..] => {
            (digits.or(Class::range(b'a', b'z')).or(Class::range(b'A', b'Z')).or(Class::only(b'_')), 2)
        }
        [b'\\', sign @ (b'.' | b'+' | b'-'), ..] => (Class::only(sign), 2),
        [byte, ..] if byte.is_ascii_alphanumeric() || PLAIN_SIGNS.contains(&byte) => (Class::only(byte), 1),
        _ => return None,
    };
    *rest = &rest[length..];
    Some(class)
}

/// How often the class may come, at least and at most.
fn read_count(rest: &mut &str) -> Option<(usize, usize)> {
    let (count, after) = match rest.split_at_checked(1) {
        Some(("*", after)) => ((0, usize::MAX), after),
        Some(("+", after)) => ((1, usize::MAX), after),
        Some(("?", after)) => ((0, 1), after),
        Some(("{", after_brace)) => {
            let (inside, after) = after_brace.split_once('}')?;
            let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
            let most = if most.is_empty() { usize::MAX } else { most.parse().ok()? };
            ((least.parse().ok()?, most), after)
        }
        _ => return Some((1, 1)),
    };
    *rest = after;
    Some(count)
}
