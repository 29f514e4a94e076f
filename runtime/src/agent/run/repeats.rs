//! Stopping a model that goes round in circles.

use std::collections::HashSet;

use super::{Run, Stop};
use crate::call::ToolResult;
use crate::model::{Message, Prompt};

const WARNING: &str = "[You are repeating calls that you have already made, and getting the same results. \
                       Do something else, or give your answer. If you repeat them again, the run will be stopped.]";

impl Run {
    /// After a step: tells the model once it has repeated itself as often as it may, and stops it if it goes on.
    pub(super) fn check_for_repeats(&mut self) {
        let Some(most) = self.header.settings.max_repeats.map(|most| most.max(1)) else { return };
        let repeats = self.repeats_in_a_row();
        if repeats > most {
            self.halt(Stop::Repeating);
        } else if repeats == most {
            self.push(Message::User(Prompt::new(WARNING)));
        }
    }

    /// How many of the last steps brought nothing new: each of their calls had had the same result before.
    fn repeats_in_a_row(&self) -> usize {
        let mut seen = HashSet::new();
        let mut repeats = 0;
        for step in &self.steps {
            let exchanges: Vec<_> = step.results.iter().map(Exchange::of).collect();
            let is_repeat = !exchanges.is_empty() && exchanges.iter().all(|exchange| seen.contains(exchange));
            repeats = if is_repeat { repeats + 1 } else { 0 };
            seen.extend(exchanges);
        }
        repeats
    }
}

/// A call and what the model got for it.
#[derive(PartialEq, Eq, Hash)]
struct Exchange<'r> {
    name: &'r str,
    arguments: String,
    text: &'r str,
    attachments: Vec<(Option<&'r str>, Option<&'r [u8]>)>,
}

impl<'r> Exchange<'r> {
    fn of(result: &'r ToolResult) -> Self {
        Self {
            name: result.call().name(),
            arguments: result.call().canonical_arguments(),
            text: result.text(),
            attachments: result.attachments().iter().map(|attachment| (attachment.url(), attachment.bytes())).collect(),
        }
    }
}
