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
        if let Some(Message::Results(results)) = request.history().last() {
            let product = results[0].text();
            return Ok(Reply::new(format!("1231 * 2331 is {product}.")));
        }
        let call = ToolCall::new("multiply", r#"{"a": 1231, "b": 2331}"#);
        Ok(Reply::default().with_call(call))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let command_line: Vec<String> = std::env::args().skip(1).collect();
    let model = match command_line.as_slice() {
        [] => AnyModel::new(Scripted),
        [url, name] => {
            let real_model = HttpModel::builder(OpenAiChat::new(), name).base_url(url).build()?;
            AnyModel::new(real_model)
        }
        _ => return Err("give a base URL and a model name, or nothing".into()),
    };
    let registry = Registry::builder().with(multiply_tool()).build()?;
    println!("model:  {}", model.name());
    println!("schema: {}", registry.definitions(Dialect::OpenAiChat).as_json());

    let settings = Settings::new().max_steps(4);
    let agent = Agent::builder(model).tools(registry).settings(settings).build()?;
    let run = agent.run("What is 1231 * 2331?").blocking()?;

    // A model's text is escaped, so that it cannot send control codes to the terminal.
    for result in run.results() {
        let call = result.call();
        let arguments: serde_json::Value = call.parse_arguments()?;
        println!("call:   {} {arguments}", call.name().escape_debug());
        println!("result: {}", result.text().escape_debug());
    }
    let answer = run.answer().ok_or("the model gave no answer")?;
    println!("answer: {}", answer.escape_debug());
    Ok(())
}
