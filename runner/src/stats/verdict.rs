//! From a contrast to a verdict.

use super::contrast::Contrast;
use super::estimate::{Estimate, MIN_ROUNDS, critical_t};
use crate::words;

/// The chance of any false `slower` or `faster` in a whole report.
pub const ALPHA: f64 = 0.05;
/// Two one-sided tests at 5% make a 90% interval.
const EQUIVALENCE_ALPHA: f64 = 0.10;
const MOST_ROUNDS: usize = 1000;

words!(Verdict { Slower = "slower", Faster = "faster", Inconclusive = "inconclusive", Equivalent = "equivalent" });

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// As a log ratio.
    pub margin: f64,
    /// The sizes and bands in the whole report, for Bonferroni's correction.
    pub tests: usize,
    /// How often the data may be looked at before stopping; each look gets an equal share of the errors.
    pub looks: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Inconclusive, but with a band's interval wholly on the slow side of the margin.
    pub suspected: bool,
    /// For an inconclusive verdict, the total number of rounds that would likely settle it.
    pub rounds_needed: Option<usize>,
}

impl Rules {
    pub fn for_report<'a>(
        margin: f64,
        looks: usize,
        contrasts: impl IntoIterator<Item = &'a Contrast>,
    ) -> Self {
        let tests: usize = contrasts.into_iter().map(|contrast| contrast.tests().count()).sum();
        Self { margin, tests: tests.max(1), looks }
    }

    fn difference_alpha(self) -> f64 {
        ALPHA / (self.tests * self.looks) as f64
    }

    fn equivalence_alpha(self) -> f64 {
        EQUIVALENCE_ALPHA / self.looks as f64
    }

    /// The verdict on one size or band.
    pub fn part(self, estimate: Estimate) -> Verdict {
        if estimate.mean.abs() > self.margin && estimate.p_value() < self.difference_alpha() {
            if estimate.mean > 0.0 { Verdict::Slower } else { Verdict::Faster }
        } else if estimate.mean.abs() + estimate.half_width(self.equivalence_alpha()) < self.margin {
            Verdict::Equivalent
        } else {
            Verdict::Inconclusive
        }
    }

    /// `failed_alone`: the cell lost a launch and its baseline did not.
    pub fn judge(self, contrast: &Contrast, failed_alone: bool) -> Judgement {
        let is_whole = contrast.has_all_sizes && !failed_alone;
        let difference =
            contrast.tests().map(|part| self.part(part)).min().filter(|worst| *worst <= Verdict::Faster);
        let is_equivalent = is_whole
            && contrast.bands.iter().all(|band| self.part(band.1) == Verdict::Equivalent)
            && contrast.sizes.iter().all(|size| size.1.mean.abs() <= self.margin);
        let verdict =
            difference.unwrap_or(if is_equivalent { Verdict::Equivalent } else { Verdict::Inconclusive });
        let is_open = verdict == Verdict::Inconclusive;
        let is_suspect = |band: Estimate| band.mean - band.half_width(ALPHA) > self.margin;
        Judgement {
            verdict,
            suspected: is_open && contrast.bands.iter().any(|band| is_suspect(band.1)),
            rounds_needed: is_open.then(|| self.rounds_needed(contrast, is_whole)).flatten(),
        }
    }

    /// Assumes that the bands stay where they are. A size that stands out either proves itself
    /// or, being noise, falls back inside the margin.
    fn rounds_needed(self, contrast: &Contrast, is_whole: bool) -> Option<usize> {
        if contrast.rounds < MIN_ROUNDS {
            return Some(10);
        }
        if critical_t(self.equivalence_alpha(), f64::INFINITY) * contrast.rounding.sqrt() > self.margin {
            return None;
        }
        let settles = |rounds: &usize| {
            let gain = *rounds as f64 / contrast.rounds as f64;
            let width = |part: Estimate, alpha| {
                critical_t(alpha, (part.freedom * gain).floor()) * (part.variance / gain).sqrt()
            };
            let differs =
                |part: Estimate| part.mean.abs() > self.margin.max(width(part, self.difference_alpha()));
            let fits = |part: Estimate| part.mean.abs() + width(part, self.equivalence_alpha()) < self.margin;
            let is_quiet = |part: Estimate| width(part, ALPHA) < self.margin;
            contrast.tests().any(differs)
                || (is_whole
                    && contrast.bands.iter().all(|band| fits(band.1))
                    && contrast.sizes.iter().all(|size| is_quiet(size.1)))
        };
        let candidates =
            std::iter::successors(Some(contrast.rounds), |rounds| Some((rounds * 3 / 2).next_multiple_of(5)));
        candidates.skip(1).take_while(|rounds| *rounds <= MOST_ROUNDS).find(settles)
    }
}
