use super::*;
use crate::matrix::tests::expand;

/// The lines of each cell's function.
fn cells(scheduler: Scheduler, yaml: &str) -> String {
    let expanded = expand(yaml).unwrap();
    let cell = |cell: &crate::matrix::Cell| {
        format!("# {}\n{}\n", cell.id, cell_lines(scheduler, &expanded.matrix, &cell.axes).join("\n"))
    };
    expanded.cells.iter().map(cell).join("\n")
}

#[test]
fn stacks_reach_the_host_and_stay_out_of_a_contained_cell() {
    let yaml = "mpi:
  m: {pmi: pmix, setup: module use /site, modules: [gcc/13, openmpi/5.0], env: {UCX_TLS: 'rc,sm'}}
  s: {pmi: pmi2, spack: mpich@4.1 %gcc}
  g: {pmi: pmi2, guix: openmpi gcc-toolchain, guix_commit: abc123}
images: {x: {path: '/i/{mpi}.sif', prefix: '/opt/{mpi}'}}
matrix: {exclude: {mpi: [s, g], target: container}, mpi: [m, s, g]}";
    insta::assert_snapshot!(cells(Scheduler::Slurm, yaml));
}

#[test]
fn each_runtime_gets_its_own_words() {
    let yaml = "mpi: {m: {pmi: pmi2, env: {A: b c}}}
images: {x: {path: /i/x, binds: /data}}
runtimes: {singularity: {userns: {path: /rootless/singularity, modules: sing}}}
matrix:
  include:
    - {runtime: singularity}
    - {runtime: charliecloud, mode: sharens}
    - {runtime: apptainer, mode: suid, model: bind}";
    insta::assert_snapshot!(cells(Scheduler::Slurm, yaml));
}

#[test]
fn the_documented_runtime_templates_expand() {
    let page = include_str!("../../../docs/cluster.md");
    let runtimes = page
        .split("```yaml\n")
        .find(|block| block.starts_with("runtimes:\n  podman-hpc"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let rest = "mpi: {m: {pmi: pmi2, env: {A: b}}}\nimages: {x: 'site/mpi:1'}\nmatrix: {target: container, runtime: [podman-hpc, sarus, shifter, pyxis]}";
    insta::assert_snapshot!(cells(Scheduler::Slurm, &format!("{runtimes}{rest}")));
}

#[test]
fn sbatch_lines_carry_the_sites_options_as_text() {
    let yaml = "name: a b\nmpi: {m: {}}\nmatrix: {nodes: 2}\nslurm:
  {partition: p, account: '$(id) #1', qos: q, reservation: r, constraint: 'a&b', nodelist: 'c[08-11]', time: 90,
   reboot: true, options: [--switches=1, --mem=4G, --comment two words]}";
    let mut manifest = crate::drive::plan(expand(yaml).unwrap(), Scheduler::Slurm).unwrap();
    (manifest.folder, manifest.provenance.created) = ("/100% full".into(), jiff::Timestamp::UNIX_EPOCH);
    insta::assert_snapshot!(sbatch::directives(&manifest, &manifest.jobs[0]));
}
