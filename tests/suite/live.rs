//! A real model. `TOOLWRIGHT_LIVE_URL` names a server, such as llama.cpp's, that speaks the first three formats.

use toolwright::Agent;
use toolwright::model::Settings;
use toolwright::providers::Models;

use crate::support::*;

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_LIVE_URL"]
async fn a_real_model_calls_multiply_on_each_format_streamed_and_not() {
    let url = std::env::var("TOOLWRIGHT_LIVE_URL").expect("TOOLWRIGHT_LIVE_URL");
    let models = Models::new().configure(move |model| model.base_url(&url).api_key(""));
    for (name, is_streamed) in
        ["openai-chat:local", "openai:local", "anthropic:local"].iter().flat_map(|name| [(name, false), (name, true)])
    {
        let agent = Agent::builder(models.resolve(name).unwrap()).tools(registry_of([multiply_tool()]));
        let turn = agent
            .settings(Settings::new().max_steps(2).max_output_tokens(100))
            .build()
            .unwrap()
            .run("What is 1231 * 2331?");
        let run = if is_streamed { turn.stream().finish().await } else { turn.await }.unwrap();
        println!("{name}, streamed {is_streamed}: {:?} then {:?}", run.steps()[0].reply().calls(), run.answer());
        assert_eq!((texts(run.steps()[0].results()), run.steps().len()), (vec!["2869461"], 2));
    }
}
