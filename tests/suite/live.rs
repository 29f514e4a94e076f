//! A real model. `TOOLWRIGHT_LIVE_URL` names a server, such as llama.cpp's, that speaks the first three formats.

use toolwright::model::{Compaction, Message, ModelErrorKind, Prompt, Reply, Settings};
use toolwright::providers::Models;
use toolwright::{Agent, Run};

use crate::support::*;

const MODELS: [&str; 4] = ["llamacpp:local", "openai-chat:local", "openai:local", "anthropic:local"];

const QUESTION: &str = "What is 1231 * 2331?";

fn agent(name: &str) -> Agent {
    let url = std::env::var("TOOLWRIGHT_LIVE_URL").expect("TOOLWRIGHT_LIVE_URL");
    let models = Models::new().configure(move |model| model.base_url(&url).api_key(""));
    Agent::builder(models.resolve(name).unwrap())
        .tools(registry_of([multiply_tool()]))
        .settings(Settings::new().max_steps(2).max_output_tokens(100))
        .build()
        .unwrap()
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
        let run = agent(name).run(QUESTION).await.unwrap();
        assert_multiplied(name, &run);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_LIVE_URL"]
async fn a_real_model_calls_multiply_in_a_streamed_reply() {
    for name in MODELS {
        let run = agent(name).run(QUESTION).stream().finish().await.unwrap();
        assert_multiplied(name, &run);
    }
}

/// The server's window must be under 20,000 tokens.
#[tokio::test]
#[ignore = "needs TOOLWRIGHT_LIVE_URL"]
async fn a_real_model_replies_after_an_overflow() {
    for name in MODELS {
        let old = [Message::User(Prompt::new("Note this: ".repeat(7_000))), Message::Assistant(Reply::new("Noted."))];
        let mut conversation = agent(name).restore(Run::from_history(old).unwrap());
        let error = conversation.prompt(QUESTION).await.unwrap_err();
        assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::ContextOverflow, "{name}: {error}");

        let compacting = Settings::new().compaction(Compaction::drop_results_past(u64::MAX));
        let run = conversation.resume().settings(compacting).await.unwrap();
        assert!(run.steps()[0].reply().usage().is_some_and(|usage| usage.output > 0), "{name}: {run:?}");
    }
}
