//! One function for each command.

mod bisect;
mod checkup;
mod compare;
mod import;
mod publish;
mod reference;
mod run;
mod steps;

use crate::campaign::Scheduler;
use crate::cli::{Command, Source};
use crate::error::{Exit, Result};
use crate::matrix::{self, Expanded};
use crate::setup;

pub fn dispatch(command: Command) -> Result<Exit> {
    let unjudged = match command {
        Command::Run(arguments) => return run::run(&arguments),
        Command::Resume(arguments) => return run::resume(&arguments),
        Command::Doctor(arguments) => return checkup::doctor(&arguments),
        Command::Compare(arguments) => return compare::compare(&arguments),
        Command::Bisect(arguments) => return bisect::bisect(&arguments),
        Command::Build(arguments) => return steps::build(&arguments),
        Command::Init(arguments) => setup::init::write(&arguments.output, &arguments.image),
        Command::Plan(arguments) => steps::plan(&arguments),
        Command::Submit(arguments) => steps::submit(&arguments),
        Command::Status(arguments) => steps::status(&arguments),
        Command::Cancel(arguments) => steps::cancel(&arguments),
        Command::Debug(arguments) => checkup::debug(&arguments),
        Command::Import(arguments) => import::import(&arguments),
        Command::Collect(arguments) => publish::collect(&arguments),
        Command::Report(arguments) => publish::report(&arguments),
        Command::Figure(arguments) => publish::figure(arguments),
        Command::History(arguments) => compare::history(&arguments),
        Command::Image(arguments) => setup::image::make(&arguments),
        Command::Schema => reference::schema(),
        Command::Completions { shell } => reference::completions(shell),
        Command::Man { output } => reference::man(output.as_deref()),
    };
    unjudged.map(|()| Exit::Fine)
}

impl Source {
    fn load(&self) -> Result<Expanded> {
        let mut expanded = matrix::load(&self.matrix, &self.define)?;
        expanded.matrix.slurm.reboot |= self.reboot;
        Ok(expanded)
    }

    /// A host list means mpiexec, even on a machine that has Slurm.
    fn asked_scheduler(&self, expanded: &Expanded) -> Option<Scheduler> {
        self.scheduler.or((!expanded.matrix.local.hosts.is_empty()).then_some(Scheduler::Local))
    }

    fn scheduler_here(&self, expanded: &Expanded, in_allocation: bool) -> Result<Scheduler> {
        crate::drive::choose_scheduler(self.asked_scheduler(expanded), in_allocation)
    }
}
