//! The command line. Comments here become the help text and the man page.

use crate::campaign::Scheduler;
use crate::matrix::{Abscissa, Average, Axis, Bytes, Format, Percent, Preset, Setting};
use crate::setup::image::{ImageMpi, Os};
use crate::stats::Verdict;
use crate::words;
use clap::{Args, Parser, Subcommand};
use std::path::PathBuf;

const EXIT_CODES: &str = "\
Exit codes:
  0  fine
  1  a regression, a missed expectation, or a cell that broke or fell back to TCP
  2  bad input or usage
  3  could not run, nothing to judge, or a regression that is not ruled out";

/// Does MPI perform the same in a container as on the host, and the same today as last week?
#[derive(Parser)]
#[command(name = "mpimatrix", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Look at this machine and write a matrix that runs here
    Init(Init),
    /// Launch each cell once, briefly, and say what will not work
    Doctor(Doctor),
    /// List cells, jobs and node-hours; with -o, write the campaign and its scripts
    Plan(Plan),
    /// Plan, build, submit, wait, collect and report
    Run(Run),
    /// Build the kernel for each MPI of a planned campaign
    Build(Folder),
    /// Submit a campaign's unfinished jobs, without waiting
    Submit(Submit),
    /// Show how far a campaign is
    Status(Folder),
    /// Stop a campaign's jobs; what was measured is kept
    Cancel(Folder),
    /// Attach to a campaign, run what is missing, and report
    Resume(Resume),
    /// Run one cell again with its MPI's verbose settings
    Debug(Debug),
    /// Add existing OSU or IMB output to a campaign
    Import(Import),
    /// Write results.csv, results.parquet and summary.json
    Collect(Folder),
    /// Collect, then write tables, figures and the HTML report
    Report(Report),
    /// Draw one figure
    Figure(Figure),
    /// Compare a campaign with an earlier one
    Compare(Compare),
    /// Make a series' latest night, or the night given, the reference for later ones
    Accept(Accept),
    /// Show trends and change points over many campaigns
    History(History),
    /// Find the first commit or version that is slower or broken
    Bisect(Bisect),
    /// Write and build an Apptainer image that holds an MPI and the kernel
    Image(Image),
    /// Print the JSON Schema of the matrix file
    Schema,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for each command into a folder
    Man {
        #[arg(short, long, value_name = "DIR")]
        output: Option<PathBuf>,
    },
}

#[derive(Args)]
pub struct Folder {
    /// The campaign's folder
    pub dir: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=VALUE")
}

#[derive(Args, Clone)]
pub struct Source {
    /// The matrix file
    pub matrix: PathBuf,
    /// Fill in {NAME} wherever the matrix has it
    #[arg(long, value_name = "NAME=VALUE", value_parser = definition)]
    pub define: Vec<(String, String)>,
    /// slurm or local [default: slurm where it works; for `plan`, slurm unless local.hosts is set]
    #[arg(long)]
    pub scheduler: Option<Scheduler>,
    /// Ask Slurm to reboot the nodes before each job
    #[arg(long)]
    pub reboot: bool,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Placement {
    /// Use the Slurm allocation that this command runs in, and submit nothing
    #[arg(long)]
    pub in_allocation: bool,
}

#[derive(Args)]
pub struct Look {
    /// What the plots show of the rounds: trimmed, mean or median
    #[arg(long, default_value = "trimmed")]
    pub average: Average,
    /// A folder whose templates replace the built-in ones of the same name
    #[arg(long, value_name = "DIR")]
    pub templates: Option<PathBuf>,
}

#[derive(Args)]
pub struct Tolerance {
    /// Between campaigns, the smallest change that counts [default: 10%; for `history`, 5%]
    #[arg(long)]
    pub margin: Option<Percent>,
    /// How much a campaign's results vary from day to day, as a standard deviation [default: 2%]
    #[arg(long)]
    pub drift: Option<Percent>,
    /// Match cells across campaigns whatever their value on this axis
    #[arg(long, value_name = "AXIS", value_delimiter = ',')]
    pub ignore: Vec<Axis>,
}

#[derive(Args)]
pub struct Judging {
    /// Exit 1 unless every comparison has this verdict, such as equivalent
    #[arg(long, value_name = "VERDICT")]
    pub require: Option<Verdict>,
    /// Exit as `git bisect run` expects: 0 good, 1 bad, 125 cannot be judged
    #[arg(long)]
    pub git_bisect: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Write JUnit XML to FILE, or print it
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    pub junit: Option<PathBuf>,
    /// Write Markdown to FILE, or print it
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    pub markdown: Option<PathBuf>,
    /// Write verdicts, values and the time of the check to FILE, for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    pub prometheus: Option<PathBuf>,
    #[command(flatten)]
    pub tolerance: Tolerance,
}

#[derive(Args)]
pub struct Finishing {
    /// Submit and return; `resume` finishes the campaign
    #[arg(long)]
    pub detach: bool,
    /// Earlier campaigns to check this one against
    #[arg(long, value_name = "OLD", num_args = 1..)]
    pub against: Vec<PathBuf>,
    #[command(flatten)]
    pub placement: Placement,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct Init {
    /// The file to write, or - to print it
    #[arg(short, long, value_name = "FILE", default_value = "mpimatrix.yaml")]
    pub output: PathBuf,
    /// An image to use, besides those found in . and ./images
    #[arg(long, value_name = "PATH")]
    pub image: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    pub source: Source,
    /// Keep the logs here [default: a new folder, removed if all is well]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub placement: Placement,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    pub source: Source,
    /// The new campaign's folder
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub source: Source,
    /// The new campaign's folder, which the nodes must see [default: NAME-DATE-TIME]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Add the campaign to this folder of nights, and check it against the recent ones that passed
    #[arg(long, value_name = "DIR", conflicts_with_all = ["output", "against"])]
    pub series: Option<PathBuf>,
    #[command(flatten)]
    pub finishing: Finishing,
}

#[derive(Args)]
pub struct Accept {
    /// A folder made by `run --series`, or one night in it
    pub dir: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Submit {
    #[command(flatten)]
    pub folder: Folder,
    /// Change to slurm or local, if nothing has run yet
    #[arg(long)]
    pub scheduler: Option<Scheduler>,
    #[command(flatten)]
    pub placement: Placement,
}

#[derive(Args)]
pub struct Resume {
    /// The campaign's folder
    pub dir: PathBuf,
    /// Change to slurm or local, if nothing has run yet
    #[arg(long)]
    pub scheduler: Option<Scheduler>,
    #[command(flatten)]
    pub finishing: Finishing,
}

#[derive(Args)]
pub struct Debug {
    #[command(flatten)]
    pub folder: Folder,
    /// The cell's id, as `plan` and the report show it
    pub cell: String,
    #[command(flatten)]
    pub placement: Placement,
}

#[derive(Args)]
pub struct Import {
    /// Output of OSU or IMB; whole job logs will do
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// The campaign to add to, made if need be
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// What these files were measured on, such as target=host
    #[arg(long, value_name = "AXIS=VALUE", num_args = 1..)]
    pub set: Vec<Setting>,
    /// Compare along this axis, against this value, instead of along the default ones
    #[arg(long, value_name = "AXIS=VALUE")]
    pub baseline: Vec<Setting>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

words!(Markup { Markdown = "markdown", Latex = "latex" });

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    pub folder: Folder,
    /// Print the verdict table as markdown or latex
    #[arg(long, conflicts_with = "json")]
    pub format: Option<Markup>,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct Figure {
    /// The campaign's folder
    pub dir: PathBuf,
    /// [default: the first]
    #[arg(short, long)]
    pub benchmark: Option<String>,
    /// Draw only these cells; repeat an axis to allow several values
    #[arg(long = "where", visible_alias = "filter", value_name = "AXIS=VALUE")]
    pub filter: Vec<Setting>,
    /// The axes that tell curves apart [default: what varies and is not in --panels]
    #[arg(long, value_name = "AXIS", value_delimiter = ',')]
    pub series: Vec<Axis>,
    /// The axes that tell panels apart [default: MPI and layout]
    #[arg(long, value_name = "AXIS", value_delimiter = ',')]
    pub panels: Vec<Axis>,
    /// The horizontal axis: size or ranks
    #[arg(short, long)]
    pub x: Option<Abscissa>,
    /// The message size of a plot against ranks [default: the largest for a rate, else the smallest]
    #[arg(long)]
    pub size: Option<Bytes>,
    /// column, page, blog or slide [default: blog]
    #[arg(long)]
    pub preset: Option<Preset>,
    /// svg, pdf or png [default: by the output's name, else svg]
    #[arg(long, value_delimiter = ',')]
    pub format: Vec<Format>,
    #[arg(long)]
    pub title: Option<String>,
    /// What to show of the rounds: trimmed, mean or median
    #[arg(long, default_value = "trimmed")]
    pub average: Average,
    /// The file to write; its numbers go beside it as CSV [default: DIR/figures/BENCHMARK-PRESET.svg]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Page {
    /// Write the HTML report to this file
    #[arg(long, short = 'o', visible_alias = "output", value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// A folder whose templates replace the built-in ones of the same name
    #[arg(long, value_name = "DIR")]
    pub templates: Option<PathBuf>,
}

#[derive(Args)]
pub struct Compare {
    /// The earlier campaign; with several, their drift is estimated
    #[arg(required = true, num_args = 1..)]
    pub old: Vec<PathBuf>,
    /// The campaign to judge
    pub new: PathBuf,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub page: Page,
}

#[derive(Args)]
pub struct History {
    /// The campaigns; they are put in the order of their creation
    #[arg(required = true)]
    pub dirs: Vec<PathBuf>,
    /// Keep the order given, as for old output imported all at once
    #[arg(long)]
    pub keep_order: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub tolerance: Tolerance,
    #[command(flatten)]
    pub page: Page,
}

#[derive(Args)]
pub struct Bisect {
    #[command(flatten)]
    pub source: Source,
    /// Holds each step's campaign; give the same command again to resume
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// A commit or value that is known to be good [default: the first of --values]
    #[arg(long, required_unless_present = "values")]
    pub good: Option<String>,
    /// A commit or value that is known to be bad [default: the last of --values, or HEAD]
    #[arg(long)]
    pub bad: Option<String>,
    /// Search this git repository; {commit} and {checkout} are filled in [default: .]
    #[arg(long, visible_alias = "git", value_name = "DIR", conflicts_with = "values")]
    pub repo: Option<PathBuf>,
    /// Search these values, given oldest first
    #[arg(long, value_delimiter = ',', num_args = 1..)]
    pub values: Vec<String>,
    /// The name of the {placeholder} that takes the values
    #[arg(long, default_value = "value", value_name = "NAME")]
    pub placeholder: String,
    /// The most rounds to spend on one step that stays unsure
    #[arg(long, default_value_t = 40, value_name = "N")]
    pub max_rounds: u32,
    #[command(flatten)]
    pub placement: Placement,
    #[command(flatten)]
    pub tolerance: Tolerance,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Image {
    /// rocky, alma, ubuntu, debian or opensuse, with an optional :RELEASE
    #[arg(long)]
    pub os: Os,
    /// openmpi, mpich or mvapich
    #[arg(long)]
    pub mpi: ImageMpi,
    /// Build the MPI from this Spack spec, and not from the distribution's package
    #[arg(long, value_name = "SPEC")]
    pub spack: Option<String>,
    /// Start from this local image or folder, and not from the distribution's registry image
    #[arg(long, value_name = "PATH")]
    pub from: Option<PathBuf>,
    /// The image to make; its definition goes beside it [default: images/OS-MPI.sif]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write the definition, and do not build it
    #[arg(long)]
    pub definition_only: bool,
    /// Build in a user namespace, as is the default for users other than root
    #[arg(long)]
    pub fakeroot: bool,
    /// The program that builds it
    #[arg(long, default_value = "apptainer", value_name = "PATH")]
    pub runtime: String,
}
