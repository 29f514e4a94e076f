//! How large a regular expression is once its counted repeats are written out. No engine says.

use std::str::Chars;

/// An estimate from above, read off the pattern's text.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    states: usize,
    /// How many of the states a match can be in at once.
    pub(super) width: usize,
    /// How many of them are a class such as `\p{L}`, which takes many more.
    unicode_classes: usize,
    capture_groups: usize,
    /// Whether it has lookaround or a back-reference.
    pub(super) backtracks: bool,
}

/// One character, class or group, or a row of them.
#[derive(Clone, Copy, Default)]
struct Piece {
    states: usize,
    width: usize,
    unicode_classes: usize,
    is_group: bool,
}

impl Size {
    pub(super) fn of(source: &str) -> Self {
        let mut reader =
            Reader { rest: source.chars(), has_one_position: source.starts_with('^'), size: Self::default() };
        let mut whole = Piece::atom(4);
        // A stray `)` ends a row early.
        while !reader.rest.as_str().is_empty() {
            whole = whole.and(reader.row(0));
        }
        Self { states: whole.states, width: whole.width, unicode_classes: whole.unicode_classes, ..reader.size }
    }

    /// The memory that regex-lite needs. To match, it keeps a place for each group in each state.
    pub(super) fn bytes(self) -> usize {
        self.states.saturating_mul(128 + 32 * self.capture_groups)
    }

    /// The memory that the full engine needs, for which even `.` is a Unicode class.
    #[cfg(feature = "validate")]
    pub(super) fn bytes_with_unicode(self) -> usize {
        let classes = self.unicode_classes.saturating_mul(64 << 10);
        self.states.saturating_mul(1 << 10).saturating_add(classes).clamp(16 << 10, 10 << 20)
    }
}

impl Piece {
    fn atom(states: usize) -> Self {
        Self { states, width: states, ..Self::default() }
    }

    fn and(self, next: Self) -> Self {
        Self {
            states: self.states.saturating_add(next.states),
            width: self.width.saturating_add(next.width),
            unicode_classes: self.unicode_classes.saturating_add(next.unicode_classes),
            is_group: false,
        }
    }

    fn repeated(self, times: usize) -> Self {
        let states = self.states.saturating_add(1).saturating_mul(times);
        Self { states, width: states, unicode_classes: self.unicode_classes.saturating_mul(times), is_group: true }
    }
}

struct Reader<'p> {
    rest: Chars<'p>,
    /// Whether all that was read is anchored and of one length, so that a match can be at only one place in it.
    has_one_position: bool,
    size: Size,
}

impl Reader<'_> {
    /// Reads up to the end of the pattern, or of a group at this depth.
    fn row(&mut self, depth: usize) -> Piece {
        /// No engine takes deeper groups.
        const MAX_DEPTH: usize = 256;
        let mut row = Piece::default();
        let mut last = Piece::default();
        while let Some(character) = self.rest.next() {
            let next = match character {
                ')' => break,
                '*' | '+' | '?' | '{' => {
                    last = self.repeat(last, character);
                    continue;
                }
                '(' if depth < MAX_DEPTH => self.group(depth + 1),
                '[' => self.class(),
                '\\' => self.escape(),
                '|' => {
                    self.has_one_position = false;
                    Piece::atom(2)
                }
                _ => Piece::atom(1),
            };
            row = row.and(last);
            last = next;
        }
        row.and(last)
    }

    fn repeat(&mut self, piece: Piece, operator: char) -> Piece {
        let times = if operator == '{' { self.count() } else { 1 };
        let mut repeated = piece.repeated(times);
        // As in `^.{0,9999}$`, which is long but is matched one copy at a time.
        if self.has_one_position && !piece.is_group {
            repeated.width = piece.width + 2;
        }
        self.has_one_position = false;
        repeated
    }

    /// The greater number in `{m,n}`, and one more for `{m,}`.
    fn count(&mut self) -> usize {
        let inside: String = self.rest.by_ref().take_while(|character| *character != '}').collect();
        let numbers = inside.split(',').filter_map(|number| number.trim().parse::<usize>().ok());
        numbers.max().unwrap_or(0).saturating_add(1)
    }

    fn group(&mut self, depth: usize) -> Piece {
        let opens_with = |starts: &[&str]| starts.iter().any(|start| self.rest.as_str().starts_with(start));
        if opens_with(&["?=", "?!", "?<=", "?<!", "?>", "?("]) {
            self.size.backtracks = true;
        } else if !opens_with(&["?:"]) {
            self.size.capture_groups += 1;
        }
        Piece { is_group: true, ..self.row(depth).and(Piece::atom(2)) }
    }

    fn class(&mut self) -> Piece {
        let mut members = Piece::default();
        while let Some(character) = self.rest.next() {
            match character {
                ']' if members.states > 0 => break,
                '^' if members.states == 0 => {}
                '\\' => members = members.and(self.escape()),
                _ => members = members.and(Piece::atom(1)),
            }
        }
        Piece { unicode_classes: members.unicode_classes, ..Piece::atom(1 + members.states / 16) }
    }

    fn escape(&mut self) -> Piece {
        let letter = self.rest.next().unwrap_or_default();
        if matches!(letter, '1'..='9' | 'k' | 'g') {
            self.size.backtracks = true;
        }
        if matches!(letter, 'p' | 'P' | 'x' | 'u' | 'U') && self.rest.as_str().starts_with('{') {
            self.rest.find(|character| *character == '}');
        }
        Piece { unicode_classes: usize::from(matches!(letter, 'p' | 'P' | 'b' | 'B' | 'w' | 'W')), ..Piece::atom(1) }
    }
}
