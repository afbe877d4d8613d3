//! The work behind the `mpimatrix` program.
//!
//! This library is internal: it exists so that the logic can be tested, and may change in any release.
//! The command line, the matrix file and the stored formats are what stays stable.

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

pub use commands::main;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2023);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
