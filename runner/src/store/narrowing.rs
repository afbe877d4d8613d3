//! The manifest of a report on part of a campaign, or with other baselines. Such a manifest is never saved.

use super::Manifest;
use crate::model::{Axis, Pair};
use indexmap::IndexMap;
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};

impl Manifest {
    pub fn choose_baselines(&mut self, baselines: &[(Axis, String)]) {
        let pairs = baselines.iter().flat_map(|(axis, value)| self.pairs_along(*axis, value));
        self.chosen_pairs = Some(pairs.unique_by(|pair| (pair.cell, pair.baseline)).collect());
        (self.matrix.baselines, self.matrix.baseline_cell) =
            (Some(baselines.iter().cloned().collect()), None);
        self.renew_advice();
    }

    /// Leaves it the `kept` cells, and of its pairs only these, whose sides are among them.
    pub fn narrow(&mut self, kept: &BTreeSet<usize>, pairs: &[Pair]) {
        if pairs.is_empty() && !self.pairs().is_empty() {
            // That a slice compares nothing needs no advice.
            self.matrix.baselines = Some(IndexMap::new());
        }
        let places: HashMap<usize, usize> = kept.iter().copied().zip(0..).collect();
        let moved =
            |pair: &Pair| Pair { cell: places[&pair.cell], baseline: places[&pair.baseline], ..*pair };
        self.chosen_pairs = Some(pairs.iter().map(moved).collect());
        self.cells = kept.iter().map(|&cell| self.cells[cell].clone()).collect();
        for job in &mut self.jobs {
            for cells in job.companies.iter_mut().chain([&mut job.cells]) {
                *cells = cells.iter().filter_map(|cell| places.get(cell).copied()).collect();
            }
            job.companies.retain(|company| !company.is_empty());
        }
        self.jobs.retain(|job| !job.cells.is_empty());
        for extension in &mut self.extensions {
            extension.first_cell = kept.range(..extension.first_cell).count();
        }
        if let Some(merged) = &mut self.merged {
            merged.origins = kept.iter().map(|&cell| merged.origins[cell]).collect();
        }
    }
}
