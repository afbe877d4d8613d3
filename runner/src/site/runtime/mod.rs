//! Container runtimes. A built-in one is a file here and a place in `BUILT_IN`.

mod apptainer;
mod charliecloud;
mod template;

use super::Piece;
use crate::model::{Axes, Axis, Installation, Matrix, Mode, Setup};
use crate::shell::Command;

pub const BUILT_IN: &[&BuiltIn] =
    &[&apptainer::APPTAINER, &apptainer::SINGULARITY, &charliecloud::CHARLIECLOUD];

/// The words that `spell_mounts` has made.
const BINDS: &str = r#""${binds[@]}""#;

pub struct BuiltIn {
    pub name: &'static str,
    pub program: &'static str,
    pub modes: &'static [Mode],
    /// Whether its images are folders, in which it cannot make mount points.
    pub runs_folders: bool,
    /// What starts the name of a variable that is to override the image's own.
    pub override_prefix: Option<&'static str>,
    piece: fn(&Request) -> Piece,
}

/// What a runtime is asked to start.
struct Request<'a> {
    program: String,
    image: &'a str,
    setup: &'a Setup<'a>,
}

pub fn named(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().copied().find(|runtime| runtime.name == name)
}

/// A cell's runtime, unless the matrix gives it a `command`.
pub fn built_in(setup: &Setup) -> Option<&'static BuiltIn> {
    named(setup.axes.get(Axis::Runtime)?).filter(|_| setup.runtime.command.is_none())
}

pub fn modes<'a>(matrix: &'a Matrix, axes: &Axes) -> &'a [Mode] {
    let Some(name) = axes.get(Axis::Runtime) else { return &[] };
    match matrix.runtimes.get(name) {
        Some(runtime) if runtime.command.is_some() || !runtime.modes.is_empty() => &runtime.modes,
        _ => named(name).map_or(&[], |runtime| runtime.modes),
    }
}

/// Where a cell's runtime is installed, and what brings it into reach.
pub fn installation(setup: &Setup) -> Installation {
    let runtime = setup.runtime.clone();
    let own = match setup.axes.mode() {
        Some(Mode::Suid) => runtime.suid,
        Some(Mode::Userns) => runtime.userns,
        Some(Mode::Sharens) => runtime.sharens.or(runtime.userns),
        None => None,
    };
    let own = own.unwrap_or_default();
    let or_shared = |own: Vec<String>, shared| if own.is_empty() { shared } else { own };
    let by_default = || match &runtime.command {
        Some(command) => command.0.first().cloned(),
        None => built_in(setup).map(|runtime| runtime.program.into()),
    };
    Installation {
        path: own.path.or(runtime.path).or_else(by_default),
        modules: or_shared(own.modules, runtime.modules),
        setup: or_shared(own.setup, runtime.setup),
    }
}

/// The words between the launcher and the rank, given that the script has listed the mounts. Also returns
/// any words for the launcher itself.
pub fn piece(setup: &Setup, image: &str) -> (Piece, Command) {
    let request = Request { program: installation(setup).path.unwrap_or_default(), image, setup };
    match built_in(setup) {
        Some(runtime) => ((runtime.piece)(&request), Command::default()),
        None => (template::piece(&request), template::launcher_words(&request)),
    }
}

fn bind_option() -> Command {
    Command::new("spell_mounts").args(["--bind", "{source}:{destination}"])
}
