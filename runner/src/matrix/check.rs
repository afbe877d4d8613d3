//! What types alone cannot check: names, references, and values that a script could not carry.

use super::expand::AXES;
use super::{
    Axis, Benchmark, BuiltinRuntime, Cell, Document, Environment, Expectation, Fault, Filter, Matrix,
    Transport, Unit, Variant, pairs,
};
use crate::error::choose_from;
use indexmap::IndexMap;
use itertools::Itertools;

type Check = Result<(), Fault>;

fn require(holds: bool, path: &[&str], message: impl Into<String>, remedy: impl Into<String>) -> Check {
    if holds { Ok(()) } else { Err(Fault::new(path, message, remedy)) }
}

/// Checks the settings, and brings every axis value to its one spelling.
pub fn settings(matrix: &mut Matrix) -> Check {
    let remedy = "add one, such as `mpi: {system: {}}` for the MPI on PATH";
    require(!matrix.mpi.is_empty(), &["mpi"], "the matrix names no MPI", remedy)?;
    require(
        !matrix.benchmarks.is_empty(),
        &["benchmarks"],
        "no benchmark is listed",
        "list one, such as bw",
    )?;
    require(!matrix.sizes.is_empty(), &["sizes"], "no size is listed", "write a range such as 1..4MiB")?;
    require(matrix.margin.0 > 0.0, &["margin"], "nothing can be shown equal to within 0%", "write 5%, say")?;
    let largest = matrix.message_sizes().into_iter().max().unwrap_or(0);
    let longest_run = super::budget::seconds_for(largest, matrix.time_per_size.0);
    let message = "`time_per_size` leaves no room for progress within `stall`";
    require(
        longest_run + super::budget::longest_warm_up(largest, matrix.time_per_size.0) < matrix.stall.0,
        &["time_per_size"],
        message,
        "write 5ms, or raise `stall`",
    )?;
    matrix.benchmarks = matrix.benchmarks.iter().copied().unique().collect();
    matrix.binding = matrix.binding.to_lowercase();
    let spell = |name: String| Axis::Runtime.canonical(&name).unwrap_or(name);
    matrix.runtimes = matrix.runtimes.drain(..).map(|(name, runtime)| (spell(name), runtime)).collect();
    axis_values(matrix)?;
    scheduler_values(matrix)?;
    environments(matrix)?;
    runtimes(matrix)
}

fn ready_variants() -> IndexMap<String, Variant> {
    let document = Document::parse("variants.yaml".as_ref(), include_str!("variants.yaml").into());
    document.and_then(|document| document.to()).expect("the built-in variants are valid")
}

fn axis_values(matrix: &mut Matrix) -> Check {
    let ready = ready_variants();
    let builtin_runtimes = BuiltinRuntime::ALL.iter().map(ToString::to_string);
    let variants =
        ["default".to_string()].into_iter().chain(matrix.variants.keys().chain(ready.keys()).cloned());
    let defined: [(Axis, &str, indexmap::IndexSet<String>); 4] = [
        (Axis::Mpi, "mpi", matrix.mpi.keys().cloned().collect()),
        (Axis::Image, "images", matrix.images.keys().cloned().collect()),
        (Axis::Runtime, "runtimes", builtin_runtimes.chain(matrix.runtimes.keys().cloned()).collect()),
        (Axis::Variant, "variants", variants.collect()),
    ];
    let canonical = |axis: Axis, text: &str, path: &[&str]| {
        let path = [path, &[text]].concat();
        let value = axis.canonical(text).map_err(|problem| {
            let (message, remedy) = problem.rsplit_once("; ").unwrap_or((&problem, ""));
            Fault::new(&path, message, remedy)
        })?;
        match defined.iter().find(|(named, _, names)| *named == axis && !names.contains(&value)) {
            Some((_, key, names)) => Err(Fault::new(
                &path,
                format!("`{value}` is not defined under `{key}:`"),
                choose_from(&value, names),
            )),
            None => Ok(value),
        }
    };
    for (axis, key, names) in &defined {
        names.iter().try_for_each(|name| canonical(*axis, name, &[key]).map(drop))?;
    }
    let spell_all = |axis: Axis, values: &mut Vec<String>, path: &[&str]| {
        let path = [path, &[axis.word()]].concat();
        let remedy = choose_from("", AXES.iter().map(|axis| axis.word()));
        require(AXES.contains(&axis), &path, format!("`{axis}` is not an axis of a matrix"), remedy)?;
        require(
            !values.is_empty(),
            &path,
            format!("`{axis}` lists no value"),
            "list one, or remove the key",
        )?;
        let spelt = values.iter().map(|value| canonical(axis, value, &path));
        *values = spelt.process_results(|values| values.unique().collect())?;
        Ok(())
    };
    for (axis, values) in matrix.matrix.values_mut() {
        spell_all(axis, values, &["matrix"])?;
    }
    let spell_filters = |filters: Vec<&mut Filter>, path: &[&str], key: &[&str]| {
        filters.into_iter().enumerate().try_for_each(|(index, filter)| {
            let index = index.to_string();
            let path = [path, &[&index], key].concat();
            filter.0.iter_mut().try_for_each(|(axis, values)| spell_all(*axis, values, &path))
        })
    };
    spell_filters(matrix.matrix.exclude.iter_mut().collect(), &["matrix", "exclude"], &[])?;
    spell_filters(matrix.matrix.include.iter_mut().collect(), &["matrix", "include"], &[])?;
    spell_filters(matrix.allow_failure.iter_mut().collect(), &["allow_failure"], &[])?;
    spell_filters(
        matrix.expect.iter_mut().map(|entry| &mut entry.filter).collect(),
        &["expect"],
        &["where"],
    )?;
    spell_filters(
        matrix.figures.iter_mut().map(|entry| &mut entry.filter).collect(),
        &["figures"],
        &["where"],
    )?;
    for (axis, value) in matrix.baselines.iter_mut().flatten() {
        *value = canonical(*axis, value, &["baselines", axis.word()])?;
    }
    let wants_container = matrix.matrix.target.iter().flatten().any(|target| target == "container");
    let (path, remedy) = (["matrix", "target", "container"], "add one under `images:`");
    require(!wants_container || !matrix.images.is_empty(), &path, "a container cell needs an image", remedy)?;

    // The campaign keeps the ready variants that it used, so a later release cannot change their meaning.
    let included = matrix.matrix.include.iter().filter_map(|entry| entry.0.get(&Axis::Variant));
    for name in matrix.matrix.variant.iter().chain(included).flatten() {
        if let Some(variant) = ready.get(name) {
            matrix.variants.entry(name.clone()).or_insert_with(|| variant.clone());
        }
    }
    Ok(())
}

fn scheduler_values(matrix: &Matrix) -> Check {
    let slurm = &matrix.slurm;
    let options = slurm.options.iter().map(|option| ("options", option.as_str()));
    for (key, value) in
        slurm.named_options().chain(slurm.nodelist.as_deref().map(|list| ("nodelist", list))).chain(options)
    {
        let is_safe = !value.contains(|c: char| c.is_control() || c == '\\' || c == '"') && !value.is_empty();
        let message = format!("`slurm.{key}` is empty or holds a newline, a backslash or a double quote");
        require(is_safe, &["slurm", key, value], message, "an #SBATCH line cannot carry that, so remove it")?;
    }
    for option in &slurm.options {
        let path = ["slurm", "options", option];
        require(
            option.starts_with('-'),
            &path,
            format!("`{option}` is not an option"),
            "write it as --name=value",
        )?;
        let name = option.split(['=', ' ']).next().unwrap_or_default();
        let is_ours = ["--job-name", "--output", "--error", "--nodes", "--array", "--wait", "--time"]
            .contains(&name)
            || ["-J", "-o", "-e", "-N", "-a", "-W", "-t"].iter().any(|short| name.starts_with(short));
        let remedy = "remove it; the time limit is `slurm.time`, and the node count is `matrix.nodes`";
        require(!is_ours, &path, format!("`{name}` would stop mpimatrix from following its jobs"), remedy)?;
    }
    for (path, lists) in
        [(["slurm", "nodelist"], slurm.nodelist.as_slice()), (["local", "hosts"], &matrix.local.hosts)]
    {
        Matrix::expand_hosts(lists)
            .map_err(|cause| Fault::new(&path, cause, "write it as Slurm does: \"c[5-6],d1\""))?;
    }
    let kinds = [
        "cores",
        "threads",
        "sockets",
        "ldoms",
        "none",
        "rank",
        "map_cpu",
        "mask_cpu",
        "map_ldom",
        "mask_ldom",
    ];
    let kind = matrix.binding.trim_start_matches("verbose,").split(':').next().unwrap_or_default();
    require(
        kinds.contains(&kind),
        &["binding"],
        format!("unknown binding `{kind}`"),
        choose_from(kind, kinds),
    )
}

fn environments(matrix: &Matrix) -> Check {
    let check = |key: &str, owner: &str, environment: &Environment| {
        environment.keys().try_for_each(|name| {
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let message = format!("{name:?} cannot be the name of a variable");
            require(is_name, &[key, owner, "env", name], message, "use letters, digits and `_`")
        })
    };
    for (name, mpi) in &matrix.mpi {
        check("mpi", name, &mpi.env)?;
        let is_pinned = mpi.guix_commit.is_some() || mpi.guix_channels.is_some();
        let remedy = "add `guix:` with the packages to use";
        require(!is_pinned || mpi.guix.is_some(), &["mpi", name], "Guix is pinned but not used", remedy)?;
    }
    for (name, image) in &matrix.images {
        check("images", name, &image.env)?;
        for bind in &image.binds {
            let message =
                format!("the mount {bind:?} holds a comma or a newline, which runtimes take as separators");
            require(
                !bind.contains([',', '\n']),
                &["images", name, "binds"],
                message,
                "list each mount on its own",
            )?;
        }
    }
    matrix.variants.iter().try_for_each(|(name, variant)| check("variants", name, &variant.env))
}

fn runtimes(matrix: &Matrix) -> Check {
    matrix.runtimes.iter().try_for_each(|(name, runtime)| {
        let words =
            runtime.command.iter().chain([&runtime.launcher_args]).flat_map(|words| &words.0).collect_vec();
        let is_builtin = runtime.command.is_none() && name.parse::<BuiltinRuntime>().is_ok();
        require(
            is_builtin || (runtime.command.is_some() && words.iter().any(|word| word.contains("{image}"))),
            &["runtimes", name],
            format!("the runtime `{name}` is not built in, and has no `command` that leads to {{image}}"),
            "write its command line, as in `command: sarus run {binds} {image}`",
        )
    })
}

pub fn against_cells(matrix: &Matrix, cells: &[Cell]) -> Check {
    for (axis, value) in matrix.baselines.iter().flatten() {
        let values = cells.iter().filter_map(|cell| cell.axes.get(*axis)).unique().collect_vec();
        let message = format!("the baseline {axis}: {value} is not in the matrix");
        require(
            values.contains(&value.as_str()),
            &["baselines", axis.word()],
            message,
            choose_from(value, &values),
        )?;
    }
    let nodes = cells.iter().map(|cell| cell.axes.nodes()).max().unwrap_or(1);
    for (path, lists) in
        [(["slurm", "nodelist"], matrix.slurm.nodelist.as_slice()), (["local", "hosts"], &matrix.local.hosts)]
    {
        let listed = Matrix::expand_hosts(lists).map_or(0, |hosts| hosts.len() as u64);
        let message = format!("a cell needs {nodes} nodes, and `{}` lists {listed}", path.join("."));
        require(
            lists.is_empty() || listed >= nodes,
            &path,
            message,
            "list more nodes, or lower `matrix.nodes`",
        )?;
    }
    for (index, expectation) in matrix.expect.iter().enumerate() {
        expectation_can_be_judged(matrix, cells, expectation, &["expect", &index.to_string()])?;
    }
    matrix.figures.iter().enumerate().try_for_each(|(index, figure)| {
        let path = ["figures", &index.to_string()];
        let has_cells = cells.iter().any(|cell| figure.filter.matches(&cell.axes));
        require(
            has_cells,
            &path,
            "this figure's `where` matches no cell",
            "`mpimatrix plan` lists the cells",
        )?;
        let name = figure.benchmark.as_deref().unwrap_or(matrix.benchmarks[0].word());
        let is_run = name.parse().is_ok_and(|benchmark| matrix.benchmarks.contains(&benchmark));
        let remedy = choose_from(name, matrix.benchmarks.iter().map(|benchmark| benchmark.word()));
        require(is_run, &path, format!("`{name}` is not among the matrix's benchmarks"), remedy)
    })
}

fn expectation_can_be_judged(
    matrix: &Matrix,
    cells: &[Cell],
    expectation: &Expectation,
    path: &[&str],
) -> Check {
    let Expectation { filter, benchmark, size, transport, max_slowdown, .. } = expectation;
    let remedy = "correct its `where`; `mpimatrix plan` lists the cells";
    require(
        cells.iter().any(|cell| filter.matches(&cell.axes)),
        path,
        "this expectation matches no cell",
        remedy,
    )?;
    let bounds = expectation.bounds();
    let remedy = "add min_bandwidth, max_latency, transport or max_slowdown";
    require(
        !bounds.is_empty() || transport.is_some() || max_slowdown.is_some(),
        path,
        "nothing is expected",
        remedy,
    )?;
    let remedy = "write shared-memory, tcp or fabric";
    require(*transport != Some(Transport::Unknown), path, "`unknown` is not a transport", remedy)?;
    for (benchmark, unit, _) in &bounds {
        let message = format!("{benchmark} is measured in {}, not in {unit}", benchmark.unit());
        require(
            benchmark.unit() == *unit,
            path,
            message,
            "name another benchmark, or use the other kind of limit",
        )?;
    }
    for benchmark in bounds.iter().map(|bound| bound.0).chain(*benchmark) {
        let message = format!("this expectation needs {benchmark}, which the matrix does not run");
        require(
            matrix.benchmarks.contains(&benchmark),
            path,
            message,
            "add it to `benchmarks`, or set `benchmark`",
        )?;
        let message = format!("{benchmark} has no sizes");
        require(size.is_none() || benchmark.has_sizes(), path, message, "remove `size`")?;
    }
    if let Some(size) = size {
        let message = format!("{size} is not among the matrix's sizes");
        require(
            matrix.message_sizes().contains(&size.0),
            &[path, &["size"]].concat(),
            message,
            "add it to `sizes`",
        )?;
    }
    let has_baseline = || pairs(matrix, cells).iter().any(|pair| filter.matches(&cells[pair.cell].axes));
    let message = "`max_slowdown` needs a baseline, and none of these cells has one";
    require(max_slowdown.is_none() || has_baseline(), path, message, "correct `where`, or add `baselines`")
}

impl Expectation {
    /// Each absolute limit, with the benchmark that it judges.
    pub fn bounds(&self) -> Vec<(Benchmark, Unit, f64)> {
        let bandwidth = self.min_bandwidth.map(|limit| (Benchmark::Bw, Unit::MegabytesPerSecond, limit.0));
        let latency = self.max_latency.map(|limit| (Benchmark::Latency, Unit::Microseconds, limit.0));
        let chosen = |(default, unit, limit)| (self.benchmark.unwrap_or(default), unit, limit);
        bandwidth.into_iter().chain(latency).map(chosen).collect()
    }
}

impl super::Slurm {
    /// The settings that go to sbatch under their own names.
    pub fn named_options(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { partition, account, qos, reservation, constraint, .. } = self;
        let names = ["partition", "account", "qos", "reservation", "constraint"];
        let values = [partition, account, qos, reservation, constraint];
        names.into_iter().zip(values).filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }
}
