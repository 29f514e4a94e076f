//! Where the members of a long text's lists and objects lie, so that a trial can skip most of them.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Lexer, Result};

/// The most members of a tuple or an array that serde reads, and more than most structs have.
pub(super) const MOST_FIXED_MEMBERS: usize = 32;

/// Each list and object, by the offset of its opening bracket.
#[derive(Default)]
pub(super) struct Outline(HashMap<usize, Container>);

struct Container {
    is_list: bool,
    members: Vec<usize>,
    /// The offset of the closing bracket.
    end: usize,
}

impl Outline {
    /// Outlines the value that the lexer stands at, which has been decoded and so nests no deeper than its limit.
    pub(super) fn add(&mut self, lexer: &mut Lexer<'_>) -> Result<()> {
        let (is_list, closing) = match lexer.peek() {
            Some(b'[') => (true, b']'),
            Some(b'{') => (false, b'}'),
            _ => return Ok(lexer.value(0).map(drop)?),
        };
        let start = lexer.at;
        lexer.at += 1;
        let mut members = Vec::new();
        while lexer.more(members.is_empty(), closing)? {
            members.push(lexer.at);
            if !is_list {
                lexer.key()?;
            }
            self.add(lexer)?;
        }
        self.0.insert(start, Container { is_list, members, end: lexer.at - 1 });
        Ok(())
    }
}

/// The text as a trial of one object sees it: that object whole, and one member of each long container outside it.
#[derive(Clone)]
pub(super) struct View {
    pub(super) outline: Arc<Outline>,
    /// The offset of the object's opening brace.
    pub(super) object: usize,
    /// A list around the object is long if it has more items than this.
    pub(super) short_list: usize,
}

/// The one member of a container that is read.
pub(super) struct Window {
    /// Where the lexer jumps before the first member and after it, last first.
    jumps: Vec<usize>,
    pub(super) skipped_bytes: usize,
}

impl View {
    /// None if the container that opens at `start` is read whole.
    pub(super) fn window(&self, start: usize) -> Option<Window> {
        let Container { is_list, members, end } = self.outline.0.get(&start)?;
        if (self.object..self.outline.0.get(&self.object)?.end).contains(&start) {
            return None;
        }
        let is_around = (start..*end).contains(&self.object);
        let most = if is_around && *is_list { self.short_list } else { MOST_FIXED_MEMBERS };
        if members.len() <= most {
            return None;
        }
        let position = if is_around { members.partition_point(|member| *member <= self.object) - 1 } else { 0 };
        let length = members.get(position + 1).unwrap_or(end) - members[position];
        Some(Window { jumps: vec![*end, members[position]], skipped_bytes: end - start - length })
    }
}

impl Window {
    /// To be called before each member is asked for.
    pub(super) fn jump(&mut self, lexer: &mut Lexer<'_>) {
        if let Some(offset) = self.jumps.pop() {
            lexer.at = offset;
        }
    }
}
