//! The everyday tools.

use schemars::JsonSchema;
use serde::Deserialize;
use toolwright::{ToolError, ToolOutput, toolbox};

use crate::{Desk, DeskError, Status, Ticket};

#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// Words in the title.
    text: Option<String>,
    /// Only tickets in this state.
    status: Option<Status>,
}

impl Filter {
    fn matches(&self, ticket: &Ticket) -> bool {
        let text_matches = match &self.text {
            Some(text) => ticket.title.contains(text),
            None => true,
        };
        let status_matches = match self.status {
            Some(status) => ticket.status == status,
            None => true,
        };
        text_matches && status_matches
    }
}

#[toolbox(part = tickets)]
impl Desk {
    /// Open a ticket, and give its number.
    #[tool(destructive = false)]
    fn open_ticket(
        &mut self,
        /// One line about the problem.
        #[arg(min_len = 1, max_len = 120)]
        title: String,
        /// Who takes it.
        #[arg(choices = &self.teams)]
        team: String,
    ) -> u32 {
        self.last_id += 1;
        let id = self.last_id;
        let ticket =
            Ticket { id, title, team, status: Status::Open, assignee: None, comments: Vec::new(), credited_cents: 0 };
        self.tickets.insert(id, ticket);
        id
    }

    /// Show one ticket.
    ///
    /// # Arguments
    /// * `id` - The ticket's number.
    #[tool(read_only)]
    fn get_ticket(&self, id: u32) -> Result<&Ticket, DeskError> {
        self.tickets.get(&id).ok_or(DeskError::NoTicket(id))
    }

    /// Find the numbers of tickets.
    #[tool(read_only)]
    fn find_tickets(&self, #[arg(flatten)] filter: Filter) -> Result<ToolOutput, ToolError> {
        let mut ids = Vec::new();
        let mut tickets = Vec::new();
        for ticket in self.tickets.values() {
            if filter.matches(ticket) {
                ids.push(ticket.id);
                tickets.push(ticket);
            }
        }
        // The model reads the numbers, and a program also gets the tickets.
        let data = serde_json::json!({"tickets": tickets});
        ToolOutput::new(format!("Found: {ids:?}")).with_data(&data)
    }

    /// Change a ticket. What is left out stays as it is.
    ///
    /// # Arguments
    /// * `id` - The ticket's number.
    /// * `title` - A new title.
    /// * `assignee` - Who works on it, or null for no one.
    #[tool(idempotent)]
    fn edit_ticket(
        &mut self,
        id: u32,
        title: Option<String>,
        assignee: Option<Option<String>>,
    ) -> Result<(), DeskError> {
        let ticket = self.ticket_mut(id)?;
        if let Some(title) = title {
            ticket.title = title;
        }
        // `None` means that it was left out, and `Some(None)` that it was null.
        if let Some(assignee) = assignee {
            ticket.assignee = assignee;
        }
        Ok(())
    }

    /// Add a comment to an open ticket.
    ///
    /// # Arguments
    /// * `id` - The ticket's number.
    /// * `text` - The comment.
    #[tool(destructive = false)]
    fn add_comment(&mut self, id: u32, text: String) -> Result<(), DeskError> {
        let ticket = self.ticket_mut(id)?;
        if ticket.status == Status::Closed {
            return Err(DeskError::Closed(id));
        }
        ticket.comments.push(text);
        Ok(())
    }

    /// Close a ticket.
    ///
    /// # Arguments
    /// * `id` - The ticket's number.
    #[tool(idempotent, destructive = false)]
    fn close_ticket(&mut self, id: u32) -> Result<(), DeskError> {
        self.ticket_mut(id)?.status = Status::Closed;
        Ok(())
    }

    /// Open a closed ticket again.
    ///
    /// # Arguments
    /// * `id` - The ticket's number.
    #[tool(idempotent, destructive = false)]
    fn reopen_ticket(&mut self, id: u32) -> Result<(), DeskError> {
        self.ticket_mut(id)?.status = Status::Open;
        Ok(())
    }
}
