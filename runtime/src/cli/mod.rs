//! A ready-made command line for your tools: `list`, `schema`, `check`, `lock`, `call`, `chat`, `logs` and `mcp`.
//!
//! ```no_run
//! use toolwright::{Registry, tool};
//!
//! /// Multiply two integers.
//! #[tool]
//! fn multiply(a: i64, b: i64) -> i64 { a * b }
//!
//! fn main() -> std::process::ExitCode {
//!     toolwright::cli::main(Registry::builder().with(multiply_tool()).build().expect("valid tools"))
//! }
//! ```

mod approval;
mod args;
mod builtin;
mod call;
mod chat;
mod console;
mod display;
mod earlier;
mod editor;
mod input;
mod inspect;
mod lines;
mod lock;
mod logs;
mod options;
mod outline;
mod serve;
mod servers;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::agent::Agent;
use crate::executor::Executor;
use crate::model::Echo;
use crate::providers::Models;
use crate::registry::Registry;
use args::{Args, Command};
use inspect::ListFormat;
use servers::IfUnreachable;

/// Runs the command line for these tools, and gives the exit code.
pub fn main(registry: Registry) -> ExitCode {
    Cli::new(registry).run()
}

/// The command line, for tools with an executor or an agent of your own.
#[derive(Debug)]
#[must_use]
pub struct Cli {
    backend: Backend,
    name: String,
    version: String,
    models: Models,
}

/// What the commands get their tools from.
#[derive(Debug)]
enum Backend {
    Executor(Executor),
    Agent(Agent),
}

impl Cli {
    /// For a [`Registry`], or for an [`Executor`] whose gates and limits then hold in every command.
    pub fn new(tools: impl Into<Executor>) -> Self {
        Self::of(Backend::Executor(tools.into()))
    }

    /// For an agent. Its model is the default of `chat`, and its profiles can be chosen.
    pub fn from_agent(agent: Agent) -> Self {
        Self::of(Backend::Agent(agent))
    }

    fn of(backend: Backend) -> Self {
        let program = std::env::args_os().next().map(std::path::PathBuf::from);
        let name = program.as_deref().and_then(|path| path.file_stem()?.to_str()).unwrap_or("toolwright").to_owned();
        Self { backend, name, version: format!("(toolwright {})", env!("CARGO_PKG_VERSION")), models: Models::new() }
    }

    /// Sets the name and version for `--version`, the `version` tool, MCP clients and the default log's folder.
    pub fn name(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { name: name.into(), version: version.into(), ..self }
    }

    /// Sets the aliases and HTTP settings behind `--model`.
    pub fn models(self, models: Models) -> Self {
        Self { models, ..self }
    }

    /// Reads the process's arguments, runs the command, and gives the exit code.
    ///
    /// That is 0 on success, 1 on failure, 2 for a mistake in the command, and 130 after Ctrl-C.
    pub fn run(self) -> ExitCode {
        console::escape_panics();
        self.run_command_line(std::env::args_os())
    }

    /// Runs the command that these arguments give, without the program's name. It suits tests, async ones too.
    ///
    /// Input and output are still the process's. After `call`, `chat` or `mcp`, Ctrl-C no longer ends that process.
    ///
    /// ```
    /// # use toolwright::{Registry, cli::Cli};
    /// # let registry = Registry::builder().build()?;
    /// assert_eq!(Cli::new(registry).run_with(["check"]), std::process::ExitCode::SUCCESS);
    /// # Ok::<(), toolwright::RegistryError>(())
    /// ```
    pub fn run_with(&self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
        let program = OsString::from(&self.name);
        self.run_command_line(std::iter::once(program).chain(arguments.into_iter().map(Into::into)))
    }

    fn run_command_line(&self, words: impl Iterator<Item = OsString>) -> ExitCode {
        let command = Args::command().name(self.name.clone()).version(self.version.clone());
        let args = match command.try_get_matches_from(words).and_then(|matches| Args::from_arg_matches(&matches)) {
            Ok(args) => args,
            Err(error) => {
                _ = error.print();
                return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
            }
        };
        let result = match crate::sync::block_on(self.dispatch(args.command)) {
            Ok(result) => result,
            Err(no_runtime) => Err(EarlyExit::failure(no_runtime)),
        };
        match result {
            Ok(()) => ExitCode::SUCCESS,
            Err(exit) => exit.report(),
        }
    }

    async fn dispatch(&self, command: Command) -> CommandResult {
        match command {
            Command::List { json, select } => {
                let format = if json { ListFormat::Json } else { ListFormat::Text };
                inspect::list(&self.prepared_registry(&select).await?, format)
            }
            Command::Schema { dialect, select } => inspect::schema(&self.prepared_registry(&select).await?, dialect),
            Command::Check { dialect, select } => inspect::check(&self.prepared_registry(&select).await?, &dialect),
            Command::Lock(lock) => lock::run(self, &lock).await,
            Command::Call(call) => call::run(self, call).await,
            Command::Chat(chat) => chat::run(self, *chat).await,
            Command::Logs(logs) => logs::run(self, &logs),
            Command::Mcp(mcp) => serve::run(self, mcp).await,
        }
    }

    fn agent(&self) -> Result<Agent, EarlyExit> {
        match &self.backend {
            Backend::Agent(agent) => Ok(agent.clone()),
            Backend::Executor(executor) => Ok(Agent::builder(Echo).tools(executor.clone()).build()?),
        }
    }

    /// The executor for the tools that `--profile`, `--mcp` and `-T` select.
    async fn executor(&self, select: &args::SelectArgs) -> Result<Executor, EarlyExit> {
        let all = self.all_tools(select, IfUnreachable::Warn).await?;
        self.narrowed(&all, &select.tools)
    }

    /// The profile's tools and the servers', among which is each that `-T` names.
    async fn all_tools(&self, select: &args::SelectArgs, rule: IfUnreachable) -> Result<Executor, EarlyExit> {
        let agent = self.agent()?;
        let executor = agent.profile(select.profile.as_deref()).map_err(EarlyExit::usage)?;
        let registry = servers::add(executor.user_registry(), select, rule).await?;
        builtin::check_names(&registry, &select.tools).await?;
        Ok(executor.with_registry(registry))
    }

    fn narrowed(&self, all: &Executor, names: &[String]) -> Result<Executor, EarlyExit> {
        Ok(all.with_registry(builtin::select(self, all.user_registry(), names)?))
    }

    async fn prepared_registry(&self, select: &args::SelectArgs) -> Result<Registry, EarlyExit> {
        let registry = self.executor(select).await?.user_registry().clone();
        registry.prepare().await?;
        Ok(registry)
    }
}

type CommandResult = Result<(), EarlyExit>;

/// Any end but success.
enum EarlyExit {
    Failure(String),
    /// A failure that the user has been shown already.
    AlreadyReported,
    /// A mistake in the command.
    Usage(String),
    Interrupted,
    /// The reader of standard output has left, which is no error.
    ClosedPipe,
}

impl EarlyExit {
    fn failure(message: impl std::fmt::Display) -> Self {
        Self::Failure(message.to_string())
    }

    fn usage(message: impl std::fmt::Display) -> Self {
        Self::Usage(message.to_string())
    }

    fn report(self) -> ExitCode {
        if let Self::Failure(message) | Self::Usage(message) = &self {
            console::error(message);
        }
        ExitCode::from(match self {
            Self::Failure(_) | Self::AlreadyReported => 1,
            Self::Usage(_) => 2,
            Self::Interrupted => 130,
            Self::ClosedPipe => 0,
        })
    }
}

impl<E: std::error::Error> From<E> for EarlyExit {
    fn from(error: E) -> Self {
        Self::failure(error)
    }
}
