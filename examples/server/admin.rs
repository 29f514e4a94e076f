//! Reports, and the tools that move money or destroy data.

use std::collections::BTreeMap;

use toolwright::{State, toolbox};

use crate::{CreditLimit, Desk, DeskError, Status};

#[toolbox(part = admin)]
impl Desk {
    /// Count each team's open tickets.
    #[tool(read_only)]
    fn count_open(&self) -> BTreeMap<&str, u32> {
        let mut counts = BTreeMap::new();
        for ticket in self.tickets.values() {
            if ticket.status == Status::Open {
                let count = counts.entry(ticket.team.as_str()).or_insert(0);
                *count += 1;
            }
        }
        counts
    }

    /// Credit a ticket's customer.
    ///
    /// # Arguments
    /// * `id` - The ticket's number.
    /// * `cents` - How much.
    // The closure names the parameters that it reads. `_limit` is there only for it.
    #[tool(needs_approval = |cents, limit| *cents > limit.cents, effects = ["money"], timeout = "30s")]
    fn credit(&mut self, id: u32, #[arg(min = 1)] cents: u32, _limit: State<CreditLimit>) -> Result<(), DeskError> {
        let ticket = self.ticket_mut(id)?;
        ticket.credited_cents = ticket.credited_cents.saturating_add(cents);
        Ok(())
    }

    /// Delete a ticket for good.
    ///
    /// # Arguments
    /// * `id` - The ticket's number.
    #[tool(destructive, needs_approval)]
    fn delete_ticket(&mut self, id: u32) -> Result<(), DeskError> {
        match self.tickets.remove(&id) {
            Some(_) => Ok(()),
            None => Err(DeskError::NoTicket(id)),
        }
    }

    /// Delete every closed ticket for good.
    #[tool(destructive, needs_approval)]
    fn purge_closed(&mut self) {
        self.tickets.retain(|_, ticket| ticket.status == Status::Open);
    }
}
