//! What the model is told of scripts and their tools.

use super::limits::ScriptLimits;
use super::typescript::signature;
use crate::registry::Catalog;
use crate::tool::Tool;

const RULES: &str = "Run JavaScript that calls tools. Only what it prints with console.log and what it returns comes \
back, so use it to loop, filter and combine large results. The code is the body of an async function: \
`const order = await tools.name({id: 7}); return order.total;`. A call gives parsed JSON, or else a string, and a failed \
one throws a ToolError with a `kind`. Promise.all overlaps calls. Write no type annotations. There are no files, \
network, imports, timers, locales or clock, and nothing lasts from one script to the next. \
An integer beyond 2^53 is a BigInt.";

pub(super) fn of(catalog: &Catalog, limits: &ScriptLimits) -> String {
    let shown = catalog.first_offer.tools();
    let mut text = format!("{RULES} A script may run for {:?} and make {} calls.", limits.time, limits.calls);
    if let Some(search) = shown.iter().find(|tool| tool.is_search()) {
        text += &format!(
            " Many more tools exist than are listed here. To read the signatures of those that fit a task, first run \
             `return await tools.{}({{query: \"a few words\"}});`.",
            search.name()
        );
    }
    text + "\n\n" + &declarations(shown.iter().filter(|tool| !tool.is_search()))
}

pub(super) fn declarations<'t>(tools: impl IntoIterator<Item = &'t Tool>) -> String {
    let (mut types, mut methods) = (String::new(), String::new());
    // A provider runs a hosted tool only when the model itself calls it.
    for tool in tools.into_iter().filter(|tool| !tool.is_hosted()) {
        let signature = signature(tool);
        types += &signature.types;
        methods += &signature.method;
    }
    format!("{types}declare const tools: {{\n{methods}}};")
}
