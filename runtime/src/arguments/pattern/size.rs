//! How large a regular expression is once its counted repeats are written out. No engine says.

use std::str::Chars;

/// No engine takes deeper groups.
const MAX_DEPTH: usize = 256;
/// Both engines refuse a pattern that takes more.
pub(super) const MAX_BYTES: usize = 10 << 20;

/// An estimate from above, read off the pattern's text.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "validate"), expect(dead_code, reason = "only the full engine needs some of it"))]
pub(super) struct Size {
    states: usize,
    /// How many of the states a match can be in at once.
    pub(super) width: usize,
    /// How many of them are a class such as `\p{L}`, which takes many more.
    unicode_classes: usize,
    capture_groups: usize,
    /// Whether it has a back-reference, or lookaround that can be tried at more than one place.
    pub(super) backtracks: bool,
}

impl Size {
    pub(super) fn of(source: &str) -> Self {
        let mut reader = Reader { rest: source.chars(), capture_groups: 0, backtracks: false, is_unsure: false };
        let mut whole = Piece::atom(4);
        let mut place = if source.starts_with('^') { Place::Known } else { Place::Any };
        // A stray `)` ends the alternatives early.
        while !reader.rest.as_str().is_empty() {
            whole = whole.then(reader.alternatives(0, place));
            place = Place::Any;
        }
        Self {
            states: whole.states,
            width: if reader.is_unsure { whole.states } else { whole.width },
            unicode_classes: whole.unicode_classes,
            capture_groups: reader.capture_groups,
            backtracks: reader.backtracks,
        }
    }

    /// The size of the largest pattern that an engine takes, for one whose estimate has proved too low.
    pub(super) fn at_most(self) -> Self {
        Self { states: MAX_BYTES / 128, width: MAX_BYTES / 32, ..self }
    }

    /// The memory that regex-lite needs. To match, it keeps a place for each group in each state.
    pub(super) fn bytes(self) -> usize {
        self.states.saturating_mul(128 + 32 * self.capture_groups)
    }

    /// About the memory that the full engine needs.
    #[cfg(feature = "validate")]
    pub(super) fn bytes_with_unicode(self) -> usize {
        let classes = self.unicode_classes.saturating_mul(16 << 10);
        self.states.saturating_mul(256).saturating_add(classes).clamp(16 << 10, MAX_BYTES)
    }
}

/// Where in a text a match can come to a piece.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// At one place only: all before it is anchored, and of one length.
    Known,
    Any,
}

/// One character, class or group, or a row of them.
#[derive(Clone, Copy)]
struct Piece {
    states: usize,
    width: usize,
    unicode_classes: usize,
    /// How many characters it matches, if that is always the same.
    length: Option<usize>,
}

impl Piece {
    const EMPTY: Self = Self { states: 0, width: 0, unicode_classes: 0, length: Some(0) };

    fn atom(states: usize) -> Self {
        Self { states, width: states, unicode_classes: 0, length: Some(1) }
    }

    fn then(self, next: Self) -> Self {
        Self {
            states: self.states.saturating_add(next.states),
            width: self.width.saturating_add(next.width),
            unicode_classes: self.unicode_classes.saturating_add(next.unicode_classes),
            length: self.length.zip(next.length).and_then(|(own, other)| own.checked_add(other)),
        }
    }

    fn or(self, other: Self) -> Self {
        let length = if self.length == other.length { self.length } else { None };
        Self { length, ..self.then(other).then(Self::atom(2)) }
    }

    fn repeated(self, count: Count, place: Place) -> Self {
        let copies = match count.most {
            Some(most) => most.max(1),
            // One more copy loops.
            None => count.least.saturating_add(1),
        };
        let states = self.states.saturating_add(1).saturating_mul(copies);

        // `^.{0,9999}$` is long, but each copy can begin at only one place, so a match is in one at a time.
        let has_fixed_length = self.length.is_some_and(|length| length > 0);
        let is_one_at_a_time = count.most == Some(1) || (place == Place::Known && has_fixed_length);
        let width = if is_one_at_a_time { self.width.saturating_add(2) } else { states };

        let length = match self.length {
            Some(length) if count.most == Some(count.least) => length.checked_mul(count.least),
            _ => None,
        };
        Self { states, width, unicode_classes: self.unicode_classes.saturating_mul(copies), length }
    }

    /// The place of what follows it.
    fn place_after(self, place: Place) -> Place {
        if self.length.is_some() { place } else { Place::Any }
    }
}

#[derive(Clone, Copy)]
struct Count {
    least: usize,
    most: Option<usize>,
}

struct Reader<'p> {
    rest: Chars<'p>,
    capture_groups: usize,
    backtracks: bool,
    /// Set by syntax that can hide a bracket from this reader: a class inside a class, or comments.
    is_unsure: bool,
}

impl Reader<'_> {
    /// Reads up to the end of the pattern, or of a group at this depth.
    fn alternatives(&mut self, depth: usize, place: Place) -> Piece {
        let mut all = self.row(depth, place);
        while self.rest.next() == Some('|') {
            // The pattern's `^` belongs to its first alternative alone.
            all = all.or(self.row(depth, if depth == 0 { Place::Any } else { place }));
        }
        all
    }

    /// Reads up to a `|` or a `)`.
    fn row(&mut self, depth: usize, start: Place) -> Piece {
        let mut row = Piece::EMPTY;
        while !self.rest.as_str().starts_with(['|', ')'])
            && let Some(character) = self.rest.next()
        {
            let place = row.place_after(start);
            let mut piece = match character {
                '(' if depth < MAX_DEPTH => self.group(depth + 1, place),
                '[' => self.class(),
                '\\' => self.escape(),
                '^' | '$' => Piece { length: Some(0), ..Piece::atom(1) },
                _ => Piece::atom(1),
            };
            while let Some(count) = self.count() {
                piece = piece.repeated(count, place);
            }
            row = row.then(piece);
        }
        row
    }

    /// Reads `*`, `+`, `?` or `{m,n}`, if one comes next.
    fn count(&mut self) -> Option<Count> {
        let mut ahead = self.rest.clone();
        let count = match ahead.next()? {
            '*' => Count { least: 0, most: None },
            '+' => Count { least: 1, most: None },
            '?' => Count { least: 0, most: Some(1) },
            '{' => {
                let inside: String = ahead.by_ref().take_while(|character| *character != '}').take(64).collect();
                let (least, most) = inside.split_once(',').unwrap_or((&inside, &inside));
                let [least, most] = [least, most].map(|number| number.trim().parse().ok());
                if least.is_none() && most.is_none() {
                    self.is_unsure = true;
                    return None;
                }
                Count { least: least.unwrap_or(0), most }
            }
            _ => return None,
        };
        self.rest = ahead;
        Some(count)
    }

    fn group(&mut self, depth: usize, place: Place) -> Piece {
        let opening = self.group_opening();
        let is_lookaround = opening.ends_with(['=', '!']);
        if opening.is_empty() || (opening.ends_with('>') && opening != "?>") {
            self.capture_groups += 1;
        } else if opening.contains('x') {
            self.is_unsure = true;
        }
        let inner = self.alternatives(depth, place);
        // As in `^(?!\s*$).+`.
        let is_tried_once =
            depth == 1 && place == Place::Known && !self.rest.as_str().starts_with(['*', '+', '?', '{']);
        if opening == "?>" || opening.starts_with("?(") || (is_lookaround && !is_tried_once) {
            self.backtracks = true;
        }
        Piece { length: if is_lookaround { Some(0) } else { inner.length }, ..inner.then(Piece::atom(2)) }
    }

    /// Reads what says a group's kind, such as `?:`, `?<=` or `?<name>`.
    fn group_opening(&mut self) -> String {
        let mut opening = String::new();
        if !self.rest.as_str().starts_with('?') {
            return opening;
        }
        while !opening.ends_with([':', '=', '!', '>'])
            && !self.rest.as_str().starts_with(')')
            && let Some(character) = self.rest.next()
        {
            opening.push(character);
        }
        opening
    }

    fn class(&mut self) -> Piece {
        if self.rest.as_str().starts_with('^') {
            self.rest.next();
        }
        let mut members = Piece::EMPTY;
        while let Some(character) = self.rest.next() {
            match character {
                ']' if members.states > 0 => break,
                '\\' => members = members.then(self.escape()),
                _ => members = members.then(Piece::atom(1)),
            }
            if character == '[' {
                self.is_unsure = true;
            }
        }
        Piece { unicode_classes: members.unicode_classes.min(1), ..Piece::atom(1 + members.states / 16) }
    }

    fn escape(&mut self) -> Piece {
        let letter = self.rest.next().unwrap_or_default();
        let mut piece = Piece { unicode_classes: usize::from(matches!(letter, 'p' | 'P')), ..Piece::atom(1) };
        match letter {
            'p' | 'P' | 'x' | 'u' | 'U' if self.rest.as_str().starts_with('{') => {
                self.rest.find(|character| *character == '}');
            }
            '1'..='9' | 'k' | 'g' => {
                self.backtracks = true;
                piece.length = None;
            }
            'd' | 'D' | 's' | 'S' | 'w' | 'W' | 'n' | 'r' | 't' => {}
            // An assertion, or the start of a longer escape.
            _ if letter.is_alphanumeric() || matches!(letter, '<' | '>') => piece.length = None,
            _ => {}
        }
        piece
    }
}
