//! `make bench`: accuracy and speed against OSU, and how `plan` and `report` scale.
//! It prints figures beside their targets and asserts none of them. Run it on a quiet machine.

mod accuracy;
#[path = "../tests/e2e/browser.rs"]
#[allow(dead_code, reason = "the tests use more of it")]
mod browser;
mod scale;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const MPIMATRIX: &str = env!("CARGO_BIN_EXE_mpimatrix");

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Campaigns stay here, so that their reports can be read and an interrupted benchmark resumes.
fn folder(name: &str) -> PathBuf {
    let all = checkout().join("target/bench");
    std::fs::create_dir_all(&all).unwrap();
    all.join(name)
}

fn succeed(command: &mut Command) {
    assert!(command.stdout(Stdio::null()).status().unwrap().success(), "{command:?} failed");
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn main() {
    let asked: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts: [(&str, fn()); 3] =
        [("plan", scale::plan), ("report", scale::report), ("accuracy", accuracy::run)];
    for (name, part) in parts {
        if asked.is_empty() || asked.iter().any(|word| word == name) {
            println!("\n== {name} ==");
            part();
        }
    }
}
