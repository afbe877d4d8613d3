//! Readies a campaign's MPIs, and records what a reader needs to rebuild them.

mod digest;
pub mod kernel;
mod libraries;
mod stack;

pub use digest::image_digest;

use crate::error::{Error, IoContext, Result};
use crate::model::{Launcher, Mpi, Setup};
use crate::shell::{Command, quote};
use crate::site::{launcher, runtime};
use crate::store::{Build, BuiltMpi, Campaign};
use crate::text::slug;
use crate::workload::{self, input_name};
use crate::{files, note};
use indexmap::IndexMap;
use itertools::Itertools;
use stack::Stack;
use std::path::Path;

/// Builds what is not yet built. An MPI that fails is recorded, and stops only its own cells.
pub fn build(campaign: &Campaign) -> Result<Build> {
    let mut build = Build::read(campaign)?;
    let manifest = &campaign.manifest;
    let launched = manifest.launched().into_iter().sorted().map(|cell| manifest.setup(cell)).collect_vec();
    let needs_build = |setup: &Setup| setup.loads_host_mpi() || workload::needs_kernel(setup);
    let mut by_stack: IndexMap<&str, Vec<&Setup>> = IndexMap::new();
    for setup in launched.iter().filter(|setup| needs_build(setup)) {
        by_stack.entry(&setup.stack_name).or_default().push(setup);
    }
    for (name, setups) in by_stack {
        let folder = campaign.folder.join("bin").join(slug(name));
        if !folder.join("stack.sh").exists() || !build.mpi.contains_key(name) {
            let built =
                build_mpi(name, &setups[0].mpi, &Needs::of(&setups), &folder).unwrap_or_else(|error| {
                    note!("Cannot use {name}: {}\n  {}", error.message, error.remedy);
                    BuiltMpi { failure: Some((error.message, error.remedy)), ..BuiltMpi::default() }
                });
            build.mpi.insert(name.into(), built);
        }
    }
    launched.iter().for_each(|setup| record_files_and_runtime(campaign, setup, &mut build));
    build.write(campaign)?;
    let is_blocked = |setup: &Setup| {
        needs_build(setup) && build.mpi.get(&setup.stack_name).is_some_and(|mpi| mpi.failure.is_some())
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

fn record_files_and_runtime(campaign: &Campaign, setup: &Setup, build: &mut Build) {
    for path in setup.applications.values().flat_map(|application| &application.files) {
        if !build.inputs.contains_key(path) {
            let copy = campaign.inputs().join(input_name(path));
            build.inputs.extend(digest::content_digest(&copy).map(|digest| (path.clone(), digest)));
        }
    }
    let Some(image) = &setup.image else { return };
    if !build.images.contains_key(&image.path) {
        build.images.extend(image_digest(Path::new(&image.path)).map(|digest| (image.path.clone(), digest)));
    }
    let version = || stack::runtime_version(&runtime::installation(setup)).unwrap_or_default();
    build.runtimes.entry(setup.runtime_name.clone()).or_insert_with(version);
}

struct Needs {
    kernel: bool,
    mounts: bool,
    mpiexec: bool,
}

impl Needs {
    fn of(setups: &[&Setup]) -> Self {
        Self {
            kernel: setups.iter().any(|setup| workload::needs_kernel(setup)),
            mounts: setups.iter().any(|setup| setup.axes.binds_host_mpi()),
            mpiexec: setups.iter().any(|setup| setup.launcher == Launcher::Mpiexec),
        }
    }
}

fn build_mpi(name: &str, mpi: &Mpi, needs: &Needs, folder: &Path) -> Result<BuiltMpi> {
    let stack = Stack::probe(mpi)?;
    if needs.mpiexec && stack.mpiexec_kind.is_none() {
        let message = format!("{} was not found", launcher::mpiexec_program(mpi));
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
    Build::default().write(campaign)
}
