//! Compiles and runs the code of the README and the manual, and compiles the built-in driver as a user's own.

// The driver imports from `crate`, where it finds only the public API here.
use toolwright::*;

#[expect(dead_code, reason = "that it compiles is the test")]
#[path = "../runtime/src/agent/driver.rs"]
mod driver;

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    tutorial: "../docs/tutorial.md",
    tools: "../docs/tools.md",
    toolboxes: "../docs/toolboxes.md",
    outputs: "../docs/outputs.md",
    lock_file: "../docs/lock-file.md",
    porting: "../docs/porting.md",
    attributes: "../docs/attributes.md",
    arguments: "../docs/arguments.md",
    schemas: "../docs/schemas.md",
    executor: "../docs/executor.md",
    service_limits: "../docs/service-limits.md",
    scope: "../docs/scope.md",
    long_conversations: "../docs/long-conversations.md",
    driving: "../docs/driving.md",
    background: "../docs/background.md",
    agents: "../docs/agents.md",
    pausing: "../docs/pausing.md",
    tool_search: "../docs/tool-search.md",
    nested_calls: "../docs/nested-calls.md",
    code_mode: "../docs/code-mode.md",
    providers: "../docs/providers.md",
    mcp: "../docs/mcp.md",
    mcp_clients: "../docs/mcp-clients.md",
    command_line: "../docs/command-line.md",
    run_log: "../docs/run-log.md",
    postgres: "../docs/postgres.md",
    service: "../docs/service.md",
    testing: "../docs/testing.md",
}
