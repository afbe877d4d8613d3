//! Writes a first matrix from what the machine offers.

use super::survey::{self, FoundMpi, FoundRuntime, FoundSlurm};
use crate::error::{Error, IoContext, Result};
use crate::model::Family;
use crate::model::Mode;
use itertools::Itertools;
use std::path::PathBuf;

/// JSON's strings are YAML's too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn name_of(mpi: &FoundMpi) -> &'static str {
    mpi.family.map_or("system", Family::word)
}

/// The file's text, and the names of the MPIs in it.
pub fn first_matrix(named_images: &[PathBuf]) -> Result<(String, Vec<&'static str>)> {
    named_images.iter().try_for_each(|image| image.metadata().map(drop).reading(image))?;
    let mpis = survey::mpis();
    if mpis.is_empty() {
        let remedy =
            "install one with its headers (libopenmpi-dev, openmpi-devel), or make its module available";
        return Err(Error::run("no MPI was found, on PATH or among the modules", remedy));
    }
    let slurm = survey::slurm();
    let nodes = slurm
        .as_ref()
        .and_then(|slurm| slurm.partitions.first())
        .map_or(1, |partition| partition.1.clamp(1, 2));
    let runtime = survey::runtimes().into_iter().next();
    let (images, container_axes) = containers(runtime.as_ref(), named_images, &mpis, nodes);
    let text = format!(
        "# Check it with `mpimatrix doctor`, run it with `mpimatrix run`. docs/matrix.md has every key.\n\n\
         mpi:\n{}\n{images}\nmatrix:\n  nodes: [{nodes}]\n{container_axes}\n\
         benchmarks: [bw, bibw, latency, alltoall]\nsizes: 1..4MiB\nrepeats: 10\n{}",
        mpis.iter().map(|mpi| mpi_entry(mpi, slurm.as_ref())).join(""),
        slurm.as_ref().map(slurm_section).unwrap_or_default(),
    );
    Ok((text, mpis.iter().map(name_of).collect()))
}

fn mpi_entry(mpi: &FoundMpi, slurm: Option<&FoundSlurm>) -> String {
    // Every Slurm lists cray_shasta, whatever the machine.
    let liked = match mpi.family {
        Some(Family::OpenMpi) => ["pmix", "pmi2"],
        _ if mpi.reached_by.1.contains("cray") => ["cray_shasta", "pmi2"],
        _ => ["pmi2", "pmix"],
    };
    let pmi =
        liked.iter().find(|pmi| slurm.is_some_and(|slurm| slurm.pmi.iter().any(|offered| offered == *pmi)));
    let (key, value) = &mpi.reached_by;
    format!(
        "  {}: {{{key}: {}{}}}\n",
        name_of(mpi),
        quoted(value),
        pmi.map(|pmi| format!(", pmi: {pmi}")).unwrap_or_default()
    )
}

fn slurm_section(slurm: &FoundSlurm) -> String {
    let binding = if slurm.binds_cpus {
        ""
    } else {
        "binding: none  # this Slurm has no task plug-in that binds ranks\n"
    };
    let Some((first, _)) = slurm.partitions.first() else { return binding.into() };
    let all = slurm.partitions.iter().map(|(name, nodes)| format!("{name} ({nodes} nodes)")).join(", ");
    format!(
        "{binding}\nslurm:\n  partition: {}  # there are: {all}\n  # account: my-project\n",
        quoted(first)
    )
}

/// The `images:` section, and the lines that it adds to `matrix:`.
fn containers(
    runtime: Option<&FoundRuntime>,
    named: &[PathBuf],
    mpis: &[FoundMpi],
    nodes: u64,
) -> (String, String) {
    let example = "# images:\n#   rocky9: \"images/rocky9-{mpi}.sif\"\n";
    let Some(FoundRuntime { runtime, modes }) = runtime else {
        return (
            format!("# No container runtime was found. With one, add images:\n{example}"),
            String::new(),
        );
    };
    let paths = named
        .iter()
        .cloned()
        .chain(survey::images(runtime))
        .filter_map(|path| std::path::absolute(path).ok());
    let (mut entries, mut excluded, mut unusable) = (String::new(), String::new(), String::new());
    for path in paths.unique_by(|path| path.file_stem().map(ToOwned::to_owned)) {
        let (name, families) = (
            quoted(&path.file_stem().unwrap_or_default().to_string_lossy()),
            survey::families_in(runtime, &path),
        );
        let entry = format!("  {name}: {}\n", quoted(&path.to_string_lossy()));
        let lacking = mpis
            .iter()
            .filter(|mpi| mpi.family.is_none_or(|family| !families.contains(&family)))
            .map(name_of)
            .collect_vec();
        if lacking.len() == mpis.len() {
            unusable +=
                &format!("# None of these MPIs is on this image's PATH; it may need `prefix`:\n#{entry}");
            continue;
        } else if !lacking.is_empty() {
            excluded +=
                &format!("    - {{image: {name}, mpi: [{}]}}  # not in this image\n", lacking.join(", "));
        }
        entries += &entry;
    }
    if entries.is_empty() {
        let found = format!(
            "# {} is here ({}), but no image. `mpimatrix image` builds one.\n",
            runtime.name,
            modes.iter().join(", ")
        );
        return (format!("{found}{example}{unusable}"), String::new());
    }
    // Ranks that share a node often fail in user namespaces of their own, and lone ranks have nothing to share.
    let needless = if nodes == 1 && modes.contains(&Mode::Sharens) { Mode::Userns } else { Mode::Sharens };
    let chosen = modes.iter().filter(|mode| **mode != needless).join(", ");
    let exclude = if excluded.is_empty() { excluded } else { format!("  exclude:\n{excluded}") };
    let axes = format!(
        "  runtime: [{}]\n  mode: [{chosen}]  # it offers: {}\n{exclude}",
        runtime.name,
        modes.iter().join(", ")
    );
    (format!("images:\n{entries}{unusable}"), axes)
}
