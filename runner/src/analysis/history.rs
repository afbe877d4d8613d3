//! Each cell's trend over many campaigns.

use super::regression::{Side, Terms};
use crate::campaign::FORMAT;
use crate::diagnose::facts::Change;
use crate::diagnose::{CellResult, Status};
use crate::error::Result;
use crate::matrix::Percent;
use crate::stats::{self, Band, Contrast, Estimate, Series};
use itertools::Itertools;
use serde::Serialize;

/// With fewer, a step cannot be set against any variation seen between campaigns.
pub const ENOUGH_CAMPAIGNS: usize = 3;

#[derive(Serialize)]
pub struct History {
    pub format: u32,
    pub margin: Percent,
    /// Oldest first.
    pub campaigns: Vec<Dated>,
    pub trends: Vec<Trend>,
}

#[derive(Serialize)]
pub struct Dated {
    pub name: String,
    pub created: jiff::Timestamp,
}

#[derive(Serialize)]
pub struct Trend {
    pub cell: String,
    pub benchmark: String,
    pub points: Vec<TrendPoint>,
    pub change_points: Vec<ChangePoint>,
    /// The campaigns in which the cell was not ok.
    pub broken_in: Vec<String>,
}

#[derive(Serialize)]
pub struct TrendPoint {
    pub campaign: String,
    /// The campaign's place in `campaigns`.
    pub index: usize,
    /// Against the level before the first change point.
    pub slowdown: f64,
    pub interval: Option<[f64; 2]>,
}

#[derive(Serialize)]
pub struct ChangePoint {
    /// The first campaign at the new level.
    pub campaign: String,
    pub index: usize,
    /// The step over all sizes, and in the bands that stepped.
    pub slowdown: f64,
    pub bands: Vec<BandStep>,
    pub changes: Vec<Change>,
}

#[derive(Serialize)]
pub struct BandStep {
    pub band: Band,
    pub slowdown: f64,
}

/// One cell and benchmark in each campaign that measured it.
struct Track<'a> {
    benchmark: &'a str,
    seen: Vec<(usize, &'a CellResult)>,
    levels: Vec<Contrast>,
    broken_in: Vec<usize>,
}

impl History {
    pub fn of(sides: &[Side], terms: &Terms) -> Result<Self> {
        let keyed = sides.iter().map(|side| side.keyed(&terms.ignore)).collect::<Result<Vec<_>>>()?;
        let mut tracks = Vec::new();
        for key in keyed.iter().flat_map(|cells| cells.keys()).unique() {
            let cells = keyed
                .iter()
                .enumerate()
                .filter_map(|(index, cells)| Some((index, *cells.get(key)?)))
                .collect_vec();
            for benchmark in cells
                .iter()
                .flat_map(|(_, cell)| cell.usable_series())
                .map(|series| series.benchmark.as_str())
                .unique()
            {
                let measured =
                    cells.iter().filter_map(|seen| Some((*seen, seen.1.usable(benchmark)?))).collect_vec();
                // A campaign that lacks the usual sizes is passed over, or it would cost all the others those sizes.
                let usual = measured.iter().flat_map(|(_, series)| series.measured_sizes()).counts();
                let has_usual = |series: &Series| {
                    usual.iter().all(|(size, count)| 2 * count <= measured.len() || series.has(*size))
                };
                let (seen, series): (Vec<_>, Vec<_>) =
                    measured.iter().copied().filter(|(_, series)| has_usual(series)).unzip();
                let broken_in = cells
                    .iter()
                    .filter(|(_, cell)| cell.status != Status::Ok)
                    .map(|(index, _)| *index)
                    .collect();
                tracks.extend(stats::levels(&series).map(|levels| Track {
                    benchmark,
                    seen,
                    levels,
                    broken_in,
                }));
            }
        }
        let searches = tracks.iter().map(|track| track.levels[0].bands.len()).sum();
        let names = sides.iter().map(Side::name).collect_vec();
        Ok(Self {
            format: FORMAT,
            margin: terms.margin,
            campaigns: sides
                .iter()
                .map(|side| Dated { name: side.name(), created: side.campaign.manifest.provenance.created })
                .collect(),
            trends: tracks.iter().map(|track| track.trend(&names, searches, terms)).collect(),
        })
    }

    /// How many trends show no change point, but are too short for that to mean anything.
    pub fn short_trends(&self) -> usize {
        let is_short =
            |trend: &&Trend| trend.change_points.is_empty() && trend.points.len() < ENOUGH_CAMPAIGNS;
        self.trends.iter().filter(is_short).count()
    }
}

fn level(estimates: &[Estimate]) -> f64 {
    stats::median(estimates.iter().map(|estimate| estimate.mean).collect())
}

impl Track<'_> {
    fn trend(&self, names: &[String], searches: usize, terms: &Terms) -> Trend {
        let overall = self.levels.iter().map(|campaign| campaign.overall).collect_vec();
        let in_band = |band: Band| {
            self.levels.iter().map(move |all| Some(all.bands.iter().find(|own| own.0 == band)?.1))
        };
        let bands = Band::ALL
            .iter()
            .filter_map(|&band| Some((band, in_band(band).collect::<Option<Vec<_>>>()?)))
            .collect_vec();
        let search = |levels: &[Estimate]| {
            stats::change_points(levels, searches, terms.margin.log_ratio(), terms.drift.log_ratio())
        };
        let starts = bands.iter().flat_map(|(_, levels)| search(levels)).sorted().dedup().collect_vec();
        let edges = [0].into_iter().chain(starts.iter().copied()).chain([overall.len()]).collect_vec();
        let change_point = |(from, at, to): (usize, usize, usize)| {
            let step = |levels: &[Estimate]| (level(&levels[at..to]) - level(&levels[from..at])).exp();
            let steps = bands.iter().map(|(band, levels)| BandStep { band: *band, slowdown: step(levels) });
            let (index, cell) = self.seen[at];
            ChangePoint {
                campaign: names[index].clone(),
                index,
                slowdown: step(&overall),
                bands: steps.filter(|step| step.slowdown.ln().abs() > terms.margin.log_ratio()).collect(),
                changes: cell.facts.changes_from(&self.seen[at - 1].1.facts),
            }
        };
        let start = level(&overall[..edges[1]]);
        let point = |((index, _), estimate): (&(usize, &CellResult), &Estimate)| {
            let relative = Estimate { mean: estimate.mean - start, ..*estimate };
            TrendPoint {
                campaign: names[*index].clone(),
                index: *index,
                slowdown: relative.mean.exp(),
                interval: relative.ratio_interval(),
            }
        };
        Trend {
            cell: self.seen[self.seen.len() - 1].1.id.clone(),
            benchmark: self.benchmark.into(),
            points: self.seen.iter().zip(&overall).map(point).collect(),
            change_points: edges.iter().copied().tuple_windows().map(change_point).collect(),
            broken_in: self.broken_in.iter().map(|&index| names[index].clone()).collect(),
        }
    }
}
