# Open MPI on this machine against the same version in a container. `make demo` makes the image
# and runs this.
name: quick start

mpi:
  openmpi: {pmi: pmix, mpicc: mpicc.openmpi}

images:
  debian12: ../demo/debian12.sif

matrix:
  runtime: [apptainer]
  mode: [sharens]  # one user namespace for the node, so its ranks can share memory

benchmarks: [bw, latency, alltoall, startup]
sizes: 1..1MiB
repeats: {min: 12, max: 48}
