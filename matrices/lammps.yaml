# Debian's LAMMPS on the host against the same package in a container. In the lab:
#   tests/lab/run mpimatrix run matrices/lammps.yaml -o lammps
name: LAMMPS

mpi:
  openmpi: {pmi: pmix, mpicc: mpicc.openmpi}  # the MPI that Debian's package is built with

images:
  debian12: /var/cache/mpimatrix-lab/images/applications.sif

applications:
  lammps:
    command: lmp -in in.argon -var steps {steps} -log none
    files: [inputs/in.argon]
    success: Total wall time
    ranks: '(\d+) MPI tasks'
    metrics:
      loop: {pattern: 'Loop time of (\S+)', unit: s}
      rate: {pattern: '(\S+) timesteps/s', unit: steps/s, better: higher}

axes:
  steps: [1000]

matrix:
  mode: [sharens]  # one user namespace for the node, so its ranks can share memory
  ranks_per_node: [2]

repeats: 10
