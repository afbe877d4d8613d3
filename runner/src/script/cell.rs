//! One cell's commands. Its stack, launcher, runtime and workloads each add words.

use crate::model::{Kernel, Launcher, Scheduler, Setup};
use crate::shell::{Command, exports, quote};
use crate::site::{Piece, launcher, runtime, stack};
use crate::store::Manifest;
use crate::text::slug;
use crate::workload::{self, Part, Places, Workload};
use itertools::Itertools;

const ON_HOST: Places = Places { bin: r#""$campaign"/bin"#, work: r#""$campaign"/work"# };
/// For a runtime that cannot make mount points. Every image has these.
const AT_EXISTING_FOLDERS: Places = Places { bin: "/mnt", work: "/srv" };

/// Defines `parts_N`, which conducts the cell's launches of one round, and `cell_N`, which becomes one of them.
pub fn definition(manifest: &Manifest, cell: usize, in_company: bool) -> String {
    let setup = manifest.setup(cell);
    let (axes, workloads) = (setup.axes, workload::of(&setup));
    let places = if runs_folders(&setup) { AT_EXISTING_FOLDERS } else { ON_HOST };
    let parts = workloads.iter().flat_map(|workload| workload.parts(&places, in_company)).collect_vec();
    let define = Command::new("define")
        .args([
            &cell.to_string(),
            &manifest.cells[cell].id,
            &format!("{}x{}", axes.nodes(), axes.ranks_per_node()),
        ])
        .args(parts.iter().find_map(|part| part.in_turns.as_ref()));
    let lines =
        choice_of_program(&parts).into_iter().chain(launch(&setup, manifest.scheduler, &workloads, &places));
    format!(
        "{define}\nparts_{cell}() {{ {}; }}\ncell_{cell}() {{\n    {}\n}}\n",
        parts.iter().map(|part| &part.call).format(" && "),
        lines.format("\n    "),
    )
}

fn runs_folders(setup: &Setup) -> bool {
    runtime::built_in(setup).is_some_and(|runtime| runtime.runs_folders)
}

/// Sets the arguments to the words of the part that is to be launched.
fn choice_of_program(parts: &[Part]) -> Vec<String> {
    let distinct =
        parts.iter().unique_by(|part| part.name).sorted_by_key(|part| part.name.is_none()).collect_vec();
    if let [only] = distinct[..] {
        return vec![format!("set -- {}", only.words)];
    }
    let arm = |part: &Part| {
        format!("    {}) set -- {} ;;", part.name.map_or("*".into(), |name| format!("'{name}'")), part.words)
    };
    ["case $part in".into()].into_iter().chain(distinct.into_iter().map(arm)).chain(["esac".into()]).collect()
}

fn launch(
    setup: &Setup,
    scheduler: Scheduler,
    workloads: &[Box<dyn Workload + '_>],
    places: &Places,
) -> Vec<String> {
    let stack = host_stack(setup, workloads);
    let (container, for_launcher) = container(setup, workloads, places);
    let launcher = launcher::piece(setup, scheduler);
    let outer = stack.words.then(launcher.words).args(&setup.variant.launcher_args.0).then(for_launcher);
    let mut lines =
        [stack.before, container.before, exports("", &setup.environment), launcher.before].concat();
    if setup.matrix.kernels.contains(&Kernel::Spawn) {
        let shape = if setup.launcher == Launcher::Mpiexec { " - 1 + ${#shape[@]}" } else { "" };
        lines.push(Command::default().code(format!("launcher_words=$(({}{shape}))", outer.words().len())));
    }
    lines.push(Command::new("launch").then(outer).then(container.words).then(rank_wrapper(setup, places)));
    lines.iter().map(ToString::to_string).collect()
}

fn host_stack(setup: &Setup, workloads: &[Box<dyn Workload + '_>]) -> Piece {
    let mut piece = Piece::default();
    if setup.loads_host_mpi() || workloads.iter().any(|workload| workload.needs_kernel()) {
        piece.before.push(Command::new("use_build").arg(slug(&setup.stack_name)));
    }
    if setup.loads_host_mpi() {
        piece.before.extend(stack::activation(&setup.mpi));
        piece.words = stack::around(&setup.mpi);
    }
    if !piece.words.is_empty() {
        // The launch's clock starts once the package manager has done its work.
        piece.words = piece.words.arg("bash").code(r#""$campaign"/bin/rank.sh"#).arg("--stamp");
    }
    piece
}

/// Also returns the runtime's words for the launcher.
fn container(setup: &Setup, workloads: &[Box<dyn Workload + '_>], places: &Places) -> (Piece, Command) {
    let Some(image) = &setup.image else { return Default::default() };
    let own_folder = |name: &str, place: &str| {
        if runs_folders(setup) {
            format!(r#""$campaign/{name}:{place}""#)
        } else {
            format!(r#""$campaign/{name}""#)
        }
    };
    let mut mounts = Command::default().code(own_folder("bin", places.bin));
    if workloads.iter().any(|workload| workload.is_application()) {
        mounts = mounts.code(own_folder("work", places.work));
    }
    mounts =
        mounts.args(&image.binds).args(workloads.iter().flat_map(|workload| workload.host_paths()).unique());
    if setup.axes.binds_host_mpi() {
        mounts = mounts.code(r#""${mpi_mounts[@]}""#);
    }
    let mut optional = Command::new("mount_if_present").code(r#""${TMPDIR:-}""#);
    if launcher::uses_slurms_folders(setup) {
        optional = optional.code(r#""${pmix_folders[@]}""#);
    }
    let installation = runtime::installation(setup);
    let (piece, for_launcher) = runtime::piece(setup, &image.path);
    let mut before = stack::setup_and_modules(&installation.setup, &installation.modules);
    before.extend([Command::default().code(format!("mounts=({mounts})")), optional]);
    before.extend(piece.before);
    (Piece { before, words: piece.words }, for_launcher)
}

fn rank_wrapper(setup: &Setup, places: &Places) -> Command {
    let mut rank = Command::new("bash").code(format!("{}/rank.sh", places.bin));
    if let Some(image) = &setup.image {
        rank = rank.arg("--in-container").options("--setup", &image.setup);
    }
    rank = match setup.image.as_ref().filter(|_| !setup.uses_host_mpi()) {
        Some(image) if image.prefix.is_none() => rank.arg("--ask-mpicc"),
        Some(image) => rank.options("--prefix", &image.prefix),
        None => rank.arg("--libraries").code(r#""$mpi_libraries""#),
    };
    rank.options("--gpu", setup.axes.gpu().map(|gpu| gpu.word()))
        .options("--expect", setup.environment.keys())
        .code(r#""$@""#)
}

/// What a person would type to prepare for a cell's command, without a job script's functions.
pub fn preparation(setup: &Setup) -> Vec<String> {
    let by_hand = |setup: &[String], modules: &[String]| {
        let load =
            (!modules.is_empty()).then(|| Command::new("module").arg("load").args(modules).to_string());
        setup.iter().map(|line| Command::new("eval").arg(line).to_string()).chain(load).collect_vec()
    };
    let (mpi, installation, mut lines) = (&setup.mpi, runtime::installation(setup), Vec::new());
    if setup.loads_host_mpi() {
        lines.extend(by_hand(&mpi.setup, &mpi.modules));
        lines.extend(mpi.spack.iter().map(|spec| format!(r#"eval "$(spack load --sh {})""#, quote(spec))));
        lines.extend(mpi.prefix.iter().map(|prefix| format!(r#"export PATH={}/bin:"$PATH""#, quote(prefix))));
    }
    lines.extend(by_hand(&installation.setup, &installation.modules));
    let prefixes =
        [""].into_iter().chain(runtime::built_in(setup).and_then(|runtime| runtime.override_prefix));
    lines
        .extend(prefixes.flat_map(|prefix| exports(prefix, &setup.environment)).map(|line| line.to_string()));
    lines
}
