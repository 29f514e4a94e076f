//! toolwright and rmcp against the floor.

use harness::work::{self, Customer, Item, Order, Pair, Receipt, Text};
use harness::{Contender, compare, contender, runtime};
use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, RequestId};
use rmcp::service::RequestContext;
use rmcp::{ServerHandler, ServiceExt};
use toolwright::{Dialect, Executor, Registry, ToolCall, ToolResult, tool};

#[tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[tool]
async fn order(customer: Customer, items: Vec<Item>, note: Option<String>) -> Receipt {
    work::receipt(customer, items, note).await
}

#[tool]
async fn length(text: &str) -> usize {
    text.len()
}

#[derive(Clone)]
struct Peer {
    router: ToolRouter<Self>,
}

// Text is rmcp's cheapest output: `Json` would also build structured content.
#[rmcp::tool_router]
impl Peer {
    #[rmcp::tool]
    async fn add(&self, Parameters(pair): Parameters<Pair>) -> String {
        (pair.a + pair.b).to_string()
    }

    #[rmcp::tool]
    async fn order(&self, Parameters(order): Parameters<Order>) -> String {
        serde_json::to_string(&work::receipt(order.customer, order.items, order.note).await).unwrap()
    }

    #[rmcp::tool]
    async fn length(&self, Parameters(text): Parameters<Text>) -> String {
        text.text.len().to_string()
    }
}

#[rmcp::tool_handler(router = self.router)]
impl ServerHandler for Peer {}

fn text_of(result: CallToolResult) -> String {
    result.content[0].as_text().unwrap().text.clone()
}

fn calls(registry: &Registry, peer: &Peer) {
    let executor = Executor::new(registry.clone());
    let (pipe, _other_end) = tokio::io::duplex(64);
    let session = runtime().block_on(async { rmcp::service::serve_directly(peer.clone(), pipe, None) });
    for (name, arguments, times) in work::cases() {
        let (call, text) = (ToolCall::new(name, &arguments), |result: ToolResult| result.text().to_owned());
        let through_router = async |(params, request): (CallToolRequestParams, _)| {
            let params = params.with_arguments(serde_json::from_str(&arguments).unwrap());
            peer.router.call(ToolCallContext::new(peer, params, request)).await.unwrap()
        };
        let request =
            || (CallToolRequestParams::new(name), RequestContext::new(RequestId::Number(1), session.peer().clone()));
        let contenders = vec![
            work::floor(name, &arguments),
            contender("toolwright", || &call, async |call| registry.call(call).await, text),
            contender("toolwright executor", || &call, async |call| executor.call(call).await, text),
            contender("rmcp", request, through_router, |response| match response {
                CallToolResponse::Complete(result) => text_of(result),
                other => panic!("{other:?}"),
            }),
        ];
        compare(name, times, contenders);
    }
}

fn declarations(peer: &Peer) {
    let registry =
        Registry::builder().with_all((0..100).map(|n| order_tool().with_name(format!("t{n:03}")))).build().unwrap();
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
        let params = || {
            CallToolRequestParams::new("add").with_arguments(serde_json::from_str(r#"{"a":1231,"b":2331}"#).unwrap())
        };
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
    let registry = Registry::builder().with_all([add_tool(), order_tool(), length_tool()]).build().unwrap();
    let peer = Peer { router: Peer::tool_router() };
    calls(&registry, &peer);
    declarations(&peer);
    over_mcp(&registry, &peer);
}
