//! Stands in a campaign where a kernel would, and becomes the prebuilt kernel that fits the rank's MPI.
//! Those kernels name no MPI library, so the one that was found is preloaded.

use mpimatrix_picker::{Library, WANTED_FILE, Wanted, find};
use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

fn main() -> ExitCode {
    let Err(problem) = become_kernel();
    eprintln!("mpimatrix: {problem}");
    ExitCode::from(78)
}

fn become_kernel() -> Result<std::convert::Infallible, String> {
    let began = Instant::now();
    let own_path = env::current_exe().map_err(|cause| cause.to_string())?;
    let folder = own_path.parent().unwrap_or(Path::new("/"));
    let wanted = Wanted::parse(&std::fs::read_to_string(folder.join(WANTED_FILE)).unwrap_or_default());
    let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let library = find(&env::split_paths(&library_path).collect::<Vec<_>>(), &wanted)
        .ok_or("no library defines MPI_Init, on LD_LIBRARY_PATH or in the system's folders")?;
    let abi =
        library.fitting_kernel(folder).map_err(|misfit| format!("no prebuilt kernel fits: {misfit}"))?;

    // The user's own preloads come first, as they would before a linked library.
    let own_preloads = env::var_os("LD_PRELOAD").unwrap_or_default();
    let mut preloads = own_preloads.clone();
    preloads.extend([" ".into(), preloadable(&library)]);
    let kernel = abi.kernel_in(folder);
    let failure = Command::new(&kernel)
        .args(env::args_os().skip(1))
        .env("LD_PRELOAD", preloads)
        .env("MPIMATRIX_OWN_PRELOADS", own_preloads)
        .env("MPIMATRIX_ABI", abi.word())
        .env("MPIMATRIX_PICKING_SECONDS", began.elapsed().as_secs_f64().to_string())
        .exec();
    Err(format!("cannot start {}: {failure}", kernel.display()))
}

/// LD_PRELOAD is split at spaces. A folder with one is on LD_LIBRARY_PATH, where the name alone leads.
fn preloadable(library: &Library) -> OsString {
    let has_space = library.path.to_string_lossy().contains(' ');
    library.path.file_name().filter(|_| has_space).unwrap_or(library.path.as_os_str()).into()
}
