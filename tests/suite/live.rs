//! A real model. `TOOLWRIGHT_LIVE_URL` names a server, such as llama.cpp's, that speaks the first three formats.

use toolwright::model::Settings;
use toolwright::providers::Models;
use toolwright::{Agent, Run, Turn};

use crate::support::*;

const MODELS: [&str; 3] = ["openai-chat:local", "openai:local", "anthropic:local"];

fn ask_for_a_product(name: &str) -> Turn<'static> {
    let url = std::env::var("TOOLWRIGHT_LIVE_URL").expect("TOOLWRIGHT_LIVE_URL");
    let models = Models::new().configure(move |model| model.base_url(&url).api_key(""));
    let agent = Agent::builder(models.resolve(name).unwrap())
        .tools(registry_of([multiply_tool()]))
        .settings(Settings::new().max_steps(2).max_output_tokens(100))
        .build()
        .unwrap();
    agent.run("What is 1231 * 2331?")
}

#[track_caller]
fn assert_multiplied(name: &str, run: &Run) {
    println!("{name}: {:?} then {:?}", run.steps()[0].reply().calls(), run.answer());
    assert_eq!(texts(run.steps()[0].results()), ["2869461"], "{name}");
    assert_eq!(run.steps().len(), 2, "{name}");
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_LIVE_URL"]
async fn a_real_model_calls_multiply_in_a_whole_reply() {
    for name in MODELS {
        let run = ask_for_a_product(name).await.unwrap();
        assert_multiplied(name, &run);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_LIVE_URL"]
async fn a_real_model_calls_multiply_in_a_streamed_reply() {
    for name in MODELS {
        let run = ask_for_a_product(name).stream().finish().await.unwrap();
        assert_multiplied(name, &run);
    }
}
