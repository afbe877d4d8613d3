//! The words of container runtimes.

use super::words::{Command, quote};
use super::{Piece, stack};
use crate::matrix::{Axes, Axis, BuiltinRuntime, Environment, Image, Installation, Matrix, Mode, Runtime};
use itertools::Itertools;

const BINDS: &str = r#""${binds[@]}""#;

pub struct Container {
    pub piece: Piece,
    pub launcher_args: Command,
    /// Shell code for the campaign's bin folder as the container sees it.
    pub bin: &'static str,
}

/// Where a cell's runtime is installed, and what brings it into reach.
pub fn installation(matrix: &Matrix, axes: &Axes) -> Installation {
    let name = axes.get(Axis::Runtime).unwrap_or_default();
    let runtime = matrix.runtimes.get(name).cloned().unwrap_or_default();
    let own = match axes.mode() {
        Some(Mode::Suid) => runtime.suid,
        Some(Mode::Userns) => runtime.userns,
        Some(Mode::Sharens) => runtime.sharens.or(runtime.userns),
        None => None,
    };
    let own = own.unwrap_or_default();
    let or_shared = |own: Vec<String>, shared| if own.is_empty() { shared } else { own };
    let by_default = || match &runtime.command {
        Some(command) => command.0.first().cloned(),
        None => name.parse().ok().map(|builtin: BuiltinRuntime| builtin.program().to_string()),
    };
    Installation {
        path: own.path.or(runtime.path).or_else(by_default),
        modules: or_shared(own.modules, runtime.modules),
        setup: or_shared(own.setup, runtime.setup),
    }
}

pub fn container(matrix: &Matrix, axes: &Axes, image: &Image, uses_pmix: bool) -> Container {
    let name = axes.get(Axis::Runtime).unwrap_or_default();
    let installation = installation(matrix, axes);
    let template = matrix.runtimes.get(name).filter(|runtime| runtime.command.is_some());
    let is_charliecloud = template.is_none() && name == BuiltinRuntime::Charliecloud.word();
    // Charliecloud cannot make mount points, and every image has /mnt.
    let (bin_mount, bin) = if is_charliecloud {
        (r#""$campaign/bin:/mnt""#, "/mnt")
    } else {
        (r#""$campaign/bin""#, r#""$campaign"/bin"#)
    };

    let mut mounts =
        Command::default().code(bin_mount).args(&image.binds).args(super::suite::host_folder(matrix, axes));
    if axes.binds_host_mpi() {
        mounts = mounts.code(r#""${mpi_mounts[@]}""#);
    }
    let optional = Command::new("mount_if_present").code(r#""${TMPDIR:-}""#);
    let mut before = stack::setup_and_modules(&installation.setup, &installation.modules);
    before.push(Command::default().code(format!("mounts=({mounts})")));
    before.push(if uses_pmix { optional.code(r#""${pmix_folders[@]}""#) } else { optional });

    let request = Request {
        program: installation.path.unwrap_or_default(),
        image: &image.path,
        axes,
        environment: matrix.environment_of(axes),
        arguments: matrix.variant_of(axes).runtime_args.0,
    };
    let piece = match template {
        Some(template) => request.by_template(template),
        None if is_charliecloud => request.charliecloud(),
        None => request.apptainer(&name.to_uppercase()),
    };
    before.extend(piece.before);
    let launcher_args =
        template.map(|template| request.fill(&template.launcher_args.0, template)).unwrap_or_default();
    Container { piece: Piece { before, words: piece.words }, launcher_args, bin }
}

struct Request<'a> {
    program: String,
    image: &'a str,
    axes: &'a Axes,
    environment: Environment,
    arguments: Vec<String>,
}

fn bind_option() -> Command {
    Command::new("spell_mounts").args(["--bind", "{source}:{destination}"])
}

impl Request<'_> {
    /// Apptainer and SingularityCE differ only in the `brand` that starts their variables.
    fn apptainer(&self, brand: &str) -> Piece {
        // An image's %environment beats an exported variable, but not an override. Without NO_EVAL
        // the runtime would run each override's value through a shell.
        let ours = format!(r#"{brand}_NO_EVAL=1 {brand}ENV_MPIMATRIX_LAUNCH="$MPIMATRIX_LAUNCH""#);
        let mut before = vec![Command::new("export").code(ours)];
        before.extend(stack::exports(&format!("{brand}ENV_"), &self.environment));
        before.push(bind_option());
        let mode: &[&str] = match self.axes.mode() {
            Some(Mode::Userns) => &["--userns"],
            Some(Mode::Sharens) => &["--userns", "--sharens"],
            Some(Mode::Suid) | None => &[],
        };
        let words = Command::new(&self.program).arg("exec").args(mode).code(BINDS).args(&self.arguments);
        Piece { before, words: words.arg(self.image) }
    }

    fn charliecloud(&self) -> Piece {
        let before =
            vec![Command::new("fit_mounts_to_image").arg(&self.program).arg(self.image), bind_option()];
        let mut words = Command::new(&self.program);
        if self.axes.mode() == Some(Mode::Sharens) {
            let peers = format!("--join-ct={}", self.axes.ranks_per_node());
            words = words.arg("--join").arg(peers).code(r#"--join-tag="$MPIMATRIX_LAUNCH""#);
        }
        Piece { before, words: words.code(BINDS).args(&self.arguments).arg(self.image).arg("--") }
    }

    fn by_template(&self, template: &Runtime) -> Piece {
        let mut words = template.command.clone().unwrap_or_default().0;
        if let Some(program) = words.first_mut() {
            program.clone_from(&self.program);
        }
        Piece {
            before: vec![Command::new("spell_mounts").args(&template.bind.0)],
            words: self.fill(&words, template),
        }
    }

    fn fill(&self, words: &[String], template: &Runtime) -> Command {
        let variable = |(name, value): (&String, &String)| {
            template
                .env
                .0
                .iter()
                .map(|word| word.replace("{name}", name).replace("{value}", value))
                .collect_vec()
        };
        let names = self.environment.keys().map(String::as_str).chain(["MPIMATRIX_LAUNCH"]).join(",");
        words.iter().fold(Command::default(), |command, word| match word.as_str() {
            "{binds}" => command.code(BINDS),
            "{args}" => command.args(&self.arguments),
            "{env}" => command.args(self.environment.iter().flat_map(variable)),
            _ => {
                let fill = |text: &str| text.replace("{env_names}", &names).replace("{image}", self.image);
                let literal = |text: &str| {
                    if text.is_empty() { String::new() } else { quote(&fill(text)).into_owned() }
                };
                command.code(word.split("{mounts}").map(literal).join(r#""$mount_list""#))
            }
        })
    }
}
