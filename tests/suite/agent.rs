//! The loop: stops, budgets, profiles and streaming.

use toolwright::model::{
    Capabilities, Delta, Echo, Finish, ModelError, ModelErrorKind, Prices, Reply, Settings, ToolChoice, Usage,
};
use toolwright::testing::ScriptedModel;
use toolwright::{
    Agent, AgentBuilder, AgentErrorKind, CallEvent, CancelToken, ErrorKind, Registry, Run, RunEvent, State, Stop,
    Toolset, tool,
};

use crate::support::*;

/// A model that calls `multiply` in each of `steps` replies of 1,000 tokens, with sloppy arguments and the same id.
fn multiplying(steps: usize) -> ScriptedModel {
    let usage = Usage::new(600, 100).with_cache(200, 100);
    let reply = reply_of([call("multiply", "same", "{a: 2, b: 3}")]).with_usage(usage);
    let mut model = ScriptedModel::new();
    for _ in 0..steps {
        model = model.reply(reply.clone());
    }
    model
}

/// An agent whose one tool is `multiply`.
pub fn builder(model: &ScriptedModel) -> AgentBuilder {
    Agent::builder(model.clone()).tools(registry_of([multiply_tool()]))
}

/// Runs the agent, and checks that the history is valid.
async fn outcome(agent: AgentBuilder) -> Run {
    let run = agent.build().unwrap().run("Go.").await.unwrap();
    assert_valid(run.history());
    run
}

// The echo model

fn echoing() -> Agent {
    Agent::builder(Echo).tools(registry_of([multiply_tool()])).build().unwrap()
}

#[test]
fn the_echo_model_makes_the_calls_it_is_given_without_a_runtime() {
    let prompt = r#"{"tool_calls": [
        {"name": "multiply", "arguments": {"a": 1231, "b": 2331}},
        {"name": "multiply", "arguments": "{a: 1, b: 2}"}
    ]}"#;
    let run = echoing().run(prompt).blocking().unwrap();
    assert_eq!(run.answer(), Some("2869461\n2"));
}

#[test]
fn the_echo_model_repeats_any_other_prompt() {
    let run = echoing().run("Hello.").blocking().unwrap();
    assert_eq!(run.answer(), Some("Hello."));
}

// The outcome

async fn two_calls_and_an_answer() -> Run {
    let model = multiplying(2).text("Six.");
    let prices = Prices::per_million(1_000.0, 10_000.0).with_cache(100.0, 2_000.0);
    outcome(builder(&model).instructions("Be brief.").settings(Settings::new().prices(prices))).await
}

#[tokio::test]
async fn a_reply_without_calls_ends_the_run_as_its_answer() {
    let run = two_calls_and_an_answer().await;
    assert_eq!(run.stop(), Some(&Stop::Answer));
    assert_eq!(run.answer(), Some("Six."));
}

#[tokio::test]
async fn the_outcome_names_the_model() {
    let run = two_calls_and_an_answer().await;
    assert_eq!(run.model(), Some("scripted"));
}

#[tokio::test]
async fn the_outcome_holds_every_step_with_its_results() {
    let run = two_calls_and_an_answer().await;
    assert_eq!(run.steps().len(), 3);
    assert_eq!(texts(run.results()), ["6", "6"]);
}

#[tokio::test]
async fn usage_adds_up_over_the_steps() {
    let run = two_calls_and_an_answer().await;
    assert_eq!(run.usage().total(), 2_000);
}

#[tokio::test]
async fn the_cost_follows_from_the_prices() {
    let run = two_calls_and_an_answer().await;
    assert_eq!(run.cost(), Some(3.64));
}

#[tokio::test]
async fn an_id_that_the_model_repeats_is_made_unique() {
    let run = two_calls_and_an_answer().await;
    let ids = call_ids(run.results());
    assert_ne!(ids[0], ids[1]);
}

#[tokio::test]
async fn a_step_holds_the_mended_arguments() {
    let run = two_calls_and_an_answer().await;
    let first_call = &run.steps()[0].reply().calls()[0];
    assert_eq!(first_call.arguments(), r#"{"a":2,"b":3}"#);
}

#[tokio::test]
async fn the_instructions_still_go_with_the_last_request() {
    let model = multiplying(2).text("Six.");
    let prices = Prices::per_million(1_000.0, 10_000.0);
    outcome(builder(&model).instructions("Be brief.").settings(Settings::new().prices(prices))).await;
    assert_eq!(model.requests()[2].instructions.as_deref(), Some("Be brief."));
}

#[tokio::test(start_paused = true)]
async fn the_outcome_holds_the_runs_duration() {
    let model = ScriptedModel::new().call("slow", "{}").text("Done.");
    let tools = registry_of([Trace::default().tool("slow", 7)]);
    let run = outcome(Agent::builder(model).tools(tools)).await;
    assert_eq!(run.duration().as_secs(), 7);
}

// Limits and other stops

/// The run has `steps` steps and no answer, and every call ran but that of the last reply.
#[track_caller]
fn assert_stopped_before_the_call_of_step(run: &Run, steps: usize) {
    assert_eq!(run.steps().len(), steps);
    assert_eq!(run.answer(), None);
    let calls_that_ran = run.results().filter(|result| result.attempts() > 0).count();
    assert_eq!(calls_that_ran, steps - 1);
    let last = run.results().last().unwrap();
    assert_has(last.text(), &["Cancelled: ", "did not run"]);
}

#[tokio::test]
async fn a_run_stops_after_25_steps_by_default() {
    let run = outcome(builder(&multiplying(30)).settings(Settings::new())).await;
    assert_eq!(run.stop(), Some(&Stop::MaxSteps));
    assert_stopped_before_the_call_of_step(&run, 25);
}

#[tokio::test]
async fn a_token_budget_stops_the_run() {
    let settings = Settings::new().max_tokens(2_500);
    let run = outcome(builder(&multiplying(30)).settings(settings)).await;
    assert_eq!(run.stop(), Some(&Stop::TokenBudget));
    assert_stopped_before_the_call_of_step(&run, 3);
}

#[tokio::test]
async fn a_cost_budget_stops_the_run() {
    let settings = Settings::new().max_cost(1.5).prices(Prices::per_million(1_000.0, 1_000.0));
    let run = outcome(builder(&multiplying(30)).settings(settings)).await;
    assert_eq!(run.stop(), Some(&Stop::CostBudget));
    assert_stopped_before_the_call_of_step(&run, 2);
}

#[tokio::test]
async fn a_condition_stops_the_run() {
    let run = outcome(builder(&multiplying(30)).stop_when(|steps| steps.len() == 4)).await;
    assert_eq!(run.stop(), Some(&Stop::Condition));
    assert_stopped_before_the_call_of_step(&run, 4);
}

#[tokio::test]
async fn a_budget_stops_the_run_when_the_model_reports_no_usage() {
    let model = ScriptedModel::new().call("multiply", TWO_AND_THREE);
    let run = outcome(builder(&model).settings(Settings::new().max_tokens(9))).await;
    assert_eq!(run.stop(), Some(&Stop::UsageUnknown));
    assert_stopped_before_the_call_of_step(&run, 1);
}

#[tokio::test]
async fn a_cost_budget_without_prices_is_an_error() {
    let agent = builder(&multiplying(30)).settings(Settings::new().max_cost(1.0)).build().unwrap();
    let error = agent.run("Go.").await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::Settings);
}

#[tokio::test]
async fn a_tool_that_ends_the_run_does_so_with_its_first_success() {
    let model = ScriptedModel::new().call("multiply", "{}").call("multiply", TWO_AND_THREE);
    let tools = registry_of([multiply_tool().ends_run()]);
    let run = outcome(Agent::builder(model).tools(tools).settings(Settings::new().max_steps(2))).await;
    assert_eq!(run.stop(), Some(&Stop::Tool));
    assert_eq!(run.answer(), Some("6"));
}

#[tokio::test]
async fn the_last_step_can_be_kept_for_an_answer() {
    let model = multiplying(1).text("Six.");
    outcome(builder(&model).settings(Settings::new().max_steps(2).answer_on_last_step(true))).await;
    let last = &model.requests()[1];
    assert_eq!(last.tool_choice, ToolChoice::None);
    assert_eq!(last.tools.len(), 1, "the tool stays declared");
}

#[tokio::test]
async fn no_call_runs_from_an_unfinished_reply() {
    for finish in [Finish::Cut, Finish::Refused, Finish::Failed("odd".into())] {
        let reply = reply_of([call("multiply", "1", TWO_AND_THREE)]).with_finish(finish.clone());
        let run = outcome(builder(&ScriptedModel::new().reply(reply))).await;
        let result = run.results().next().unwrap();
        assert_eq!(result.attempts(), 0, "{finish:?}");
        assert_eq!(run.stop(), Some(&Stop::Unfinished(finish)));
    }
}

// Errors

fn failing_at_the_second_request() -> Agent {
    let outage = ModelError::new(ModelErrorKind::Unavailable, "down");
    builder(&multiplying(1).error(outage).text("Six.")).build().unwrap()
}

#[tokio::test]
async fn a_provider_error_reaches_the_caller() {
    let error = failing_at_the_second_request().run("Go.").await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Unavailable);
}

#[tokio::test]
async fn a_provider_error_holds_a_run_that_has_not_stopped() {
    let error = failing_at_the_second_request().run("Go.").await.unwrap_err();
    assert_eq!(error.run().unwrap().stop(), None);
}

#[tokio::test]
async fn a_run_resumes_after_a_provider_error_with_its_earlier_steps() {
    let agent = failing_at_the_second_request();
    let interrupted = agent.run("Go.").await.unwrap_err().into_run().unwrap();
    let run = agent.resume(reloaded(&interrupted)).await.unwrap();
    assert_eq!(run.answer(), Some("Six."));
    assert_eq!(run.steps().len(), 2);
    assert_eq!(run.usage().output, 100);
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_never_prepares_does_not_hang_the_run() {
    let stuck = Toolset::builder("stuck").prepare(std::future::pending).build();
    let agent = Agent::builder(Echo).tools(registry_of([stuck])).build().unwrap();
    let error = agent.run("Go.").await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::Prepare);
    assert_eq!(error.to_string(), "preparing the tools timed out after 300s");
}

// A forced choice

fn forcing(name: &str) -> Settings {
    Settings::new().tool_choice(ToolChoice::Tool(name.into()))
}

fn model_that_cannot_be_forced() -> ScriptedModel {
    let mut capabilities = Capabilities::default();
    capabilities.forced_tool_choice = false;
    ScriptedModel::new().with_capabilities(capabilities)
}

#[tokio::test]
async fn a_forced_choice_holds_for_one_step() {
    let model = multiplying(1).text("Six.");
    outcome(builder(&model).settings(forcing("multiply"))).await;
    let choices: Vec<_> = model.requests().into_iter().map(|request| request.tool_choice).collect();
    assert_eq!(choices, [ToolChoice::Tool("multiply".into()), ToolChoice::Auto]);
}

#[tokio::test]
async fn forcing_an_unknown_tool_fails_before_any_request() {
    let model = model_that_cannot_be_forced();
    let agent = builder(&model).build().unwrap();
    let error = agent.run("Go.").settings(forcing("other")).await.unwrap_err();
    assert_eq!(error.kind(), AgentErrorKind::Settings);
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn forcing_a_model_that_cannot_be_forced_fails_before_any_request() {
    let model = model_that_cannot_be_forced();
    let agent = builder(&model).build().unwrap();
    let error = agent.run("Go.").settings(forcing("multiply")).await.unwrap_err();
    assert_has(&error.to_string(), &["scripted cannot be forced"]);
    assert!(model.requests().is_empty());
}

// Profiles

#[tool]
async fn whoami(user: State<&'static str>) -> &'static str {
    *user
}

fn admin_tools() -> Registry {
    Registry::builder().with(whoami_tool()).state("nobody").build().unwrap()
}

/// An agent with `multiply` by default, and `whoami` in the profile "admin".
fn with_an_admin_profile(model: &ScriptedModel) -> Agent {
    builder(model).profile("admin", admin_tools()).build().unwrap()
}

/// A model that calls the tools of both profiles, in each of two runs.
fn calling_both_tools() -> ScriptedModel {
    let both = reply_of([call("multiply", "1", TWO_AND_THREE), call("whoami", "2", "")]);
    ScriptedModel::new().reply(both.clone()).text("A.").reply(both).text("B.")
}

#[tokio::test]
async fn a_run_without_a_profile_cannot_call_a_profiles_tools() {
    let agent = with_an_admin_profile(&calling_both_tools());
    let run = agent.run("Go.").await.unwrap();
    assert_eq!(kinds(run.results()), [None, Some(ErrorKind::NotFound)]);
}

#[tokio::test]
async fn a_run_with_a_profile_can_call_only_that_profiles_tools() {
    let agent = with_an_admin_profile(&calling_both_tools());
    let run = agent.run("Go.").profile("admin").state("Ada").await.unwrap();
    assert_eq!(texts(run.results()), ["Error: tool \"multiply\" does not exist", "Ada"]);
}

#[tokio::test]
async fn each_run_shows_the_model_only_its_profiles_tools() {
    let model = calling_both_tools();
    let agent = with_an_admin_profile(&model);
    agent.run("Go.").await.unwrap();
    agent.run("Go.").profile("admin").state("Ada").await.unwrap();
    let shown: Vec<_> = model.requests().into_iter().map(|request| request.tools).collect();
    assert_eq!(shown, [["multiply"], ["multiply"], ["whoami"], ["whoami"]]);
}

#[tokio::test]
async fn an_unknown_profile_fails_before_any_request() {
    let model = calling_both_tools();
    let error = with_an_admin_profile(&model).run("Go.").profile("other").await.unwrap_err();
    assert_has(&error.to_string(), &["no profile \"other\""]);
    assert!(model.requests().is_empty());
}

#[test]
fn two_profiles_of_one_name_are_an_error() {
    let tools = admin_tools();
    let agent = builder(&ScriptedModel::new()).profile("a", tools.clone()).profile("a", tools);
    assert!(agent.build().is_err());
}

// Withheld tools

fn calling_later_twice() -> ScriptedModel {
    ScriptedModel::new().call("later", "{}").call("later", "{}").text("Done.")
}

fn withholding_later_in_the_first_step(model: &ScriptedModel) -> AgentBuilder {
    let tools = registry_of([multiply_tool(), Trace::default().tool("later", 0)]);
    Agent::builder(model.clone()).tools(tools).callable_if(|tool, steps| tool.name() != "later" || !steps.is_empty())
}

#[tokio::test]
async fn a_tool_is_refused_for_as_long_as_it_is_withheld() {
    let run = outcome(withholding_later_in_the_first_step(&calling_later_twice())).await;
    assert_eq!(kinds(run.results()), [Some(ErrorKind::Policy), None]);
}

#[tokio::test]
async fn a_withheld_tool_stays_declared() {
    let model = calling_later_twice();
    outcome(withholding_later_in_the_first_step(&model)).await;
    let declared: Vec<_> = model.requests().iter().map(|request| request.tools.len()).collect();
    assert_eq!(declared, [2, 2, 2]);
}

#[tokio::test]
async fn a_request_lists_the_callable_tools_only_while_one_is_withheld() {
    let model = calling_later_twice();
    outcome(withholding_later_in_the_first_step(&model)).await;
    let callable: Vec<_> = model.requests().into_iter().map(|request| request.callable).collect();
    assert_eq!(callable, [Some(vec!["multiply".into()]), None, None]);
}

// Streaming

fn describe(event: RunEvent) -> String {
    match event {
        RunEvent::Delta(Delta::Reasoning(text)) => format!("reasoning: {text}"),
        RunEvent::Delta(Delta::Text(text)) => format!("text: {text}"),
        RunEvent::Call(CallEvent::Started { .. }) => "call started".to_owned(),
        RunEvent::Call(CallEvent::Ended { result, .. }) => format!("call ended: {}", result.text()),
        RunEvent::StepEnded(step) => format!("step ended, results: {}", step.results().len()),
        RunEvent::Finished { stop, .. } => format!("finished: {stop}"),
        other => panic!("an unexpected event: {other:?}"),
    }
}

#[tokio::test]
async fn streaming_is_the_same_loop_as_events() {
    let first = Reply::new("Let me see.").with_reasoning("Hm.").with_call(call("multiply", "1", TWO_AND_THREE));
    let model = ScriptedModel::new().reply(first).text("Six.");
    let mut stream = builder(&model).build().unwrap().run("Go.").stream();
    let mut seen = Vec::new();
    while let Some(event) = stream.next().await {
        seen.push(describe(event));
    }
    let expected = [
        "reasoning: Hm.",
        "text: Let me see.",
        "call started",
        "call ended: 6",
        "step ended, results: 1",
        "text: Six.",
        "step ended, results: 0",
        "finished: the model answered",
    ];
    assert_eq!(seen, expected);
    assert_eq!(stream.finish().await.unwrap().answer(), Some("Six."));
}

// Interruption

enum Interruption {
    Cancel,
    Drop,
}

/// Interrupts a run during the second of its three calls, and checks what the history says of each.
async fn assert_truthful_history_after(interruption: Interruption) {
    let trace = Trace::default();
    let token = CancelToken::new();
    let model = ScriptedModel::new().reply(reply_of(calls(&["write"; 3])));
    let agent = Agent::builder(model).tools(registry_of([trace.tool("write", 2)])).build().unwrap();
    let mut conversation = agent.conversation();

    let mut turn = Box::pin(conversation.prompt("Go.").cancel_on(token.clone()).stream().finish());
    tokio::select! {
        _ = &mut turn => panic!("the run ended before it was interrupted"),
        () = pass(3) => {}
    }
    match interruption {
        Interruption::Cancel => {
            token.cancel();
            turn.await.unwrap();
        }
        Interruption::Drop => drop(turn),
    }
    pass(9).await;

    assert_eq!(conversation.run().stop(), Some(&Stop::Cancelled));
    assert_eq!(trace.entries(), ["start 0", "end 0", "start 1"]);
    assert_valid(conversation.history());
    let results = results_in(conversation.history());
    assert_eq!(results[0].text(), "{}");
    assert_outcome_unknown(results[1]);
    assert_has(results[2].text(), &["did not run"]);
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_run_leaves_a_truthful_history() {
    assert_truthful_history_after(Interruption::Cancel).await;
}

#[tokio::test(start_paused = true)]
async fn dropping_a_run_leaves_a_truthful_history() {
    assert_truthful_history_after(Interruption::Drop).await;
}
