//! A help desk's MCP server: one toolbox with a dozen tools, in three files, and a lock file.
//!
//! `cargo run --example server --features cli -- list`, or `-- mcp` to serve it.

mod admin;
mod tickets;

use std::collections::BTreeMap;
use std::process::ExitCode;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolwright::{ErrorKind, ErrorText, IntoToolError, Registry, ToolError, toolbox};

struct Desk {
    tickets: BTreeMap<u32, Ticket>,
    last_id: u32,
    /// In a real program, these would come from its settings.
    teams: Vec<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Ticket {
    id: u32,
    title: String,
    team: String,
    status: Status,
    assignee: Option<String>,
    comments: Vec<String>,
    credited_cents: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Open,
    Closed,
}

/// The most that a customer is credited without a person's approval.
struct CreditLimit {
    cents: u32,
}

enum DeskError {
    NoTicket(u32),
    Closed(u32),
}

impl IntoToolError for DeskError {
    fn into_tool_error(self) -> ToolError {
        match self {
            Self::NoTicket(id) => ToolError::new(ErrorKind::NotFound, format!("there is no ticket {id}")),
            Self::Closed(id) => ToolError::failed(format!("ticket {id} is closed; reopen it first")),
        }
    }
}

#[toolbox(parts = [tickets, admin], prefix = "")]
impl Desk {
    /// List the teams that take tickets.
    #[tool(read_only, open_world = false)]
    fn list_teams(&self) -> &[String] {
        &self.teams
    }

    fn ticket_mut(&mut self, id: u32) -> Result<&mut Ticket, DeskError> {
        self.tickets.get_mut(&id).ok_or(DeskError::NoTicket(id))
    }
}

fn main() -> ExitCode {
    let teams = vec!["billing".to_owned(), "shipping".to_owned()];
    let desk = Desk { tickets: BTreeMap::new(), last_id: 0, teams };
    let registry = Registry::builder()
        .with(desk)
        .state(CreditLimit { cents: 2_000 })
        // Clients read only the messages that were written for them, such as `DeskError`'s.
        .error_text(ErrorText::Hidden)
        .build()
        .expect("valid tools");
    toolwright::cli::main(registry)
}
