//! Packs cells and rounds into jobs, so that compared cells always share an allocation.

mod companies;
mod estimate;

use crate::matrix::{Cell, Matrix, Pair, TimeLimit};
use companies::Companies;
use indexmap::IndexMap;
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

/// Without `slurm.time`, work is split into jobs expected to take at most this long.
const LONGEST_UNLIMITED_JOB: f64 = 2.0 * 3600.0;
/// Only this share of a given time limit is planned, since the estimate is rough.
const PLANNED_SHARE: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    pub nodes: u64,
    /// Indices into the campaign's cells.
    pub cells: Vec<usize>,
    /// The sets of its cells that take turns.
    #[serde(default)]
    pub companies: Vec<Vec<usize>>,
    pub first_round: u32,
    pub last_round: u32,
    pub estimated_seconds: u64,
    pub time_limit: TimeLimit,
}

impl Job {
    pub fn rounds(&self) -> RangeInclusive<u32> {
        self.first_round..=self.last_round
    }

    /// The job's cells in the order of one round: each company where its first member falls, and others singly.
    pub fn order(&self, seed: u64, round: u32) -> Vec<Vec<usize>> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(u64::from(round) << 32 | self.cells[0] as u64);
        let mut cells = self.cells.clone();
        cells.shuffle(&mut random);
        let leaders: HashMap<usize, usize> = self
            .companies
            .iter()
            .flat_map(|company| company.iter().map(|&cell| (cell, company[0])))
            .collect();
        let mut order: IndexMap<usize, Vec<usize>> = IndexMap::new();
        for cell in cells {
            order.entry(*leaders.get(&cell).unwrap_or(&cell)).or_default().push(cell);
        }
        order.into_values().collect()
    }

    /// Every (cell, round), in launch order.
    pub fn launches(&self, seed: u64) -> impl Iterator<Item = (usize, u32)> {
        self.rounds().flat_map(move |round| {
            self.order(seed, round).into_iter().flatten().map(move |cell| (cell, round))
        })
    }

    pub fn node_hours(&self) -> f64 {
        (self.nodes * self.estimated_seconds) as f64 / 3600.0
    }
}

/// Sets of `wanted` cells that comparisons tie together.
pub fn groups(wanted: &[usize], pairs: &[Pair]) -> Vec<Vec<usize>> {
    let mut leader: BTreeMap<usize, usize> = wanted.iter().map(|&cell| (cell, cell)).collect();
    let find = |leader: &BTreeMap<usize, usize>, cell| {
        std::iter::successors(Some(cell), |cell| leader.get(cell).copied().filter(|next| next != cell)).last()
    };
    for pair in pairs {
        if leader.contains_key(&pair.cell) && leader.contains_key(&pair.baseline) {
            let ends = [pair.cell, pair.baseline].map(|cell| find(&leader, cell).unwrap_or(cell));
            leader.insert(ends[0].max(ends[1]), ends[0].min(ends[1]));
        }
    }
    let by_leader = wanted.iter().map(|&cell| (find(&leader, cell), cell)).into_group_map();
    by_leader.into_values().sorted().collect()
}

/// The jobs that run `rounds` of `groups`, numbered after `earlier` others.
pub fn jobs(
    matrix: &Matrix,
    cells: &[Cell],
    pairs: &[Pair],
    groups: Vec<Vec<usize>>,
    rounds: RangeInclusive<u32>,
    earlier: usize,
) -> Vec<Job> {
    let budget = matrix.slurm.time.map_or(LONGEST_UNLIMITED_JOB, |limit| limit.0 as f64 * PLANNED_SHARE);
    let sizes = matrix.message_sizes();
    let companies = Companies::form(matrix, cells, pairs, &groups);
    let cell_seconds =
        |&cell: &usize| estimate::seconds_per_round(matrix, &sizes, &cells[cell].axes, companies.has(cell));
    let round_seconds = |group: &[usize]| -> f64 { group.iter().map(cell_seconds).sum() };
    let mut by_nodes: BTreeMap<u64, Vec<(Vec<usize>, f64)>> = BTreeMap::new();
    for group in groups {
        let nodes = group.iter().map(|&cell| cells[cell].axes.nodes()).max().unwrap_or(1);
        let seconds = round_seconds(&group);
        by_nodes.entry(nodes).or_default().push((group, seconds));
    }
    let mut jobs = Vec::new();
    for (nodes, groups) in by_nodes {
        // Splitting by rounds keeps every cell in every job, so it is preferred while a round fits.
        let whole_round_fits = groups.iter().map(|group| group.1).sum::<f64>() <= budget;
        let room = if whole_round_fits { budget } else { budget / rounds.clone().count() as f64 };
        for (cells, seconds) in pack(groups, room) {
            let rounds_per_job = ((budget / seconds) as usize).max(1);
            let companies = companies.among(&cells);
            for chunk in rounds.clone().collect_vec().chunks(rounds_per_job) {
                let estimate = seconds * chunk.len() as f64;
                jobs.push(Job {
                    name: format!("{:03}-{nodes}n", earlier + jobs.len() + 1),
                    nodes,
                    cells: cells.clone(),
                    companies: companies.clone(),
                    first_round: chunk[0],
                    last_round: chunk[chunk.len() - 1],
                    estimated_seconds: estimate.ceil() as u64,
                    time_limit: matrix.slurm.time.unwrap_or_else(|| estimate::time_limit(matrix, estimate)),
                });
            }
        }
    }
    jobs
}

fn pack(groups: Vec<(Vec<usize>, f64)>, room: f64) -> Vec<(Vec<usize>, f64)> {
    let merge = |mut bin: (Vec<usize>, f64), next: (Vec<usize>, f64)| {
        if bin.1 + next.1 > room {
            return Err((bin, next));
        }
        bin.0.extend(next.0);
        Ok((bin.0, bin.1 + next.1))
    };
    groups.into_iter().coalesce(merge).update(|bin| bin.0.sort()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{pairs, tests::expand};

    fn plan(time: &str) -> (Vec<Job>, Vec<Pair>, usize) {
        let yaml =
            format!("mpi: {{a: , b: , c: }}\nimages: {{x: x, y: y}}\nmatrix: {{nodes: [1, 2]}}\n{time}");
        let expanded = expand(&yaml).unwrap();
        let pairs = pairs(&expanded.matrix, &expanded.cells);
        let groups = groups(&(0..expanded.cells.len()).collect_vec(), &pairs);
        (jobs(&expanded.matrix, &expanded.cells, &pairs, groups, 1..=10, 0), pairs, expanded.cells.len())
    }

    #[test]
    fn a_job_holds_every_cell_of_one_node_count() {
        let (jobs, ..) = plan("");
        assert_eq!(jobs.iter().map(|job| (job.nodes, job.cells.len())).collect_vec(), [(1, 9), (2, 9)]);
    }

    #[test]
    fn splitting_loses_no_launch_and_parts_no_pair() {
        for time in ["slurm: {time: 5m}", "slurm: {time: 40s}", "slurm: {time: 1s}"] {
            let (jobs, pairs, cells) = plan(time);
            assert!(jobs.len() > 2);
            let launches = jobs.iter().flat_map(|job| job.launches(1)).sorted().collect_vec();
            assert_eq!(launches, (0..cells).cartesian_product(1..=10).collect_vec());
            for (job, pair) in jobs.iter().cartesian_product(&pairs) {
                assert_eq!(job.cells.contains(&pair.cell), job.cells.contains(&pair.baseline));
            }
        }
    }

    #[test]
    fn each_round_keeps_a_company_together_and_shuffles_it() {
        let job = &plan("").0[0];
        assert_eq!(job.companies, [[0, 2, 4], [6, 8, 10], [12, 14, 16]]);
        let orders = (1..=20).flat_map(|round| job.order(7, round)).filter(|company| company.contains(&0));
        assert_eq!(
            orders.unique().sorted().collect_vec(),
            [0, 2, 4].into_iter().permutations(3).collect_vec()
        );
        assert!(plan("interleave: launches").0[0].order(7, 1).iter().all(|company| company.len() == 1));
    }

    #[test]
    fn the_order_depends_on_seed_and_round_alone() {
        let job = &plan("").0[0];
        assert_eq!(job.order(7, 1), job.order(7, 1));
        assert_ne!(job.order(7, 1), job.order(7, 2));
        assert_ne!(job.order(7, 1), job.order(8, 1));
    }
}
