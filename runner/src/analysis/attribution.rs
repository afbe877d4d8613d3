//! For bisection: does a campaign resemble the good end or the bad one?

use super::regression::{Regression, Side};
use crate::diagnose::{CellResult, Code, Status};
use crate::stats::{self, Band, Contrast, Estimate, Verdict};
use crate::words;

words!(Likeness { Good = "good", Bad = "bad", Untestable = "skipped" });

/// What set the bad end apart most clearly.
pub enum Symptom {
    Broken { cell: String },
    SlowBand { cell: String, benchmark: String, band: Band },
    SlowSize { cell: String, benchmark: String, size: Option<u64> },
}

fn cell_of<'a>(side: &'a Side, id: &str) -> Option<&'a CellResult> {
    side.cells.iter().find(|cell| cell.id == id)
}

/// Whether a cell never got as far as running, which says nothing of its speed.
pub fn did_not_build(cell: &CellResult) -> bool {
    cell.has(Code::BuildFailed)
        || cell.findings.iter().any(|finding| matches!(&*finding.code, "setup-failed" | "missing-image"))
}

impl Symptom {
    pub fn of(regression: &Regression) -> Option<Self> {
        if let Some(broken) = regression.broken.iter().find(|broken| !broken.allowed) {
            return Some(Self::Broken { cell: broken.cell.clone() });
        }
        let worst = regression.with_verdict(Verdict::Slower).next()?;
        let (cell, benchmark) = (worst.cell.clone(), worst.benchmark.clone());
        let bands = worst.bands.iter().filter(|band| band.ratio.verdict == Verdict::Slower);
        if let Some(band) = bands.max_by(|a, b| a.ratio.slowdown.total_cmp(&b.ratio.slowdown)) {
            return Some(Self::SlowBand { cell, benchmark, band: band.band });
        }
        let sizes = worst.sizes.iter().filter(|at| at.ratio.verdict == Verdict::Slower);
        let size = sizes.max_by(|a, b| a.ratio.slowdown.total_cmp(&b.ratio.slowdown))?.size_bytes;
        Some(Self::SlowSize { cell, benchmark, size })
    }

    pub fn cell(&self) -> &str {
        let (Self::Broken { cell } | Self::SlowBand { cell, .. } | Self::SlowSize { cell, .. }) = self;
        cell
    }

    /// The nearer end, and whether the step is surely on that side of halfway. `drift` is a log ratio.
    pub fn likeness(&self, [good, bad, step]: [&Side; 3], drift: f64) -> (Likeness, bool) {
        let untestable = (Likeness::Untestable, true);
        let Some(cell) = cell_of(step, self.cell()).filter(|cell| !did_not_build(cell)) else {
            return untestable;
        };
        let benchmark = match self {
            Self::Broken { .. } => {
                return (if cell.status == Status::Ok { Likeness::Good } else { Likeness::Bad }, true);
            }
            Self::SlowBand { benchmark, .. } | Self::SlowSize { benchmark, .. } => benchmark,
        };
        let series: Option<Vec<_>> =
            [good, bad, step].iter().map(|side| cell_of(side, self.cell())?.usable(benchmark)).collect();
        let levels = series.and_then(|series| stats::levels(&series)).unwrap_or_default();
        let parts: Vec<Estimate> = levels.iter().filter_map(|levels| self.part(levels)).collect();
        let [good, bad, step] = parts[..] else { return untestable };
        // The step and the two halved ends each carry their own campaign's drift.
        let beyond_halfway =
            step.minus(good.plus(bad).times(0.5)).plus(Estimate::noise(1.5 * drift * drift, f64::INFINITY));
        let likeness = if beyond_halfway.mean > 0.0 { Likeness::Bad } else { Likeness::Good };
        (likeness, beyond_halfway.p_value() < 0.02)
    }

    fn part(&self, levels: &Contrast) -> Option<Estimate> {
        match self {
            Self::SlowBand { band, .. } => levels.bands.iter().find(|own| own.0 == *band).map(|own| own.1),
            Self::SlowSize { size, .. } => levels.sizes.iter().find(|own| own.0 == *size).map(|own| own.1),
            Self::Broken { .. } => None,
        }
    }
}

impl std::fmt::Display for Symptom {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Broken { cell } => write!(formatter, "{cell} does not work"),
            Self::SlowBand { cell, benchmark, band } => {
                write!(formatter, "{cell} is slower in {benchmark}, {}", band.range())
            }
            Self::SlowSize { cell, benchmark, size } => {
                write!(
                    formatter,
                    "{cell} is slower in {benchmark} at {}",
                    crate::matrix::Bytes(size.unwrap_or(0))
                )
            }
        }
    }
}
