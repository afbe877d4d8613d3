//! Anchors the host's paths at the matrix file. Paths inside an image are left alone.

use super::Matrix;
use std::path::Path;

pub fn resolve(matrix: &mut Matrix, base: &Path) {
    let anchor = |path: &mut String| *path = crate::files::resolve(base, path).to_string_lossy().into_owned();
    // A program named without a folder is looked up on PATH.
    let anchor_program = |path: &mut String| {
        if path.contains('/') {
            anchor(path);
        }
    };
    for mpi in matrix.mpi.values_mut() {
        let paths = [&mut mpi.prefix, &mut mpi.kernel, &mut mpi.osu, &mut mpi.imb, &mut mpi.guix_channels];
        paths.into_iter().flatten().for_each(anchor);
        [&mut mpi.mpicc, &mut mpi.mpiexec].into_iter().flatten().for_each(anchor_program);
    }
    for image in matrix.images.values_mut() {
        let is_registry_name = image.path.contains(':') && !image.path.starts_with(['/', '.', '~']);
        if !is_registry_name {
            anchor(&mut image.path);
        }
        for bind in &mut image.binds {
            let mut rest = bind.split_off(bind.find(':').unwrap_or(bind.len()));
            anchor(bind);
            bind.extend(rest.drain(..));
        }
    }
    for runtime in matrix.runtimes.values_mut() {
        let per_mode = [&mut runtime.suid, &mut runtime.userns, &mut runtime.sharens].into_iter().flatten();
        per_mode.map(|mode| &mut mode.path).chain([&mut runtime.path]).flatten().for_each(anchor_program);
    }
    matrix.known_failures.iter_mut().for_each(anchor);
}
