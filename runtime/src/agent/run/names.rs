//! Mending the name of the tool that a model called.

use super::Run;
use crate::call::ToolCall;

/// What chat templates put before a tool's name.
const NAMESPACES: [&str; 4] = ["functions", "function", "tools", "default_api"];

impl Run {
    pub(super) fn with_mended_name(&self, call: ToolCall) -> ToolCall {
        if self.declarations.contains(call.name()) {
            return call;
        }
        match self.tool_meant_by(call.name()) {
            Some(name) if self.is_callable(name) => call.with_name(name),
            _ => call,
        }
    }

    /// The declared function of this name, or else the only callable one that differs from it in case.
    pub(super) fn tool_meant_by(&self, written: &str) -> Option<&str> {
        let name = without_template_tokens(written);
        let mut alike = Vec::new();
        for tool in self.declarations.offer().tools().iter().filter(|tool| !tool.is_hosted()) {
            if tool.name() == name {
                return Some(tool.name());
            }
            if tool.name().eq_ignore_ascii_case(name) && self.is_callable(tool.name()) {
                alike.push(tool.name());
            }
        }
        if let [only] = alike[..] { Some(only) } else { None }
    }
}

/// Gives `x` for ` x`, `functions.x`, `functions.x:0` and `x<|channel|>commentary`.
fn without_template_tokens(written: &str) -> &str {
    let mut name = written.split("<|").next().unwrap_or_default().trim();
    if let Some((namespace, rest)) = name.split_once(['.', '/', ':'])
        && NAMESPACES.iter().any(|known| known.eq_ignore_ascii_case(namespace))
    {
        name = rest.trim_start();
    }
    match name.split_once(':') {
        Some((tool, counter)) if counter.parse::<u32>().is_ok() => tool,
        _ => name,
    }
}
