//! Puts the ways in order, and picks the baseline and the winner.

use super::findings::{Standing, Tried};
use super::outcome::Outcome;
use super::way::Way;
use crate::diagnose::CellResult;
use crate::judge::ranking::{self, Cells, Closeness, Slowdown};
use crate::model::Percent;
use itertools::Itertools;
use std::collections::HashMap;
use std::path::PathBuf;

pub fn cells_of<'a>(way: &Way, cells: &'a [CellResult]) -> Cells<'a> {
    cells.iter().filter(|cell| way.owns(&cell.axes)).collect()
}

pub struct Standings {
    pub baseline: Option<Way>,
    pub ranked: Vec<Tried>,
    pub is_settled: bool,
    /// What is known against the winner.
    pub doubt: Option<String>,
}

/// The hosts and the ways in the container are each judged among themselves.
pub fn rank(
    tried: &[(Way, Outcome)],
    cells: &[CellResult],
    margin: Percent,
    homes: &HashMap<Way, PathBuf>,
) -> Standings {
    let measured =
        tried.iter().filter(|(way, outcome)| outcome.works(way) && !cells_of(way, cells).is_empty());
    let (hosts, contained): (Vec<_>, Vec<_>) =
        measured.map(|(way, _)| way).partition(|way| way.model.is_none());
    let all_cells = |ways: &[&Way]| ways.iter().map(|way| cells_of(way, cells)).collect_vec();
    let fastest = |ways: &[&Way]| ranking::fastest(&all_cells(ways)).map(|place| ways[place].clone());
    let baseline = fastest(&hosts).or_else(|| fastest(&contained));
    let slowdown = |way: &Way| Slowdown::of(&cells_of(way, cells), &cells_of(baseline.as_ref()?, cells));
    let factor =
        |slowdown: &Option<Slowdown>| slowdown.as_ref().map_or(f64::INFINITY, |found| found.slowdown);
    let judge = |ways: &[&Way]| {
        ways.iter().map(|&way| way.clone()).zip(ranking::closeness(&all_cells(ways), margin)).collect_vec()
    };
    let closeness: HashMap<Way, Closeness> =
        [judge(&hosts), judge(&contained)].concat().into_iter().collect();
    let contenders = contained.iter().filter(|way| closeness[**way] <= Closeness::SeemsAlike);
    let by_speed = contenders.sorted_by(|a, b| factor(&slowdown(a)).total_cmp(&factor(&slowdown(b))));
    let winner = by_speed.min_by_key(|way| way.intricacy()).copied();
    let is_settled =
        contained.iter().all(|way| matches!(closeness[*way], Closeness::Alike | Closeness::Slower));
    let doubt = |way: &Way| ranking::doubt(&cells_of(way, cells), &all_cells(&contained));
    let describe = |(way, outcome): &(Way, Outcome)| {
        let standing = match closeness.get(way) {
            _ if !outcome.works(way) => Standing::Failed,
            _ if Some(way) == winner => Standing::Winner,
            None => Standing::Unmeasured,
            Some(Closeness::Alike) => Standing::Alike,
            Some(Closeness::SeemsAlike | Closeness::SeemsSlower) => Standing::Unclear,
            Some(Closeness::Slower) => Standing::Slower,
        };
        Tried {
            description: way.to_string(),
            way: way.clone(),
            standing,
            slowdown: slowdown(way).filter(|_| standing != Standing::Failed),
            reason: Some(outcome.reason.clone())
                .filter(|reason| !reason.is_empty())
                .or_else(|| doubt(way))
                .unwrap_or_default(),
            campaign: homes[way].clone(),
        }
    };
    let in_order = |a: &Tried, b: &Tried| {
        factor(&a.slowdown).total_cmp(&factor(&b.slowdown)).then(a.standing.cmp(&b.standing))
    };
    let ranked = tried.iter().map(describe).sorted_by(in_order).collect();
    Standings { baseline, ranked, is_settled, doubt: winner.and_then(doubt) }
}
