//! The same tools, as rmcp's users write them.

use harness::shapes::{Constrained, Escaped, Flat, Flattened, Nested, Tagged};
use harness::work::{self, Order, Pair, Text};
use rmcp::ServerHandler;
use rmcp::handler::server::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;

#[derive(Clone)]
pub struct Peer {
    pub router: ToolRouter<Self>,
}

impl Peer {
    pub fn new() -> Self {
        Self { router: Self::tool_router() }
    }
}

// Text is rmcp's cheapest output: `Json` would also build structured content.
#[rmcp::tool_router]
impl Peer {
    #[rmcp::tool]
    async fn add(&self, Parameters(pair): Parameters<Pair>) -> String {
        (pair.a + pair.b).to_string()
    }

    #[rmcp::tool]
    async fn flat(&self, Parameters(event): Parameters<Flat>) -> String {
        event.title.len().to_string()
    }

    #[rmcp::tool]
    async fn nested(&self, Parameters(nested): Parameters<Nested>) -> String {
        nested.plan.tasks.len().to_string()
    }

    #[rmcp::tool]
    async fn tagged(&self, Parameters(tagged): Parameters<Tagged>) -> String {
        tagged.actions.len().to_string()
    }

    #[rmcp::tool]
    async fn constrained(&self, Parameters(constrained): Parameters<Constrained>) -> String {
        constrained.reviews.len().to_string()
    }

    #[rmcp::tool]
    async fn escaped(&self, Parameters(file): Parameters<Escaped>) -> String {
        file.content.len().to_string()
    }

    #[rmcp::tool]
    async fn flattened(&self, Parameters(search): Parameters<Flattened>) -> String {
        search.filter.labels.len().to_string()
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
