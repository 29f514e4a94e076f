//! The one answer that every call gets.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Attachment, ToolCall, ToolError, ToolOutput, Totals, Usage};
use crate::json::{Json, head};

/// However little room a result has, its notes get this much.
const MIN_NOTE_BYTES: usize = 4 << 10;
const STILL_UNKNOWN: &str = "\nThe call had started, and its outcome is unknown.";

/// The answer to one call: what the model reads, and what the application may want to know besides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub(crate) call: ToolCall,
    pub(super) output: ToolOutput,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<ToolError>,
    #[serde(default, skip_serializing_if = "Duration::is_zero")]
    pub(crate) latency: Duration,
    #[serde(default)]
    pub(crate) attempts: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) extras: Option<Box<Extras>>,
}

/// What few results have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) full_text: Option<String>,
    /// Empty unless one of them was cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) full_attachments: Vec<Attachment>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) updates: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    interim: bool,
    /// For a later result of a background call, that call's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    follows: Option<String>,
    /// Set if its tool made calls or ran an agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    nested: Option<Totals>,
    /// For a search, the names of the deferred tools that it loads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    found: Vec<String>,
    /// The end of its text, as [`with_note`](ToolResult::with_note) wrote it, which a cut keeps.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) notes: String,
    /// Such a result never leaves its executor.
    #[serde(skip)]
    suspended: bool,
}

impl ToolResult {
    /// The answer to a call that was handled elsewhere.
    pub fn new(call: &ToolCall, outcome: Result<ToolOutput, ToolError>) -> Self {
        Self::of(call.presentable(), outcome)
    }

    /// `call` must have a valid JSON object as its arguments.
    #[inline]
    pub(crate) fn of(call: ToolCall, outcome: Result<ToolOutput, ToolError>) -> Self {
        let (output, error) = match outcome {
            Ok(output) => (output, None),
            Err(error) => (ToolOutput::new(error.text()), Some(error)),
        };
        Self { call, output, error, latency: Duration::ZERO, attempts: 0, extras: None }
    }

    /// The call as a history keeps it. Its arguments are a valid JSON object, and it lists any repairs.
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    /// What the model reads.
    #[inline]
    pub fn text(&self) -> &str {
        &self.output.text
    }

    /// The text before an executor cut it to size.
    pub fn full_text(&self) -> &str {
        self.extras.as_ref().and_then(|extras| extras.full_text.as_deref()).unwrap_or(self.text())
    }

    /// Whether [`full_text`](Self::full_text) is a serialised value.
    pub fn is_json(&self) -> bool {
        self.output.json
    }

    /// The output as JSON text, for programs: its [data](ToolOutput::with_data), or else the value that it serialises.
    pub fn data(&self) -> Option<&str> {
        match self.output.data() {
            None if self.is_json() => Some(self.full_text()),
            data => data,
        }
    }

    /// The attachments that the model gets.
    pub fn attachments(&self) -> &[Attachment] {
        self.output.attachments()
    }

    /// The attachments before an executor cut those of text to size.
    pub fn full_attachments(&self) -> &[Attachment] {
        match &self.extras {
            Some(extras) if !extras.full_attachments.is_empty() => &extras.full_attachments,
            _ => self.attachments(),
        }
    }

    /// Whether the call failed, or was refused or cancelled.
    #[inline]
    pub fn is_error(&self) -> bool {
        self.error.is_some()
    }

    /// The typed error.
    pub fn error(&self) -> Option<&ToolError> {
        self.error.as_ref()
    }

    /// How long an executor spent on the call after its gates. The direct call measures nothing.
    pub fn latency(&self) -> Duration {
        self.latency
    }

    /// How often the tool was started: 0 for a refused call, and more than 1 after retries.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The [updates](crate::Context::update) of a call that could not release the turn.
    pub fn updates(&self) -> &[String] {
        self.extras.as_ref().map_or(&[], |extras| &extras.updates)
    }

    /// Whether this is an update from a tool that runs on in the background.
    pub fn is_interim(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.interim)
    }

    /// Whether the call has only stopped for now, since a [call inside it](crate::Context::call_tool) waits.
    ///
    /// Only a middleware sees such a result. It should neither keep it nor count it as a failure.
    pub fn is_suspended(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.suspended)
    }

    /// For a search that succeeded, the names of the [deferred](crate::Tool::deferred) tools that it found.
    pub fn found_tools(&self) -> &[String] {
        match &self.extras {
            Some(extras) if !self.is_error() => &extras.found,
            _ => &[],
        }
    }

    /// The tokens that the [agents](crate::Agent::as_tool) inside the call used.
    pub fn usage(&self) -> Usage {
        self.nested().map(|totals| totals.spending.usage).unwrap_or_default()
    }

    /// Replaces what the model reads, as an `after_call` hook may.
    #[must_use]
    pub fn with_outcome(mut self, outcome: Result<ToolOutput, ToolError>) -> Self {
        let replaced = Self::of(self.call, outcome);
        if let Some(extras) = &mut self.extras {
            extras.full_text = None;
            extras.full_attachments.clear();
            if !replaced.text().ends_with(&extras.notes) {
                extras.notes.clear();
            }
        }
        Self { latency: self.latency, attempts: self.attempts, extras: self.extras, ..replaced }
    }

    pub(crate) fn is_outcome_unknown(&self) -> bool {
        self.error().is_some_and(ToolError::is_outcome_unknown)
    }

    pub(crate) fn may_have_run(&self) -> bool {
        self.attempts > 0 || !self.is_error() || self.is_outcome_unknown()
    }

    pub(crate) fn nested(&self) -> Option<&Totals> {
        self.extras.as_ref()?.nested.as_ref()
    }

    pub(crate) fn with_nested(mut self, totals: Option<Totals>) -> Self {
        if totals.is_some() || self.nested().is_some() {
            self.extras.get_or_insert_default().nested = totals;
        }
        self
    }

    pub(crate) fn with_found(mut self, names: &[String]) -> Self {
        if !names.is_empty() {
            self.extras.get_or_insert_default().found = names.to_vec();
        }
        self
    }

    /// The outcome before an executor cut it to size.
    pub(crate) fn full_outcome(&self) -> Result<ToolOutput, ToolError> {
        let output = self.outcome()?;
        Ok(ToolOutput { text: self.full_text().to_owned(), attachments: self.full_attachments().to_vec(), ..output })
    }

    pub(crate) fn outcome(&self) -> Result<ToolOutput, ToolError> {
        match &self.error {
            Some(error) => Err(error.clone()),
            None => Ok(self.output.clone()),
        }
    }

    /// Restores the detail of its error, which saving leaves out.
    pub(crate) fn with_error_detail(mut self, detail: String) -> Self {
        self.error = self.error.map(|error| error.with_source(detail));
        self
    }

    pub(crate) fn with_updates(mut self, updates: Vec<String>) -> Self {
        if !updates.is_empty() {
            self.extras.get_or_insert_default().updates = updates;
        }
        self
    }

    /// Restores the texts of a result that was cut.
    pub(crate) fn with_cut_text(mut self, text: String, full_text: String) -> Self {
        self.output.text = text;
        self.extras.get_or_insert_default().full_text = Some(full_text);
        self
    }

    #[inline]
    pub(crate) fn tried_once(self) -> Self {
        Self { attempts: 1, ..self }
    }

    pub(crate) fn suspended(mut self) -> Self {
        self.extras.get_or_insert_default().suspended = true;
        self
    }

    /// Adds a line for the model. Programs get the output as it was, as its data.
    pub(crate) fn with_note(mut self, note: &str) -> Self {
        let line = format!("\n{note}");
        if let Some(error) = self.error.clone() {
            let message = format!("{}{line}", error.message());
            let notes = self.notes().to_owned();
            self = self.with_outcome(Err(error.with_message(message)));
            self.extras.get_or_insert_default().notes = notes + &line;
            return self;
        }
        let data = self.data().map_or_else(|| Json::from(self.text()).to_text(), str::to_owned);
        self.output.text += &line;
        self.output.json = false;
        self.output = self.output.with_data_text(data);
        self.extras.get_or_insert_default().notes += &line;
        self
    }

    fn notes(&self) -> &str {
        self.extras.as_ref().map_or("", |extras| &extras.notes)
    }

    pub(crate) fn interim(mut self) -> Self {
        self.extras.get_or_insert_default().interim = true;
        self
    }

    /// Makes it a later result of `call`, under an id of its own.
    pub(crate) fn following(mut self, call: &ToolCall, id: String) -> Self {
        self.call = ToolCall::identified(id, call.name().to_owned(), call.arguments().to_owned());
        self.extras.get_or_insert_default().follows = Some(call.id().to_owned());
        self
    }

    /// Makes it the last result of a background call.
    pub(crate) fn final_of(self, call: &ToolCall) -> Self {
        self.following(call, format!("{}_final", call.id()))
    }

    /// The id of the background call that this is a later result of.
    pub(crate) fn follows(&self) -> Option<&str> {
        self.extras.as_ref()?.follows.as_deref()
    }

    /// Makes it answer what `other` answers, whatever it was made for.
    pub(crate) fn in_place_of(mut self, other: &Self) -> Self {
        self.call = other.call.clone();
        if self.is_interim() != other.is_interim() || self.follows() != other.follows() {
            let extras = self.extras.get_or_insert_default();
            extras.interim = other.is_interim();
            extras.follows = other.follows().map(str::to_owned);
        }
        if other.nested().is_some() {
            self = self.with_nested(other.nested().cloned());
        }
        if !other.notes().is_empty() && self.text().ends_with(other.notes()) {
            self.extras.get_or_insert_default().notes = other.notes().to_owned();
        }
        self.with_found(other.found_tools())
    }

    /// The text and the attachments of text share `bytes`, in that order.
    #[inline]
    pub(crate) fn cut_to(&mut self, bytes: usize) {
        if !self.attachments().is_empty() {
            self.cut_attachments_to(bytes.saturating_sub(self.text().len()));
        }
        if self.text().len() > bytes {
            let text = self.text_cut_to(bytes);
            self.extras.get_or_insert_default().full_text = Some(std::mem::replace(&mut self.output.text, text));
        }
    }

    /// Its text in about `bytes`. What the model must know of the call's effects stands at the end, and is kept.
    pub(crate) fn text_cut_to(&self, bytes: usize) -> String {
        let (body, notes) = match self.text().strip_suffix(self.notes()) {
            Some(body) => (body, self.notes()),
            None => (self.text(), ""),
        };
        let room = bytes.saturating_sub(notes.len());
        let mut text = cut_if_longer(body, room);
        if body.len() > room && self.is_outcome_unknown() {
            text += STILL_UNKNOWN;
        }
        text + &cut_if_longer(notes, bytes.max(MIN_NOTE_BYTES))
    }

    fn cut_attachments_to(&mut self, mut room: usize) {
        let whole = self.full_attachments().to_vec();
        for attachment in &mut self.output.attachments {
            let Some(bytes) = attachment.text_bytes() else { continue };
            let length = bytes.len();
            if length > room {
                *attachment = attachment.with_text(cut(&String::from_utf8_lossy(bytes), room));
            }
            room = room.saturating_sub(length);
        }
        if whole != self.output.attachments {
            self.extras.get_or_insert_default().full_attachments = whole;
        }
    }

    /// A result that says only `text`, for a view of the history.
    pub(crate) fn saying(&self, text: String) -> Self {
        Self { error: self.error.clone(), ..Self::of(self.call.clone(), Ok(ToolOutput::new(text))) }
    }
}

/// The first `bytes` of a longer text, and how much is missing.
pub(crate) fn cut(text: &str, bytes: usize) -> String {
    let kept = head(text, bytes);
    format!("{kept}\n[cut: {} of {} bytes are missing]", text.len() - kept.len(), text.len())
}

fn cut_if_longer(text: &str, bytes: usize) -> String {
    if text.len() > bytes { cut(text, bytes) } else { text.to_owned() }
}
