//! The campaign folder: its manifest, and where everything in it lives.

mod lock;
pub mod series;

pub use lock::Lock;

use crate::error::{Error, IoContext, Result};
use crate::matrix::{Axis, Cell, Interleave, Matrix, Pair, Percent, pairs};
use crate::plan::{self, Job};
use crate::stats::Verdict;
use crate::{files, script, words};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub const FORMAT: u32 = 2;
const MANIFEST: &str = "campaign.json";

words!(Scheduler { Slurm = "slurm", Local = "local" });

#[derive(Clone, Debug, Serialize, Deserialize)]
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
    #[serde(default)]
    pub criteria: Criteria,
}

/// The options that decide a judgement. What is absent was not given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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

/// A file of OSU or IMB output, kept as raw/imports/DIGEST.txt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub name: String,
    pub digest: String,
    pub labels: crate::matrix::Axes,
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

impl Manifest {
    pub fn new(matrix: Matrix, scheduler: Scheduler) -> Self {
        let created = jiff::Timestamp::now();
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        let command = script::words::Command::new("mpimatrix").args(words).to_string();
        Self {
            format: FORMAT,
            provenance: Provenance {
                mpimatrix: env!("CARGO_PKG_VERSION").into(),
                created,
                host: host_name(),
                command,
            },
            folder: String::new(),
            scheduler,
            seed: matrix.seed.unwrap_or(created.as_microsecond() as u64 % 1_000_000_000),
            matrix,
            notes: Vec::new(),
            cells: Vec::new(),
            jobs: Vec::new(),
            imports: Vec::new(),
            against: Vec::new(),
            criteria: Criteria::default(),
        }
    }

    pub fn pairs(&self) -> Vec<Pair> {
        pairs(&self.matrix, &self.cells)
    }

    /// Plans further rounds of the `wanted` cells.
    pub fn add_jobs(&mut self, wanted: &[usize], rounds: RangeInclusive<u32>) {
        let pairs = self.pairs();
        let groups = plan::groups(wanted, &pairs);
        self.jobs.extend(plan::jobs(&self.matrix, &self.cells, &pairs, groups, rounds, self.jobs.len()));
    }

    pub fn last_round(&self) -> u32 {
        self.jobs.iter().map(|job| job.last_round).max().unwrap_or(0)
    }

    /// Refuses what the manifest's scheduler could not launch.
    pub fn check_scheduler(&self) -> Result<()> {
        if self.scheduler == Scheduler::Slurm {
            return Ok(());
        }
        let wide = self
            .cells
            .iter()
            .find(|cell| cell.axes.nodes() > 1)
            .filter(|_| self.matrix.local.hosts.is_empty());
        if let Some(cell) = wide {
            return Err(Error::input(
                format!(
                    "{} needs {} nodes, and without Slurm there is only this one",
                    cell.id,
                    cell.axes.nodes()
                ),
                "run it where sbatch works, list machines under `local: {hosts: [a, b]}`, or set `nodes: 1`",
            ));
        }
        script::launcher::mpiexec_binding(&self.matrix.binding).map(drop).ok_or_else(|| {
            let message = format!("mpiexec has no binding `{}`", self.matrix.binding);
            Error::input(message, "set `binding` to cores, threads, sockets, ldoms or none")
        })
    }

    /// Refuses a folder whose path a script or a runtime could not carry.
    fn settle_in(&mut self, folder: &Path) -> Result<()> {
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

/// The format that a folder's `file` states, unless it is newer than ours.
fn check_format(folder: &Path, file: &Path) -> Result<u64> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let Versioned { format } = files::read_json(file)?;
    if format > FORMAT.into() {
        let message =
            format!("{} has format {format}, and this mpimatrix reads up to {FORMAT}", folder.display());
        return Err(Error::input(message, "install a newer mpimatrix"));
    }
    Ok(format)
}

pub struct Campaign {
    pub folder: PathBuf,
    pub manifest: Manifest,
}

impl Campaign {
    pub fn exists(folder: &Path) -> bool {
        folder.join(MANIFEST).exists()
    }

    /// Writes a new campaign into a folder that is missing or empty.
    pub fn create(folder: &Path, mut manifest: Manifest) -> Result<Self> {
        let taken = |what: &str| {
            let remedy = format!(
                "choose another folder; `mpimatrix resume {}` continues a campaign",
                folder.display()
            );
            Error::input(format!("{} already {what}, and is never overwritten", folder.display()), remedy)
        };
        if folder.is_file() {
            return Err(taken("is a file"));
        } else if !files::names_in(folder)?.is_empty() {
            return Err(taken(if Self::exists(folder) { "holds a campaign" } else { "holds files" }));
        }
        manifest.settle_in(&std::path::absolute(folder).writing(folder)?)?;
        fs::create_dir_all(folder).writing(folder)?;
        // Making this folder is atomic, so of two runners that start together only one goes on.
        match fs::create_dir(folder.join("raw")) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                return Err(taken("holds a campaign"));
            }
            made => made.writing(folder)?,
        }
        let mut campaign = Self { folder: folder.canonicalize().writing(folder)?, manifest };
        campaign.write_scripts()?;
        Ok(campaign)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let file = folder.join(MANIFEST);
        if !file.exists() {
            let message = format!("{} is not a campaign: it has no {MANIFEST}", folder.display());
            return Err(Error::input(message, "name a folder made by `run -o`, `plan -o` or `import -o`"));
        }
        let format = check_format(folder, &file)?;
        let mut manifest: Manifest = files::read_json(&file)?;
        if format == 1 {
            // Its kernels take no turns, so any further rounds must be measured as the first were.
            manifest.matrix.interleave = Interleave::Launches;
        }
        let is_sound =
            |job: &Job| !job.cells.is_empty() && job.cells.iter().all(|&cell| cell < manifest.cells.len());
        if !manifest.jobs.iter().all(is_sound) {
            let message = format!("{} is damaged: a job names a cell that is not there", file.display());
            return Err(Error::input(message, "restore it from a copy"));
        }
        Ok(Self { folder: folder.canonicalize().reading(folder)?, manifest })
    }

    pub fn save(&self) -> Result<()> {
        files::write_json(&self.folder.join(MANIFEST), &self.manifest)
    }

    pub fn has_moved(&self) -> bool {
        Path::new(&self.manifest.folder) != self.folder
    }

    /// Writes every job script for the folder's present place, then the manifest.
    pub fn write_scripts(&mut self) -> Result<()> {
        self.manifest.settle_in(&self.folder)?;
        self.write_new_scripts(0)
    }

    /// Writes the scripts of the jobs from `first` on, and leaves the others as a user may have edited them.
    pub fn write_new_scripts(&self, first: usize) -> Result<()> {
        for job in &self.manifest.jobs[first..] {
            files::write_program(&self.script(job), script::render(&self.manifest, job))?;
        }
        if !self.manifest.jobs.is_empty() {
            fs::create_dir_all(self.logs()).writing(&self.logs())?;
            for (name, text) in script::HELPERS {
                files::write_program(&self.folder.join("bin").join(name), text)?;
            }
        }
        self.save()
    }

    pub fn script(&self, job: &Job) -> PathBuf {
        self.folder.join(format!("jobs/{}.sbatch", job.name))
    }

    pub fn logs(&self) -> PathBuf {
        self.folder.join("logs")
    }

    pub fn raw(&self, cell: usize) -> PathBuf {
        self.folder.join("raw").join(&self.manifest.cells[cell].id)
    }

    pub fn record(&self, cell: usize, round: u32) -> PathBuf {
        self.raw(cell).join(format!("{round}.done"))
    }

    pub fn imported(&self, digest: &str) -> PathBuf {
        self.folder.join(format!("raw/imports/{digest}.txt"))
    }

    /// The rounds of a cell that have a record, whole or not.
    pub fn recorded_rounds(&self, cell: usize) -> Result<BTreeSet<u32>> {
        Ok(files::names_in(&self.raw(cell))?
            .iter()
            .filter_map(|name| name.strip_suffix(".done")?.parse().ok())
            .collect())
    }

    /// A job's launches that have no record, in the order in which it will run them.
    pub fn missing(&self, job: &Job) -> Result<Vec<(usize, u32)>> {
        let recorded = job.cells.iter().map(|&cell| Ok((cell, self.recorded_rounds(cell)?)));
        let recorded: std::collections::HashMap<_, _> = recorded.collect::<Result<_>>()?;
        Ok(job.launches(self.manifest.seed).filter(|(cell, round)| !recorded[cell].contains(round)).collect())
    }
}
