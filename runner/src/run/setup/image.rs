//! Apptainer definition files with an MPI and the kernel, and building them.

use crate::build::{image_digest, kernel};
use crate::error::{Error, IoContext, Result};
use crate::shell::quote;
use crate::{files, note, words};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

words!(Distribution { Rocky = "rocky", Alma = "alma", Ubuntu = "ubuntu", Debian = "debian", OpenSuse = "opensuse" });
words!(ImageMpi { OpenMpi = "openmpi", Mpich = "mpich", Mvapich = "mvapich" });

pub struct Request {
    pub os: Os,
    pub mpi: ImageMpi,
    pub spack: Option<String>,
    pub from: Option<PathBuf>,
    pub output: Option<PathBuf>,
    pub definition_only: bool,
    pub fakeroot: bool,
    pub runtime: String,
}

#[derive(Clone)]
pub struct Os(Distribution, String);

impl FromStr for Os {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let (name, release) =
            text.split_at(text.find(|c: char| c == ':' || c.is_ascii_digit()).unwrap_or(text.len()));
        let distribution: Distribution = name.parse()?;
        let release = match (release.trim_start_matches(':'), distribution) {
            ("", Distribution::Rocky | Distribution::Alma) => "9",
            ("", Distribution::Ubuntu) => "24.04",
            ("", Distribution::Debian) => "12",
            ("", Distribution::OpenSuse) => "15.6",
            (release, _) if release.chars().all(|c| c.is_ascii_alphanumeric() || c == '.') => release,
            (release, _) => return Err(format!("`{release}` is not a release; write one such as rocky:9.2")),
        };
        Ok(Self(distribution, release.into()))
    }
}

/// How a distribution names things.
struct Recipe {
    registry_image: &'static str,
    install: &'static str,
    clean: &'static str,
    kernel_tools: &'static str,
    spack_tools: &'static str,
    /// The MPI's packages and prefix, where the distribution has it.
    packaged: Option<(String, String)>,
}

fn recipe(distribution: Distribution, mpi: ImageMpi) -> Recipe {
    use Distribution::*;
    let rpm_name = match mpi {
        ImageMpi::Mvapich => "mvapich2",
        ImageMpi::OpenMpi if distribution == OpenSuse => "openmpi4",
        _ => mpi.word(),
    };
    match distribution {
        Rocky | Alma => Recipe {
            registry_image: if distribution == Rocky { "rockylinux/rockylinux" } else { "almalinux" },
            install: "dnf install -y --allowerasing",
            clean: "dnf clean all",
            kernel_tools: "gcc clang-devel curl ca-certificates",
            spack_tools: "gcc-c++ gcc-gfortran make git python3 patch xz bzip2 unzip file findutils tar",
            packaged: Some((format!("{rpm_name}-devel"), format!("/usr/lib64/{rpm_name}"))),
        },
        OpenSuse => Recipe {
            registry_image: "opensuse/leap",
            install: "zypper --non-interactive install",
            clean: "zypper clean --all",
            kernel_tools: "gcc clang-devel curl ca-certificates",
            spack_tools: "gcc-c++ gcc-fortran make git python3 patch xz bzip2 unzip file tar gzip",
            packaged: Some((format!("{rpm_name}-devel"), format!("/usr/lib64/mpi/gcc/{rpm_name}"))),
        },
        Ubuntu | Debian => Recipe {
            registry_image: distribution.word(),
            install: "apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends",
            clean: "apt-get clean",
            kernel_tools: "gcc libc6-dev libclang-dev curl ca-certificates",
            spack_tools: "g++ gfortran make git python3 patch xz-utils bzip2 unzip file",
            packaged: match mpi {
                ImageMpi::OpenMpi => Some(("openmpi-bin libopenmpi-dev".into(), "/usr".into())),
                ImageMpi::Mpich => Some(("mpich libmpich-dev".into(), "/usr".into())),
                ImageMpi::Mvapich => None,
            },
        },
    }
}

/// `sources` is the name of the folder beside the definition that holds the kernel's sources.
fn definition(request: &Request, base: Option<&Path>, sources: &str) -> String {
    let (Os(distribution, release), mpi) = (&request.os, request.mpi);
    let Recipe { registry_image, install, clean, kernel_tools, spack_tools, packaged } =
        recipe(*distribution, mpi);
    let origin = base.map_or(format!("docker\nFrom: {registry_image}:{release}"), |base| {
        format!("localimage\nFrom: {}", base.display())
    });
    let get_mpi = match packaged.filter(|_| request.spack.is_none()) {
        Some((packages, prefix)) => {
            format!("{install} {kernel_tools} {packages}\n    ln -s {prefix} /opt/mpi")
        }
        None => format!(
            "{install} {kernel_tools} {spack_tools}\n    \
             git clone --depth 1 --branch releases/latest https://github.com/spack/spack.git /opt/spack\n    \
             /opt/spack/bin/spack install {spec}\n    \
             ln -s \"$(/opt/spack/bin/spack location --install-dir {spec})\" /opt/mpi",
            spec = quote(request.spack.as_deref().unwrap_or(mpi.word())),
        ),
    };
    format!(
        r#"Bootstrap: {origin}

%files
    {sources} /opt/mpimatrix/source

%post
    {get_mpi}
    {clean}

    # `mpimatrix image` lends the host's Rust at /mnt. Built by hand, this fetches its own.
    export CARGO_HOME=/opt/mpimatrix/source/cargo RUSTUP_HOME=/opt/mpimatrix/source/rustup
    export PATH="/mnt/bin:$CARGO_HOME/bin:/opt/mpi/bin:$PATH"
    if ! cargo --version; then
        curl -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path --profile minimal
    fi
    cd /opt/mpimatrix/source
    MPICC=/opt/mpi/bin/mpicc cargo build --release --locked
    mv target/release/mpimatrix-kernel /opt/mpimatrix/kernel
    cd / && rm -rf /opt/mpimatrix/source

%environment
    export PATH="/opt/mpi/bin:$PATH"

%labels
    mpimatrix.mpi {mpi}
    mpimatrix.version {version}
"#,
        version = env!("CARGO_PKG_VERSION"),
    )
}

/// Returns the lines that name the image in a matrix.
pub fn make(request: &Request) -> Result<String> {
    let name = format!("{}{}", request.os.0, request.os.1);
    let image = request.output.clone().unwrap_or_else(|| format!("images/{name}-{}.sif", request.mpi).into());
    let image = std::path::absolute(&image).writing(&image)?;
    let (file, folder) = (image.with_extension("def"), image.parent().unwrap_or(&image));
    let base = request.from.as_ref().map(|base| base.canonicalize().reading(base)).transpose()?;
    let words = base.iter().map(|base| base.to_string_lossy()).chain(request.spack.iter().map(Into::into));
    if words.into_iter().any(|word| word.contains('\n')) {
        return Err(Error::input(
            "--from or --spack holds a newline, which a definition file cannot carry",
            "remove it",
        ));
    }
    let sources = "mpimatrix-kernel";
    let text = definition(request, base.as_deref(), sources);
    let taken = |path: &Path| {
        Error::input(
            format!("{} exists, and is never overwritten", path.display()),
            "remove it, or name another with -o",
        )
    };
    if file.exists() && files::read_text(&file)? != text {
        return Err(taken(&file));
    } else if image.exists() && !request.definition_only {
        return Err(taken(&image));
    }
    kernel::write_sources(&folder.join(sources))?;
    files::write(&file, text)?;
    note!("Wrote {}", file.display());
    if !request.definition_only {
        build(request, &image, &file, &folder.join(sources))?;
    }
    let path = serde_json::Value::from(image.to_string_lossy());
    Ok(format!("images:\n  {name}: {{path: {path}, prefix: /opt/mpi, kernel: /opt/mpimatrix/kernel}}\n"))
}

fn build(request: &Request, image: &Path, definition: &Path, sources: &Path) -> Result<()> {
    let runtime = &request.runtime;
    let mut command = Command::new(runtime);
    command
        .arg("build")
        .args(request.fakeroot.then_some("--fakeroot"))
        .current_dir(sources.parent().unwrap_or(sources))
        .stdout(std::io::stderr());
    if let Some(toolchain) = crate::process::ask("rustc", &["--print", "sysroot"])
        .filter(|toolchain| !toolchain.starts_with("/usr"))
    {
        command.args(["--bind", &format!("{toolchain}:/mnt:ro")]);
    }
    let settings: PathBuf = sources.join(".cargo/config.toml");
    let crates = kernel::vendored_crates();
    if let Some(crates) = &crates {
        command.args(["--bind", &format!("{}:/srv:ro", crates.display())]);
        files::write(
            &settings,
            "[source.crates-io]\nreplace-with = \"vendored\"\n[source.vendored]\ndirectory = \"/srv\"\n",
        )?;
    }
    let status = command.arg(image).arg(definition).status();
    // A later build by hand has no crates lent to it.
    let _ = std::fs::remove_file(&settings);
    let remedy = "building needs Apptainer, root or --fakeroot, and a package mirror; --definition-only lets you build elsewhere";
    let status = status.map_err(|cause| Error::run(format!("cannot run {runtime}: {cause}"), remedy))?;
    let digest = image_digest(image)
        .filter(|_| status.success())
        .ok_or_else(|| Error::run(format!("{runtime} build failed"), remedy))?;
    note!("Built {} ({digest})", image.display());
    let name = image.file_name().unwrap_or_default().display();
    files::write(
        &image.with_added_extension("sha256"),
        format!("{}  {name}\n", digest.trim_start_matches("sha256:")),
    )
}
