//! `${NAME}` and its kin, as editors write them.

use std::collections::HashMap;
use std::path::{MAIN_SEPARATOR_STR, PathBuf};

#[derive(Clone, Default)]
pub(super) struct Variables {
    /// These come before the environment.
    pub(super) given: HashMap<String, String>,
    /// The folder of the project that the file belongs to.
    pub(super) workspace: Option<PathBuf>,
}

impl Variables {
    /// A variable's value is not expanded again.
    pub(super) fn expand(&self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let Some((inside, after)) = rest.split_once('}') else { return Err("it has a `${` without a `}`".into()) };
            expanded += before;
            expanded += &self.value_or_default(inside)?;
            text = after;
        }
        Ok(expanded + text)
    }

    fn value_or_default(&self, inside: &str) -> Result<String, String> {
        if let Some((name, default)) = inside.split_once(":-") {
            if default.contains("${") {
                return Err(format!("the default of `${{{name}}}` holds another variable, which is not supported"));
            }
            return match self.value(name) {
                Some(value) if !value.is_empty() => Ok(value),
                _ => Ok(default.to_owned()),
            };
        }
        match self.value(inside) {
            Some(value) => Ok(value),
            None if inside.starts_with("input:") => {
                Err(format!("`${{{inside}}}` is for an editor to ask for; use an environment variable in its place"))
            }
            None => Err(format!("the variable `${{{inside}}}` is not set")),
        }
    }

    fn value(&self, name: &str) -> Option<String> {
        let name = name.strip_prefix("env:").unwrap_or(name);
        if let Some(value) = self.given.get(name) {
            return Some(value.clone());
        }
        match name {
            "workspaceFolder" | "workspaceRoot" => Some(self.workspace.as_ref()?.to_str()?.to_owned()),
            "workspaceFolderBasename" => Some(self.workspace.as_ref()?.file_name()?.to_str()?.to_owned()),
            "userHome" => Some(std::env::home_dir()?.to_str()?.to_owned()),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.to_owned()),
            _ => std::env::var(name).ok(),
        }
    }
}
