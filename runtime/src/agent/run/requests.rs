//! Fixing what the next request declares and allows.

use std::sync::Arc;

use super::{AgentError, AgentErrorKind, AnswerFormat, Phase, Run};
use crate::call::Scope;
use crate::executor::Executor;
use crate::model::{Capabilities, Request, ToolChoice};
use crate::registry::{Catalog, Registry};
use crate::tool::Tool;

impl Run {
    /// The request for the next step. Tools that were declared before stay declared, and new ones are appended.
    ///
    /// To narrow the step, or to judge hosted tools by who is calling, use [`plan_request`](Self::plan_request).
    pub fn request(&mut self, tools: &Registry) -> Result<Request<'_>, AgentError> {
        self.plan(&tools.catalog(), &Scope::new(), &Tool::may_need_approval)?;
        Ok(self.planned_request())
    }

    /// Fixes what the next request declares and allows, and lets waiting background results into the history.
    ///
    /// A tool that `scope` does not [allow](Scope::narrowed) stays declared, and is refused if called. A hosted tool
    /// that the executor's gates would stop is not declared at all. Run the step's calls in the same scope.
    pub fn plan_request(&mut self, executor: &Executor, scope: &Scope) -> Result<(), AgentError> {
        self.plan(&executor.all_tools().catalog(), scope, &|tool| executor.withholds_hosted(tool, scope))
    }

    /// The request as it was last [planned](Self::plan_request).
    ///
    /// Under a [`Compaction`](crate::model::Compaction) it may [ask for a summary](Request::is_summary). Its reply is
    /// [received](Self::receive) like any other, but is no step.
    pub fn planned_request(&self) -> Request<'_> {
        // A step whose call failed is made again, so it does not count.
        let is_first_step = self.steps.iter().all(|step| step.reply.failed_call().is_some());
        let tool_choice = match &self.header.settings.tool_choice {
            _ if self.offers_no_calls() => &ToolChoice::None,
            Some(forced) if is_first_step => forced,
            _ => &ToolChoice::Auto,
        };
        self.or_summary_request(Request {
            history: self.sent_history(),
            settings: &self.header.settings,
            offer: self.declarations.offer(),
            additions: self.declarations.additions(),
            tool_choice,
            callable: self.callable.as_deref(),
            answer: self.header.answer_format.as_ref().and_then(AnswerFormat::native),
            has_changed_prefix: self.prefix.has_changed || !self.view.is_whole(),
            is_summary: false,
            capabilities: Capabilities::default(),
            listener: None,
        })
    }

    /// Makes the next request declare the tools as they are then, instead of as the conversation first had them.
    ///
    /// Where that changes anything, the provider's cache starts again, and Claude's earlier reasoning is dropped.
    pub fn refresh_tools(&mut self) {
        self.prefix.wants_refresh = true;
    }

    /// `withholds` is asked only about hosted tools.
    fn plan(
        &mut self,
        catalog: &Arc<Catalog>,
        scope: &Scope,
        withholds: &dyn Fn(&Tool) -> bool,
    ) -> Result<(), AgentError> {
        self.end_step_if_done();
        self.expect_to_ask()?;
        self.deliver_inbox();
        self.compact_past_threshold();

        self.declarations.look_at(catalog);
        let is_up_to_date = self.declarations.is_exactly(catalog) && !catalog.has_hosted && !self.prefix.wants_refresh;
        if !is_up_to_date {
            self.update_declarations(catalog, withholds);
        }
        let has_deferred_tools = catalog.first_offer.tools().len() < catalog.offer.tools().len();
        if has_deferred_tools {
            self.declare_forced_choice(catalog);
            self.declarations.declare_found(&self.history, catalog);
        }
        self.callable = self.callable_names(catalog, scope);
        self.check_forced_choice()
    }

    fn update_declarations(&mut self, catalog: &Arc<Catalog>, withholds: &dyn Fn(&Tool) -> bool) {
        let offered: Vec<_> =
            catalog.first_offer.tools().iter().filter(|tool| !(tool.is_hosted() && withholds(tool))).collect();
        let has_changed = if std::mem::take(&mut self.prefix.wants_refresh) {
            let earlier = std::mem::take(&mut self.declarations);
            self.declarations.look_at(catalog);
            self.declarations.declare(&offered, self.history.len());
            self.declarations.declare_found(&self.history, catalog);
            !self.declarations.says_same_as(&earlier)
        } else {
            self.declarations.declare(&offered, self.history.len());
            // A call of a hosted tool cannot be refused here, so one that is forbidden or gone must not stay declared.
            let is_offered =
                |declared: &Tool| offered.iter().any(|tool| tool.is_hosted() && tool.name() == declared.name());
            self.declarations.withdraw(|declared| declared.is_hosted() && !is_offered(declared))
        };
        if has_changed {
            self.note_changed_prefix();
        }
    }

    /// A deferred tool that the model is forced to call needs no search.
    fn declare_forced_choice(&mut self, catalog: &Catalog) {
        if let Some(ToolChoice::Tool(name)) = &self.header.settings.tool_choice
            && let Some(tool) = catalog.get(name)
            && tool.is_deferred()
        {
            self.declarations.declare(&[tool], self.history.len());
        }
    }

    /// None when every declared tool may be called.
    fn callable_names(&self, catalog: &Catalog, scope: &Scope) -> Option<Vec<String>> {
        let calls_are_off = self.calls_are_off();
        if self.declarations.is_exactly(catalog) && !calls_are_off && !self.header.is_opening && !scope.is_narrowed() {
            return None;
        }
        let declared = self.declarations.offer().tools();
        let mut names = Vec::new();
        for tool in declared.iter().filter_map(|declared| catalog.get(declared.name())) {
            let is_withheld = calls_are_off || (self.header.is_opening && tool.is_ignored_on_enter());
            if !is_withheld && scope.allows(tool) && (!tool.is_search() || can_find_any(catalog, scope)) {
                names.push(tool.name().to_owned());
            }
        }
        if names.len() < declared.len() { Some(names) } else { None }
    }

    fn check_forced_choice(&self) -> Result<(), AgentError> {
        if !self.steps.is_empty() || self.is_step_for_an_answer() {
            return Ok(());
        }
        let required = match &self.header.settings.tool_choice {
            Some(ToolChoice::Tool(name)) if !self.declarations.contains(name) || !self.is_callable(name) => {
                format!("the tool {name:?}")
            }
            Some(ToolChoice::Required) if self.offers_no_calls() || self.declarations.offer().tools().is_empty() => {
                "a tool".to_owned()
            }
            _ => return Ok(()),
        };
        Err(AgentError::new(
            AgentErrorKind::Settings,
            format!("`tool_choice` requires {required}, which this run cannot call"),
        ))
    }

    pub(super) fn expect_to_ask(&self) -> Result<(), AgentError> {
        match self.phase {
            Phase::Ask => Ok(()),
            _ => Err(AgentError::new(AgentErrorKind::NotPending, "the run is not waiting for a reply")),
        }
    }

    pub(super) fn is_callable(&self, name: &str) -> bool {
        self.callable.as_ref().is_none_or(|names| names.iter().any(|callable| callable == name))
    }

    /// Whether the settings forbid every call in the step that is about to be made.
    pub(super) fn calls_are_off(&self) -> bool {
        self.is_step_for_an_answer() || self.header.settings.tool_choice == Some(ToolChoice::None)
    }

    pub(super) fn offers_no_calls(&self) -> bool {
        self.callable.as_ref().is_some_and(Vec::is_empty)
    }

    fn is_step_for_an_answer(&self) -> bool {
        self.header.settings.answer_on_last_step == Some(true) && self.steps.len() + 1 >= self.max_steps()
    }
}

fn can_find_any(catalog: &Catalog, scope: &Scope) -> bool {
    catalog.offer.tools().iter().any(|tool| tool.is_deferred() && scope.allows(tool))
}
