//! What decides the exit codes, on campaigns that are made up in memory.

mod between;
mod bisecting;
mod damage;
mod living;
mod rates;
mod within;
mod wording;

use super::regression::Regression;
use super::{Side, Terms};
use crate::config::tests::expand;
use crate::diagnose::CellResult;
use crate::model::Scheduler;
use crate::model::{Code, Finding, Status};
use crate::stats::Series;
use crate::stats::simulated::Machine;
use crate::store::{Campaign, Criteria, Manifest};
use itertools::Itertools;

/// The manifest of a matrix whose benchmark is latency unless it names others.
fn manifest(yaml: &str) -> Manifest {
    let benchmarks = if yaml.contains("benchmarks:") { "" } else { "benchmarks: latency\n" };
    crate::run::drive::plan(expand(&format!("{benchmarks}{yaml}")).unwrap(), Scheduler::Slurm).unwrap()
}

/// A campaign in which each cell, by its place, measured these series.
fn side(manifest: &Manifest, mut measured: impl FnMut(usize) -> Vec<Series>) -> Side {
    let cells =
        manifest.cells.iter().enumerate().map(|(place, cell)| CellResult::bare(cell, measured(place)));
    Side { cells: cells.collect(), campaign: Campaign { folder: "night".into(), manifest: manifest.clone() } }
}

/// Ten rounds on a quiet machine.
fn quiet(seed: usize, slowdown: f64) -> Series {
    Machine::new(seed as u64, 0.005).series(10, |_| 1.0, slowdown)
}

/// The same campaign measured again, with all but the same values.
fn again(earlier: &Side) -> Side {
    let mut later = side(&earlier.campaign.manifest, |_| Vec::new());
    later.cells.clone_from(&earlier.cells);
    later.campaign.manifest.provenance.host += "-again";
    let rows = later.cells.iter_mut().flat_map(|cell| &mut cell.series).flat_map(|series| &mut series.rows);
    rows.flat_map(|row| &mut row.values).for_each(|value| *value *= 1.000_001);
    later
}

fn named(benchmark: &str, series: Series) -> Series {
    Series { benchmark: benchmark.into(), ..series }
}

/// The series without the sizes from this power of two on.
fn cut_at(power: usize, mut series: Series) -> Series {
    series.sizes.truncate(power);
    series.rows.iter_mut().for_each(|row| row.values.truncate(power));
    series
}

fn break_down(cell: &mut CellResult, status: Status, failed_rounds: usize) {
    (cell.status, cell.failed_launches, cell.failed_rounds) = (status, failed_rounds, failed_rounds);
    cell.rounds = cell.rounds.max(failed_rounds);
    cell.add(Finding::new(Code::Crash, "The launch died.", "", ""));
}

fn compare<'a>(old: impl IntoIterator<Item = &'a Side>, new: &Side) -> Regression {
    Regression::between(&old.into_iter().collect_vec(), new, &Terms::for_regression(&Criteria::default()))
        .unwrap()
}
