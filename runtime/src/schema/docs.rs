//! Doc comments as a model should read them.

/// Sections that are written for callers in Rust.
const RUSTDOC_SECTIONS: [&str; 6] = ["example", "examples", "errors", "panics", "safety", "cancel safety"];
const ARGUMENT_SECTIONS: [&str; 4] = ["arguments", "args", "parameters", "params"];

#[derive(Default)]
pub(crate) struct Docs {
    pub(crate) description: String,
    /// The entries of an `# Arguments` list.
    pub(crate) arguments: Vec<(String, String)>,
    bullet_indent: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Kept,
    Arguments,
    /// Dropped until the next heading of at most this level.
    Dropped(usize),
}

impl Docs {
    /// `attributes` are the values of an item's `#[doc]` attributes.
    pub(crate) fn parse(attributes: &[&str]) -> Self {
        let lines = unindented(attributes);
        let labels: Vec<&str> = lines.iter().filter_map(|line| link_definition(line)).collect();
        let mut docs = Self::default();
        let mut section = Section::Kept;
        let mut in_code_block = false;
        let mut kept = Vec::new();
        for &line in &lines {
            let is_fence = line.trim_start().starts_with("```");
            if is_fence {
                in_code_block = !in_code_block;
            }
            if in_code_block || is_fence {
                if section == Section::Kept {
                    kept.push(line.to_owned());
                }
                continue;
            }
            section = section.after(line);
            if link_definition(line).is_some() {
                continue;
            }
            match section {
                Section::Kept => {
                    let is_second_blank = line.is_empty() && kept.last().is_some_and(String::is_empty);
                    if !is_second_blank {
                        kept.push(without_links(line, &labels));
                    }
                }
                Section::Arguments if heading(line).is_none() => {
                    let line = without_links(line, &labels);
                    if !docs.read_argument(&line) {
                        kept.push(line);
                    }
                }
                Section::Arguments | Section::Dropped(_) => {}
            }
        }
        kept.join("\n").trim().clone_into(&mut docs.description);
        docs
    }

    /// Takes a line of the `# Arguments` section; false for prose that belongs to no entry.
    fn read_argument(&mut self, line: &str) -> bool {
        let bullet = line.trim_start().strip_prefix(['*', '-', '+']).and_then(|rest| rest.strip_prefix(' '));
        let indent = line.len() - line.trim_start().len();
        // A deeper bullet goes on describing the entry above it.
        if let Some(entry) = bullet
            && indent == *self.bullet_indent.get_or_insert(indent)
        {
            let entry = entry.trim_start_matches([' ', '`', '*']).trim_start_matches("r#");
            let end = entry.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(entry.len());
            let text = entry[end..].trim_start_matches(['`', '*']).trim_start();
            let text = text.strip_prefix(['-', ':', '–', '—']).unwrap_or(text);
            self.arguments.push((entry[..end].to_owned(), text.trim().to_owned()));
        } else if !line.is_empty() {
            let Some((_, text)) = self.arguments.last_mut() else { return false };
            *text = format!("{text} {}", line.trim()).trim_start().to_owned();
        }
        true
    }
}

impl Section {
    fn after(self, line: &str) -> Self {
        let Some((level, title)) = heading(line) else { return self };
        let title = title.trim_end_matches(':').to_lowercase();
        match self {
            Self::Dropped(outer) if level > outer => self,
            _ if RUSTDOC_SECTIONS.contains(&title.as_str()) => Self::Dropped(level),
            _ if ARGUMENT_SECTIONS.contains(&title.as_str()) => Self::Arguments,
            _ => Self::Kept,
        }
    }
}

fn unindented<'a>(attributes: &[&'a str]) -> Vec<&'a str> {
    let mut lines = Vec::new();
    for attribute in attributes {
        let own: Vec<&str> = attribute.split('\n').map(str::trim_end).collect();
        // A `/** .. */` comment may have a star on every line.
        let mut later_lines = own.iter().skip(1).filter(|line| !line.is_empty());
        let starred =
            own.len() > 1 && later_lines.all(|line| line.starts_with(' ') && line.trim_start().starts_with('*'));
        for line in own {
            let line = if starred { line.trim_start().strip_prefix('*').unwrap_or(line) } else { line };
            lines.push(line);
        }
    }
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let shared = lines.iter().filter(|line| !line.is_empty()).map(|line| indent(line)).min().unwrap_or(0);
    for line in &mut lines {
        // An included file has no indent, but the `///` lines beside it still have their one space.
        let cut = if indent(line) == 1 { 1 } else { shared.min(line.len()) };
        *line = &line[cut..];
    }
    lines
}

/// The level and the title of a Markdown heading.
fn heading(line: &str) -> Option<(usize, &str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    if level > 0 && title.starts_with(' ') { Some((level, title.trim())) } else { None }
}

/// The label of a line such as ``[`Hit`]: crate::Hit``.
fn link_definition(line: &str) -> Option<&str> {
    let (label, target) = line.strip_prefix('[')?.split_once("]: ")?;
    let target = target.trim();
    let is_target =
        target.contains('/') || target.contains(".html") || is_item_name(target) || is_link_target(target, &[]);
    if !target.contains(' ') && (is_target || is_code(label)) { Some(label) } else { None }
}

fn without_links(line: &str, labels: &[&str]) -> String {
    let mut out = String::new();
    let mut rest = line;
    while let Some(start) = rest.find(['[', '`']) {
        out.push_str(&rest[..start]);
        rest = &rest[start..];
        // As in `items[i]`.
        let is_index = out.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        if rest.starts_with('[')
            && !is_index
            && let Some((text, after)) = link(rest, labels)
        {
            out.push_str(&text);
            rest = after;
            continue;
        }
        // Inline code is copied whole, with any brackets in it.
        let taken = if let Some(code) = rest.strip_prefix('`')
            && let Some(end) = code.find('`')
        {
            end + 2
        } else {
            1
        };
        out.push_str(&rest[..taken]);
        rest = &rest[taken..];
    }
    out + rest
}

/// The words of the link that `text` starts with, and what follows it. Brackets such as `[0, 1]` are no link.
fn link<'a>(text: &'a str, labels: &[&str]) -> Option<(String, &'a str)> {
    let (label, after) = text[1..].split_once(']')?;
    if let Some(target) = after.strip_prefix('(') {
        let mut end = target.find(')')?;
        // The target may be a function, as in `[text](run())`.
        if target[..end].ends_with('(') && target[end + 1..].starts_with(')') {
            end += 1;
        }
        let url = &target[..end];
        let after = &target[end + 1..];
        if url.contains("://") {
            return Some((format!("{label} ({url})"), after));
        }
        let is_link = is_code(label) || is_link_target(url, labels) || is_item_name(url) || url.contains(".html");
        return if is_link { Some((label.to_owned(), after)) } else { None };
    }
    if let Some(reference) = after.strip_prefix('[')
        && let Some((target, after)) = reference.split_once(']')
        && is_link_target(target, labels)
    {
        return Some((label.to_owned(), after));
    }
    if is_link_target(label, labels) { Some((label.to_owned(), after)) } else { None }
}

/// Whether text in brackets surely names a Rust item or one of the defined `labels`. A word such as `Bug` may not.
fn is_link_target(text: &str, labels: &[&str]) -> bool {
    let path = text.strip_suffix("()").unwrap_or(text);
    let is_path = path.split("::").all(is_identifier) && (path.contains("::") || text.ends_with("()"));
    is_code(text) || labels.contains(&text) || (is_path && text.parse::<std::net::Ipv6Addr>().is_err())
}

fn is_code(text: &str) -> bool {
    text.len() > 2 && text.starts_with('`') && text.ends_with('`')
}

/// Whether it is spelt as a type is.
fn is_item_name(text: &str) -> bool {
    is_identifier(text) && text.starts_with(char::is_uppercase) && text.contains(char::is_lowercase)
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}
