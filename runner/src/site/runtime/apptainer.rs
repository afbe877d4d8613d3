//! Apptainer and SingularityCE, which differ only in how their variables start.

use super::{BINDS, BuiltIn, Piece, Request, bind_option};
use crate::model::{Buffers, Mode};
use crate::shell::{Command, exports};

pub const APPTAINER: BuiltIn = BuiltIn {
    name: "apptainer",
    program: "apptainer",
    modes: Mode::ALL,
    runs_folders: false,
    override_prefix: Some("APPTAINERENV_"),
    piece: |request| piece(request, "APPTAINER"),
};

pub const SINGULARITY: BuiltIn = BuiltIn {
    name: "singularity",
    program: "singularity",
    modes: &[Mode::Suid, Mode::Userns],
    runs_folders: false,
    override_prefix: Some("SINGULARITYENV_"),
    piece: |request| piece(request, "SINGULARITY"),
};

fn piece(request: &Request, brand: &str) -> Piece {
    let setup = request.setup;
    // An image's %environment beats an exported variable, but not an override. Without NO_EVAL
    // the runtime would run each override's value through a shell.
    let ours = format!(r#"{brand}_NO_EVAL=1 {brand}ENV_MPIMATRIX_LAUNCH="$MPIMATRIX_LAUNCH""#);
    let mut before = vec![Command::new("export").code(ours)];
    before.extend(exports(&format!("{brand}ENV_"), &setup.environment));
    before.push(bind_option());
    let mode: &[&str] = match setup.axes.mode() {
        Some(Mode::Userns) => &["--userns"],
        Some(Mode::Sharens) => &["--userns", "--sharens"],
        Some(Mode::Suid) | None => &[],
    };
    let gpu = setup.axes.gpu().map(|gpu| if gpu == Buffers::Rocm { "--rocm" } else { "--nv" });
    let words = Command::new(&request.program).arg("exec").args(mode).args(gpu).code(BINDS);
    Piece { before, words: words.args(&setup.variant.runtime_args.0).arg(request.image) }
}
