# The one large band in which a fresh and a settled MPI differ, without the slow benchmarks.
name: alltoall against OSU
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  settled: {env: {LD_PRELOAD: "{settle}"}}
matrix:
  suite: [osu, builtin]
  variant: [default, settled]
baselines: {suite: osu, variant: default}
benchmarks: alltoall
sizes: 1..4MiB
interleave: launches  # as OSU is
repeats: "{rounds}"
