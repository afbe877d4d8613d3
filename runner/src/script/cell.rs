//! One cell's commands. Its stack, launcher, runtime and workloads each add words.

use crate::model::{Kernel, LENT_LIBRARIES, Launcher, Model, Setup};
use crate::shell::{Command, exports};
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
    let places = if runtime::runs_folders(&setup) { AT_EXISTING_FOLDERS } else { ON_HOST };
    let parts = workloads.iter().flat_map(|workload| workload.parts(&places, in_company)).collect_vec();
    let define = Command::new("define")
        .args([
            &cell.to_string(),
            &manifest.cells[cell].id,
            &format!("{}x{}", axes.nodes(), axes.ranks_per_node()),
        ])
        .args(parts.iter().find_map(|part| part.in_turns.as_ref()));
    let lines = choice_of_program(&parts).into_iter().chain(launch(manifest, &setup, &workloads, &places));
    format!(
        "{define}\nparts_{cell}() {{ {}; }}\ncell_{cell}() {{\n    {}\n}}\n",
        parts.iter().map(|part| &part.call).format(" && "),
        lines.format("\n    "),
    )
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
    manifest: &Manifest,
    setup: &Setup,
    workloads: &[Box<dyn Workload + '_>],
    places: &Places,
) -> Vec<String> {
    let stack = host_stack(setup, workloads);
    let (container, for_launcher) = container(manifest, setup, workloads, places);
    let launcher = launcher::piece(setup, manifest.scheduler);
    let outer = launcher.words.args(&setup.variant.launcher_args.0).then(for_launcher);
    let mut lines = [stack, container.before, exports("", &setup.environment), launcher.before].concat();
    if setup.matrix.kernels.contains(&Kernel::Spawn) {
        let shape = if setup.launcher == Launcher::Mpiexec { " - 1 + ${#shape[@]}" } else { "" };
        lines.push(Command::default().code(format!("launcher_words=$(({}{shape}))", outer.words().len())));
    }
    lines.push(Command::new("launch").then(outer).then(container.words).then(rank_wrapper(setup, places)));
    lines.iter().map(ToString::to_string).collect()
}

fn host_stack(setup: &Setup, workloads: &[Box<dyn Workload + '_>]) -> Vec<Command> {
    let (build, mut lines) = (slug(&setup.stack_name), Vec::new());
    let needs_kernel = workloads.iter().any(|workload| workload.needs_kernel());
    if setup.needs_host_stack() || needs_kernel {
        lines.push(Command::new("use_build").arg(&build));
    }
    if needs_kernel && !setup.uses_host_mpi() {
        lines.push(Command::new("require_usual_loader"));
    }
    if setup.loads_host_mpi() {
        lines.extend(stack::activation(&setup.mpi));
        lines.extend(setup.mpi.guix.iter().map(|_| Command::new("use_guix").arg(&build)));
    }
    lines
}

/// Where a cell's container has the host's single libraries; empty for each at its own path.
pub(super) fn lent_folder(setup: &Setup) -> &'static str {
    if runtime::runs_folders(setup) && setup.axes.binds_host_mpi() { "" } else { LENT_LIBRARIES }
}

/// Also returns the runtime's words for the launcher.
fn container(
    manifest: &Manifest,
    setup: &Setup,
    workloads: &[Box<dyn Workload + '_>],
    places: &Places,
) -> (Piece, Command) {
    let Some(image) = &setup.image else { return Default::default() };
    let own_folder = |name: &str, place: &str| {
        if runtime::runs_folders(setup) {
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
    let installation = runtime::installation(setup);
    let mut before = stack::setup_and_modules(&installation.setup, &installation.modules);
    before.push(Command::default().code(format!("mounts=({mounts})")));
    let left_out = Command::default().args(runtime::left_out(setup));
    before.extend((!left_out.is_empty()).then(|| Command::default().code(format!("left_out=({left_out})"))));
    let lent = match setup.axes.model() {
        Some(Model::Bind) => Some("mpi"),
        Some(Model::Fabric) => Some("fabric"),
        _ => None,
    };
    if let Some(lent) = lent {
        before.push(Command::new("lend").arg("").code(format!(r#""${{{lent}_mounts[@]}}""#)));
        before.push(Command::new("lend").arg(lent_folder(setup)).code(format!(r#""${{{lent}_files[@]}}""#)));
    }
    let optional = Command::new("mount_if_present").code(r#""${TMPDIR:-}""#);
    before.push(if launcher::uses_slurms_folders(setup) {
        optional.code(r#""${pmix_folders[@]}""#)
    } else {
        optional
    });
    let path = image_path(manifest, setup);
    before.push(Command::new("note_image").arg(&path));
    let (piece, for_launcher) = runtime::piece(setup, &path);
    before.extend(piece.before);
    (Piece { before, words: piece.words }, for_launcher)
}

pub(super) fn image_path(manifest: &Manifest, setup: &Setup) -> String {
    let pulled = runtime::pulled_copy(setup).map(|copy| format!("{}/{copy}", manifest.folder));
    pulled.or(setup.image.as_ref().map(|image| image.path.clone())).unwrap_or_default()
}

fn rank_wrapper(setup: &Setup, places: &Places) -> Command {
    let mut rank = Command::new("bash").code(format!("{}/rank.sh", places.bin));
    if let Some(image) = &setup.image {
        rank = rank.arg("--in-container").options("--setup", &image.setup);
    }
    let model = setup.axes.model();
    if model == Some(Model::Fabric) {
        rank = rank.args(["--libraries", LENT_LIBRARIES]);
    }
    rank = match (model, setup.image.as_ref().and_then(|image| image.prefix.as_ref())) {
        (Some(Model::Site), _) => rank,
        (Some(Model::Contained | Model::Fabric), None) => rank.arg("--ask-mpicc"),
        (Some(Model::Contained | Model::Fabric), prefix) => rank.options("--prefix", prefix),
        (Some(Model::Bind), _) => {
            rank.arg("--libraries").code(format!(r#""$mpi_libraries":{LENT_LIBRARIES}"#))
        }
        (None, _) => rank.arg("--libraries").code(r#""$mpi_libraries""#),
    };
    rank.options("--gpu-kind", setup.axes.gpu().map(|gpu| gpu.word()))
        .options("--unset", &setup.variant.unset)
        .options("--expect", setup.environment.keys())
        .code(r#""$@""#)
}
