//! The work behind the `mpimatrix` program.
//!
//! This library is internal: it exists so that the logic can be tested, and may change in any release.
//! The command line, the matrix file and the stored formats are what stays stable.

mod build;
mod cli;
mod config;
mod diagnose;
mod error;
mod files;
mod ingest;
mod judge;
#[cfg(test)]
mod layers;
mod model;
mod plan;
mod present;
mod process;
#[path = "../../kernels/src/protocol.rs"]
#[allow(dead_code, reason = "the kernel uses the other half")]
mod protocol;
mod run;
mod script;
mod shell;
mod site;
mod stats;
mod store;
mod text;
mod words;
mod workload;

pub use cli::main;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2023);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
