//! Values that must not appear in any text that leaves a tool.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;

use super::shared_list::SharedList;
use super::{Attachment, Progress, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::json::{Json, MAX_DEPTH, is_valid};

const MASK: &str = "[secret]";
/// The fewest bytes of a clipped secret that are told from other text.
const MIN_CLIPPED: usize = 8;

/// Each secret, in each spelling that is looked for.
#[derive(Clone, Default)]
pub(crate) struct Secrets(SharedList<Arc<str>>);

impl Secrets {
    pub(crate) const NONE: Self = Self(SharedList::EMPTY);

    /// Looks for `secret` as it is, and as JSON and `{:?}` write it inside a string.
    pub(crate) fn add(&mut self, secret: &str) {
        let in_json = serde_json::Value::from(secret).to_string();
        let in_debug = format!("{secret:?}");
        for spelling in [secret, without_quotes(&in_json), without_quotes(&in_debug)] {
            if !spelling.is_empty() && !self.0.iter().any(|known| **known == *spelling) {
                self.0.push(spelling.into());
            }
        }
    }

    pub(crate) fn add_all(&mut self, others: &Self) {
        for spelling in others.0.iter() {
            if !self.0.contains(spelling) {
                self.0.push(spelling.clone());
            }
        }
    }

    pub(crate) fn and(&self, others: &Self) -> Self {
        Self(self.0.and(&others.0))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text with each secret replaced, if it holds any.
    pub(crate) fn masked(&self, text: &str) -> Option<String> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for secret in self.0.iter() {
            found.extend(text.match_indices(&**secret).map(|(start, _)| start..start + secret.len()));
            found.extend(text.match_indices('…').filter_map(|(end, _)| clipped_secret(&text[..end], secret)));
        }
        if found.is_empty() {
            return None;
        }
        // Secrets that overlap share one mask, so that no part of either is left.
        found.sort_by_key(|range| range.start);
        let mut masked = String::new();
        let mut position = 0;
        for range in found {
            if range.start >= position {
                masked += &text[position..range.start];
                masked += MASK;
            }
            position = position.max(range.end);
        }
        Some(masked + &text[position..])
    }

    pub(crate) fn mask(&self, text: &mut String) {
        if let Some(masked) = self.masked(text) {
            *text = masked;
        }
    }

    /// A call for listeners. A hook may have put a secret into its arguments.
    pub(crate) fn masked_call(&self, call: &ToolCall) -> ToolCall {
        match self.masked(call.arguments()) {
            Some(masked) => call.with_arguments(masked),
            // A call also keeps its arguments as they were before a repair or an edit.
            None if self.masked(call.original_arguments()).is_some() => {
                call.with_arguments(call.arguments().to_owned())
            }
            None => call.clone(),
        }
    }

    /// A result for listeners or a journal. A tool, unlike a model, may have put a secret into the arguments.
    pub(crate) fn with_masked_call(&self, mut result: ToolResult) -> ToolResult {
        if !self.is_empty() {
            result.call = self.masked_call(&result.call).presentable();
        }
        result
    }

    pub(crate) fn mask_progress(&self, progress: &mut Progress) {
        if let Some(message) = &mut progress.message {
            self.mask(message);
        }
    }

    pub(crate) fn mask_result(&self, result: &mut ToolResult) {
        if self.is_empty() {
            return;
        }
        self.mask_output(&mut result.output);
        if let Some(error) = &mut result.error {
            self.mask_error(error);
        }
        if let Some(extras) = &mut result.extras {
            for text in extras.updates.iter_mut().chain(&mut extras.full_text) {
                self.mask(text);
            }
            self.mask(&mut extras.notes);
            for attachment in &mut extras.full_attachments {
                self.mask_attachment(attachment);
            }
        }
    }

    pub(crate) fn mask_error(&self, error: &mut ToolError) {
        self.mask(&mut error.0.message);
        self.mask_data(&mut error.0.data);
        // An error of another type cannot be edited, so one that holds a secret gives way to its masked text.
        if let Some(source) = error.source() {
            let causes = describe_chain(source);
            if self.masked(&causes).is_some() || self.masked(&format!("{source:?}")).is_some() {
                let masked = self.masked(&causes).unwrap_or(causes);
                *error = error.clone().with_source(masked);
            }
        }
    }

    fn mask_output(&self, output: &mut ToolOutput) {
        if let Some(masked) = self.masked(&output.text) {
            // A secret outside any string, such as a number, leaves text that is no longer JSON.
            output.json = output.json && is_valid(&masked, MAX_DEPTH);
            output.text = masked;
        }
        self.mask_data(&mut output.data);
        for attachment in &mut output.attachments {
            self.mask_attachment(attachment);
        }
    }

    /// Data stays JSON: if the mask breaks that, it becomes one string.
    fn mask_data(&self, data: &mut Option<Box<str>>) {
        let Some(masked) = data.as_deref().and_then(|text| self.masked(text)) else { return };
        let is_json = is_valid(&masked, MAX_DEPTH);
        *data = Some(if is_json { masked.into() } else { Json::from(masked).to_text().into() });
    }

    fn mask_attachment(&self, attachment: &mut Attachment) {
        let mut name = attachment.name.take();
        let text = attachment.bytes().and_then(|bytes| std::str::from_utf8(bytes).ok());
        if let Some(masked) = text.and_then(|text| self.masked(text)) {
            *attachment = Attachment::from_bytes(attachment.media_type(), masked);
        } else if let Some(masked) = attachment.url().and_then(|url| self.masked(url)) {
            *attachment = Attachment::from_url(attachment.media_type(), masked);
        }
        if let Some(name) = &mut name {
            self.mask(name);
        }
        attachment.name = name;
    }
}

/// Where `text` ends in the start of `secret`. Messages that quote a long value clip it, and mark that with `…`.
fn clipped_secret(text: &str, secret: &str) -> Option<Range<usize>> {
    let mut starts = (MIN_CLIPPED..secret.len()).rev().filter_map(|length| secret.get(..length));
    let start = starts.find(|start| text.ends_with(start))?;
    Some(text.len() - start.len()..text.len())
}

fn without_quotes(quoted: &str) -> &str {
    &quoted[1..quoted.len() - 1]
}

fn describe_chain(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", describe_chain(cause)),
        None => error.to_string(),
    }
}
