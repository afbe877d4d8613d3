//! Charliecloud. It has no option for GPUs: `ch-fromhost` puts their libraries into the image beforehand.

use super::{BINDS, BuiltIn, Piece, Request, bind_option};
use crate::model::Mode;
use crate::shell::Command;

pub const CHARLIECLOUD: BuiltIn = BuiltIn {
    name: "charliecloud",
    program: "ch-run",
    modes: &[Mode::Userns, Mode::Sharens],
    runs_folders: true,
    override_prefix: None,
    piece,
};

fn piece(request: &Request) -> Piece {
    let setup = request.setup;
    let before =
        vec![Command::new("fit_mounts_to_image").arg(&request.program).arg(request.image), bind_option()];
    let mut words = Command::new(&request.program);
    if setup.axes.mode() == Some(Mode::Sharens) {
        let peers = format!("--join-ct={}", setup.axes.ranks_per_node());
        words = words.arg("--join").arg(peers).code(r#"--join-tag="$MPIMATRIX_LAUNCH""#);
    }
    Piece {
        before,
        words: words.code(BINDS).args(&setup.variant.runtime_args.0).arg(request.image).arg("--"),
    }
}
