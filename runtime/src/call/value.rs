//! A tool's value as an output, with the attachments that lie inside it.
//!
//! serde gives a value no way to reach past its serializer. So while a tool's value is written, an attachment leaves
//! its content with the thread, and only a mention in the JSON.

use std::cell::{Cell, OnceCell, RefCell};

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::watched::Watched;
use super::{Attachment, ToolError, ToolOutput};
use crate::json::Json;

thread_local! {
    static STAGE: Cell<Stage> = const { Cell::new(Stage::Off) };
    /// One for each value being written in which something was found, the innermost last.
    static FOUND: RefCell<Vec<Enclosed>> = const { RefCell::new(Vec::new()) };
}

/// Kept apart from what is found, so that a value without attachments costs next to nothing.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Off,
    Gathering,
    Found,
}

/// How an attachment or an output is written where it stood.
#[derive(Clone, Copy, Default, PartialEq)]
enum Form {
    #[default]
    Plain,
    /// Under a key, since serde can flatten only an object, and put a tag only in one.
    Keyed,
}

#[derive(Default)]
struct Enclosed {
    form: Form,
    attachments: Vec<Attachment>,
    /// What stands for them in the JSON.
    mentions: Vec<String>,
    /// JSON texts.
    data: Vec<String>,
}

/// While it lives, this thread gathers what is enclosed in the values that it serialises.
struct Gathering {
    outer: Stage,
}

impl Gathering {
    #[inline]
    fn start() -> Self {
        Self { outer: STAGE.replace(Stage::Gathering) }
    }

    #[inline]
    fn has_found(&self) -> bool {
        STAGE.get() == Stage::Found
    }

    /// The output for a value in which something was found. If it could not be written, it is tried in keyed form.
    #[cold]
    fn finish(
        &self,
        value: &(impl Serialize + ?Sized),
        written: serde_json::Result<String>,
    ) -> Result<ToolOutput, ToolError> {
        let found = self.take_found();
        if let Ok(text) = written {
            return Ok(found.into_output(text));
        }
        gather(|found| found.form = Form::Keyed);
        let text = serde_json::to_string(&Watched::part(value)).map_err(ToolError::unserialisable)?;
        Ok(self.take_found().into_output(text))
    }

    #[cold]
    fn take_found(&self) -> Enclosed {
        STAGE.set(Stage::Gathering);
        FOUND.with_borrow_mut(Vec::pop).unwrap_or_default()
    }
}

impl Drop for Gathering {
    #[inline]
    fn drop(&mut self) {
        if self.has_found() {
            self.take_found();
        }
        STAGE.set(self.outer);
    }
}

impl Enclosed {
    /// The output for the value that was written as `json`. A text, or a list of texts, is read as plain lines.
    fn into_output(self, json: String) -> ToolOutput {
        let value = Json::parse(&json).unwrap_or_default();
        let texts: Option<Vec<&str>> = value.one_or_many().iter().map(Json::as_str).collect();
        let mut output = match texts {
            Some(mut lines) => {
                lines.retain(|line| !line.is_empty() && !self.mentions.iter().any(|mention| mention == line));
                ToolOutput::new(lines.join("\n"))
            }
            None => ToolOutput { json: true, ..ToolOutput::new(json) },
        };
        output.attachments = self.attachments;
        output.data = match &self.data[..] {
            [] => None,
            [only] => Some(only.as_str().into()),
            several => Some(format!("[{}]", several.join(",")).into()),
        };
        output
    }

    fn add_attachment(&mut self, attachment: &Attachment) -> String {
        self.attachments.push(attachment.clone());
        let mention = format!("[attachment {}: {}]", self.attachments.len(), attachment.media_type());
        self.mentions.push(mention.clone());
        mention
    }

    fn add_output(&mut self, output: &ToolOutput) -> Form {
        self.attachments.extend_from_slice(&output.attachments);
        self.data.extend(output.data.as_deref().map(str::to_owned));
        self.form
    }
}

/// None unless a tool's value is being written.
fn gather<T>(add: impl FnOnce(&mut Enclosed) -> T) -> Option<T> {
    match STAGE.get() {
        Stage::Off => return None,
        Stage::Gathering => FOUND.with_borrow_mut(|found| found.push(Enclosed::default())),
        Stage::Found => {}
    }
    STAGE.set(Stage::Found);
    FOUND.with_borrow_mut(|found| found.last_mut().map(add))
}

impl Serialize for Attachment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match gather(|found| (found.form, found.add_attachment(self))) {
            Some((Form::Plain, mention)) => serializer.serialize_str(&mention),
            Some((Form::Keyed, mention)) => serializer.collect_map([("attachment", mention)]),
            None => self.saved().serialize(serializer),
        }
    }
}

impl Serialize for ToolOutput {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(form) = gather(|found| found.add_output(self)) else { return self.saved().serialize(serializer) };
        if form == Form::Keyed {
            return serializer.collect_map([("text", &self.text)]);
        }
        if self.json
            && let Ok(value) = Json::parse(&self.text)
        {
            return Verbatim(&value).serialize(serializer);
        }
        serializer.serialize_str(&self.text)
    }
}

/// JSON whose numbers keep every digit. Unlike one `RawValue` for the whole, it can be flattened.
struct Verbatim<'j>(&'j Json<'j>);

impl Serialize for Verbatim<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Json::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, Verbatim(value)))),
            Json::Array(items) => serializer.collect_seq(items.iter().map(Verbatim)),
            Json::Number(digits) => {
                let number: &RawValue = serde_json::from_str(digits).map_err(serde::ser::Error::custom)?;
                number.serialize(serializer)
            }
            other => other.serialize(serializer),
        }
    }
}

impl ToolOutput {
    /// A value that the model reads as JSON.
    ///
    /// An [`Attachment`] or a `ToolOutput` anywhere inside it is attached, not written as text. A number that is not
    /// finite is an `InvalidOutput` error, and a value that is an `Err` is a failure.
    #[inline]
    pub fn json(value: &(impl Serialize + ?Sized)) -> Result<Self, ToolError> {
        let failure = OnceCell::new();
        let gathering = Gathering::start();
        let written = serde_json::to_string(&Watched::whole(value, &failure));
        if let Some(failure) = failure.into_inner() {
            return Err(serde_json::from_str::<String>(&failure).unwrap_or(failure).into());
        }
        if gathering.has_found() {
            return gathering.finish(value, written);
        }
        let text = written.map_err(ToolError::unserialisable)?;
        Ok(Self { text, json: true, attachments: Vec::new(), data: None })
    }

    /// Adds structured data for programs, which the model does not read. The text is then its summary.
    ///
    /// An output schema describes the data, and MCP clients get it as structured content.
    ///
    /// ```
    /// use toolwright::ToolOutput;
    ///
    /// let output = ToolOutput::new("Found 3 orders.").with_data(&[7, 8, 9])?;
    /// assert_eq!(output.data(), Some("[7,8,9]"));
    /// # Ok::<(), toolwright::ToolError>(())
    /// ```
    pub fn with_data(mut self, data: &(impl Serialize + ?Sized)) -> Result<Self, ToolError> {
        let text = serde_json::to_string(&Watched::part(data)).map_err(ToolError::unserialisable)?;
        self.data = Some(text.into());
        Ok(self)
    }
}
