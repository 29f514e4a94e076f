//! Holding an output to the schema that its tool declares.

use super::Tool;
use super::plan::{DeclaredOutput, OutputPlan};
use crate::arguments::{MAX_VALUES, cost_of_reading, output_faults};
use crate::budget::{self, Spent};
use crate::call::{ErrorKind, ToolError, ToolOutput};
use crate::json::{Json, MAX_DEPTH, Syntax};

/// How an output meets its schema.
enum Verdict {
    FitsAsText,
    FitsAsJson,
    /// With a line for each fault.
    Breaks(String),
}

impl Tool {
    /// A costly check does not hold the async worker.
    pub(super) async fn check_output(&self, mut output: ToolOutput) -> Result<ToolOutput, ToolError> {
        let steps = self.rules().work_limit(described(&output));
        let verdict = match self.judge_within(self.rules().quick_work_limit(described(&output)), &output) {
            Ok(verdict) => Ok(verdict),
            // It has a thread already, and must not wait for a second.
            Err(_) if self.is_blocking() => self.judge_within(steps, &output),
            Err(_) => {
                let (tool, output) = (self.clone(), output.clone());
                self.threads().aside(move || tool.judge_within(steps, &output)).await?
            }
        };
        let complaint = match verdict {
            Ok(Verdict::FitsAsText) => return Ok(output),
            Ok(Verdict::FitsAsJson) => {
                if output.data().is_none() {
                    output.json = true;
                }
                return Ok(output);
            }
            Ok(Verdict::Breaks(faults)) => format!("its output breaks its schema:{faults}"),
            Err(spent) => format!("checking its output takes {spent}"),
        };
        let message = format!("\"{}\" ran, but {complaint}", self.name());
        Err(ToolError::new(ErrorKind::InvalidOutput, message).with_source(described(&output)))
    }

    fn judge_within(&self, steps: usize, output: &ToolOutput) -> Result<Verdict, Spent> {
        let Some(OutputPlan::Declared(declared)) = &self.plan_or_empty().output else { return Ok(Verdict::FitsAsText) };
        let text = described(output);
        budget::within(steps, || {
            if !budget::affords(cost_of_reading(text)) {
                return Verdict::Breaks(String::new());
            }
            // Text may be the string that the schema asks for, or the JSON of what it asks for.
            if !output.json && output.data().is_none() && self.faults_of_output(declared, text.into()).is_none() {
                return Verdict::FitsAsText;
            }
            let value = match Json::parse_up_to(text, MAX_DEPTH, MAX_VALUES) {
                Ok(value) => value,
                Err(too_many @ Syntax::TooMany(_)) => return Verdict::Breaks(format!(" it holds {too_many}")),
                Err(_) => text.into(),
            };
            match self.faults_of_output(declared, value) {
                Some(faults) => Verdict::Breaks(faults),
                None => Verdict::FitsAsJson,
            }
        })
    }

    fn faults_of_output(&self, declared: &DeclaredOutput, mut value: Json<'_>) -> Option<String> {
        #[cfg(feature = "validate")]
        if self.rules().validates_fully() {
            return match declared.full_validator() {
                Ok(validator) => validator.faults(&value),
                Err(flaw) => Some(format!(" {flaw}")),
            };
        }
        output_faults(&declared.checker, &mut value)
    }
}

/// The part of an output that its schema speaks of.
fn described(output: &ToolOutput) -> &str {
    output.data().unwrap_or(&output.text)
}
