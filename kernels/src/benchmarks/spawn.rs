//! MPI_Comm_spawn of one process, timed until it has met its parents in a barrier.

use crate::world::{seconds, World};
use mpi::ffi;
use std::ffi::{c_char, c_int, CStr, CString};

/// `command` starts a rank from outside any container, since that is where the launcher runs it.
pub fn microseconds(world: &World, command: &[String]) -> Result<f64, String> {
    let own_path = std::env::current_exe().map_err(|error| error.to_string())?;
    let own_command = [own_path.to_string_lossy().into_owned()];
    let command = if command.is_empty() { &own_command[..] } else { command };
    let words = command.iter().map(String::as_str).chain(["--spawned"]).map(CString::new);
    let words = words.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    let mut arguments: Vec<*mut c_char> = words[1..].iter().map(|word| word.as_ptr().cast_mut()).collect();
    arguments.push(std::ptr::null_mut());

    world.barrier();
    // SAFETY: `words` outlives the call, `arguments` ends in a null pointer, and one process
    // gives one error code.
    unsafe {
        let (mut child, mut child_error) = (ffi::RSMPI_COMM_NULL, 0);
        ffi::MPI_Comm_set_errhandler(ffi::RSMPI_COMM_WORLD, ffi::RSMPI_ERRORS_RETURN);
        let start = seconds();
        let error = ffi::MPI_Comm_spawn(
            words[0].as_ptr(),
            arguments.as_mut_ptr(),
            1,
            ffi::RSMPI_INFO_NULL,
            0,
            ffi::RSMPI_COMM_WORLD,
            &mut child,
            &mut child_error,
        );
        succeeded(error)?;
        succeeded(ffi::MPI_Barrier(child))?;
        let elapsed = seconds() - start;
        ffi::MPI_Comm_disconnect(&mut child);
        Ok(elapsed * 1e6)
    }
}

pub fn greet_parent() {
    // SAFETY: the handle is used only if MPI filled it in.
    unsafe {
        let mut parent = ffi::RSMPI_COMM_NULL;
        ffi::MPI_Comm_get_parent(&mut parent);
        if parent != ffi::RSMPI_COMM_NULL {
            ffi::MPI_Barrier(parent);
            ffi::MPI_Comm_disconnect(&mut parent);
        }
    }
}

fn succeeded(error: c_int) -> Result<(), String> {
    if error == 0 {
        return Ok(());
    }
    let (mut text, mut length) = (vec![0u8; 1 << 14], 0);
    // SAFETY: the buffer is larger than any MPI's MPI_MAX_ERROR_STRING.
    unsafe { ffi::MPI_Error_string(error, text.as_mut_ptr().cast(), &mut length) };
    Err(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned())
}
