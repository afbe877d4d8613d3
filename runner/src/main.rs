//! mpimatrix: does MPI perform the same in a container as on the host, and the same today as last week?

mod analysis;
mod build;
mod campaign;
mod cli;
mod commands;
mod diagnose;
mod drive;
mod error;
mod files;
mod ingest;
mod matrix;
mod output;
mod plan;
mod plot;
mod process;
mod report;
mod scheduler;
mod script;
mod setup;
mod stats;
mod text;

use clap::Parser;
use miette::{GraphicalReportHandler, GraphicalTheme};
use std::process::ExitCode;

fn main() -> ExitCode {
    let exit = commands::dispatch(cli::Cli::parse().command).unwrap_or_else(|error| {
        let mut rendered = String::new();
        let handler = GraphicalReportHandler::new_themed(GraphicalTheme::none()).with_wrap_lines(false);
        let _ = handler.render_report(&mut rendered, &error);
        note!("error: {}", rendered.trim().trim_start_matches("x "));
        error.exit
    });
    ExitCode::from(exit as u8)
}

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2023);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
