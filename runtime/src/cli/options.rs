//! What `chat`'s flags say about the model and its settings.

use serde_json::Value;

use super::{Backend, Cli, EarlyExit, args};
use crate::model::{AnyModel, Settings, ToolChoice};

pub(super) struct ChatOptions {
    /// `None` keeps the agent's own.
    pub(super) model: Option<AnyModel>,
    pub(super) settings: Settings,
}

pub(super) fn read(cli: &Cli, args: &args::ChatArgs) -> Result<ChatOptions, EarlyExit> {
    let mut settings =
        Settings { instructions: args.system.as_deref().map(Into::into), max_steps: args.max_steps, ..Settings::new() };
    let mut body_fields = Vec::new();
    for pair in args.options.chunks_exact(2) {
        let (key, text) = (pair[0].as_str(), pair[1].as_str());
        let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        match key {
            "temperature" => settings.temperature = parse_option(key, value, "a number")?,
            "top_p" => settings.top_p = parse_option(key, value, "a number")?,
            "max_output_tokens" | "max_tokens" => {
                settings.max_output_tokens = parse_option(key, value, "a whole number")?
            }
            "effort" => settings.effort = parse_option(key, value, "none, minimal, low, medium, high, xhigh or max")?,
            "show_reasoning" => settings.show_reasoning = parse_option(key, value, "true or false")?,
            "parallel_calls" => settings.parallel_calls = parse_option(key, value, "true or false")?,
            "tool_choice" => {
                settings.tool_choice =
                    Some(serde_json::from_value(value).unwrap_or_else(|_| ToolChoice::Tool(text.to_owned())))
            }
            _ => body_fields.push((key.to_owned(), value)),
        }
    }
    let model = choose_model(cli, args, body_fields)?;
    Ok(ChatOptions { model, settings })
}

fn choose_model(
    cli: &Cli,
    args: &args::ChatArgs,
    body_fields: Vec<(String, Value)>,
) -> Result<Option<AnyModel>, EarlyExit> {
    let Some(name) = &args.model else {
        if let Backend::Executor(_) = cli.backend {
            return Err(EarlyExit::usage("name a model with --model, such as openai:NAME, anthropic:NAME or echo"));
        }
        if let Some((key, _)) = body_fields.first() {
            let message = format!("the request field {key:?} can only be set together with --model");
            return Err(EarlyExit::usage(message));
        }
        return Ok(None);
    };
    let base_url = args.base_url.clone();
    let models = cli.models.clone().configure(move |mut builder| {
        if let Some(url) = &base_url {
            builder = builder.base_url(url);
        }
        for (key, value) in &body_fields {
            builder = builder.body_field(key, value.clone());
        }
        builder
    });
    let model = models.resolve(name).map_err(|error| EarlyExit::usage(error.message()))?;
    Ok(Some(model))
}

fn parse_option<T: serde::de::DeserializeOwned>(
    key: &str,
    value: Value,
    expected: &str,
) -> Result<Option<T>, EarlyExit> {
    T::deserialize(&value)
        .map(Some)
        .map_err(|_| EarlyExit::usage(format_args!("the option {key} takes {expected}, not {value}")))
}
