//! A tool's declaration, as it is stored.

use serde::{Deserialize, Serialize};

use crate::arguments::ArgumentRules;
use crate::schema::{Dialect, Family};
use crate::tool::{Contract, Tool};

/// A tool that was declared after the conversation began.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Addition {
    /// Its position among the tools.
    pub(crate) tool: usize,
    /// How many messages the history had then.
    pub(crate) after: usize,
    /// For a deferred tool, the id of the search that loaded it.
    pub(crate) found_by: Option<String>,
    /// How many finds of the whole history came before its last. It is not saved, but counted for each request.
    pub(crate) last_found: Option<usize>,
}

/// What a model was told of a tool, and what the registry had under that name at the last look.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeclaredTool {
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) version: Option<String>,
    /// JSON text, which keeps the order of the keys. For a hosted tool, its declaration.
    pub(crate) schema: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) hosted_by: Option<Family>,
    /// Whether it is the tool that finds the deferred ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_search: bool,
    /// Whether it takes keys that its schema does not name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) open: bool,
    /// The path of a null that does not mean "left out", which keeps the tool from being strict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) distinct_null: Option<String>,
    /// For a tool that came late, how many messages the history had then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) added_after: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) found_by: Option<String>,
    /// Whether the registry no longer had it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) gone: bool,
    /// The registry's tool, where that was no longer the one declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changed_to: Option<Contract>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) ends_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_calls_per_run: Option<usize>,
}

impl DeclaredTool {
    /// Only what a model is told.
    pub(crate) fn of(tool: &Tool) -> Self {
        let Contract { schema, version } = Contract::of(tool);
        Self {
            name: tool.name().to_owned(),
            description: tool.description().map(str::to_owned),
            version,
            schema,
            hosted_by: tool.hosted_by().map(|(family, _)| family),
            is_search: tool.is_search(),
            open: tool.rules().is_open(),
            distinct_null: tool.plan_or_empty().checker.distinct_nulls.first().cloned(),
            added_after: None,
            found_by: None,
            gone: false,
            changed_to: None,
            ends_run: false,
            max_calls_per_run: None,
        }
    }

    pub(crate) fn list(tools: &[Tool], additions: &[Addition]) -> Vec<Self> {
        let mut list: Vec<_> = tools.iter().map(Self::of).collect();
        for addition in additions {
            list[addition.tool].added_after = Some(addition.after);
            list[addition.tool].found_by.clone_from(&addition.found_by);
        }
        list
    }

    pub(crate) fn additions(list: &[Self]) -> Vec<Addition> {
        let mut additions = Vec::new();
        for (tool, declared) in list.iter().enumerate() {
            if let Some(after) = declared.added_after {
                additions.push(Addition { tool, after, found_by: declared.found_by.clone(), last_found: None });
            }
        }
        additions
    }

    /// Notes what the registry has under this name now.
    pub(crate) fn compare_with(&mut self, current: Option<&Tool>) {
        let Some(current) = current else {
            self.gone = true;
            return;
        };
        self.ends_run = current.is_run_ending();
        self.max_calls_per_run = current.attributes().max_calls_per_run;
        let contract = Contract::of(current);
        if contract != self.last_contract() {
            self.changed_to = Some(contract);
        }
    }

    pub(crate) fn last_contract(&self) -> Contract {
        match &self.changed_to {
            Some(contract) => contract.clone(),
            None => Contract { schema: self.schema.clone(), version: self.version.clone() },
        }
    }

    /// A tool that is declared as this one was.
    pub(crate) fn stand_in(&self) -> Tool {
        self.stand_in_with(&self.schema)
    }

    /// A tool that checks arguments by the schema that the registry's had at the last look.
    pub(crate) fn checker(&self) -> Tool {
        self.stand_in_with(&self.last_contract().schema)
    }

    fn stand_in_with(&self, schema: &str) -> Tool {
        let host = Dialect::ALL.iter().find(|dialect| Some(dialect.family()) == self.hosted_by);
        let tool = match host {
            Some(dialect) => Tool::hosted(&self.name, *dialect, schema),
            None => Tool::restored(&self.name, schema, self.distinct_null.clone()),
        };
        let tool = tool
            .set(|attributes| attributes.is_search = self.is_search)
            .with_description(self.description.clone().unwrap_or_default())
            .with_argument_rules(ArgumentRules::new().allow_unknown_keys(self.open));
        match &self.version {
            Some(version) => tool.with_version(version),
            None => tool,
        }
    }
}
