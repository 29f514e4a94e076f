//! An assistant for one folder: it searches and reads in parallel, writes only with approval, and cannot leave.
//!
//! `WORKSPACE_DIR=notes cargo run --example workspace --features cli -- chat --model anthropic:NAME`

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

// Paths are resolved beneath an open folder, so neither `..` nor a link leads out of it.
use cap_std::fs::Dir;
use toolwright::{Context, Registry, toolbox};

const MAX_FILE_BYTES: u64 = 1 << 20;

struct Workspace {
    root: Dir,
    files: BTreeSet<PathBuf>,
}

#[toolbox(prefix = "")]
impl Workspace {
    #[prepare]
    fn index(&mut self) -> io::Result<()> {
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            // A folder that cannot be read is left out.
            for entry in self.root.read_dir(Path::new(".").join(&folder)).into_iter().flatten() {
                let entry = entry?;
                let (name, kind) = (entry.file_name(), entry.file_type()?);
                match name.to_string_lossy() {
                    text if text.starts_with('.') || text == "target" || text == "node_modules" => {}
                    _ if kind.is_dir() => folders.push(folder.join(&name)),
                    _ if kind.is_file() => _ = self.files.insert(folder.join(&name)),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// List the workspace's files.
    #[tool(read_only, effects = ["fs"])]
    fn list(&self) -> String {
        self.files.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join("\n")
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
        let files = self.files.iter().zip(1..).take_while(|_| !context.is_cancelled());
        let lines = files.flat_map(|(path, done)| {
            context.progress((done, self.files.len() as u64));
            let file = self.root.open(path).map(|file| BufReader::new(file.take(MAX_FILE_BYTES)));
            let lines = file.into_iter().flat_map(|file| file.split(b'\n').map_while(Result::ok));
            lines
                .map(|line| String::from_utf8_lossy(&line).trim_end().to_owned())
                .zip(1..)
                .map(move |line| (path, line))
        });
        let hits = lines.filter(|(_, (line, _))| line.to_lowercase().contains(&wanted));
        hits.take(limit).map(|(path, (line, number))| format!("{}:{number}: {line:.200}", path.display())).collect()
    }

    /// Read a text file.
    #[tool(read_only, effects = ["fs"])]
    fn read(
        &self,
        /// The file's path inside the workspace.
        path: &Path,
    ) -> io::Result<String> {
        let facts = self.root.metadata(path)?;
        if !facts.is_file() || facts.len() > MAX_FILE_BYTES {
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
        path.parent().map_or(Ok(()), |folder| self.root.create_dir_all(folder))?;
        self.root.write(path, content)?;
        self.files.insert(self.root.canonicalize(path)?);
        Ok(())
    }
}

fn registry() -> Result<Registry, Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::var_os("WORKSPACE_DIR").unwrap_or_else(|| ".".into()));
    let root = Dir::open_ambient_dir(&folder, cap_std::ambient_authority())
        .map_err(|error| format!("{}: {error}", folder.display()))?;
    Ok(Registry::builder().with(Workspace { root, files: BTreeSet::new() }).build()?)
}

fn main() -> ExitCode {
    registry().map(toolwright::cli::main).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
