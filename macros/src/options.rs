//! The keys of `#[tool(..)]`, `#[toolbox(..)]` and `#[arg(..)]`.

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, Lit, LitBool, LitStr, Meta, Path, UnOp};

use crate::syntax::Errors;

#[derive(Default, FromMeta)]
#[darling(default)]
pub struct ToolOptions {
    pub name: Option<Code>,
    pub mcp_name: Option<Code>,
    pub title: Option<Code>,
    pub description: Option<Code>,
    pub version: Option<Code>,
    #[darling(rename = "crate")]
    pub krate: Option<Path>,
    pub raw_schema: Option<Code>,
    pub output_schema: Option<Code>,
    pub read_only: Switch,
    pub concurrent: Switch,
    pub idempotent: Switch,
    pub destructive: Switch,
    pub open_world: Switch,
    pub icons: Option<Code>,
    pub meta: Option<Code>,
    pub inline: Switch,
    pub cancellable: Switch,
    pub ends_run: Switch,
    pub ignore_on_enter: Switch,
    pub external: Switch,
    pub replayable: Switch,
    pub deferred: Switch,
    pub needs_approval: Option<MaybeCode>,
    pub effects: Option<Code>,
    pub tags: Option<Code>,
    pub timeout: Option<Code>,
    pub limits: Option<Code>,
    pub max_calls_per_run: Option<Code>,
    pub max_threads: Option<Code>,
    pub on_duplicate: Option<Code>,
    pub duplicate_by: Option<Code>,
    pub error_text: Option<Code>,
    pub repair: Option<LitBool>,
    pub coerce: Option<LitBool>,
    pub allow_unknown_keys: Switch,
    pub full_validation: Switch,
}

#[derive(Default, FromMeta)]
#[darling(default)]
pub struct ToolboxOptions {
    pub prefix: Option<Code>,
    pub parts: Option<Code>,
    pub part: Option<Code>,
    #[darling(rename = "crate")]
    pub krate: Option<Path>,
}

#[derive(Default, FromMeta)]
#[darling(default)]
pub struct ArgOptions {
    pub default: Option<MaybeCode>,
    pub rename: Option<LitStr>,
    #[darling(multiple)]
    pub alias: Vec<LitStr>,
    pub description: Option<Code>,
    #[darling(multiple)]
    pub example: Vec<Code>,
    pub min: Option<Code>,
    pub max: Option<Code>,
    pub min_len: Option<Code>,
    pub max_len: Option<Code>,
    pub pattern: Option<Code>,
    pub choices: Option<Code>,
    pub flatten: Switch,
}

/// `key = expression`. Unlike darling's own `Expr`, a string stays a string.
#[derive(Clone)]
pub struct Code(pub Expr);

/// `key`, or `key = expression`.
pub struct MaybeCode {
    pub span: Span,
    pub code: Option<Code>,
}

/// `key`, `key = true` or `key = false`, if it was written.
#[derive(Clone, Copy, Default)]
pub struct Switch(Option<(bool, Span)>);

impl Switch {
    pub fn is_on(self) -> bool {
        self.stated() == Some(true)
    }

    pub fn stated(self) -> Option<bool> {
        self.0.map(|(is_on, _)| is_on)
    }

    pub fn span(self) -> Span {
        self.0.map_or_else(Span::call_site, |(_, span)| span)
    }
}

impl FromMeta for Switch {
    fn from_meta(meta: &Meta) -> darling::Result<Self> {
        let is_on = match meta {
            Meta::Path(_) => Some(true),
            Meta::NameValue(_) => Code::from_meta(meta)?.boolean(),
            Meta::List(_) => None,
        };
        let Some(is_on) = is_on else {
            let key = meta.path().to_token_stream();
            let message = format!("write `{key}` alone, `{key} = true` or `{key} = false`");
            return Err(darling::Error::custom(message).with_span(meta));
        };
        Ok(Self(Some((is_on, meta.path().span()))))
    }
}

impl FromMeta for Code {
    fn from_meta(meta: &Meta) -> darling::Result<Self> {
        let Meta::NameValue(pair) = meta else {
            let key = meta.path().to_token_stream();
            return Err(darling::Error::custom(format!("`{key}` needs a value: write `{key} = ..`")).with_span(meta));
        };
        let mut value = &pair.value;
        while let Expr::Group(group) = value {
            value = &group.expr;
        }
        Ok(Self(value.clone()))
    }
}

impl FromMeta for MaybeCode {
    fn from_meta(meta: &Meta) -> darling::Result<Self> {
        let code = if matches!(meta, Meta::Path(_)) { None } else { Some(Code::from_meta(meta)?) };
        Ok(Self { span: meta.path().span(), code })
    }
}

impl ToTokens for Code {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

impl Code {
    pub fn string(&self) -> Option<String> {
        if let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &self.0 { Some(text.value()) } else { None }
    }

    pub fn boolean(&self) -> Option<bool> {
        if let Expr::Lit(ExprLit { lit: Lit::Bool(flag), .. }) = &self.0 { Some(flag.value) } else { None }
    }

    /// A choice written as `word` or as `"word"`.
    pub fn word(&self) -> String {
        self.string().unwrap_or_else(|| self.to_token_stream().to_string())
    }

    /// The literal of a number, and whether it is negated.
    pub fn signed_literal(&self) -> Option<(&Lit, bool)> {
        match &self.0 {
            Expr::Lit(literal) => Some((&literal.lit, false)),
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => match &**expr {
                Expr::Lit(literal) => Some((&literal.lit, true)),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        let (literal, is_negated) = self.signed_literal()?;
        let number: f64 = match literal {
            Lit::Int(number) => number.base10_parse().ok()?,
            Lit::Float(number) => number.base10_parse().ok()?,
            _ => return None,
        };
        Some(if is_negated { -number } else { number })
    }
}

/// Keys of rmcp's and rig's macros, with what to write instead.
const FOREIGN_KEYS: [(&str, &str); 4] = [
    (
        "annotations",
        "write hints as keys of `#[tool]` itself: `title = \"..\"`, `read_only`, `idempotent`, `destructive`, \
         `open_world`, or one of those with `= false`",
    ),
    ("input_schema", "the schema comes from the parameters; for one written by hand, use `raw_schema = ..`"),
    ("params", "describe each parameter with a doc comment on it, or with `#[arg(description = ..)]`"),
    ("required", "a parameter is required unless it is an `Option` or has `#[arg(default)]`; remove this"),
];

/// Reads options from the tokens between an attribute's parentheses. On a mistake, none is set.
pub fn read<T: FromMeta + Default>(tokens: TokenStream, errors: &mut Errors) -> T {
    let Some(list) = errors.keep(NestedMeta::parse_meta_list(tokens)) else { return T::default() };
    for entry in &list {
        if let NestedMeta::Meta(meta) = entry
            && let Some((_, advice)) = FOREIGN_KEYS.iter().find(|(key, _)| meta.path().is_ident(key))
        {
            errors.at(meta.path(), advice);
            return T::default();
        }
    }
    errors.keep(T::from_list(&list)).unwrap_or_default()
}

/// The tokens between the parentheses of several attributes, as one list.
pub fn joined<'a>(attrs: impl Iterator<Item = &'a Attribute>, errors: &mut Errors) -> TokenStream {
    let mut tokens = TokenStream::new();
    for attr in attrs {
        match &attr.meta {
            Meta::Path(_) => {}
            Meta::List(list) => {
                let last = tokens.clone().into_iter().last();
                if last.is_some_and(|token| token.to_string() != ",") {
                    tokens.extend(quote::quote!(,));
                }
                tokens.extend(list.tokens.clone());
            }
            Meta::NameValue(pair) => {
                errors.at(
                    pair,
                    format_args!("options go in parentheses: `#[{}(key = ..)]`", pair.path.to_token_stream()),
                );
            }
        }
    }
    tokens
}
