//! The test kit.

use toolwright::testing::{Harness, canned, canned_with, schemas};
use toolwright::{Dialect, ErrorKind, Progress, ToolError, tool, toolbox};

use crate::support::*;

#[test]
fn a_canned_tool_keeps_its_schema_checks_and_gates() {
    struct Remote;
    #[toolbox]
    impl Remote {
        #[prepare]
        fn connect() {
            unreachable!()
        }
        #[tool]
        fn get(&self, #[arg(max = 5)] _n: u8) {
            unreachable!()
        }
    }
    let mut registry = registry_of([Remote]);
    let before = schemas(&registry, Dialect::Anthropic);
    registry.replace(canned(registry.get("Remote_get").unwrap(), "canned")).unwrap();
    assert_eq!(
        (call_now(&registry, "Remote_get", "{n: 1}").text(), schemas(&registry, Dialect::Anthropic)),
        ("canned", before)
    );
    let agent = toolwright::Agent::builder(toolwright::model::Echo).tools(registry.clone()).build().unwrap();
    assert_eq!(agent.run("Hi.").blocking().unwrap().answer(), Some("Hi."));
    assert_eq!(kind(&call_now(&registry, "Remote_get", "{n: 6}")), Some(ErrorKind::InvalidArguments));
    let failing = canned_with(multiply_tool(), |call| Err(ToolError::failed(call.arguments())));
    assert_eq!(run(failing.clone(), "{a: 1, b: 2}").text(), r#"Error: {"a":1,"b":2}"#);
    assert_eq!(kind(&run(failing.needs_approval(), "{a: 1, b: 2}")), Some(ErrorKind::Denied));
}

#[tokio::test]
async fn the_harness_gives_state_and_collects_reports() {
    #[tool(needs_approval)]
    fn report(context: &toolwright::Context, total: toolwright::State<u64>) -> u64 {
        context.progress((1, *total));
        context.update("one");
        *total
    }
    let called = Harness::new(report_tool()).state(4_u64).call("report", "{}").await;
    assert_eq!(
        (called.result.text(), &*called.updates, &*called.progress),
        ("4", &["one".to_owned()][..], &[Progress::new(1, 4)][..])
    );
}

#[test]
fn schemas_snapshot_in_one_line() {
    insta::assert_snapshot!(schemas(&registry_of([multiply_tool()]), Dialect::Mcp));
}
