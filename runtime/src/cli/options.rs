//! What `chat`'s flags say about the model and its settings.

use serde_json::Value;

use super::{Cli, Exit, Tools, args};
use crate::model::{AnyModel, Settings, ToolChoice};

/// The model, unless it is to be the agent's own, and the settings.
pub(super) fn read(cli: &Cli, args: &args::Chat) -> Result<(Option<AnyModel>, Settings), Exit> {
    let mut settings =
        Settings { instructions: args.system.as_deref().map(Into::into), max_steps: args.max_steps, ..Settings::new() };
    let mut fields = Vec::new();
    for pair in args.options.chunks_exact(2) {
        let (key, text) = (pair[0].as_str(), pair[1].as_str());
        let value = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        match key {
            "temperature" => settings.temperature = typed(key, value, "a number")?,
            "top_p" => settings.top_p = typed(key, value, "a number")?,
            "max_output_tokens" | "max_tokens" => settings.max_output_tokens = typed(key, value, "a whole number")?,
            "effort" => settings.effort = typed(key, value, "none, low, medium, high or max")?,
            "show_reasoning" => settings.show_reasoning = typed(key, value, "true or false")?,
            "parallel_calls" => settings.parallel_calls = typed(key, value, "true or false")?,
            "tool_choice" => {
                settings.tool_choice =
                    Some(serde_json::from_value(value).unwrap_or_else(|_| ToolChoice::Tool(text.to_owned())))
            }
            _ => fields.push((key.to_owned(), value)),
        }
    }
    let Some(name) = &args.model else {
        return match (&cli.tools, fields.first()) {
            (Tools::Executor(_), _) => {
                Err(Exit::usage("name a model with --model, such as openai:NAME, anthropic:NAME or echo"))
            }
            (_, Some((key, _))) => {
                Err(Exit::usage(format_args!("the request field {key:?} can only be set together with --model")))
            }
            _ => Ok((None, settings)),
        };
    };
    let base_url = args.base_url.clone();
    let models = cli.models.clone().configure(move |model| {
        let model = base_url.iter().fold(model, |model, url| model.base_url(url));
        fields.iter().fold(model, |model, (key, value)| model.body_field(key, value.clone()))
    });
    Ok((Some(models.resolve(name).map_err(|error| Exit::usage(error.message()))?), settings))
}

fn typed<T: serde::de::DeserializeOwned>(key: &str, value: Value, expected: &str) -> Result<Option<T>, Exit> {
    T::deserialize(&value)
        .map(Some)
        .map_err(|_| Exit::usage(format_args!("the option {key} takes {expected}, not {value}")))
}
