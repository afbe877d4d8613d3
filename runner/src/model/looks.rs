//! How often a comparison's data were judged, and what each time may spend of the error rates.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Looks {
    /// Those that `repeats` allows for.
    pub planned: usize,
    /// The times that rounds were added after a verdict.
    pub added: usize,
}

impl Looks {
    /// The latest look gets one in so many parts of the error rates. The planned looks have spent them once, and
    /// nobody knows how many will follow. Shares of 1/2, 1/6, 1/12 and so on never add up to more than once again.
    pub fn parts(self) -> usize {
        self.planned * (self.added * (self.added + 1)).max(1)
    }

    /// Those of a question that either side's looks could have answered.
    pub fn with(self, other: Self) -> Self {
        Self { planned: self.planned.max(other.planned), added: self.added + other.added }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_added_looks_together_spend_no_more_than_one_planned_look() {
        let parts = |planned, added| Looks { planned, added }.parts();
        assert_eq!([0, 1, 2, 3].map(|added| parts(1, added)), [1, 2, 6, 12]);
        assert_eq!([0, 1, 2].map(|added| parts(4, added)), [4, 8, 24]);
        let spent: f64 = (1..=1000).map(|added| 1.0 / parts(1, added) as f64).sum();
        assert!((0.99..1.0).contains(&spent));
    }
}
