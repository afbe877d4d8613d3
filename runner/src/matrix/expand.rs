//! From axis values to cells.

use super::{Axes, Axis, BuiltinRuntime, Cell, Fault, Filter, Grid, Matrix, Mode};
use crate::text::count;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use std::collections::HashSet;

const MAX_CELLS: usize = 100_000;

/// The axes of a matrix, in the order in which they nest.
pub const AXES: &[Axis] = Axis::ALL.split_last().unwrap().1;

impl Grid {
    pub fn values_mut(&mut self) -> impl Iterator<Item = (Axis, &mut Vec<String>)> {
        let Self { mpi, target, image, mode, runtime, model, variant, suite, nodes, ranks_per_node, .. } =
            self;
        let lists = [mpi, target, image, mode, runtime, model, variant, suite, nodes, ranks_per_node];
        AXES.iter().zip(lists).filter_map(|(axis, values)| Some((*axis, values.as_mut()?)))
    }
}

pub fn cells(matrix: &Matrix) -> Result<(Vec<Cell>, Vec<String>), Fault> {
    let listed =
        Filter(matrix.matrix.clone().values_mut().map(|(axis, values)| (axis, values.clone())).collect());
    let mut expansion = Expansion { matrix, kept: IndexSet::new(), dropped: IndexMap::new(), visited: 0 };
    // As in GitHub Actions, a matrix of `include` entries alone has no other cells.
    if !listed.0.is_empty() || matrix.matrix.include.is_empty() {
        expansion.add(&listed, &matrix.matrix.exclude, &mut Axes::default(), AXES)?;
    }
    for (index, entry) in matrix.matrix.include.iter().enumerate() {
        let choices = included(matrix, &listed, entry, &["matrix", "include", &index.to_string()])?;
        expansion.add(&choices, &[], &mut Axes::default(), AXES)?;
    }
    let describe =
        |(reason, cells): (&String, &usize)| format!("left out {}: {reason}", count(*cells, "cell"));
    let mut notes = expansion.dropped.iter().map(describe).collect_vec();
    if expansion.kept.is_empty() {
        let reasons = if notes.is_empty() { "`exclude` removes them all".into() } else { notes.join("; ") };
        let remedy = "list other values, or exclude less";
        return Err(Fault::new(&["matrix"], format!("the matrix has no cells ({reasons})"), remedy));
    }
    if expansion.kept.iter().any(|axes| matrix.benchmarks_of(axes).len() < matrix.benchmarks.len()) {
        notes.push("startup and spawn run only in the builtin suite".into());
    }
    let cells = expansion.kept.into_iter().map(|axes| Cell { id: axes.id(), axes }).collect_vec();
    // Compared in lower case, because a campaign may be copied to a file system that ignores case.
    let mut seen = HashSet::new();
    match cells.iter().find(|cell| !seen.insert(cell.id.to_lowercase())) {
        Some(cell) => Err(Fault::new(
            &["matrix"],
            format!("two cells would share the id `{}`", cell.id),
            "rename an MPI, image, runtime or variant so that they differ by more than case or `_`",
        )),
        None => Ok((cells, notes)),
    }
}

/// An `include` entry is one cell: an axis that it leaves out takes the matrix's only value, or the default.
fn included(matrix: &Matrix, listed: &Filter, entry: &Filter, path: &[&str]) -> Result<Filter, Fault> {
    let mut choices = entry.clone();
    let container_axis = entry.0.keys().find(|axis| axis.is_container_only());
    if let Some(axis) = container_axis {
        let targets = choices.0.entry(Axis::Target).or_insert(vec!["container".into()]);
        if targets == &["host"] {
            return Err(Fault::new(
                path,
                format!("a host cell has no {axis}"),
                format!("remove `{axis}` here"),
            ));
        }
    }
    for (axis, values) in &listed.0 {
        // One rank per node suits the matrix's node counts, not necessarily the entry's.
        let suits = *axis != Axis::RanksPerNode || values != &["1"];
        if values.len() == 1 && suits {
            choices.0.entry(*axis).or_insert_with(|| values.clone());
        }
    }
    let wants_container = choices.0.get(&Axis::Target).is_some_and(|targets| targets != &["host"]);
    if wants_container && matrix.images.is_empty() {
        return Err(Fault::new(path, "a container cell needs an image", "add one under `images:`"));
    }
    Ok(choices)
}

struct Expansion<'a> {
    matrix: &'a Matrix,
    kept: IndexSet<Axes>,
    dropped: IndexMap<String, usize>,
    visited: usize,
}

impl Expansion<'_> {
    fn add(
        &mut self,
        choices: &Filter,
        exclude: &[Filter],
        axes: &mut Axes,
        open: &[Axis],
    ) -> Result<(), Fault> {
        let Some((&axis, open)) = open.split_first() else { return self.finish(axes.clone(), exclude) };
        if axis.is_container_only() && !axes.in_container() {
            return self.add(choices, exclude, axes, open);
        }
        for value in choices.0.get(&axis).cloned().unwrap_or_else(|| self.defaults(axis, axes)) {
            axes.set(axis, value);
            self.add(choices, exclude, axes, open)?;
        }
        axes.0.remove(&axis);
        Ok(())
    }

    fn defaults(&self, axis: Axis, axes: &Axes) -> Vec<String> {
        let one = |word: &str| vec![word.to_string()];
        match axis {
            Axis::Mpi => self.matrix.mpi.keys().cloned().collect(),
            Axis::Target if self.matrix.images.is_empty() => one("host"),
            Axis::Target => vec!["host".into(), "container".into()],
            Axis::Image => self.matrix.images.keys().cloned().collect(),
            Axis::Mode => one("userns"),
            Axis::Nodes => one("1"),
            Axis::RanksPerNode => one(if axes.nodes() == 1 { "2" } else { "1" }),
            _ => one(axis.unspoken().unwrap_or_default()),
        }
    }

    fn finish(&mut self, mut axes: Axes, exclude: &[Filter]) -> Result<(), Fault> {
        self.visited += 1;
        if self.visited > MAX_CELLS {
            let message = "the matrix has more than 100,000 cells, counted before `exclude`";
            return Err(Fault::new(
                &["matrix"],
                message,
                "list fewer values, or split it into several files",
            ));
        }
        if self.modes(&axes).is_empty() {
            axes.0.remove(&Axis::Mode);
        }
        if !exclude.iter().any(|filter| filter.matches(&axes)) {
            match self.objection(&axes) {
                Some(reason) => *self.dropped.entry(reason).or_default() += 1,
                None => drop(self.kept.insert(axes)),
            }
        }
        Ok(())
    }

    fn modes(&self, axes: &Axes) -> &[Mode] {
        let Some(name) = axes.get(Axis::Runtime) else { return &[] };
        match self.matrix.runtimes.get(name) {
            Some(runtime) if runtime.command.is_some() || !runtime.modes.is_empty() => &runtime.modes,
            _ => name.parse().map_or(&[], BuiltinRuntime::modes),
        }
    }

    fn objection(&self, axes: &Axes) -> Option<String> {
        if axes.ranks() < 2 {
            Some("a benchmark needs at least two ranks".into())
        } else if let Some(mode) = axes.mode().filter(|mode| !self.modes(axes).contains(mode)) {
            Some(format!("{} has no mode {mode}", axes.get(Axis::Runtime)?))
        } else {
            let is_idle = self.matrix.benchmarks_of(axes).is_empty();
            is_idle.then(|| format!("the {} suite has none of the benchmarks", axes.suite()))
        }
    }
}
