//! MPI_COMM_WORLD, and the untimed communication that keeps ranks in step.

use mpi::ffi;
use std::ffi::c_int;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

pub struct World {
    pub rank: usize,
    pub size: usize,
    pub initialised: Instant,
}

// SAFETY, for all calls below: MPI is initialised while a `World` exists, and every pointer
// refers to a live local of the stated type and count.
impl World {
    pub fn init() -> Self {
        let (mut rank, mut size): (c_int, c_int) = (0, 0);
        unsafe { ffi::MPI_Init(null_mut(), null_mut()) };
        let initialised = Instant::now();
        unsafe {
            ffi::MPI_Comm_rank(ffi::RSMPI_COMM_WORLD, &mut rank);
            ffi::MPI_Comm_size(ffi::RSMPI_COMM_WORLD, &mut size);
        }
        Self { rank: rank as usize, size: size as usize, initialised }
    }

    pub fn finalize(self) {
        // MPICH 4.0 over UCX can deadlock if one rank finalises while another is still in its last call.
        std::thread::sleep(Duration::from_millis(20));
        unsafe { ffi::MPI_Finalize() };
    }

    pub fn barrier(&self) {
        unsafe { ffi::MPI_Barrier(ffi::RSMPI_COMM_WORLD) };
    }

    pub fn max(&self, value: f64) -> f64 {
        self.reduce([value], unsafe { ffi::RSMPI_MAX })[0]
    }

    pub fn sum<const N: usize>(&self, values: [f64; N]) -> [f64; N] {
        self.reduce(values, unsafe { ffi::RSMPI_SUM })
    }

    fn reduce<const N: usize>(&self, values: [f64; N], operation: ffi::MPI_Op) -> [f64; N] {
        let mut result = [0.0; N];
        unsafe {
            ffi::MPI_Allreduce(
                values.as_ptr().cast(),
                result.as_mut_ptr().cast(),
                N as c_int,
                ffi::RSMPI_DOUBLE,
                operation,
                ffi::RSMPI_COMM_WORLD,
            );
        }
        result
    }

    /// Every rank's `value`, in rank order.
    pub fn gather(&self, value: u64) -> Vec<u64> {
        let mut values = vec![0u64; self.size];
        unsafe {
            ffi::MPI_Allgather(
                std::ptr::from_ref(&value).cast(),
                1,
                ffi::RSMPI_UINT64_T,
                values.as_mut_ptr().cast(),
                1,
                ffi::RSMPI_UINT64_T,
                ffi::RSMPI_COMM_WORLD,
            );
        }
        values
    }
}

#[inline]
pub fn seconds() -> f64 {
    unsafe { ffi::RSMPI_Wtime() }
}
