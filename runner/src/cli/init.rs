//! `init`.

use crate::error::{Error, Result};
use crate::run::setup::init::first_matrix;
use crate::{note, present};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct Arguments {
    /// The file to write, or - to print it
    #[arg(short, long, value_name = "FILE", default_value = "mpimatrix.yaml", value_parser = super::flags::destination())]
    output: PathBuf,
    /// An image to use, besides those found in . and ./images
    #[arg(long, value_name = "PATH")]
    image: Vec<PathBuf>,
}

pub fn run(Arguments { output, image }: &Arguments) -> Result<()> {
    let is_file = !present::is_stdout(output);
    if is_file && output.exists() {
        return Err(Error::input(
            format!("{} exists, and is never overwritten", output.display()),
            "name another file with -o",
        ));
    }
    let (text, mpis) = first_matrix(image)?;
    present::deliver(output, &text)?;
    if is_file {
        note!("Wrote {0}, with {1}. Next: mpimatrix run {0}", output.display(), mpis.join(", "));
    }
    Ok(())
}
