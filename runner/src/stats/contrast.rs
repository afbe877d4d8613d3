//! How much slower one series is than another: overall, in each band and at each size.

use super::estimate::{Estimate, mean};
use super::series::{Row, Series};
use crate::words;
use itertools::Itertools;
use std::collections::HashMap;

words!(Band { Small = "small", Medium = "medium", Large = "large" });

impl Band {
    pub fn of(size: Option<u64>) -> Self {
        match size.unwrap_or(0) {
            0..=1024 => Self::Small,
            1025..=65536 => Self::Medium,
            _ => Self::Large,
        }
    }

    pub fn range(self) -> &'static str {
        match self {
            Self::Small => "up to 1 KiB",
            Self::Medium => "above 1 KiB, up to 64 KiB",
            Self::Large => "above 64 KiB",
        }
    }
}

/// Log times, or log ratios of times.
#[derive(Clone, Debug)]
pub struct Contrast {
    pub overall: Estimate,
    pub bands: Vec<(Band, Estimate)>,
    pub sizes: Vec<(Option<u64>, Estimate)>,
    pub rounds: usize,
    pub paired: bool,
    /// Whether the cell has every size that its baseline has.
    pub has_all_sizes: bool,
    /// The largest variance of a band that comes from printed digits, and that no more rounds would shrink.
    pub rounding: f64,
}

/// The sizes that some series have in common.
pub struct Common {
    sizes: Vec<Option<u64>>,
    /// Those that most rounds reached. A size that few did would cost its band the other rounds.
    well_measured: Vec<Option<u64>>,
}

impl Common {
    pub fn of(all: &[&Series]) -> Option<Self> {
        let rounds =
            |series: &Series, size| series.column(size).map_or(0, |column| series.positive(column).count());
        let sizes = all
            .first()?
            .sizes
            .iter()
            .copied()
            .filter(|&size| all.iter().all(|series| rounds(series, size) > 0));
        let sizes = Some(sizes.collect_vec()).filter(|sizes| !sizes.is_empty())?;
        let least = |size| all.iter().map(|series| rounds(series, size)).min().unwrap_or(0);
        let most = sizes.iter().map(|&size| least(size)).max()?;
        let well_measured = sizes.iter().copied().filter(|&size| 2 * least(size) >= most).collect();
        all.iter().all(|series| series.unit == all[0].unit).then_some(Self { sizes, well_measured })
    }

    fn bands(&self) -> impl Iterator<Item = &[Option<u64>]> {
        self.well_measured.chunk_by(|a, b| Band::of(*a) == Band::of(*b))
    }

    pub fn covers(&self, series: &Series) -> bool {
        series.measured_sizes().all(|size| self.sizes.contains(&size))
    }

    /// A band's mean is that of its sizes. Its variance comes from whole launches, since the sizes of
    /// one launch are not independent.
    fn profile(&self, rounds: usize, estimate: impl Fn(&[Option<u64>]) -> Estimate) -> Contrast {
        let sizes = self.sizes.iter().map(|size| (*size, estimate(std::slice::from_ref(size))));
        let sizes = sizes.filter(|(_, estimate)| estimate.mean.is_finite()).collect_vec();
        let over = |group: &[Option<u64>]| {
            let means =
                sizes.iter().filter(|(size, _)| group.contains(size)).map(|(_, estimate)| estimate.mean);
            Estimate { mean: mean(&means.collect_vec()), ..estimate(group) }
        };
        let bands = self
            .bands()
            .map(|band| (Band::of(band[0]), over(band)))
            .filter(|band| band.1.mean.is_finite())
            .collect();
        Contrast {
            overall: over(&self.well_measured),
            bands,
            sizes,
            rounds,
            paired: false,
            has_all_sizes: true,
            rounding: 0.0,
        }
    }

    /// One series' own log times.
    pub fn levels(&self, series: &Series) -> Contrast {
        self.profile(series.rows.len(), |sizes| {
            let columns = columns(series, sizes);
            let levels = series.rows.iter().filter_map(|row| series.level(row, &columns)).collect();
            Estimate::trimmed(levels).plus(rounding(series, &columns))
        })
    }
}

/// Each series' log times over the sizes that all of them have.
pub fn levels(all: &[&Series]) -> Option<Vec<Contrast>> {
    let common = Common::of(all)?;
    Some(all.iter().map(|series| common.levels(series)).collect())
}

fn columns(series: &Series, sizes: &[Option<u64>]) -> Vec<usize> {
    sizes.iter().filter_map(|&size| series.column(size)).collect()
}

fn rounding(series: &Series, columns: &[usize]) -> Estimate {
    let each = columns.iter().map(|&column| series.rounding_variance(column));
    Estimate::noise(mean(&each.collect_vec()), f64::INFINITY)
}

impl Contrast {
    /// Pairs rounds that shared an allocation, unless that would leave out over a quarter of them.
    pub fn between(cell: &Series, baseline: &Series) -> Option<Self> {
        let common = Common::of(&[cell, baseline])?;
        fn key(row: &Row) -> Option<(&str, u32)> {
            Some((row.allocation.as_deref()?, row.round))
        }
        let partners: HashMap<_, _> = baseline.rows.iter().filter_map(|row| Some((key(row)?, row))).collect();
        let pairs = cell.rows.iter().filter_map(|row| Some((row, *partners.get(&key(row)?)?))).collect_vec();
        let paired = 4 * pairs.len() >= 3 * cell.rows.len().min(baseline.rows.len());
        let contrast = if paired {
            common.profile(pairs.len(), |sizes| {
                let (ours, theirs) = (columns(cell, sizes), columns(baseline, sizes));
                let levels = |(a, b): &(&Row, &Row)| cell.level(a, &ours).zip(baseline.level(b, &theirs));
                let differences = Estimate::paired(pairs.iter().filter_map(levels));
                differences.plus(rounding(cell, &ours)).plus(rounding(baseline, &theirs))
            })
        } else {
            common.levels(cell).combine(&common.levels(baseline), Estimate::minus)
        };
        let is_sound = contrast.overall.mean.is_finite();
        let of_band = |band: &[Option<u64>]| {
            [cell, baseline].iter().map(|side| rounding(side, &columns(side, band)).variance).sum()
        };
        let rounding = common.bands().map(of_band).fold(0.0, f64::max);
        is_sound.then(|| Self { paired, rounding, has_all_sizes: common.covers(baseline), ..contrast })
    }

    /// The estimates that are tested: bands, then sizes.
    pub fn tests(&self) -> impl Iterator<Item = Estimate> {
        self.bands.iter().map(|band| band.1).chain(self.sizes.iter().map(|size| size.1))
    }

    pub(super) fn parts_mut(&mut self) -> impl Iterator<Item = &mut Estimate> {
        let tests = self
            .bands
            .iter_mut()
            .map(|band| &mut band.1)
            .chain(self.sizes.iter_mut().map(|size| &mut size.1));
        tests.chain([&mut self.overall])
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Estimate> {
        self.tests().chain([self.overall])
    }

    /// Combines two profiles of the same sizes, part by part.
    pub(super) fn combine(
        mut self,
        other: &Self,
        operation: impl Fn(Estimate, Estimate) -> Estimate,
    ) -> Self {
        self.parts_mut().zip(other.parts()).for_each(|(own, other)| *own = operation(*own, other));
        Self { rounds: self.rounds.min(other.rounds), ..self }
    }
}
