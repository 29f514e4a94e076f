//! Tool declarations, ready for a request.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::json::Json;
use crate::schema::{Declaration, Dialect, Family, StrictCost, lower_output};
use crate::tool::Tool;

/// A JSON array with one declaration for each tool, in one [`Dialect`]. Clones are cheap.
///
/// With serde_json it serialises as a copy of finished text. For Gemini it is the value of `functionDeclarations`,
/// which has no place for hosted tools.
#[derive(Clone)]
pub struct Definitions(Arc<Rendered>);

struct Rendered {
    text: Box<RawValue>,
    len: usize,
}

impl Definitions {
    /// The array as compact JSON.
    pub fn as_json(&self) -> &str {
        self.0.text.get()
    }

    /// How many declarations there are.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Serialize for Definitions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Only serde_json understands a `RawValue`, and only compact output is already in the right shape.
        if std::any::type_name::<S>().starts_with("&mut serde_json::ser::Serializer<")
            && !std::any::type_name::<S>().contains("Pretty")
        {
            return self.0.text.serialize(serializer);
        }
        Json::Raw(self.as_json().into()).serialize(serializer)
    }
}

impl fmt::Debug for Definitions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_json())
    }
}

/// An ordered list of tools that remembers its declarations.
pub(crate) struct Offer {
    tools: Vec<Tool>,
    rendered: [OnceLock<Definitions>; Dialect::COUNT],
}

/// One tool, lowered to its declaration.
pub(crate) struct Lowering<'a> {
    pub(crate) tool: &'a Tool,
    /// The dialect that the tool was lowered to, which is non-strict once the strict budget is spent.
    pub(crate) dialect: Dialect,
    pub(crate) json: Json<'a>,
}

impl Offer {
    pub(crate) fn new(tools: Vec<Tool>) -> Self {
        Self { tools, rendered: Default::default() }
    }

    #[inline]
    pub(crate) fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub(crate) fn definitions(&self, dialect: Dialect) -> &Definitions {
        self.rendered[dialect as usize].get_or_init(|| {
            let declarations: Vec<_> = self.declarations(dialect).map(|declared| declared.json).collect();
            let len = declarations.len();
            let text = RawValue::from_string(Json::Array(declarations).to_text()).unwrap_or_default();
            Definitions(Arc::new(Rendered { text, len }))
        })
    }

    pub(crate) fn declarations(&self, dialect: Dialect) -> impl Iterator<Item = Lowering<'_>> {
        let mut budget = StrictCost::default();
        self.tools.iter().filter_map(move |tool| {
            if let Some((family, declaration)) = tool.hosted_by() {
                // No one can be asked before the provider runs it, so one that needs approval is never offered.
                if family != dialect.family() || family == Family::Gemini || tool.may_need_approval() {
                    return None;
                }
                return Some(Lowering { tool, dialect, json: declaration.0.clone().ok()? });
            }
            let lowered = tool.lowered(dialect);
            let is_over = dialect == Dialect::AnthropicStrict && lowered.strict && !budget.admit(&lowered.schema.0);
            let dialect = if is_over { dialect.non_strict() } else { dialect };
            Some(Lowering { tool, dialect, json: declare(tool, dialect) })
        })
    }
}

pub(crate) fn declare(tool: &Tool, dialect: Dialect) -> Json<'_> {
    let lowered = tool.lowered(dialect);
    let output_schema = match dialect {
        Dialect::Mcp => tool.output_schema().map(|schema| lower_output(&schema.0)),
        _ => None,
    };
    dialect.declare(&Declaration {
        name: if dialect == Dialect::Mcp { tool.mcp_name() } else { tool.name() },
        title: tool.title(),
        description: tool.description(),
        schema: lowered.schema.0.clone(),
        output_schema,
        strict: lowered.strict,
        read_only: tool.is_read_only(),
        destructive: tool.attributes().destructive,
        idempotent: tool.is_idempotent(),
        open_world: tool.is_open_world(),
        icons: tool.attributes().icons.iter().filter_map(Json::from_serialize).collect(),
        meta: tool.attributes().meta.clone(),
    })
}
