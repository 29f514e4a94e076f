//! One MCP server, at which two users have different tools and different data.
//!
//! `cargo run --example two_users --features mcp` prints its URL. The bearer tokens are `adas-token` and `bobs-token`.

use std::collections::HashMap;

use toolwright::mcp::{HttpOptions, HttpServer, Identity, McpRequest, McpServer, Rejection};
use toolwright::{Registry, Scope, State, Tool, toolbox};

struct User {
    name: &'static str,
    is_admin: bool,
}

#[derive(Default)]
struct Notes {
    by_user: HashMap<&'static str, Vec<String>>,
}

// No tool takes a user's name as an argument, so no caller can name another.
#[toolbox(prefix = "notes")]
impl Notes {
    /// Keep a note.
    #[tool]
    fn add(&mut self, text: String, user: State<User>) {
        let notes = self.by_user.entry(user.name).or_default();
        notes.push(text);
    }

    /// List your notes.
    #[tool(read_only)]
    fn list(&self, user: State<User>) -> Vec<String> {
        match self.by_user.get(user.name) {
            Some(notes) => notes.clone(),
            None => Vec::new(),
        }
    }

    /// Count all users' notes.
    #[tool(read_only, tags = ["admin"])]
    fn count_all(&self) -> usize {
        self.by_user.values().map(Vec::len).sum()
    }
}

/// A real program would verify a JWT here, or ask its database.
async fn authenticate(request: McpRequest) -> Result<Identity, Rejection> {
    let user = match request.bearer_token() {
        Some("adas-token") => User { name: "ada", is_admin: true },
        Some("bobs-token") => User { name: "bob", is_admin: false },
        _ => return Err(Rejection::Unauthorized),
    };
    let name = user.name;
    // This is where a tool's `State<User>` comes from.
    let scope = Scope::new().with_state(user);
    Ok(Identity::new(name, scope))
}

fn is_visible(tool: &Tool, caller: &Scope) -> bool {
    let Some(user) = caller.state::<User>() else { return false };
    let is_for_admins = tool.tags().iter().any(|tag| tag == "admin");
    user.is_admin || !is_for_admins
}

pub(crate) async fn listen() -> std::io::Result<HttpServer> {
    let registry = Registry::builder().with(Notes::default()).build().expect("valid tools");
    let server = McpServer::new(registry).visible_if(is_visible);
    let options = HttpOptions::new().authenticate(authenticate);
    server.bind(options).await
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let server = listen().await?;
    println!("{}", server.url());
    server.serve().await
}
