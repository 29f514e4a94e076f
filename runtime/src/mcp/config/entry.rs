//! One server's entry.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::Value;

use super::variables::Variables;
use super::{McpConfigError, env_file};
use crate::mcp::McpClient;

const KEYS: [&str; 12] = [
    "type",
    "command",
    "args",
    "env",
    "envFile",
    "cwd",
    "url",
    "headers",
    "disabled",
    "enabled",
    "optional",
    "disabledTools",
];
/// Some clients have their own word for `url`.
const URL_KEYS: [&str; 3] = ["url", "serverUrl", "httpUrl"];

type Result<T> = std::result::Result<T, McpConfigError>;

pub(super) struct Entry<'e> {
    pub(super) name: &'e str,
    pub(super) fields: &'e Value,
    pub(super) variables: &'e Variables,
    /// Where a child starts unless it has a `cwd`.
    pub(super) project: Option<&'e Path>,
}

impl Entry<'_> {
    fn is_disabled(&self) -> Result<bool> {
        Ok(self.flag("disabled")? == Some(true) || self.flag("enabled")? == Some(false))
    }

    pub(super) fn is_optional(&self) -> Result<bool> {
        Ok(self.flag("optional")? == Some(true))
    }

    /// None if it is disabled.
    pub(super) fn client(&self) -> Result<Option<McpClient>> {
        if self.is_disabled()? {
            return Ok(None);
        }
        self.refuse_typos()?;
        let has_command = !self.fields["command"].is_null();
        let url_key = URL_KEYS.into_iter().find(|key| !self.fields[key].is_null());
        let client = match (self.text("type")?.as_deref(), url_key) {
            (Some("stdio"), _) => self.child()?,
            (Some("http" | "streamable-http" | "streamable_http" | "streamableHttp" | "sse"), _) => {
                self.remote(url_key.unwrap_or("url"))?
            }
            (Some(_), _) => return Err(self.mistake("type", "it must be \"stdio\", \"http\" or \"sse\"")),
            (None, Some(key)) if has_command => {
                return Err(self.mistake(key, "a server has this or a `command`, not both"));
            }
            (None, Some(key)) => self.remote(key)?,
            (None, None) if has_command => self.child()?,
            (None, None) => return Err(self.mistake("command", "a server needs this or a `url`")),
        };
        Ok(Some(client.without_tools(self.list("disabledTools")?)))
    }

    fn child(&self) -> Result<McpClient> {
        let mut command = Command::new(self.required("command")?);
        command.args(self.list("args")?);
        if let Some(folder) = self.path("cwd")?.or(self.project.map(PathBuf::from)) {
            if !folder.is_dir() {
                return Err(self.mistake("cwd", "there is no such folder"));
            }
            command.current_dir(folder);
        }
        command.envs(self.env_file()?).envs(self.table("env")?);
        // What a server prints there is not for a terminal to obey.
        command.stderr(Stdio::piped());
        Ok(McpClient::stdio(self.name, command).minimal_env())
    }

    fn remote(&self, url_key: &str) -> Result<McpClient> {
        let url = self.required(url_key)?;
        if !Url::parse(&url).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
            return Err(self.mistake(url_key, "it must be a URL that starts with http:// or https://"));
        }
        let mut client = McpClient::http(self.name, url);
        for (name, value) in self.table("headers")? {
            if name.parse::<HeaderName>().is_err() || value.parse::<HeaderValue>().is_err() {
                return Err(self.mistake(&format!("headers.{name}"), "it has a character that HTTP does not allow"));
            }
            client = client.header(name, value);
        }
        Ok(client)
    }

    fn env_file(&self) -> Result<Vec<(String, String)>> {
        let Some(path) = self.path("envFile")? else { return Ok(Vec::new()) };
        let text = std::fs::read_to_string(path).map_err(|error| self.mistake("envFile", &error.to_string()))?;
        env_file::parse(&text).map_err(|line| self.mistake("envFile", &format!("its line {line} is not NAME=value")))
    }

    /// Other clients' keys are ignored, but one that is nearly ours would lose its value without a word.
    fn refuse_typos(&self) -> Result<()> {
        let Value::Object(fields) = self.fields else {
            return Err(self.mistake("command", "the server's entry must be an object with this or a `url`"));
        };
        for key in fields.keys() {
            let is_near = |known: &&str| strsim::damerau_levenshtein(&known.to_lowercase(), &key.to_lowercase()) <= 1;
            // People set a key aside with an underscore, and `cmd` does not mean `cwd`.
            if !KEYS.contains(&key.as_str())
                && !key.starts_with('_')
                && key != "cmd"
                && let Some(meant) = KEYS.into_iter().find(is_near)
            {
                return Err(self.mistake(key, &format!("it is unknown; did you mean \"{meant}\"?")));
            }
        }
        Ok(())
    }

    fn flag(&self, key: &str) -> Result<Option<bool>> {
        match &self.fields[key] {
            Value::Null => Ok(None),
            Value::Bool(flag) => Ok(Some(*flag)),
            _ => Err(self.mistake(key, "it must be true or false")),
        }
    }

    fn required(&self, key: &str) -> Result<String> {
        match self.text(key)? {
            Some(text) if !text.trim().is_empty() => Ok(text),
            _ => Err(self.mistake(key, "it is missing or empty")),
        }
    }

    fn text(&self, key: &str) -> Result<Option<String>> {
        match &self.fields[key] {
            Value::Null => Ok(None),
            text @ Value::String(_) => Ok(Some(self.expanded(key, text)?)),
            _ => Err(self.mistake(key, "it must be a string")),
        }
    }

    /// A relative one starts at the workspace.
    fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        let Some(path) = self.text(key)? else { return Ok(None) };
        Ok(Some(self.variables.workspace.clone().unwrap_or_default().join(path)))
    }

    fn list(&self, key: &str) -> Result<Vec<String>> {
        let items = match &self.fields[key] {
            Value::Null => return Ok(Vec::new()),
            Value::Array(items) => items,
            _ => return Err(self.mistake(key, "it must be a list of strings")),
        };
        let mut list = Vec::new();
        for (index, item) in items.iter().enumerate() {
            list.push(self.expanded(&format!("{key}[{index}]"), item)?);
        }
        Ok(list)
    }

    fn table(&self, key: &str) -> Result<Vec<(String, String)>> {
        let entries = match &self.fields[key] {
            Value::Null => return Ok(Vec::new()),
            Value::Object(entries) => entries,
            _ => return Err(self.mistake(key, "it must be an object of strings")),
        };
        let mut table = Vec::new();
        for (name, value) in entries {
            if !value.is_null() {
                table.push((name.clone(), self.expanded(&format!("{key}.{name}"), value)?));
            }
        }
        Ok(table)
    }

    fn expanded(&self, key: &str, value: &Value) -> Result<String> {
        match value {
            Value::String(text) => self.variables.expand(text).map_err(|reason| self.mistake(key, &reason)),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(self.mistake(key, "it must be a string")),
        }
    }

    fn mistake(&self, key: &str, reason: &str) -> McpConfigError {
        McpConfigError::Entry { server: self.name.to_owned(), key: key.to_owned(), reason: reason.to_owned() }
    }
}
