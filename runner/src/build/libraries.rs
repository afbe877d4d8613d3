//! For `model: bind`: everything of the host that its MPI needs, each mounted at its own path.

use super::stack::Stack;
use crate::files;
use crate::shell::Command;
use itertools::Itertools;
use mpimatrix_picker::Library;
use std::path::{Path, PathBuf};

/// These must match the image's loader, so they stay the image's.
const GLIBC: [&str; 11] = [
    "libc",
    "libm",
    "libdl",
    "librt",
    "libpthread",
    "libutil",
    "libresolv",
    "libnsl",
    "libanl",
    "libmvec",
    "libcrypt",
];
/// Folders beside a library from which it loads plug-ins.
const PLUG_INS: [&str; 8] = ["openmpi", "pmix", "pmix2", "ucx", "ucc", "libfabric", "libibverbs", "hwloc"];
const SETTINGS: [&str; 6] =
    ["/etc/openmpi", "/etc/ucx", "/etc/libibverbs.d", "/usr/share/openmpi", "/usr/share/pmix", "/etc/pmix"];

fn is_system_folder(folder: &Path) -> bool {
    let name = folder.to_string_lossy();
    let name = name.trim_start_matches("/usr").trim_start_matches("/local");
    matches!(name, "" | "/" | "/lib" | "/lib64")
        || (name.ends_with("-linux-gnu") && name.matches('/').count() == 2)
}

/// Returns the mounts, and adds to `folders` where the loader must look.
pub fn mounts(stack: &Stack, programs: &[PathBuf], folders: &mut Vec<String>) -> Vec<String> {
    let search_path = format!("{}:{}", folders.join(":"), stack.library_path);
    let mut libraries = needed_by(stack, programs, &search_path);
    // A library does not list itself, and a prebuilt kernel does not name it.
    libraries.extend(stack.library.as_ref().and_then(|library| under_its_soname(library, &search_path)));
    let mut trees: Vec<PathBuf> = stack.mpi.prefix.iter().map(PathBuf::from).collect();
    // Plug-ins bring libraries, which bring plug-ins: Open MPI loads UCX, which loads its transports.
    for _ in 0..2 {
        let homes = libraries.iter().filter_map(|library| library.parent()?.canonicalize().ok()).unique();
        let plug_ins = homes.cartesian_product(PLUG_INS).map(|(home, name)| home.join(name));
        let new = plug_ins.filter(|folder| folder.is_dir() && !trees.contains(folder)).collect_vec();
        libraries.extend(needed_by(
            stack,
            &new.iter().flat_map(|folder| shared_objects(folder)).collect_vec(),
            &search_path,
        ));
        trees.extend(new);
    }
    let mut files = Vec::new();
    for library in libraries.iter().unique() {
        let Some(home) = library.parent().and_then(|home| home.canonicalize().ok()) else { continue };
        if is_system_folder(&home) {
            files.push(home.join(library.file_name().unwrap_or_default()));
        } else {
            // An installation of its own keeps help texts and settings beside its lib folder.
            let root =
                home.parent().filter(|root| root.join("share").is_dir() && root.components().count() > 2);
            trees.push(root.unwrap_or(&home).to_path_buf());
            folders.push(home.to_string_lossy().into_owned());
        }
    }
    *folders = folders.iter().unique().cloned().collect();
    trees.extend(SETTINGS.iter().map(PathBuf::from).filter(|folder| folder.is_dir()));
    trees.retain(|tree| !is_system_folder(tree));
    let is_covered = |path: &PathBuf| trees.iter().any(|tree| tree != path && path.starts_with(tree));
    let all = trees.iter().chain(&files).filter(|path| !is_covered(path));
    all.map(|path| path.to_string_lossy().into_owned()).sorted().dedup().collect()
}

/// The link through which programs reach a library. A compiler finds it through another.
fn under_its_soname(library: &Library, search_path: &str) -> Option<PathBuf> {
    let real_folder = library.path.canonicalize().ok()?.parent()?.to_path_buf();
    let folders = std::env::split_paths(search_path).chain([real_folder]);
    folders.map(|folder| folder.join(library.name())).find(|path| path.exists())
}

fn needed_by(stack: &Stack, programs: &[PathBuf], search_path: &str) -> Vec<PathBuf> {
    let ldd = Command::new("env").arg(format!("LD_LIBRARY_PATH={search_path}")).arg("ldd");
    let listing = stack.run(ldd.args(programs.iter().map(|program| program.to_string_lossy()))).output;
    let library = |line: &str| {
        let (name, found) = line.trim().split_once(" => ")?;
        let is_glibc = GLIBC.contains(&name.split('.').next()?) || name.contains("ld-linux");
        Some(PathBuf::from(found.rsplit_once(" (0x")?.0)).filter(|_| !is_glibc)
    };
    listing.lines().filter_map(library).unique().collect()
}

fn shared_objects(folder: &Path) -> Vec<PathBuf> {
    let entries = files::names_in(folder).unwrap_or_default().into_iter().map(|name| folder.join(name));
    let inside = |path: PathBuf| match path.symlink_metadata() {
        Ok(found) if found.is_dir() => shared_objects(&path),
        Ok(found) if found.is_file() && path.to_string_lossy().contains(".so") => vec![path],
        _ => Vec::new(),
    };
    entries.flat_map(inside).collect()
}
