//! rig against the floor. It has a binary of its own, since it turns on serde_json features that slow the others.

#![expect(unused_variables, reason = "the tools only measure what they are given")]

use harness::shapes::{Action, Plan, Review};
use harness::work::{self, Case, Customer, Item, Receipt};
use harness::{compare, contender};
use rig::test_utils::{MockCompletionModel, MockTurn};
use rig::tool::{ToolContext, ToolExecutionError, ToolSet};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Registry};

#[rig::rig_tool]
async fn add(a: i64, b: i64) -> Result<i64, ToolExecutionError> {
    Ok(a + b)
}

#[rig::rig_tool]
async fn order(customer: Customer, items: Vec<Item>, note: Option<String>) -> Result<Receipt, ToolExecutionError> {
    Ok(work::receipt(customer, items, note).await)
}

#[rig::rig_tool]
async fn length(text: String) -> Result<usize, ToolExecutionError> {
    Ok(text.len())
}

#[rig::rig_tool]
#[expect(clippy::too_many_arguments)]
async fn flat(
    title: String,
    description: String,
    location: String,
    organiser: String,
    starts_at: String,
    time_zone: String,
    minutes: u32,
    seats: u32,
    price: f64,
    is_private: bool,
    send_invitations: bool,
    link: Option<String>,
) -> Result<usize, ToolExecutionError> {
    Ok(title.len())
}

#[rig::rig_tool]
async fn nested(plan: Plan) -> Result<usize, ToolExecutionError> {
    Ok(plan.tasks.len())
}

#[rig::rig_tool]
async fn tagged(actions: Vec<Action>) -> Result<usize, ToolExecutionError> {
    Ok(actions.len())
}

#[rig::rig_tool]
async fn constrained(product: String, reviews: Vec<Review>) -> Result<usize, ToolExecutionError> {
    Ok(reviews.len())
}

#[rig::rig_tool]
async fn escaped(path: String, content: String) -> Result<usize, ToolExecutionError> {
    Ok(content.len())
}

/// rig's attribute cannot flatten a parameter, so this one implements the trait.
struct Flattened;

impl rig::tool::Tool for Flattened {
    const NAME: &'static str = "flattened";
    type Error = ToolExecutionError;
    type Args = harness::shapes::Flattened;
    type Output = usize;

    fn description(&self) -> String {
        String::new()
    }

    fn parameters(&self) -> serde_json::Value {
        schemars::schema_for!(Self::Args).into()
    }

    async fn call(&self, _: &mut ToolContext, search: Self::Args) -> Result<usize, ToolExecutionError> {
        Ok(search.filter.labels.len())
    }
}

#[toolwright::tool(name = "add")]
async fn our_add(a: i64, b: i64) -> i64 {
    a + b
}

fn calls() {
    let mut tools = ToolSet::default();
    _ = [tools.add_tool(Add), tools.add_tool(Order), tools.add_tool(Length)];
    _ = [tools.add_tool(Flat), tools.add_tool(Nested), tools.add_tool(Tagged)];
    _ = [tools.add_tool(Constrained), tools.add_tool(Escaped), tools.add_tool(Flattened)];
    for Case { name, tool, arguments, times } in work::cases() {
        let prepare = || (arguments.clone(), ToolContext::default());
        let execute = async |(arguments, mut context): (String, ToolContext)| {
            tools.execute(tool, arguments, &mut context).await.output().render()
        };
        compare(name, times, vec![work::floor(tool, &arguments), contender("rig", prepare, execute, |text| text)]);
    }
}

fn declarations() {
    let definition = rig::tool::tool_definition(&Order);
    let mut tools = ToolSet::default();
    for n in 0..100 {
        let name = format!("t{n:03}").try_into().unwrap();
        tools.add_dynamic_tool(rig::tool::DynamicTool::new(
            name,
            "",
            definition.parameters.clone(),
            |_| unreachable!(),
        ));
    }
    let prebuilt = tools.tool_definitions();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let floor = contender("floor", || (), async |()| serde_json::to_vec(&prebuilt).unwrap(), text);
    compare(
        "100 declarations",
        20,
        vec![floor, contender("rig", || (), async |()| serde_json::to_vec(&tools.tool_definitions()).unwrap(), text)],
    );
}

/// Each library runs on its own scripted model, and both of those record their requests.
fn ten_steps() {
    let arguments = serde_json::json!({"a": 1231, "b": 2331});
    let registry = Registry::builder().with(our_add_tool()).build().unwrap();
    let ours = || {
        let model = (0..9).fold(ScriptedModel::new(), |model, _| model.call("add", arguments.to_string()));
        Agent::builder(model.text("Done.")).tools(registry.clone()).build().unwrap()
    };
    let theirs = || {
        let turns = (0..9)
            .map(|n| MockTurn::tool_call(format!("c{n}"), "add", arguments.clone()))
            .chain([MockTurn::text("Done.")]);
        rig::agent::AgentBuilder::new(MockCompletionModel::from_turns(turns)).default_max_turns(10).tool(Add).build()
    };
    let contenders = vec![
        contender("rig", theirs, async |agent| agent.prompt("Go.").await.unwrap(), |response| response.to_string()),
        contender(
            "toolwright",
            ours,
            async |agent| agent.run("Go.").await.unwrap(),
            |run| run.answer().unwrap().to_owned(),
        ),
    ];
    compare("10-step loop", 20, contenders);
}

fn main() {
    calls();
    declarations();
    ten_steps();
}
