//! mpimatrix: does MPI perform the same in a container as on the host, and the same today as last week?

fn main() -> std::process::ExitCode {
    mpimatrix::main()
}
