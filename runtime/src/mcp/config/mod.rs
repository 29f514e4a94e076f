//! The file in which editors and assistants keep their MCP servers.

mod entry;
mod env_file;
mod error;
mod variables;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use entry::Entry;
pub use error::McpConfigError;
use jsonc_parser::ParseOptions;
use serde_json::Value;
use variables::Variables;

use crate::mcp::McpClient;
use crate::name::{is_name_character, portable, starts_like_a_name};

/// Where the servers stand: in most clients' files, in VS Code's `mcp.json`, and in its `settings.json`.
const SECTIONS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];
/// Half of what providers take for a whole name.
const LONGEST_PREFIX: usize = 32;

/// The servers of an `mcpServers` file, as Claude Desktop, Claude Code, Cursor and VS Code keep it.
///
/// Such a file names programs to run, so trust it as you would a script.
///
/// ```
/// use toolwright::Registry;
/// use toolwright::mcp::McpConfig;
///
/// let config = McpConfig::from_json(r#"{"mcpServers": {
///     "files": {"command": "files-server", "args": ["${FOLDER:-.}"]}, // Comments are fine.
///     "issues": {"url": "https://tools.example.com/mcp", "disabled": true},
/// }}"#)?;
/// let registry = Registry::builder().with_all(config.clients()?).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct McpConfig {
    /// Sorted by name, so that their order does not depend on serde_json's features.
    servers: BTreeMap<String, Value>,
    variables: Variables,
    /// The folder of the project whose own file this is.
    project: Option<PathBuf>,
    is_optional: bool,
}

impl McpConfig {
    /// Reads a file.
    ///
    /// For a project's `.mcp.json`, or a file in its `.vscode` or `.cursor`, that project is `${workspaceFolder}`, and
    /// children start there. For any other file that is the current folder.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, McpConfigError> {
        let path = path.as_ref();
        let text = std::fs::read_to_string(path).map_err(|error| McpConfigError::Io { path: path.into(), error })?;
        let mut config = Self::from_json(&text)?;
        let file = std::path::absolute(path).map_err(|error| McpConfigError::Io { path: path.into(), error })?;
        // A file in the home folder is for every project.
        if let Some(project) = project_of(&file)
            && std::env::home_dir().is_none_or(|home| home != project)
        {
            config.project = Some(project.into());
            config.variables.workspace = Some(project.into());
        }
        Ok(config)
    }

    /// Reads the text, which may have comments, trailing commas and a byte order mark.
    pub fn from_json(text: &str) -> Result<Self, McpConfigError> {
        let document: Value = jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &syntax())
            .map_err(|error| McpConfigError::Malformed { reason: error.to_string() })?;
        let mut sections: Vec<_> = SECTIONS.into_iter().filter_map(|section| document.pointer(section)).collect();
        let here = std::env::current_dir().ok();
        // Claude Code's `~/.claude.json` also has the servers of each project, by its folder.
        if let Some(folder) = here.as_deref().and_then(Path::to_str) {
            sections.extend(document["projects"][folder].get("mcpServers"));
        }
        if sections.is_empty() {
            return Err(McpConfigError::Malformed { reason: "it has no `mcpServers` or `servers`".into() });
        }
        let mut servers = BTreeMap::new();
        for section in sections {
            let Value::Object(entries) = section else {
                let reason = "its servers must be an object, with a key for each".into();
                return Err(McpConfigError::Malformed { reason });
            };
            servers.extend(entries.clone());
        }
        // Plain JSON has no other place for a comment.
        servers.retain(|name: &String, entry| !(entry.is_string() && name.starts_with(['_', '/', '$'])));
        let variables = Variables { workspace: here, ..Variables::default() };
        Ok(Self { servers, variables, project: None, is_optional: false })
    }

    /// Gives `${NAME}` a value, before any in the environment. VS Code's inputs are named `input:ID`.
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.given.insert(name.into(), value.into());
        self
    }

    /// Makes every server [optional](McpClient::optional), as `"optional": true` does for one.
    ///
    /// A mistake in such a server's entry is then a [warning](McpClient::on_warning) too.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// A client for each server that is not disabled. Nothing is started until they are prepared.
    ///
    /// A child process gets a [minimal environment](McpClient::minimal_env), and its entry's own variables.
    pub fn clients(&self) -> Result<Vec<McpClient>, McpConfigError> {
        let mut clients = Vec::new();
        for (name, fields) in &self.servers {
            let entry = Entry { name, fields, variables: &self.variables, project: self.project.as_deref() };
            let is_optional = self.is_optional || entry.is_optional()?;
            let client = match entry.client() {
                Ok(None) => continue,
                Ok(Some(client)) if is_optional => client.optional(),
                Ok(Some(client)) => client,
                Err(mistake) if is_optional => McpClient::mistaken(name.clone(), mistake.to_string()),
                Err(mistake) => return Err(mistake),
            };
            clients.push(client.prefix(self.prefix_for(name)));
        }
        Ok(clients)
    }

    /// The name in the characters that providers take. One that would be too long, or another's too, gets a digest.
    fn prefix_for(&self, name: &str) -> String {
        let mut prefix = plain(name);
        let is_shared = self.servers.keys().any(|other| other != name && plain(other) == prefix);
        if is_shared || prefix.len() > LONGEST_PREFIX {
            prefix = portable(name, LONGEST_PREFIX).into_owned();
        }
        if !starts_like_a_name(&prefix) {
            prefix.insert(0, '_');
        }
        prefix
    }
}

fn plain(name: &str) -> String {
    name.replace(|c| !is_name_character(c), "_")
}

/// JSON with comments and trailing commas, and none of the parser's other liberties.
fn syntax() -> ParseOptions {
    ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}

fn project_of(file: &Path) -> Option<&Path> {
    let folder = file.parent()?;
    if folder.ends_with(".vscode") || folder.ends_with(".cursor") {
        folder.parent()
    } else if file.ends_with(".mcp.json") {
        Some(folder)
    } else {
        None
    }
}

/// Only the names are shown, since an entry may hold secrets.
impl fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpConfig").field("servers", &self.servers.keys()).finish_non_exhaustive()
    }
}
