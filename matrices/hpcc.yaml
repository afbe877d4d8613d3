# Debian's HPC Challenge on the host against the same package in a container. In the lab:
#   tests/lab/run mpimatrix run matrices/hpcc.yaml -o hpcc
name: HPC Challenge

mpi:
  openmpi: {pmi: pmix, mpicc: mpicc.openmpi}  # the MPI that Debian's package is built with

images:
  debian12: /var/cache/mpimatrix-lab/images/applications.sif

applications:
  hpcc:
    command: hpcc
    files: [inputs/hpccinf.txt]
    success: ^Success=1
    ranks: '^CommWorldProcs=(\d+)'
    metrics:
      hpl:    {pattern: '^HPL_Tflops=(\S+)', file: hpccoutf.txt, unit: Tflop/s, better: higher}
      stream: {pattern: '^StarSTREAM_Triad=(\S+)', file: hpccoutf.txt, unit: GB/s, better: higher}
      fft:    {pattern: '^MPIFFT_Gflops=(\S+)', file: hpccoutf.txt, unit: Gflop/s, better: higher}
      gups:   {pattern: '^MPIRandomAccess_GUPs=(\S+)', file: hpccoutf.txt, unit: GUP/s, better: higher}
      ring:   {pattern: '^RandomlyOrderedRingLatency_usec=(\S+)', file: hpccoutf.txt, unit: us}

matrix:
  mode: [sharens]  # one user namespace for the node, so its ranks can share memory
  ranks_per_node: [2]

repeats: 10
