//! Names that differ only in how they are written, and names that are merely close.

/// A name without its case and word separators: `maxResults`, `MAX_RESULTS` and `max-results` are one spelling.
///
/// A sign, or a separator between digits, carries meaning and stays.
pub(super) fn spelling(name: &str) -> String {
    let mut out = String::with_capacity(name.len());
    let (mut characters, mut before) = (name.trim().chars().peekable(), None::<char>);
    while let Some(character) = characters.next() {
        let is_between_words = before.zip(characters.peek()).is_some_and(|(left, &right)| {
            left.is_alphanumeric() && right.is_alphanumeric() && !(left.is_numeric() && right.is_numeric())
        });
        if !(is_between_words && matches!(character, '_' | '-' | ' ')) {
            out.extend(character.to_lowercase());
        }
        before = Some(character);
    }
    out
}

/// The only item, if there is exactly one.
pub(super) fn sole<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

/// The name that `given` was most likely meant to be, if any is close.
pub(crate) fn nearest<'n>(given: &str, names: impl IntoIterator<Item = &'n str>) -> Option<&'n str> {
    if given.len() > 128 {
        return None;
    }
    let given = spelling(given);
    let likeness = |name: &str| {
        let name = spelling(name);
        let contains = name.len().min(given.len()) >= 3 && (name.contains(&given) || given.contains(&name));
        strsim::normalized_damerau_levenshtein(&name, &given).max(if contains { 0.6 } else { 0.0 })
    };
    let close = names.into_iter().map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 0.6);
    close.min_by(|left, right| right.0.total_cmp(&left.0).then(left.1.cmp(right.1))).map(|(_, name)| name)
}
