# The noisiest sizes, on a fresh MPI and on one that settle.c has used first.
name: kernels against OSU, up to 64 KiB
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  control: {}
  settled: {env: {LD_PRELOAD: "{settle}"}}
matrix:
  suite: [osu, builtin]
  variant: [default, control, settled]
  exclude: [{suite: builtin, variant: control}]
baselines: {suite: osu, variant: default}
benchmarks: [bw, bibw, latency, alltoall]
sizes: 1..64KiB
interleave: launches  # as OSU is
repeats: "{rounds}"
