# Every size, on an MPI that settle.c has used first.
name: kernels against OSU, both settled
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  settled: {env: {LD_PRELOAD: "{settle}"}}
matrix:
  suite: [osu, builtin]
  variant: settled
baselines: {suite: osu}
benchmarks: [bw, bibw, latency, alltoall]
sizes: 1..4MiB
interleave: launches  # as OSU is
repeats: "{rounds}"
