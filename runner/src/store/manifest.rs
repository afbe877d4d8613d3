//! What a campaign is made of, as the other stages see it. `format` maps it to campaign.json.

use super::{Extension, Merged};
use crate::error::{Error, Result};
use crate::model::{
    Axes, Axis, Better, Cell, Job, Matrix, Pair, Percent, Scheduler, Secrets, Setup, Slurm, how_to_compare,
    pairs,
};
use crate::process::host_name;
use crate::shell::Command;
use crate::stats::Verdict;
use crate::text::{digest, slug};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Manifest {
    pub format: u32,
    pub provenance: Provenance,
    /// The absolute path that the job scripts were written for.
    pub folder: String,
    pub scheduler: Scheduler,
    pub seed: u64,
    pub matrix: Matrix,
    pub notes: Vec<String>,
    pub cells: Vec<Cell>,
    pub jobs: Vec<Job>,
    pub imports: Vec<Import>,
    /// The campaigns that `run --against` named, for `resume` to judge against.
    pub against: Vec<PathBuf>,
    /// How `run` was told to judge, for `resume` to do the same.
    pub criteria: Criteria,
    /// Oldest first.
    pub extensions: Vec<Extension>,
    /// A merged campaign has no jobs or imports of its own, and its matrix only says how to judge.
    pub merged: Option<Merged>,
    /// Set by a report that shows other pairs than the matrix makes.
    pub chosen_pairs: Option<Vec<Pair>>,
}

/// The options that decide a judgement. What is absent was not given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Criteria {
    pub margin: Option<Percent>,
    pub drift: Option<Percent>,
    pub ignore: Vec<Axis>,
    pub require: Option<Verdict>,
    /// Whether it is a night of the series in its parent folder.
    pub in_series: bool,
}

impl Criteria {
    /// These, with whatever they leave open taken from `earlier`.
    pub fn or(self, earlier: &Self) -> Self {
        Self {
            margin: self.margin.or(earlier.margin),
            drift: self.drift.or(earlier.drift),
            ignore: if self.ignore.is_empty() { earlier.ignore.clone() } else { self.ignore },
            require: self.require.or(earlier.require),
            in_series: self.in_series || earlier.in_series,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub mpimatrix: String,
    pub created: jiff::Timestamp,
    pub host: String,
    pub command: String,
}

impl Provenance {
    pub fn now() -> Self {
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        Self {
            mpimatrix: env!("CARGO_PKG_VERSION").into(),
            created: jiff::Timestamp::now(),
            host: host_name(),
            command: Command::new("mpimatrix").args(words).to_string(),
        }
    }
}

/// A file that is kept under raw/imports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub name: String,
    pub digest: String,
    pub labels: Axes,
    /// Whether it is a table of results, kept as CSV in our own columns, and not OSU's or IMB's output.
    #[serde(default)]
    pub is_table: bool,
    /// Each benchmark's unit and direction, so that a further import need not read this one. Format 1 lacks them.
    #[serde(default)]
    pub units: BTreeMap<String, (String, Better)>,
    /// Whether the rank counts in its commands and remarks sort its tables into cells.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_launched_ranks: bool,
    /// For a log, what `--set benchmark` said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub benchmark: Option<String>,
}

impl Manifest {
    pub fn new(matrix: Matrix, scheduler: Scheduler) -> Self {
        let provenance = Provenance::now();
        Self {
            format: super::FORMAT,
            folder: String::new(),
            scheduler,
            seed: matrix.seed.unwrap_or(provenance.created.as_microsecond() as u64 % 1_000_000_000),
            provenance,
            matrix,
            notes: Vec::new(),
            cells: Vec::new(),
            jobs: Vec::new(),
            imports: Vec::new(),
            against: Vec::new(),
            criteria: Criteria::default(),
            extensions: Vec::new(),
            merged: None,
            chosen_pairs: None,
        }
    }

    pub fn pairs(&self) -> Vec<Pair> {
        match (&self.chosen_pairs, &self.merged) {
            (Some(chosen), _) => chosen.clone(),
            (None, None) => pairs(&self.matrix, &self.cells),
            (None, Some(merged)) => {
                let baselines = self.matrix.baselines.iter().flatten();
                let across = baselines.flat_map(|(axis, value)| self.pairs_along(*axis, value));
                merged.inner_pairs().into_iter().chain(across).collect()
            }
        }
    }

    /// Notes how to ask for comparisons if there are none, in place of any earlier such note.
    pub fn renew_advice(&mut self) {
        const LEAD: &str = "nothing is compared within this campaign";
        self.notes.retain(|note| !note.starts_with(LEAD));
        let advice = how_to_compare(&self.matrix, &self.cells, &self.pairs());
        self.notes.extend(advice.map(|advice| format!("{LEAD}: {advice}")));
    }

    /// These cells, and the launched ones that they are compared with and can share a job with.
    pub fn with_partners(&self, cells: &[usize]) -> Vec<usize> {
        let (launched, given) = (self.launched(), cells.iter().collect::<HashSet<_>>());
        let is_near = |pair: &Pair| {
            (given.contains(&pair.cell) || given.contains(&pair.baseline)) && self.can_share_a_job(pair)
        };
        let sides = self.pairs().into_iter().filter(is_near).flat_map(|pair| [pair.cell, pair.baseline]);
        sides.filter(|side| launched.contains(side)).chain(cells.iter().copied()).sorted().dedup().collect()
    }

    pub fn secrets(&self) -> Secrets {
        let of_extensions = self.extensions.iter().map(|extension| &extension.command);
        Secrets::of(&self.matrix, of_extensions.chain([&self.provenance.command]))
    }

    /// As a report may show it.
    pub fn public_provenance(&self) -> Provenance {
        let mut provenance = self.provenance.clone();
        self.secrets().withhold_from_command(&mut provenance.command);
        provenance
    }

    pub fn setup(&self, cell: usize) -> Setup<'_> {
        self.matrix.setup(self.scheduler, &self.cells[cell].axes)
    }

    /// What a cell asks of the scheduler, beyond nodes and time.
    pub fn request_of(&self, axes: &Axes) -> Slurm {
        if self.scheduler == Scheduler::Slurm { self.matrix.slurm_of(axes) } else { Slurm::default() }
    }

    pub fn can_share_a_job(&self, pair: &Pair) -> bool {
        self.request_of(&self.cells[pair.cell].axes) == self.request_of(&self.cells[pair.baseline].axes)
    }

    /// The cells that jobs run. The others were imported.
    pub fn launched(&self) -> HashSet<usize> {
        self.jobs.iter().flat_map(|job| &job.cells).copied().collect()
    }

    /// The jobs that run each cell, in the campaign that it comes from.
    pub fn jobs_by_cell(&self) -> Vec<Vec<&Job>> {
        if let Some(merged) = &self.merged {
            let of_members = merged.members.iter().map(|member| member.manifest.jobs_by_cell()).collect_vec();
            return merged.origins.iter().map(|&(member, cell)| of_members[member][cell].clone()).collect();
        }
        let mut jobs = vec![Vec::new(); self.cells.len()];
        for job in &self.jobs {
            job.cells.iter().for_each(|&cell| jobs[cell].push(job));
        }
        jobs
    }

    /// The matrix that says what each cell was to measure. An imported cell has none.
    pub fn matrices_by_cell(&self) -> Vec<Option<&Matrix>> {
        let jobs = self.jobs_by_cell().into_iter().enumerate();
        jobs.map(|(cell, jobs)| (!jobs.is_empty()).then(|| &self.origin(cell).0.matrix)).collect()
    }

    pub fn last_round(&self) -> u32 {
        self.jobs.iter().map(|job| job.last_round).max().unwrap_or(0)
    }

    /// Tells this campaign from any other that its folder has held or will hold.
    pub fn id(&self) -> String {
        digest(format!("{} {}", self.provenance.created, self.provenance.host))[..16].into()
    }

    /// Unique to this job in this folder, so that the queue can be searched for it whoever submitted it.
    pub fn job_name(&self, job: &Job) -> String {
        let tag = digest(format!("{} {}", self.provenance.created, self.folder));
        format!("{}-{}-{}", slug(&self.matrix.name), &tag[..8], job.name)
    }

    /// Refuses a folder whose path a script or a runtime could not carry.
    pub(super) fn settle_in(&mut self, folder: &Path) -> Result<()> {
        let has_containers = self.cells.iter().any(|cell| cell.axes.in_container());
        let breaks = |c: char| {
            c.is_control()
                || (self.scheduler == Scheduler::Slurm && matches!(c, '"' | '\\'))
                || (has_containers && matches!(c, ',' | ':' | '"'))
        };
        let text = folder.to_string_lossy();
        let bad = text.chars().find(|&c| breaks(c) || c == char::REPLACEMENT_CHARACTER);
        if let Some(bad) = bad.filter(|_| !self.jobs.is_empty()) {
            let message = format!("the campaign's path {text:?} holds {bad:?}");
            return Err(Error::input(
                message,
                "#SBATCH lines or mounts cannot carry that; choose another folder",
            ));
        }
        self.folder = text.into_owned();
        Ok(())
    }
}
