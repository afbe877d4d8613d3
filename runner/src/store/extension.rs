//! What `extend` has added to a campaign, and which looks at the data that makes.

use super::Manifest;
use crate::model::Looks;
use serde::{Deserialize, Serialize};

/// It owns the rounds from its first up to the next extension's, and the cells from its first on likewise.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extension {
    pub created: jiff::Timestamp,
    pub command: String,
    pub first_round: u32,
    /// The number of cells that there were before it.
    pub first_cell: usize,
    pub added_cells: usize,
    /// The stacks whose kernel is not the one that measured the earlier rounds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rebuilt: Vec<String>,
}

impl Manifest {
    /// The most looks that any of its comparisons can have had.
    pub fn looks(&self) -> Looks {
        let of_run =
            |run: &Self| Looks { planned: run.matrix.repeats.looks().len(), added: run.extensions.len() };
        self.runs().into_iter().map(of_run).reduce(Looks::with).unwrap_or_else(|| of_run(self))
    }

    /// The extension that a round belongs to, counted from 1; 0 for the campaign as it was planned.
    pub fn stage_of_round(&self, round: u32) -> usize {
        self.extensions.partition_point(|extension| extension.first_round <= round)
    }

    /// Likewise for the one that brought a cell.
    pub fn stage_of_cell(&self, cell: usize) -> usize {
        self.extensions.partition_point(|extension| extension.first_cell <= cell)
    }

    /// The round after which the runner looks next. Added cells get the looks of `repeats`, and added rounds no more.
    pub fn next_look(&self) -> Option<u32> {
        let rounds_before = match self.extensions.last() {
            None => 0,
            Some(extension) if extension.added_cells > 0 => extension.first_round.saturating_sub(1),
            Some(_) => return None,
        };
        let looks = self.matrix.repeats.looks().into_iter();
        looks.map(|look| rounds_before + look).find(|&look| look > self.last_round())
    }
}
