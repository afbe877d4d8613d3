//! One function for each command.

mod bisect;
mod checkup;
mod compare;
mod import;
mod judging;
mod nights;
mod publish;
mod reference;
mod run;
mod steps;

use crate::campaign::Scheduler;
use crate::cli::{Cli, Command, Source};
use crate::error::{Exit, Result};
use crate::matrix::{self, Expanded};
use crate::{note, setup};
use clap::Parser;
use miette::{GraphicalReportHandler, GraphicalTheme};
use std::process::ExitCode;

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            judging::report_bad_usage(&error);
        }
        error.exit()
    });
    let exit = dispatch(cli.command).unwrap_or_else(|error| {
        let mut rendered = String::new();
        let handler = GraphicalReportHandler::new_themed(GraphicalTheme::none()).with_wrap_lines(false);
        let _ = handler.render_report(&mut rendered, &error);
        note!("error: {}", rendered.trim().trim_start_matches("x "));
        error.exit
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command) -> Result<Exit> {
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
        Command::Accept(arguments) => nights::accept(&arguments),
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
