//! Readies a campaign's MPIs, and records what a reader needs to rebuild them.

mod digest;
pub mod kernel;
mod libraries;
mod stack;

pub use digest::image_digest;

use crate::campaign::{Campaign, Scheduler};
use crate::error::{Error, IoContext, Result};
use crate::matrix::{Axes, Axis, Mpi};
use crate::script::words::{Command, quote};
use crate::script::{self, suite};
use crate::text::slug;
use crate::{files, note};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use stack::Stack;
use std::collections::BTreeMap;
use std::path::Path;

const FILE: &str = "build.json";

/// The content of build.json.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    pub mpi: BTreeMap<String, BuiltMpi>,
    /// Each image's digest, by path.
    pub images: BTreeMap<String, String>,
    /// Each runtime's version, by `runtime_key`.
    pub runtimes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BuiltMpi {
    /// Why the MPI is not usable, and the remedy.
    pub failure: Option<(String, String)>,
    /// The real path of the library that the kernel was built against.
    pub library: Option<String>,
    /// The digest of the kernel in bin/.
    pub kernel: Option<String>,
    /// How to make the stack again: its modules, Spack spec or Guix channels.
    pub recipe: BTreeMap<String, String>,
}

pub fn runtime_key(axes: &Axes) -> String {
    axes.label(&[Axis::Runtime, Axis::Mode])
}

impl Build {
    pub fn read(campaign: &Campaign) -> Result<Self> {
        let file = campaign.folder.join(FILE);
        if file.exists() { files::read_json(&file) } else { Ok(Self::default()) }
    }
}

/// Builds what is not yet built. An MPI that fails is recorded, and stops only its own cells.
pub fn build(campaign: &Campaign) -> Result<Build> {
    let manifest = &campaign.manifest;
    let matrix = &manifest.matrix;
    let mut build = Build::read(campaign)?;
    let launched =
        manifest.jobs.iter().flat_map(|job| &job.cells).unique().map(|&cell| &manifest.cells[cell].axes);
    let launched = launched.collect_vec();
    let needs_build =
        |axes: &Axes| script::loads_host_mpi(manifest.scheduler, axes) || suite::needs_kernel(matrix, axes);
    for (name, mpi) in &matrix.mpi {
        let cells = launched.iter().filter(|axes| axes.mpi() == name && needs_build(axes)).collect_vec();
        let folder = campaign.folder.join("bin").join(slug(name));
        if cells.is_empty() || (folder.join("stack.sh").exists() && build.mpi.contains_key(name)) {
            continue;
        }
        let needs = Needs {
            kernel: cells.iter().any(|axes| suite::needs_kernel(matrix, axes)),
            mounts: cells.iter().any(|axes| axes.binds_host_mpi()),
            mpiexec: manifest.scheduler == Scheduler::Local,
        };
        let built = build_mpi(name, mpi, &needs, &folder).unwrap_or_else(|error| {
            note!("Cannot use {name}: {}\n  {}", error.message, error.remedy);
            BuiltMpi { failure: Some((error.message, error.remedy)), ..BuiltMpi::default() }
        });
        build.mpi.insert(name.clone(), built);
    }
    for axes in launched.iter().filter(|axes| axes.in_container()) {
        let path = matrix.image_of(axes).map(|image| image.path).unwrap_or_default();
        if !build.images.contains_key(&path) {
            build.images.extend(image_digest(Path::new(&path)).map(|digest| (path, digest)));
        }
        build.runtimes.entry(runtime_key(axes)).or_insert_with(|| {
            stack::runtime_version(&script::runtime::installation(matrix, axes)).unwrap_or_default()
        });
    }
    files::write_json(&campaign.folder.join(FILE), &build)?;
    let is_blocked = |axes: &&Axes| {
        needs_build(axes) && build.mpi.get(axes.mpi()).is_some_and(|mpi| mpi.failure.is_some())
    };
    if !launched.is_empty() && launched.iter().all(is_blocked) {
        let remedy = format!(
            "mend the above and run `mpimatrix resume {}`, or correct the matrix",
            campaign.folder.display()
        );
        return Err(Error::run("no cell can run, since no MPI is usable", remedy));
    }
    Ok(build)
}

struct Needs {
    kernel: bool,
    mounts: bool,
    mpiexec: bool,
}

fn build_mpi(name: &str, mpi: &Mpi, needs: &Needs, folder: &Path) -> Result<BuiltMpi> {
    let stack = Stack::probe(mpi)?;
    if needs.mpiexec && stack.mpiexec_kind.is_none() {
        let message = format!("{} was not found", script::launcher::mpiexec_program(mpi));
        return Err(Error::run(message, "install an MPI, or set `mpiexec`, `modules` or `prefix` for it"));
    }
    let kernel = folder.join("kernel");
    let mut kernel_digest = None;
    if needs.kernel {
        let source = match &mpi.kernel {
            Some(prebuilt) => prebuilt.into(),
            None => kernel::cached_or_built(name, &stack)?,
        };
        let program = std::fs::read(&source).reading(&source)?;
        kernel_digest = Some(format!("sha256:{}", &crate::text::digest(&program)[..16]));
        files::write_program(&kernel, program)?;
    }
    let mut folders = stack.library_folders();
    let mut mounts = Vec::new();
    if needs.mounts {
        let programs = stack.library.iter().cloned().chain(needs.kernel.then_some(kernel)).collect_vec();
        mounts = libraries::mounts(&stack, &programs, &mut folders);
    }
    let settings = format!(
        "mpi_libraries={}\nmpi_mounts=({})\nmpiexec_kind={}\n",
        quote(&folders.join(":")),
        Command::default().args(mounts),
        stack.mpiexec_kind.as_deref().unwrap_or("other"),
    );
    files::write(&folder.join("stack.sh"), settings)?;
    let library =
        stack.library.as_ref().filter(|_| mpi.kernel.is_none()).and_then(|file| file.canonicalize().ok());
    Ok(BuiltMpi {
        failure: None,
        library: library.map(|file| file.display().to_string()),
        kernel: kernel_digest,
        recipe: stack.recipe(),
    })
}

/// Makes the next `build` look at every MPI again.
pub fn forget(campaign: &Campaign) -> Result<()> {
    files::write_json(&campaign.folder.join(FILE), &Build::default())
}
