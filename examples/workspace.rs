//! An assistant for one folder: it searches and reads in parallel, writes only with approval, and cannot leave.
//!
//! `WORKSPACE_DIR=notes cargo run --example workspace --features cli -- chat --model anthropic:NAME`

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

// Paths are resolved beneath an open folder, so neither `..` nor a link leads out of it.
use cap_std::fs::Dir;
use toolwright::{Context, Progress, Registry, toolbox};

const MAX_FILE_BYTES: u64 = 1024 * 1024;

struct Workspace {
    root: Dir,
    files: BTreeSet<PathBuf>,
}

#[toolbox(prefix = "")]
impl Workspace {
    /// Finds the workspace's files, once, before any tool runs.
    #[prepare]
    fn index(&mut self) -> io::Result<()> {
        let mut folders_to_visit = vec![PathBuf::new()];
        while let Some(folder) = folders_to_visit.pop() {
            // The root's own path is empty, and can be opened only as `.`.
            let Ok(entries) = self.root.read_dir(Path::new(".").join(&folder)) else {
                // One unreadable folder should not make the others unusable.
                continue;
            };
            for entry in entries {
                let entry = entry?;
                let name = entry.file_name();
                if is_ignored(&name.to_string_lossy()) {
                    continue;
                }
                let file_type = entry.file_type()?;
                if file_type.is_dir() {
                    folders_to_visit.push(folder.join(name));
                } else if file_type.is_file() {
                    self.files.insert(folder.join(name));
                }
            }
        }
        Ok(())
    }

    /// List the workspace's files.
    #[tool(read_only, effects = ["fs"])]
    fn list(&self) -> String {
        let mut lines = Vec::new();
        for path in &self.files {
            lines.push(path.display().to_string());
        }
        lines.join("\n")
    }

    /// Find the lines that hold a text, in any case.
    #[tool(read_only, effects = ["fs"])]
    fn search(
        &self,
        /// The text to look for.
        #[arg(min_len = 1)]
        text: &str,
        /// The most lines to return.
        #[arg(default = 20, min = 1, max = 200)]
        limit: usize,
        context: &Context,
    ) -> Vec<String> {
        let wanted = text.to_lowercase();
        let file_count = self.files.len() as u64;
        let mut hits = Vec::new();
        for (file_index, path) in self.files.iter().enumerate() {
            // A sync tool cannot be stopped from outside, so it has to ask.
            if context.is_cancelled() {
                break;
            }
            context.progress(Progress::new(file_index as u64 + 1, file_count));

            // The file may have gone since it was indexed.
            let Ok(content) = self.start_of_file(path) else { continue };
            for (line_index, line) in content.lines().enumerate() {
                let line = line.trim_end();
                if !line.to_lowercase().contains(&wanted) {
                    continue;
                }
                let line_number = line_index + 1;
                // Only 200 characters, so that one long line cannot crowd out the other hits.
                hits.push(format!("{}:{line_number}: {line:.200}", path.display()));
                if hits.len() == limit {
                    return hits;
                }
            }
        }
        hits
    }

    /// Read a text file.
    #[tool(read_only, effects = ["fs"])]
    fn read(
        &self,
        /// The file's path inside the workspace.
        path: &Path,
    ) -> io::Result<String> {
        let metadata = self.root.metadata(path)?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("only files of up to 1 MiB can be read"));
        }
        self.root.read_to_string(path)
    }

    /// Create or replace a text file.
    #[tool(needs_approval, destructive, effects = ["fs"])]
    fn write(
        &mut self,
        /// The file's path inside the workspace.
        path: &Path,
        /// The whole new content.
        content: &str,
    ) -> io::Result<()> {
        if let Some(folder) = path.parent() {
            self.root.create_dir_all(folder)?;
        }
        self.root.write(path, content)?;
        // So that `a.txt` and `./a.txt` are one file in the index.
        let canonical_path = self.root.canonicalize(path)?;
        self.files.insert(canonical_path);
        Ok(())
    }

    /// Bytes that are not UTF-8 are replaced, so that the rest of such a file can still be searched.
    fn start_of_file(&self, path: &Path) -> io::Result<String> {
        let file = self.root.open(path)?;
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn is_ignored(name: &str) -> bool {
    name.starts_with('.') || name == "target" || name == "node_modules"
}

fn registry() -> Result<Registry, Box<dyn std::error::Error>> {
    let folder = match std::env::var_os("WORKSPACE_DIR") {
        Some(folder) => PathBuf::from(folder),
        None => PathBuf::from("."),
    };
    let root = match Dir::open_ambient_dir(&folder, cap_std::ambient_authority()) {
        Ok(root) => root,
        Err(error) => return Err(format!("{}: {error}", folder.display()).into()),
    };
    let workspace = Workspace { root, files: BTreeSet::new() };
    let registry = Registry::builder().with(workspace).build()?;
    Ok(registry)
}

fn main() -> ExitCode {
    match registry() {
        Ok(registry) => toolwright::cli::main(registry),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
