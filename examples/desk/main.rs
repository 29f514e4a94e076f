//! A support desk as a web service. Start as many replicas as you like on one store.
//!
//! `cargo run --example desk --features desk` uses `desk.sqlite`. Add a `postgres://` URL to use that instead, and set
//! `PORT` for another port than 3000. The manual's page "Running as a service" has requests to try.

mod clerk;
mod recovery;
mod refusal;
mod routes;
mod turns;
mod users;

use toolwright::log::RunLog;
use toolwright::postgres::PostgresStore;
use toolwright::{Agent, Registry};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tools = Registry::builder().with(clerk::refund_tool()).build()?;
    let builder = Agent::builder(clerk::ScriptedClerk).tools(tools).pause_for_approval();

    let url_or_path = std::env::args().nth(1).unwrap_or("desk.sqlite".to_owned());
    let agent = if url_or_path.contains("://") {
        let store = PostgresStore::connect(&url_or_path).await?;
        builder.store(store).build()?
    } else {
        let store = RunLog::open(&url_or_path)?;
        builder.store(store).build()?
    };
    tokio::spawn(recovery::keep_resuming(agent.clone()));

    let port = std::env::var("PORT").unwrap_or("3000".to_owned());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    axum::serve(listener, routes::router(agent)).await?;
    Ok(())
}
