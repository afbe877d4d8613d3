//! The keys of the matrix file. Their comments become the JSON Schema's descriptions.

use super::cell::{Axis, Filter};
use super::shapes::{Repeats, Words};
use super::units::{Bandwidth, Bytes, Latency, Percent, Seconds, SizeRange, TimeLimit};
use super::words::{Abscissa, Benchmark, Format, Interleave, Mode, Order, Preset, Transport};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Environment = IndexMap<String, String>;

/// An mpimatrix matrix: what to launch, and how to judge it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Matrix {
    /// The report's title. Defaults to the file's name.
    pub name: String,
    /// How each MPI is reached on the host; `{}` means what is on PATH.
    pub mpi: IndexMap<String, Mpi>,
    /// Container images: a path, or a map. `{mpi}` is filled in throughout.
    pub images: IndexMap<String, Image>,
    /// Where the built-in container runtimes are, and templates for others.
    pub runtimes: IndexMap<String, Runtime>,
    /// Named sets of variables and arguments.
    pub variants: IndexMap<String, Variant>,
    /// The values of each axis. Every combination is a cell.
    pub matrix: Grid,
    pub benchmarks: Vec<Benchmark>,
    /// Powers of two in a range such as `1..4MiB`, or a list.
    pub sizes: Vec<SizeRange>,
    /// The number of rounds, or `{min, max}` to stop once verdicts are settled.
    pub repeats: Repeats,
    /// For each axis, the value that its other values are compared with.
    pub baselines: Option<IndexMap<Axis, String>>,
    /// Whether compared cells take turns on the same cores where they can, or are launched one after another.
    pub interleave: Interleave,
    /// The largest difference that still counts as equivalent.
    pub margin: Percent,
    /// The longest that one launch may take.
    pub timeout: Seconds,
    /// The longest that a started launch may go without progress.
    pub stall: Seconds,
    /// How long a built-in kernel spends on each size. Sizes above 64 KiB get six times this.
    pub time_per_size: Seconds,
    /// Collectives leave out the sizes whose buffers would be larger.
    pub memory_per_rank: Bytes,
    /// `cores`, `threads`, `sockets`, `none`, or any other value of srun's --cpu-bind.
    pub binding: String,
    /// Fixes the shuffled order of launches.
    pub seed: Option<u64>,
    pub slurm: Slurm,
    pub local: Local,
    pub hooks: Hooks,
    pub expect: Vec<Expectation>,
    /// Cells that may fail without failing the run.
    pub allow_failure: Vec<Filter>,
    /// Figures that every `report` draws.
    pub figures: Vec<Figure>,
    /// Files with a site's own known failures.
    pub known_failures: Vec<String>,
}

impl Default for Matrix {
    fn default() -> Self {
        Self {
            name: String::new(),
            mpi: IndexMap::new(),
            images: IndexMap::new(),
            runtimes: IndexMap::new(),
            variants: IndexMap::new(),
            matrix: Grid::default(),
            benchmarks: vec![Benchmark::Bw, Benchmark::Bibw, Benchmark::Latency, Benchmark::Alltoall],
            sizes: vec![SizeRange(Bytes(1), Bytes(4 << 20))],
            repeats: Repeats { min: 10, max: 10 },
            baselines: None,
            interleave: Interleave::Turns,
            margin: Percent(5.0),
            timeout: Seconds(300.0),
            stall: Seconds(30.0),
            time_per_size: Seconds(super::budget::DEFAULT_TIME_PER_SIZE),
            memory_per_rank: Bytes(512 << 20),
            binding: "cores".into(),
            seed: None,
            slurm: Slurm::default(),
            local: Local::default(),
            hooks: Hooks::default(),
            expect: Vec::new(),
            allow_failure: Vec::new(),
            figures: Vec::new(),
            known_failures: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Grid {
    pub mpi: Option<Vec<String>>,
    pub target: Option<Vec<String>>,
    pub image: Option<Vec<String>>,
    pub mode: Option<Vec<String>>,
    pub runtime: Option<Vec<String>>,
    pub model: Option<Vec<String>>,
    pub variant: Option<Vec<String>>,
    pub suite: Option<Vec<String>>,
    pub nodes: Option<Vec<String>>,
    pub ranks_per_node: Option<Vec<String>>,
    /// Removes the cells that an entry matches.
    pub exclude: Vec<Filter>,
    /// Adds cells, after `exclude`.
    pub include: Vec<Filter>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Mpi {
    /// The value of `srun --mpi=`, such as pmix or pmi2.
    pub pmi: Option<String>,
    pub modules: Vec<String>,
    /// A spec for `spack load`.
    pub spack: Option<String>,
    /// The arguments of `guix shell`.
    pub guix: Option<Words>,
    /// Runs `guix shell` through `guix time-machine` at this commit.
    pub guix_commit: Option<String>,
    /// Runs `guix shell` through `guix time-machine` with this channels file.
    pub guix_channels: Option<String>,
    /// The folder that holds the MPI's bin and lib.
    pub prefix: Option<String>,
    /// Shell lines, run before anything is loaded.
    pub setup: Vec<String>,
    /// Variables for every launch of this MPI, in containers too.
    pub env: Environment,
    pub mpicc: Option<String>,
    pub mpiexec: Option<String>,
    /// A prebuilt kernel.
    pub kernel: Option<String>,
    /// The folder of the OSU programs.
    pub osu: Option<String>,
    /// IMB-MPI1, or its folder.
    pub imb: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub path: String,
    /// The MPI's folder inside the image.
    pub prefix: Option<String>,
    /// Shell lines, run inside the container.
    #[serde(default)]
    pub setup: Vec<String>,
    #[serde(default)]
    pub env: Environment,
    /// Further mounts: SOURCE or SOURCE:DESTINATION.
    #[serde(default)]
    pub binds: Vec<String>,
    /// The path of a kernel inside the image.
    pub kernel: Option<String>,
    /// The folder of the OSU programs inside the image.
    pub osu: Option<String>,
    /// IMB-MPI1, or its folder, inside the image.
    pub imb: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Runtime {
    pub path: Option<String>,
    pub modules: Vec<String>,
    pub setup: Vec<String>,
    /// Replaces path, modules and setup for this mode.
    pub suid: Option<Installation>,
    /// Replaces path, modules and setup for this mode, and for sharens unless that has its own.
    pub userns: Option<Installation>,
    pub sharens: Option<Installation>,
    /// For a runtime of your own: the words before the program, with {image}, {binds}, {env} and {args}.
    pub command: Option<Words>,
    /// The words that {binds} gives for each mount, with {source} and {destination}.
    pub bind: Words,
    /// The words that {env} gives for each variable, with {name} and {value}.
    pub env: Words,
    /// Words for the launcher, with {image}, {mounts} and {env_names}.
    pub launcher_args: Words,
    /// The modes that it runs in. Without this its cells have no mode.
    pub modes: Vec<Mode>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Installation {
    pub path: Option<String>,
    pub modules: Vec<String>,
    pub setup: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Variant {
    pub env: Environment,
    /// Further arguments for srun or mpiexec.
    pub launcher_args: Words,
    /// Further arguments for the container runtime.
    pub runtime_args: Words,
    /// Further arguments for the programs of the osu and imb suites.
    pub suite_args: Words,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Slurm {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub reservation: Option<String>,
    pub constraint: Option<String>,
    /// A job on N nodes takes the first N of these.
    pub nodelist: Option<String>,
    /// Each job's time limit. Longer work is split. Estimated if left out.
    pub time: Option<TimeLimit>,
    /// Further sbatch options, such as `--switches=1`.
    pub options: Vec<String>,
    /// Whether jobs ask for whole nodes and all their memory. The default is true.
    pub exclusive: Option<bool>,
    /// Asks Slurm to reboot the nodes before each job.
    pub reboot: bool,
    /// Whether jobs run one after another (the default) or side by side.
    pub order: Option<Order>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Local {
    /// The hosts that mpiexec may use; a cell on N nodes takes the first N.
    pub hosts: Vec<String>,
}

/// Shell lines that run on a job's first node.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hooks {
    pub before_job: Vec<String>,
    pub after_job: Vec<String>,
    pub before_round: Vec<String>,
    pub after_round: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Expectation {
    /// The cells that it applies to; all if left out.
    #[serde(rename = "where")]
    pub filter: Filter,
    /// Defaults to bw for min_bandwidth, latency for max_latency, and all for max_slowdown.
    pub benchmark: Option<Benchmark>,
    /// Without a size, a bandwidth or latency is judged at its best.
    pub size: Option<Bytes>,
    pub min_bandwidth: Option<Bandwidth>,
    pub max_latency: Option<Latency>,
    pub transport: Option<Transport>,
    /// Against each of the cell's baselines.
    pub max_slowdown: Option<Percent>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Figure {
    /// The file's name under figures/, without an extension.
    pub name: Option<String>,
    pub title: Option<String>,
    pub benchmark: Option<String>,
    #[serde(rename = "where")]
    pub filter: Filter,
    /// The axes that tell curves apart.
    pub series: Vec<Axis>,
    /// The axes that tell panels apart.
    pub panels: Vec<Axis>,
    /// What runs along the horizontal axis.
    pub x: Option<Abscissa>,
    /// The message size of a plot against rank count.
    pub size: Option<Bytes>,
    pub preset: Option<Preset>,
    pub format: Vec<Format>,
}
