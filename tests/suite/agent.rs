//! The loop: stops, budgets, profiles, typed answers and streaming.

use schemars::JsonSchema;
use serde::Deserialize;
use toolwright::model::{
    Capabilities, Delta, Echo, Finish, Message, ModelError, ModelErrorKind, Prices, Reply, Settings, ToolChoice, Usage,
};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, AgentBuilder, AgentErrorKind, CallEvent, CancelToken, ErrorKind, Executor, Next, Run, RunEvent, State, Stop,
    tool,
};

use crate::support::*;

const PAIR: &str = r#"{"a": 2, "b": 3}"#;

fn multiplying(steps: usize) -> ScriptedModel {
    let reply =
        reply_of([call("multiply", "same", "{a: 2, b: 3}")]).with_usage(Usage::new(600, 100).with_cache(200, 100));
    (0..steps).fold(ScriptedModel::new(), |model, _| model.reply(reply.clone()))
}

fn builder(model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone()).tools(registry_of([multiply_tool()]))
}

async fn outcome(agent: AgentBuilder) -> Run {
    let run = agent.build().unwrap().run("Go.").await.unwrap();
    assert_valid(run.history());
    run
}

#[test]
fn the_echo_model_makes_the_calls_it_is_given_without_a_runtime() {
    let agent = Agent::builder(Echo).tools(registry_of([multiply_tool()])).build().unwrap();
    let prompt = r#"{"tool_calls": [{"name": "multiply", "arguments": {"a": 1231, "b": 2331}}, {"name": "multiply", "arguments": "{a: 1, b: 2}"}]}"#;
    assert_eq!(agent.run(prompt).blocking().unwrap().answer(), Some("2869461\n2"));
    assert_eq!(agent.run("Hello.").blocking().unwrap().answer(), Some("Hello."));
}

#[tokio::test]
async fn the_outcome_holds_steps_usage_and_cost_and_ids_are_made_unique() {
    let model = multiplying(2).text("Six.");
    let prices = Prices::per_million(1_000.0, 10_000.0).with_cache(100.0, 2_000.0);
    let run = outcome(builder(&model).instructions("Be brief.").settings(Settings::new().prices(prices))).await;
    assert_eq!(
        (run.stop(), run.answer(), run.model(), run.steps().len()),
        (Some(&Stop::Answer), Some("Six."), Some("scripted"), 3)
    );
    assert_eq!((run.usage().total(), run.cost(), texts(run.results())), (2_000, Some(3.64), vec!["6", "6"]));
    assert_eq!(run.steps()[0].reply().calls()[0].arguments(), r#"{"a":2,"b":3}"#);
    assert_eq!(model.requests()[2].instructions.as_deref(), Some("Be brief."));
}

#[tokio::test]
async fn each_limit_stops_the_run_before_the_last_replys_calls() {
    let limited = |settings: Settings| builder(&multiplying(30)).settings(settings);
    let cases = [
        (limited(Settings::new()), Stop::MaxSteps, 25),
        (limited(Settings::new().max_tokens(2_500)), Stop::TokenBudget, 3),
        (limited(Settings::new().max_cost(1.5).prices(Prices::per_million(1_000.0, 1_000.0))), Stop::CostBudget, 2),
        (limited(Settings::new()).stop_when(|steps| steps.len() == 4), Stop::Condition, 4),
        (
            builder(&ScriptedModel::new().call("multiply", PAIR)).settings(Settings::new().max_tokens(9)),
            Stop::UsageUnknown,
            1,
        ),
    ];
    for (agent, stop, steps) in cases {
        let run = outcome(agent).await;
        assert_eq!((run.stop(), run.steps().len(), run.answer()), (Some(&stop), steps, None));
        assert_eq!(run.results().filter(|result| result.attempts() > 0).count(), steps - 1);
        assert_has(run.results().last().unwrap().text(), &["Cancelled: ", "did not run"]);
    }
    let unpriced = limited(Settings::new().max_cost(1.0)).build().unwrap().run("Go.").await;
    assert_eq!(unpriced.unwrap_err().kind(), AgentErrorKind::Settings);
}

#[tokio::test]
async fn a_tool_can_end_the_run_and_the_last_step_can_be_kept_for_an_answer() {
    let model = ScriptedModel::new().call("multiply", "{}").call("multiply", PAIR);
    let run = outcome(
        Agent::builder(model).tools(registry_of([multiply_tool().ends_run()])).settings(Settings::new().max_steps(2)),
    )
    .await;
    assert_eq!((run.stop(), run.answer()), (Some(&Stop::Tool), Some("6")));
    let model = multiplying(1).text("Six.");
    outcome(builder(&model).settings(Settings::new().max_steps(2).answer_on_last_step(true))).await;
    let last = model.requests().remove(1);
    assert_eq!((last.tool_choice, last.tools.len()), (ToolChoice::None, 1));
}

#[tokio::test]
async fn no_call_runs_from_an_unfinished_reply() {
    for finish in [Finish::Cut, Finish::Refused, Finish::Failed("odd".into())] {
        let run = outcome(builder(
            &ScriptedModel::new().reply(reply_of([call("multiply", "1", PAIR)]).with_finish(finish.clone())),
        ))
        .await;
        assert_eq!((run.stop(), run.results().next().unwrap().attempts()), (Some(&Stop::Unfinished(finish)), 0));
    }
}

#[tokio::test]
async fn a_provider_error_keeps_the_steps_and_can_be_resumed() {
    let model = multiplying(1).error(ModelError::new(ModelErrorKind::Unavailable, "down")).text("Six.");
    let agent = builder(&model).build().unwrap();
    let error = agent.run("Go.").await.unwrap_err();
    assert_eq!((error.model_error().unwrap().kind(), error.run().unwrap().stop()), (ModelErrorKind::Unavailable, None));
    let run = agent.resume(Run::from_json(&error.into_run().unwrap().to_json()).unwrap()).await.unwrap();
    assert_eq!((run.answer(), run.steps().len(), run.usage().output), (Some("Six."), 2, 100));
}

#[tokio::test]
async fn a_forced_choice_holds_for_one_step_and_must_be_possible() {
    let forced = |name: &str| Settings::new().tool_choice(ToolChoice::Tool(name.into()));
    let model = multiplying(1).text("Six.");
    outcome(builder(&model).settings(forced("multiply"))).await;
    let choices: Vec<_> = model.requests().into_iter().map(|request| request.tool_choice).collect();
    assert_eq!(choices, [ToolChoice::Tool("multiply".into()), ToolChoice::Auto]);
    let mut unable = Capabilities::default();
    unable.forced_tool_choice = false;
    let model = ScriptedModel::new().with_capabilities(unable);
    let agent = builder(&model).build().unwrap();
    assert_eq!(agent.run("Go.").settings(forced("other")).await.unwrap_err().kind(), AgentErrorKind::Settings);
    assert_has(
        &agent.run("Go.").settings(forced("multiply")).await.unwrap_err().to_string(),
        &["scripted cannot be forced"],
    );
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_run_sees_and_can_run_only_its_profiles_tools() {
    #[tool]
    async fn whoami(user: State<&'static str>) -> &'static str {
        *user
    }
    let both = reply_of([call("multiply", "1", PAIR), call("whoami", "2", "")]);
    let model = ScriptedModel::new().reply(both.clone()).text("A.").reply(both).text("B.");
    let admin = toolwright::Registry::builder().with(whoami_tool()).state("nobody").build().unwrap();
    let agent = builder(&model).profile("admin", admin.clone()).build().unwrap();
    assert_eq!(
        agent.run("Go.").await.unwrap().results().map(kind).collect::<Vec<_>>(),
        [None, Some(ErrorKind::NotFound)]
    );
    let run = agent.run("Go.").profile("admin").state("Ada").await.unwrap();
    assert_eq!(texts(run.results()), ["Error: tool \"multiply\" does not exist", "Ada"]);
    assert_has(&agent.run("Go.").profile("other").await.unwrap_err().to_string(), &["no profile \"other\""]);
    assert_eq!(
        model.requests().iter().map(|request| request.tools.join(" ")).collect::<Vec<_>>(),
        ["multiply", "multiply", "whoami", "whoami"]
    );
    assert!(builder(&model).profile("a", admin.clone()).profile("a", admin).build().is_err());
}

#[tokio::test]
async fn a_withheld_tool_stays_declared_and_is_refused() {
    let model = ScriptedModel::new().call("later", "{}").call("later", "{}").text("Done.");
    let tools = registry_of([multiply_tool(), Trace::default().tool("later", 0)]);
    let run = outcome(
        Agent::builder(model.clone())
            .tools(tools)
            .callable_if(|tool, steps| tool.name() != "later" || !steps.is_empty()),
    )
    .await;
    assert_eq!(run.results().map(kind).collect::<Vec<_>>(), [Some(ErrorKind::Policy), None]);
    let seen: Vec<_> = model.requests().into_iter().map(|request| (request.tools.len(), request.callable)).collect();
    assert_eq!(seen, [(2, Some(vec!["multiply".into()])), (2, None), (2, None)]);
}

#[tokio::test]
async fn a_typed_answer_is_mended_and_sent_back_a_bounded_number_of_times() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Verdict {
        #[schemars(range(max = 5))]
        stars: u8,
    }
    let model = ScriptedModel::new().text(r#"{"stars": 9}"#).text("```json\n{stars: '4'}\n```");
    let run = builder(&model).build().unwrap().run("Rate.").expect_answer::<Verdict>().await.unwrap();
    assert_eq!(run.answer_as::<Verdict>().unwrap(), Verdict { stars: 4 });
    let [Message::User(prompt), _, Message::User(correction), _] = run.history() else { panic!("{:?}", run.history()) };
    assert_has(prompt.text(), &["Rate.", "\"maximum\":5"]);
    assert_has(correction.text(), &["stars: expected an integer from 0 to 5, got 9"]);
    let wrong = builder(&ScriptedModel::new().text("a").text("b").text("c"))
        .build()
        .unwrap()
        .run("Rate.")
        .expect_answer::<Verdict>()
        .await
        .unwrap();
    assert!(matches!(wrong.stop(), Some(Stop::WrongAnswer(_))) && wrong.answer_as::<Verdict>().is_err());
    for text in [r#"{"value": ["1"]}"#, "[1]"] {
        let run = builder(&ScriptedModel::new().text(text))
            .build()
            .unwrap()
            .run("List.")
            .expect_answer::<Vec<u8>>()
            .await
            .unwrap();
        assert_eq!(run.answer_as::<Vec<u8>>().unwrap(), [1]);
    }
}

#[tokio::test]
async fn streaming_is_the_same_loop_as_events() {
    let model = ScriptedModel::new()
        .reply(Reply::new("Let me see.").with_reasoning("Hm.").with_call(call("multiply", "1", PAIR)))
        .text("Six.");
    let mut stream = builder(&model).build().unwrap().run("Go.").stream();
    let mut seen = Vec::new();
    while let Some(event) = stream.next().await {
        seen.push(match event {
            RunEvent::Delta(Delta::Text(text) | Delta::Reasoning(text)) => text,
            RunEvent::Call(CallEvent::Ended { result, .. }) => result.text().to_owned(),
            RunEvent::StepEnded(step) => format!("end {}", step.results().len()),
            _ => "started".into(),
        });
    }
    assert_eq!(seen, ["Hm.", "Let me see.", "started", "6", "end 1", "Six.", "end 0"]);
    assert_eq!(stream.finish().await.unwrap().answer(), Some("Six."));
}

#[tokio::test(start_paused = true)]
async fn cancelling_or_dropping_a_run_leaves_a_truthful_history() {
    for is_dropped in [false, true] {
        let (trace, token) = (Trace::default(), CancelToken::new());
        let agent = Agent::builder(ScriptedModel::new().reply(reply_of(calls(&["write"; 3]))))
            .tools(registry_of([trace.tool("write", 2)]));
        let mut conversation = agent.build().unwrap().conversation();
        let mut stream = Box::pin(conversation.prompt("Go.").cancel_on(token.clone()).stream().finish());
        tokio::select! { _ = &mut stream => unreachable!(), () = pass(3) => {} }
        if !is_dropped {
            token.cancel();
            stream.as_mut().await.unwrap();
        }
        drop(stream);
        pass(9).await;
        assert_valid(conversation.history());
        let results = results_in(conversation.history());
        assert_eq!(
            (conversation.run().stop(), trace.text(), results[0].text()),
            (Some(&Stop::Cancelled), "+0 -0 +1".into(), "{}")
        );
        assert!(results[1].error().unwrap().is_outcome_unknown() && results[2].text().contains("did not run"));
    }
}

#[tokio::test]
async fn the_state_machine_can_be_driven_by_hand() {
    let executor = Executor::new(registry_of([multiply_tool()]));
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    assert_eq!((run.next(), run.request(executor.registry()).unwrap().tools().len()), (Next::Ask, 1));
    run.receive(reply_of([call("multiply", "1", PAIR)])).unwrap();
    assert!(run.receive(Reply::new("Too soon.")).is_err());
    let Next::Call(calls) = run.next() else { panic!() };
    let result = executor.run(calls).await.remove(0);
    run.settle(result.clone()).unwrap();
    assert!(run.settle(result).is_err());
    assert_eq!((run.next(), run.request(executor.registry()).unwrap().history().len()), (Next::Ask, 3));
    run.receive(Reply::new("Six.")).unwrap();
    assert_eq!((run.next(), run.answer()), (Next::Done, Some("Six.")));
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_never_prepares_does_not_hang_the_run() {
    let stuck = toolwright::Toolset::builder("stuck").prepare(std::future::pending).build();
    let error = Agent::builder(Echo).tools(registry_of([stuck])).build().unwrap().run("Go.").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string()),
        (AgentErrorKind::Prepare, "preparing the tools timed out after 300s".into())
    );
}

#[tokio::test(start_paused = true)]
async fn the_outcome_holds_the_runs_duration() {
    let model = ScriptedModel::new().call("slow", "{}").text("Done.");
    let agent = Agent::builder(model).tools(registry_of([Trace::default().tool("slow", 7)])).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().duration().as_secs(), 7);
}
