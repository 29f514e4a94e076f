//! A support desk as a web service. Start as many replicas as you like on one store.
//!
//! `cargo run --example desk --features desk` uses `desk.sqlite`. Add a `postgres://` URL to use that instead, and set
//! `PORT` for another port than 3000. The manual's page "Running as a service" has requests to try.

mod clerk;
mod recovery;
mod routes;
mod turns;
mod users;

use toolwright::log::RunLog;
use toolwright::postgres::PostgresStore;
use toolwright::{Agent, Registry};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tools = Registry::builder().with(clerk::refund_tool()).build()?;
    let agent = Agent::builder(clerk::Script).tools(tools).pause_for_approval();

    let store = std::env::args().nth(1).unwrap_or("desk.sqlite".to_owned());
    let agent = if store.contains("://") {
        agent.store(PostgresStore::connect(&store).await?).build()?
    } else {
        agent.store(RunLog::open(&store)?).build()?
    };
    tokio::spawn(recovery::keep_resuming(agent.clone()));

    let port = std::env::var("PORT").unwrap_or("3000".to_owned());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, routes::router(agent)).await?)
}
