//! Which calls of a batch overlap.

use futures_util::StreamExt;

use super::{Executor, Planned, Settled, Terms};

/// Which calls of a batch may overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduling {
    /// Neighbouring `read_only` and `concurrent` calls overlap. Any other waits for those before it, and runs alone.
    #[default]
    Safe,
    /// All calls overlap.
    Parallel,
    /// One call at a time.
    Sequential,
}

impl Executor {
    /// One entry for each call, in order. Once a call waits, nothing past the next barrier runs.
    pub(crate) async fn run_planned(&self, planned: &[Planned], terms: &Terms<'_>) -> Vec<Settled> {
        let mut settled = Vec::with_capacity(planned.len());
        while settled.len() < planned.len() {
            let rest = &planned[settled.len()..];
            let start = settled.len();
            match &rest[..rest.iter().take_while(|next| self.overlaps(next)).count().max(1)] {
                [only] => settled.push(self.settle(&only.call, &only.prior, terms).await),
                group => settled.extend(Box::pin(self.overlap(group, terms)).await),
            }
            if !settled[start..].iter().all(|settled| matches!(settled, Settled::Done(_))) {
                for held in &planned[settled.len()..] {
                    settled.push(Box::pin(self.preview(held, terms)).await);
                }
            }
        }
        settled
    }

    async fn overlap(&self, group: &[Planned], terms: &Terms<'_>) -> impl Iterator<Item = Settled> + use<> {
        let start =
            |index: usize| async move { (index, self.settle(&group[index].call, &group[index].prior, terms).await) };
        let running = futures_util::stream::iter(0..group.len()).map(start).buffer_unordered(self.config.max_parallel);
        let mut finished: Vec<_> = running.collect().await;
        finished.sort_by_key(|(index, _)| *index);
        finished.into_iter().map(|(_, settled)| settled)
    }

    fn overlaps(&self, planned: &Planned) -> bool {
        match self.config.scheduling {
            Scheduling::Safe => self.registry().get(planned.call.name()).is_some_and(|tool| tool.is_concurrent()),
            scheduling => scheduling == Scheduling::Parallel,
        }
    }
}
