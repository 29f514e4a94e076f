//! The built-in tools, and the choice of tools with `-T`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cli, CommandResult, EarlyExit};
use crate::registry::Registry;
use crate::tool::Tool;

const TIME: &str = "time";
const VERSION: &str = "version";
pub(super) const NAMES: [&str; 2] = [TIME, VERSION];

#[derive(Deserialize, JsonSchema)]
struct NoArguments {}

#[derive(Serialize)]
struct Time {
    utc: String,
    local: String,
    weekday: String,
    zone: String,
    offset: String,
    daylight_saving: bool,
}

fn now() -> Time {
    let local = jiff::ZonedDateTime::now();
    let offset_info = local.time_zone().to_offset_info(local.timestamp());
    Time {
        utc: local.timestamp().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        local: local.strftime("%Y-%m-%dT%H:%M:%S").to_string(),
        weekday: local.strftime("%A").to_string(),
        zone: local.time_zone().iana_name().unwrap_or(offset_info.abbreviation()).to_owned(),
        offset: local.strftime("%:z").to_string(),
        daylight_saving: offset_info.dst().is_dst(),
    }
}

fn tools(cli: &Cli) -> [Tool; 2] {
    let version = format!("{} {}", cli.name, cli.version);
    let time = Tool::from_fn(TIME, async |_: NoArguments, _| Ok(now()));
    let version = Tool::from_fn(VERSION, move |_: NoArguments, _| std::future::ready(Ok(version.clone())));
    [
        time.with_description("Get the current time: in UTC, and locally with its zone, offset and daylight saving.")
            .read_only(),
        version.with_description("Get the name and version of this program.").read_only(),
    ]
}

/// Fails on a name that is neither a built-in's nor in the registry.
pub(super) async fn check_names(registry: &Registry, names: &[String]) -> CommandResult {
    for name in names {
        // A prepare hook may yet add it.
        if !NAMES.contains(&name.as_str()) && !registry.contains(name) {
            registry.resolve(name).await.map_err(EarlyExit::usage)?;
        }
    }
    Ok(())
}

/// The named built-ins, with the named tools of the registry or, if none is named, all of them.
pub(super) fn select(cli: &Cli, registry: &Registry, names: &[String]) -> Result<Registry, EarlyExit> {
    let is_wanted = |tool: &Tool| names.iter().any(|name| name == tool.name()) && !registry.contains(tool.name());
    let builtins: Vec<_> = tools(cli).into_iter().filter(is_wanted).collect();
    let registered: Vec<_> =
        names.iter().filter(|name| !builtins.iter().any(|tool| tool.name() == *name)).cloned().collect();
    let kept = if registered.is_empty() {
        registry.clone()
    } else {
        registry.filter(move |tool| registered.iter().any(|name| name == tool.name()))
    };
    if builtins.is_empty() {
        return Ok(kept);
    }
    Ok(Registry::builder().with(kept).with_all(builtins).build()?)
}
