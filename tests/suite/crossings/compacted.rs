//! Deferred tools in a conversation whose searches are compacted away.

use toolwright::model::{Compaction, Model, ModelError, Reply, Request, Settings};
use toolwright::providers::{Adapter, Anthropic, Gemini, OpenAi, OpenAiChat};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Tool};

use super::{ASK_CLERK, pausing_agent, saying, scripts};
use crate::history_rules;
use crate::shop::*;
use crate::support::*;

/// A wire format and a model.
type Recipient = (&'static str, &'static str);

const CLAUDE: Recipient = ("anthropic", "claude-haiku-5-5");
const CHAT: Recipient = ("chat", "gpt-4.1");
const RECIPIENTS: [Recipient; 4] = [CLAUDE, ("responses", "gpt-5.6"), CHAT, ("gemini", "gemini-3-flash")];

const REFUND_DECLARED: &str = r#""description":"Gives the money back to them.""#;

/// Follows a script, writes summaries, and keeps the body that a provider would have been sent.
struct Writing {
    script: ScriptedModel,
    recipient: Recipient,
    bodies: Trace,
}

impl Model for Writing {
    fn name(&self) -> &str {
        self.recipient.1
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let written = match self.recipient {
            ("anthropic", name) => Anthropic::new().request(name, &request),
            ("responses", name) => OpenAi::new().request(name, &request),
            ("chat", name) => OpenAiChat::new().request(name, &request),
            (_, name) => Gemini::new().request(name, &request),
        };
        self.bodies.push(written?.body);
        if request.is_summary() { Ok(Reply::new("So far, so good.")) } else { self.script.respond(request).await }
    }
}

fn compactions() -> [Compaction; 2] {
    [Compaction::drop_results_past(1_500), Compaction::summarize_past(1_500)]
}

/// `read`, whose result is long, and three deferred tools.
fn tools() -> Vec<Tool> {
    vec![
        saying("read", "word ".repeat(400)),
        saying("refund", "ok").with_description("Gives the money back to them.").needs_approval().deferred(),
        saying("ship", "ok").with_description("Sends a parcel.").needs_approval().deferred(),
        saying("brew", "ok").with_description("Makes oolong.").deferred(),
    ]
}

/// Enough reading that all before it is compacted away.
const READING: [(&str, &str); 8] = [("read", "{}"); 8];
const REFUND: (&str, &str) = ("refund", "{}");
const FIND_REFUND: (&str, &str) = ("search_tools", r#"{"query":"money"}"#);
const FIND_SHIP: (&str, &str) = ("search_tools", r#"{"query":"parcel"}"#);

fn making(calls: &[(&str, &str)]) -> ScriptedModel {
    let mut model = ScriptedModel::new();
    for (number, (name, arguments)) in calls.iter().enumerate() {
        model = model.reply(reply_of([call(name, &format!("c{number}"), arguments)]));
    }
    model.text("Done.")
}

fn compacting(script: ScriptedModel, tools: Vec<Tool>, recipient: Recipient, compaction: Compaction) -> (Agent, Trace) {
    let bodies = Trace::default();
    let agent = pausing_agent(Writing { script, recipient, bodies: bodies.clone() }, registry_of(tools));
    (agent.settings(Settings::new().compaction(compaction)).build().unwrap(), bodies)
}

/// Finds `refund`, reads until that search is gone, finds `ship`, and calls both. The run is saved at each pause.
async fn bodies_of_a_long_refund(recipient: Recipient, compaction: Compaction) -> Vec<String> {
    let calls = [&[FIND_REFUND, REFUND][..], &READING, &[FIND_SHIP, REFUND, ("ship", "{}")], &READING, &[REFUND]];
    let (agent, bodies) = compacting(making(&calls.concat()), tools(), recipient, compaction);
    let mut run = agent.run("Refund it.").await.unwrap();
    while !run.pending().is_empty() {
        run = agent.resume(approved(&run)).await.unwrap();
    }
    assert!(run.results().all(|result| !result.is_error()), "{:?}", texts(run.results()));
    assert_has(bodies.entries().last().unwrap(), &["left out"]);
    bodies.entries()
}

#[tokio::test]
async fn each_request_is_one_that_its_provider_accepts() {
    for recipient in RECIPIENTS {
        for compaction in compactions() {
            for body in bodies_of_a_long_refund(recipient, compaction).await {
                assert_eq!(history_rules::check(recipient.0, &json(&body)), Ok(()), "{body}");
            }
        }
    }
}

#[tokio::test]
async fn a_found_tool_stays_declared_and_no_other_is_sent() {
    for recipient in RECIPIENTS {
        for compaction in compactions() {
            for body in &bodies_of_a_long_refund(recipient, compaction).await[1..] {
                assert_eq!(body.matches(REFUND_DECLARED).count(), 1, "{body}");
                assert!(!body.contains("oolong"), "{body}");
            }
        }
    }
}

#[tokio::test]
async fn claude_has_a_reference_to_each_tool_that_is_still_deferred() {
    for compaction in compactions() {
        for body in bodies_of_a_long_refund(CLAUDE, compaction).await {
            for tool in json(&body)["tools"].as_array().unwrap() {
                let has_reference = body.contains(&format!(r#""tool_name":{}"#, tool["name"]));
                if tool["name"] != "deferred_placeholder" {
                    assert_eq!(tool["defer_loading"] == true, has_reference, "{body}");
                }
            }
        }
    }
}

#[tokio::test]
async fn chat_keeps_the_tool_that_was_found_last_among_its_128() {
    for compaction in compactions() {
        // With `read` and the search, there is room for one found tool.
        let mut tools = tools();
        tools.extend((0..125).map(|number| saying(&format!("plain{number}"), "")));
        let calls = [&[FIND_REFUND, FIND_SHIP, FIND_REFUND][..], &READING].concat();
        let (agent, bodies) = compacting(making(&calls), tools, CHAT, compaction);
        agent.run("Go.").await.unwrap();

        let last = bodies.entries().pop().unwrap();
        assert_has(&last, &["left out", REFUND_DECLARED]);
        assert_eq!(json(&last)["tools"].as_array().unwrap().len(), 128);
    }
}

#[tokio::test]
async fn a_child_keeps_the_tool_that_it_found_across_a_pause_and_a_compaction() {
    let calls = [&[FIND_REFUND, REFUND][..], &READING, &[REFUND]].concat();
    let (child, _) = compacting(making(&calls), tools(), CHAT, compactions()[0]);
    let agent = pausing(scripts([child.as_tool("clerk", "Refunds.")]));
    let first_pause = agent.run(script_plan(ASK_CLERK)).await.unwrap();
    let second_pause = agent.resume(approved(&first_pause)).await.unwrap();
    assert_eq!(pending_names(&second_pause), ["refund"]);
    assert_eq!(agent.resume(approved(&second_pause)).await.unwrap().answer(), Some("Done."));
}
