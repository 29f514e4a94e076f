//! One tool in a lock file. These types are version 1 of the format.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::limit::{LockedLimit, milliseconds};
use crate::arguments::ArgumentRules;
use crate::call::ErrorText;
use crate::json::{Json, OwnedJson};
use crate::tool::{Approval, DuplicateBy, OnDuplicate, Tool};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LockedTool {
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) mcp_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) version: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) flags: BTreeSet<Flag>,
    /// What the MCP server that it comes from says of it, believed or not.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) server_hints: BTreeMap<String, bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) needs_approval: NeedsApproval,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) effects: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) tags: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) timeout_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) limits: BTreeSet<LockedLimit>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) on_duplicate: OnDuplicate,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) duplicate_by: DuplicateBy,
    /// None, here and in the next, for the default limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_depth: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_work: Option<usize>,
    pub(super) arguments: OrderedJson,
    /// Each with the key that it stands for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) aliases: BTreeMap<String, String>,
    /// The paths where a type reads null as something else than a key left out, which its schema does not show.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) distinct_nulls: BTreeSet<String>,
    /// The keys that an untagged enum refuses because an earlier variant would ignore them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) shadowed_keys: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) output: Option<OrderedJson>,
    /// The provider's own declaration of a tool that it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) hosted: Option<OrderedJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) icons: Option<OrderedJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) meta: Option<OrderedJson>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Flag {
    ReadOnly,
    Concurrent,
    Idempotent,
    Destructive,
    NonDestructive,
    OpenWorld,
    ClosedWorld,
    Cancellable,
    EndsRun,
    External,
    IgnoreOnEnter,
    RawSchema,
    NoRepair,
    NoCoerce,
    AllowUnknownKeys,
    FullValidation,
    ShowsErrorCauses,
    HidesErrors,
    Deferred,
    Replayable,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum NeedsApproval {
    #[default]
    Never,
    /// The condition's source text, where that is known.
    If(String),
    Always,
}

/// JSON whose keys keep their order.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct OrderedJson(pub(super) OwnedJson);

impl LockedTool {
    pub(super) fn of(tool: &Tool) -> Self {
        let attributes = tool.attributes();
        let plan = tool.plan_or_empty();
        let (rules, default_rules) = (tool.rules(), ArgumentRules::new());
        let distinct_nulls = if plan.checker.typed { &plan.checker.distinct_nulls[..] } else { &[] };
        Self {
            name: tool.name().to_owned(),
            mcp_name: attributes.mcp_name.clone(),
            title: attributes.title.clone(),
            description: attributes.description.clone(),
            version: attributes.version.clone(),
            flags: flags(tool),
            server_hints: attributes.server_hints.clone(),
            needs_approval: match attributes.approval {
                Approval::Never => NeedsApproval::Never,
                Approval::Always => NeedsApproval::Always,
                Approval::AskBody(source) => NeedsApproval::If(source.split_whitespace().collect::<Vec<_>>().join(" ")),
                Approval::If(_) => NeedsApproval::If("a function".into()),
            },
            effects: attributes.effects.iter().cloned().collect(),
            tags: attributes.tags.iter().cloned().collect(),
            timeout_ms: attributes.timeout.map(milliseconds),
            limits: LockedLimit::all_of(tool),
            on_duplicate: attributes.on_duplicate,
            duplicate_by: attributes.duplicate_by,
            max_bytes: unless_default(rules.byte_limit(), default_rules.byte_limit()),
            max_depth: unless_default(rules.depth_limit(), default_rules.depth_limit()),
            max_work: unless_default(rules.work_limit(""), default_rules.work_limit("")),
            arguments: OrderedJson::of(tool.schema()),
            aliases: plan.aliases.iter().cloned().collect(),
            distinct_nulls: distinct_nulls.iter().cloned().collect(),
            shadowed_keys: plan.checker.shadowed_keys.iter().cloned().collect(),
            output: tool.output_schema().map(OrderedJson::of),
            hosted: tool.hosted_by().map(|(_, declaration)| OrderedJson::of(&declaration.0.as_ref().ok())),
            icons: if attributes.icons.is_empty() { None } else { Some(OrderedJson::of(&attributes.icons)) },
            meta: attributes.meta.as_ref().map(OrderedJson::of),
        }
    }

    pub(super) fn has(&self, flag: Flag) -> bool {
        self.flags.contains(&flag)
    }
}

fn flags(tool: &Tool) -> BTreeSet<Flag> {
    let attributes = tool.attributes();
    let rules = tool.rules();
    let all = [
        (Flag::ReadOnly, attributes.read_only),
        (Flag::Concurrent, attributes.concurrent),
        (Flag::Idempotent, attributes.idempotent),
        (Flag::Destructive, tool.is_destructive()),
        (Flag::NonDestructive, tool.is_non_destructive()),
        (Flag::OpenWorld, attributes.open_world == Some(true)),
        (Flag::ClosedWorld, attributes.open_world == Some(false)),
        (Flag::Cancellable, attributes.cancellable),
        (Flag::EndsRun, attributes.ends_run),
        (Flag::External, attributes.external),
        (Flag::IgnoreOnEnter, attributes.ignore_on_enter),
        (Flag::RawSchema, attributes.raw_schema.is_some()),
        (Flag::NoRepair, !rules.repairs()),
        (Flag::NoCoerce, !rules.coerces()),
        (Flag::AllowUnknownKeys, rules.is_open()),
        (Flag::FullValidation, rules.validates_fully()),
        (Flag::ShowsErrorCauses, tool.error_text() == ErrorText::Causes),
        (Flag::HidesErrors, tool.error_text() == ErrorText::Hidden),
        (Flag::Deferred, tool.is_deferred()),
        (Flag::Replayable, tool.is_replayable()),
    ];
    all.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).collect()
}

fn unless_default(limit: usize, default: usize) -> Option<usize> {
    if limit == default { None } else { Some(limit) }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl OrderedJson {
    /// Goes through text, so that a number is spelt as it will be once the file is read back.
    fn of(value: &impl Serialize) -> Self {
        Self(Json::from_serialize(value).unwrap_or_default())
    }
}

impl<'de> Deserialize<'de> for OrderedJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?;
        Ok(Self::of(&Json::parse(text.get()).map_err(D::Error::custom)?))
    }
}
