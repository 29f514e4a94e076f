//! toolwright and rmcp against the floor.

mod ours;
mod peer;

use harness::work::{self, Case, PAIR, Pair};
use harness::{Contender, compare, contender, runtime};
use peer::Peer;
use rmcp::ServiceExt;
use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, RequestId};
use rmcp::service::RequestContext;
use toolwright::{BeforeCall, Dialect, Executor, Policy, Registry, ToolCall, ToolResult};

fn text_of(result: CallToolResult) -> String {
    result.content[0].as_text().unwrap().text.clone()
}

fn result_text(result: ToolResult) -> String {
    result.text().to_owned()
}

fn direct<'a>(name: &'static str, registry: &'a Registry, call: &'a ToolCall) -> Contender<'a> {
    contender(name, move || call, async |call| registry.call(call).await, result_text)
}

fn through_executor<'a>(executor: &'a Executor, call: &'a ToolCall) -> Contender<'a> {
    contender("toolwright executor", move || call, async |call| executor.call(call).await, result_text)
}

fn through_router<'a>(peer: &'a Peer, call: &'a ToolCall) -> Contender<'a> {
    let (pipe, _other_end) = tokio::io::duplex(64);
    let session = runtime().block_on(async { rmcp::service::serve_directly(peer.clone(), pipe, None) });
    let request = move || {
        let context = RequestContext::new(RequestId::Number(1), session.peer().clone());
        (CallToolRequestParams::new(call.name().to_owned()), context)
    };
    let work = async |(params, request): (CallToolRequestParams, _)| {
        let params = params.with_arguments(serde_json::from_str(call.arguments()).unwrap());
        peer.router.call(ToolCallContext::new(peer, params, request)).await.unwrap()
    };
    contender("rmcp", request, work, |response| match response {
        CallToolResponse::Complete(result) => text_of(result),
        other => panic!("{other:?}"),
    })
}

fn calls(registry: &Registry, peer: &Peer) {
    let executor = Executor::new(registry.clone());
    for Case { name, tool, arguments, times } in work::cases() {
        let call = ToolCall::new(tool, &arguments);
        let contenders = vec![
            work::floor(tool, &arguments),
            direct("toolwright", registry, &call),
            through_executor(&executor, &call),
            through_router(peer, &call),
        ];
        compare(name, times, contenders);
    }
}

/// Each of the three gates looks at the call, and lets it pass.
fn gated(registry: &Registry, peer: &Peer) {
    let executor = Executor::builder(registry.clone())
        .policy(Policy::new().deny_tags(["admin"]).deny_destructive())
        .before_call(|call, _| match call.name() {
            "shut_down" => BeforeCall::Cancel("not today".into()),
            _ => BeforeCall::Continue,
        })
        .build();
    let (bare, gated) = (ToolCall::new("add", PAIR), ToolCall::new("add_unless_large", PAIR));
    compare("gated", 2_000, vec![through_router(peer, &bare), through_executor(&executor, &gated)]);
}

fn on_a_thread(registry: &Registry) {
    let add = || {
        let pair: Pair = serde_json::from_str(PAIR).unwrap();
        serde_json::to_string(&(pair.a + pair.b)).unwrap()
    };
    let bare =
        contender("spawn_blocking", || (), async |()| tokio::task::spawn_blocking(add).await.unwrap(), |text| text);
    let (executor, call) = (Executor::new(registry.clone()), ToolCall::new("add_on_a_thread", PAIR));
    compare("sync", 500, vec![bare, through_executor(&executor, &call)]);
}

/// Neither peer repairs arguments.
fn repaired(registry: &Registry) {
    let order = work::order_text(8);
    let (head, items) = order.split_once(r#""items":"#).unwrap();
    let (items, note) = items.split_once(r#","note""#).unwrap();
    let encoded_items = serde_json::to_string(items).unwrap();
    let cases = [
        ("repair: two integers, one quoted", "add", PAIR, PAIR.replace("1231", r#""1231""#)),
        ("repair: two integers, bare keys", "add", PAIR, PAIR.replace('"', "")),
        ("repair: order, trailing comma", "order", &order, order.replace("}]", "},]")),
        ("repair: order, code fence", "order", &order, format!("```json\n{order}\n```")),
        ("repair: order, single quotes", "order", &order, order.replace('"', "'")),
        ("repair: order, quoted number", "order", &order, order.replace(r#""quantity":8"#, r#""quantity":"8""#)),
        ("repair: order, list in a string", "order", &order, format!(r#"{head}"items":{encoded_items},"note"{note}"#)),
    ];
    for (case, tool, valid, sloppy) in cases {
        assert_ne!(valid, sloppy);
        let (valid, sloppy) = (ToolCall::new(tool, valid), ToolCall::new(tool, sloppy));
        compare(case, 500, vec![direct("valid", registry, &valid), direct("toolwright", registry, &sloppy)]);
    }
}

fn declarations(peer: &Peer) {
    let registry = Registry::builder()
        .with_all((0..100).map(|n| ours::order_tool().with_name(format!("t{n:03}"))))
        .build()
        .unwrap();
    let mut router = ToolRouter::<Peer>::new();
    for n in 0..100 {
        let mut route = peer.router.map["order"].clone();
        route.attr.name = format!("t{n:03}").into();
        router.add_route(route);
    }
    let prebuilt = serde_json::to_value(registry.definitions(Dialect::OpenAiChat)).unwrap();
    let count = |bytes: Vec<u8>| serde_json::from_slice::<Vec<serde_json::Value>>(&bytes).unwrap().len().to_string();
    let contenders = vec![
        contender("floor", || (), async |()| serde_json::to_vec(&prebuilt).unwrap(), count),
        contender(
            "toolwright",
            || (),
            async |()| serde_json::to_vec(&registry.definitions(Dialect::OpenAiChat)).unwrap(),
            count,
        ),
        contender("rmcp", || (), async |()| serde_json::to_vec(&router.list_all()).unwrap(), count),
    ];
    compare("100 declarations", 20, contenders);
}

/// The same rmcp client calls each server through a pipe in memory.
fn over_mcp(registry: &Registry, peer: &Peer) {
    fn client<F: Future<Output = ()> + Send + 'static>(
        name: &'static str,
        serve: impl FnOnce(tokio::io::DuplexStream) -> F,
    ) -> Contender<'static> {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        runtime().spawn(serve(theirs));
        let client = runtime().block_on(().serve(ours)).unwrap();
        let params = || CallToolRequestParams::new("add").with_arguments(serde_json::from_str(PAIR).unwrap());
        contender(name, params, async move |params| client.call_tool(params).await.unwrap(), text_of)
    }
    let (peer, server) = (peer.clone(), toolwright::mcp::McpServer::new(registry.clone()));
    let plain = client("rmcp", async |pipe| _ = peer.serve(pipe).await.unwrap().waiting().await);
    let ours = client("toolwright", async |pipe| {
        let (input, output) = tokio::io::split(pipe);
        server.serve_on(input, output).await.unwrap();
    });
    compare("MCP call", 200, vec![plain, ours]);
}

fn main() {
    let (registry, peer) = (ours::registry(), Peer::new());
    calls(&registry, &peer);
    gated(&registry, &peer);
    on_a_thread(&registry);
    repaired(&registry);
    declarations(&peer);
    over_mcp(&registry, &peer);
}
