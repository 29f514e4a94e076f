//! An entry's `envFile`.
//!
//! As in editors, no variable in it is expanded. The dotenv crates read it as a shell would, which changes a password
//! that has a `$` in it.

/// The variables, or the number of a line that is not `NAME=value`.
pub(super) fn parse(text: &str) -> Result<Vec<(String, String)>, usize> {
    let mut variables = Vec::new();
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1_usize..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, rest) = line.strip_prefix("export ").unwrap_or(line).split_once('=').ok_or(number)?;
        let mut characters = rest.trim_start().chars();
        let value = match characters.next() {
            Some(quote @ ('"' | '\'')) => {
                let later_lines = lines.by_ref().flat_map(|(line, _)| std::iter::once('\n').chain(line.chars()));
                quoted_value(characters.chain(later_lines), quote).ok_or(number)?
            }
            _ => rest.split(" #").next().unwrap_or_default().trim().to_owned(),
        };
        variables.push((name.trim().to_owned(), value));
    }
    Ok(variables)
}

/// Reads up to the closing quote. Double quotes know `\n` and `\"`.
fn quoted_value(mut characters: impl Iterator<Item = char>, quote: char) -> Option<String> {
    let mut value = String::new();
    loop {
        match characters.next()? {
            '\\' if quote == '"' => match characters.next()? {
                'n' => value.push('\n'),
                '"' => value.push('"'),
                other => value.extend(['\\', other]),
            },
            end if end == quote => return Some(value),
            other => value.push(other),
        }
    }
}
