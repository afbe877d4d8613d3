//! The matrix file: reading it, checking it, and expanding it into cells.

#[path = "../../../kernels/src/budget.rs"]
pub mod budget;
mod cell;
mod check;
mod expand;
mod lenient;
mod pairs;
mod paths;
mod schema;
mod settings;
mod shapes;
#[cfg(test)]
pub mod tests;
mod units;
mod words;
mod yaml;

pub use cell::{Axes, Axis, Cell, Filter, Setting, varying};
pub use pairs::{Pair, how_to_compare, pairs};
pub use schema::schema;
pub use settings::*;
pub use shapes::Repeats;
pub use units::{Bytes, Percent, Seconds, SizeRange, TimeLimit};
pub use words::*;
pub use yaml::{Document, same_word};

use crate::error::{Error, IoContext, Result};
use itertools::Itertools;
use std::path::Path;

/// A checked matrix with its cells.
pub struct Expanded {
    pub matrix: Matrix,
    pub cells: Vec<Cell>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// An error, and the keys that lead to its cause in the file.
pub struct Fault {
    path: Vec<String>,
    error: Error,
}

impl Fault {
    fn new(path: &[&str], message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { path: path.iter().map(ToString::to_string).collect(), error: Error::input(message, remedy) }
    }
}

/// Reads a matrix file, with each `{name}` of `definitions` filled in.
pub fn load(file: &Path, definitions: &[(String, String)]) -> Result<Expanded> {
    let mut document = Document::read(file)?;
    for (name, value) in definitions {
        if !document.define(name, value) {
            let message = format!("{} has no `{{{name}}}`", file.display());
            return Err(Error::input(
                message,
                format!("write \"{{{name}}}\" in a value, where it should go"),
            ));
        }
    }
    interpret(&document)
}

pub fn interpret(document: &Document) -> Result<Expanded> {
    let mut matrix: Matrix = document.to()?;
    let file = std::path::absolute(&document.file).reading(&document.file)?;
    if matrix.name.is_empty() {
        matrix.name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    }
    paths::resolve(&mut matrix, file.parent().unwrap_or(&file));
    let expanded = check::settings(&mut matrix).and_then(|()| expand::cells(&matrix));
    let checked = expanded.and_then(|expanded| check::against_cells(&matrix, &expanded.0).map(|()| expanded));
    let (cells, notes) = checked.map_err(|fault| document.blame(&fault.path, fault.error))?;
    Ok(Expanded { matrix, cells, notes })
}

impl Matrix {
    pub fn message_sizes(&self) -> Vec<u64> {
        self.sizes.iter().flat_map(|range| range.sizes()).sorted().dedup().collect()
    }

    pub fn mpi_of(&self, axes: &Axes) -> Mpi {
        self.mpi.get(axes.mpi()).cloned().unwrap_or_default()
    }

    pub fn variant_of(&self, axes: &Axes) -> Variant {
        axes.get(Axis::Variant).and_then(|name| self.variants.get(name)).cloned().unwrap_or_default()
    }

    /// A container cell's image, with `{mpi}` filled in.
    pub fn image_of(&self, axes: &Axes) -> Option<Image> {
        let mut image = self.images.get(axes.get(Axis::Image)?)?.clone();
        let optional =
            [&mut image.prefix, &mut image.kernel, &mut image.osu, &mut image.imb].into_iter().flatten();
        for text in optional.chain([&mut image.path]).chain(image.env.values_mut()).chain(&mut image.binds) {
            *text = text.replace("{mpi}", axes.mpi());
        }
        // Setup lines are shell, but the name that goes into them is not.
        let quoted = shlex::try_quote(axes.mpi()).unwrap_or_default();
        image.setup.iter_mut().for_each(|line| *line = line.replace("{mpi}", &quoted));
        Some(image)
    }

    /// The variables that must reach a cell's ranks. The variant has the last word.
    pub fn environment_of(&self, axes: &Axes) -> Environment {
        let image = self.image_of(axes).map(|image| image.env).unwrap_or_default();
        self.mpi_of(axes).env.into_iter().chain(image).chain(self.variant_of(axes).env).collect()
    }

    /// The benchmarks that a cell's suite has.
    pub fn benchmarks_of(&self, axes: &Axes) -> Vec<Benchmark> {
        let is_builtin_only =
            |benchmark: &Benchmark| matches!(benchmark, Benchmark::Startup | Benchmark::Spawn);
        self.benchmarks
            .iter()
            .copied()
            .filter(|b| axes.suite() == Suite::Builtin || !is_builtin_only(b))
            .collect()
    }

    /// The nodes of `slurm.nodelist` or `local.hosts`, one by one.
    pub fn expand_hosts(lists: &[String]) -> Result<Vec<String>, String> {
        let expand =
            |list: &String| hostlist_parser::parse(list).map_err(|_| format!("`{list}` is not a host list"));
        // The parser would try to list a range of any length.
        let too_long = |list: &&String| {
            let ranges = list.split(['[', ']', ',']).filter_map(|range| range.split_once('-'));
            let length =
                |(first, last): (&str, &str)| Some(last.parse::<f64>().ok()? - first.parse::<f64>().ok()?);
            let lengths: Vec<f64> = ranges.filter_map(length).collect();
            let dimensions = list.split("],").map(|name| name.matches('[').count()).max().unwrap_or(0);
            lengths.iter().sorted_by(|a, b| b.total_cmp(a)).take(dimensions).product::<f64>() > 1e6
        };
        match lists.iter().find(too_long) {
            Some(list) => Err(format!("`{list}` names more than a million hosts")),
            None => lists.iter().map(expand).flatten_ok().collect(),
        }
    }

    pub fn may_fail(&self, axes: &Axes) -> bool {
        self.allow_failure.iter().any(|filter| filter.matches(axes))
    }
}
