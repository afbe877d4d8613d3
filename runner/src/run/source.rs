//! A matrix file, and what the command line changes in it.

use super::drive;
use crate::config::{self, Expanded};
use crate::error::Result;
use crate::model::Scheduler;
use crate::store::Manifest;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Source {
    pub matrix: PathBuf,
    pub define: Vec<(String, String)>,
    pub scheduler: Option<Scheduler>,
    pub reboot: bool,
}

impl Source {
    pub fn load(&self) -> Result<Expanded> {
        let mut expanded = config::load(&self.matrix, &self.define)?;
        expanded.matrix.slurm.reboot |= self.reboot;
        Ok(expanded)
    }

    /// A host list means mpiexec, even on a machine that has Slurm.
    pub fn asked_scheduler(&self, expanded: &Expanded) -> Option<Scheduler> {
        self.scheduler.or((!expanded.matrix.local.hosts.is_empty()).then_some(Scheduler::Local))
    }

    /// Plans for the scheduler that this machine has.
    pub fn plan_here(&self, expanded: Expanded, in_allocation: bool) -> Result<Manifest> {
        let scheduler = drive::choose_scheduler(self.asked_scheduler(&expanded), in_allocation)?;
        drive::plan(expanded, scheduler)
    }
}
