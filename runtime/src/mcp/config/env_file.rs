//! An entry's `envFile`.
//!
//! As in editors, a value is taken as it stands. The dotenv crates read it as a shell would, which changes a password
//! that has a `$` in it.

/// The variables, or the number of a line that is not `NAME=value`.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let mut variables = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let line = line.trim();
        if !line.is_empty() && !line.starts_with('#') {
            variables.push(variable_in(line).ok_or(index + 1)?);
        }
    }
    Ok(variables)
}

fn variable_in(line: &str) -> Option<(String, String)> {
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let value = value.trim_start();
    let value = if let Some(quoted) = value.strip_prefix('"') {
        quoted.rsplit_once('"')?.0.replace("\\n", "\n")
    } else if let Some(quoted) = value.strip_prefix('\'') {
        quoted.rsplit_once('\'')?.0.to_owned()
    } else {
        value.split(" #").next()?.trim_end().to_owned()
    };
    Some((name.trim().to_owned(), value))
}
