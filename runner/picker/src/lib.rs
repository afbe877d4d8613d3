//! Tells MPI libraries by the symbols that they define. Internal to mpimatrix.

mod library;
mod search;

pub use library::{Abi, Library};
pub use search::{Wanted, find, find_in, libraries_in, system_folders};

/// The file beside the picker that holds a `Wanted`.
pub const WANTED_FILE: &str = "wanted";
