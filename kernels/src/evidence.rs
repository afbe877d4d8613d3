//! What only the running program can tell: its world, its MPI library and its binding.

use crate::protocol::{is_mpi_library, Kind, VERSION};
use crate::record::record;
use crate::world::World;
use mpi::ffi;
use std::ffi::{c_char, c_int, CStr, CString};
use std::fs::read_to_string;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub fn host_name() -> String {
    read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_string()
}

pub fn boot_id() -> String {
    read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| host_name())
}

/// Some MPIs bind ranks themselves, so this is read after MPI_Init.
pub fn allowed_cpus() -> String {
    let status = read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap_or_default().trim().into()
}

pub fn report(world: &World) {
    record(
        Kind::World,
        &[("rank", &world.rank), ("size", &world.size), ("host", &host_name()), ("cpus", &allowed_cpus())],
    );
    if world.rank == 0 {
        record(Kind::Protocol, &[("version", &VERSION)]);
        let maps = read_to_string("/proc/self/maps").unwrap_or_default();
        record(
            Kind::Mpi,
            &[
                ("version", &mpi_version()),
                ("library", &mapped_library(&maps, is_mpi_library).unwrap_or_default()),
                ("libfabric", &libfabric_version(&maps).unwrap_or_default()),
                ("ucx", &ucx_version(&maps).unwrap_or_default()),
            ],
        );
    }
}

/// Reports when the last rank left MPI_Init, on rank 0's clock. Each rank says how long ago that
/// was, so nodes need not agree on the time of day.
pub fn report_ready(world: &World) {
    world.barrier();
    let (now, waited) = (SystemTime::now(), world.initialised.elapsed());
    let shortest_wait = -world.max(-waited.as_secs_f64());
    if world.rank == 0 {
        let ready = now - Duration::from_secs_f64(shortest_wait);
        let micros = ready.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        record(Kind::Ready, &[("at", &micros)]);
    }
}

fn mpi_version() -> String {
    // Larger than MPI_MAX_LIBRARY_VERSION_STRING of any MPI that this binary may be run against.
    let mut text = vec![0u8; 1 << 16];
    let mut length: c_int = 0;
    // SAFETY: both pointers are valid for what MPI writes.
    unsafe { ffi::MPI_Get_library_version(text.as_mut_ptr().cast(), &mut length) };
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
    let first_line = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    first_line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn mapped_library(maps: &str, wanted: impl Fn(&str) -> bool) -> Option<&str> {
    let mut paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    paths.find(|path| path.rsplit('/').next().is_some_and(&wanted))
}

/// A function of a library that the MPI has already loaded.
fn loaded_symbol(maps: &str, library: &str, symbol: &CStr) -> Option<*mut libc::c_void> {
    let path = CString::new(mapped_library(maps, |file| file.starts_with(library))?).ok()?;
    // SAFETY: RTLD_NOLOAD runs no new code, and both strings end in NUL.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let address = if handle.is_null() { return None } else { libc::dlsym(handle, symbol.as_ptr()) };
        (!address.is_null()).then_some(address)
    }
}

fn libfabric_version(maps: &str) -> Option<String> {
    let address = loaded_symbol(maps, "libfabric.so", c"fi_version")?;
    // SAFETY: this is fi_version's documented signature.
    let fi_version: extern "C" fn() -> u32 = unsafe { std::mem::transmute(address) };
    let version = fi_version();
    Some(format!("{}.{}", version >> 16, version & 0xffff))
}

fn ucx_version(maps: &str) -> Option<String> {
    let address = loaded_symbol(maps, "libucp.so", c"ucp_get_version_string")?;
    // SAFETY: this is the documented signature, and the result is a static string.
    unsafe {
        let version: extern "C" fn() -> *const c_char = std::mem::transmute(address);
        Some(CStr::from_ptr(version()).to_string_lossy().into_owned())
    }
}
