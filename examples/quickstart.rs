//! A model calls a Rust function.
//!
//! `cargo run --example quickstart` uses a scripted model. For a real one, add `-- BASE_URL MODEL`.

use toolwright::model::{AnyModel, Message, Model, ModelError, Reply, Request, Settings};
use toolwright::providers::{HttpModel, OpenAiChat};
use toolwright::{Agent, Dialect, Registry, ToolCall, tool};

/// Multiply two integers.
#[tool(read_only)]
fn multiply(a: i64, b: i64) -> Result<i64, &'static str> {
    a.checked_mul(b).ok_or("the product is too large")
}

/// Stands in for a model: it asks for the product, and then reads out the result.
struct Scripted;

impl Model for Scripted {
    fn name(&self) -> &str {
        "a scripted stand-in, not a real model"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        Ok(match request.history().last() {
            Some(Message::Results(results)) => Reply::new(format!("1231 * 2331 is {}.", results[0].text())),
            _ => Reply::default().with_call(ToolCall::new("multiply", r#"{"a": 1231, "b": 2331}"#)),
        })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => AnyModel::new(Scripted),
        [url, name] => AnyModel::new(HttpModel::builder(OpenAiChat::new(), name).base_url(url).build()?),
        _ => return Err("give a base URL and a model name, or nothing".into()),
    };
    let registry = Registry::builder().with(multiply_tool()).build()?;
    println!("model:  {}", model.name());
    println!("schema: {}", registry.definitions(Dialect::OpenAiChat).as_json());

    let agent = Agent::builder(model).tools(registry).settings(Settings::new().max_steps(4)).build()?;
    let run = agent.run("What is 1231 * 2331?").blocking()?;
    for result in run.results() {
        println!(
            "call:   {} {}",
            result.call().name().escape_debug(),
            result.call().parse_arguments::<serde_json::Value>()?
        );
        println!("result: {}", result.text().escape_debug());
    }
    println!("answer: {}", run.answer().ok_or("the model gave no answer")?.escape_debug());
    Ok(())
}
