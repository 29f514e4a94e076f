//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args as Flags, Parser, Subcommand};

use crate::schema::Dialect;

/// Tools for language models: look at them, call them, chat with them, or serve them over MCP.
#[derive(Parser)]
pub(super) struct Args {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List the tools
    List {
        /// Print JSON, with the schemas
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        select: SelectArgs,
    },
    /// Print the tools' declarations as a provider takes them
    Schema {
        /// openai-chat, openai-responses or anthropic, each also with -strict; gemini; mcp
        #[arg(long, value_name = "NAME")]
        dialect: Dialect,
        #[command(flatten)]
        select: SelectArgs,
    },
    /// Report what a provider would refuse or lose; exits with 1 on a fault
    Check {
        /// Check only this dialect; may be repeated [default: all]
        #[arg(long, value_name = "NAME")]
        dialect: Vec<Dialect>,
        #[command(flatten)]
        select: SelectArgs,
    },
    /// Record what the tools promise in a lock file, or check them against it
    Lock(LockArgs),
    /// Call one tool; exits with 1 if the result is an error
    Call(CallArgs),
    /// Ask a model that can use the tools; interactive without a prompt
    Chat(Box<ChatArgs>),
    /// Show past runs with their calls, results and errors
    Logs(LogsArgs),
    /// Serve the tools over MCP, on standard input and output unless --http is given
    Mcp(McpArgs),
}

#[derive(Flags)]
pub(super) struct SelectArgs {
    /// Use only this tool, or turn on the built-in `time` or `version`; may be repeated
    #[arg(short = 'T', long = "tool", value_name = "TOOL")]
    pub(super) tools: Vec<String>,
    /// Use this profile's tools
    #[arg(long, value_name = "NAME")]
    pub(super) profile: Option<String>,
    /// Add the tools of the MCP servers in this `mcpServers` file; may be repeated
    #[arg(long, value_name = "FILE")]
    pub(super) mcp: Vec<PathBuf>,
    /// Withhold those servers' tools that are not as this lock file has them
    #[arg(long, value_name = "LOCK", requires = "mcp")]
    pub(super) pin: Option<PathBuf>,
}

#[derive(Flags)]
pub(super) struct LockArgs {
    /// Write nothing; print every change, and exit with 1 if one is breaking or loosened
    #[arg(long)]
    pub(super) check: bool,
    /// The lock file
    #[arg(long, value_name = "FILE", default_value = "tools.lock.json")]
    pub(super) file: PathBuf,
    #[command(flatten)]
    pub(super) select: SelectArgs,
}

#[derive(Flags)]
pub(super) struct CallArgs {
    /// The tool's name
    pub(super) name: String,
    /// The arguments, or - to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    pub(super) arguments: String,
    #[command(flatten)]
    pub(super) select: SelectArgs,
}

#[derive(Flags)]
pub(super) struct ChatArgs {
    /// What to ask, or - to read it from standard input
    pub(super) prompt: Option<String>,
    /// `--continue "a prompt"` is valid, so an id after that flag arrives as a prompt would.
    #[arg(hide = true)]
    pub(super) second_word: Option<String>,
    /// openai:NAME, openai-chat:NAME, anthropic:NAME, gemini:NAME, echo, or an alias
    #[arg(short, long, value_name = "SPEC")]
    pub(super) model: Option<String>,
    /// Send requests to this server
    #[arg(long, value_name = "URL", requires = "model")]
    pub(super) base_url: Option<String>,
    /// Wait for each whole reply
    #[arg(long)]
    pub(super) no_stream: bool,
    /// The system prompt
    #[arg(short, long, value_name = "TEXT")]
    pub(super) system: Option<String>,
    /// Set temperature, top_p, max_output_tokens, effort, show_reasoning, tool_choice, parallel_calls, or any field of
    /// the request
    #[arg(short, long = "option", num_args = 2, value_names = ["KEY", "VALUE"], allow_negative_numbers = true)]
    pub(super) options: Vec<String>,
    #[command(flatten)]
    pub(super) select: SelectArgs,
    /// Ask before every call
    #[arg(long)]
    pub(super) approve: bool,
    /// Show whole arguments and results, repairs, reasoning and usage
    #[arg(long)]
    pub(super) debug: bool,
    /// The most requests for one prompt [default: 25]
    #[arg(long, value_name = "N")]
    pub(super) max_steps: Option<usize>,
    #[command(flatten)]
    pub(super) log: LogFile,
    /// Keep no log
    #[arg(long, conflicts_with_all = ["log", "continues"])]
    pub(super) no_log: bool,
    /// Go on with the log's latest conversation, or with this one, and with its profile and tools
    #[arg(short, long = "continue", value_name = "ID", num_args = 0..=1, require_equals = true)]
    pub(super) continues: Option<Option<String>>,
}

#[derive(Flags)]
pub(super) struct LogFile {
    /// The run log [default: $TOOLWRIGHT_LOG, or PROGRAM/log.sqlite in your state folder]
    #[arg(long, value_name = "FILE")]
    pub(super) log: Option<PathBuf>,
}

#[derive(Flags)]
pub(super) struct LogsArgs {
    #[command(flatten)]
    pub(super) log: LogFile,
    /// Print JSON
    #[arg(long)]
    pub(super) json: bool,
    /// Only the runs that called this tool; may be repeated
    #[arg(short = 'T', long = "tool", value_name = "TOOL")]
    pub(super) tools: Vec<String>,
    /// Only the runs of this conversation
    #[arg(short, long, value_name = "ID")]
    pub(super) conversation: Option<String>,
    /// How many runs, counted from the latest
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    pub(super) count: usize,
}

#[derive(Flags)]
pub(super) struct McpArgs {
    /// Listen on HOST:PORT, or on a port of 127.0.0.1. $TOOLWRIGHT_MCP_TOKEN sets a bearer token
    #[arg(long, value_name = "ADDR")]
    pub(super) http: Option<String>,
    /// Also take this Host header; may be repeated
    #[arg(long, value_name = "HOST", requires = "http")]
    pub(super) allow_host: Vec<String>,
    #[command(flatten)]
    pub(super) select: SelectArgs,
}
