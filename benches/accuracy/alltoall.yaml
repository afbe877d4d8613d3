# settle.c cannot reach the buffers of OSU itself, so `warmed` also lets it skip 100 iterations of each size, not 10.
name: large alltoall against OSU
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  settled: {env: {LD_PRELOAD: "{settle}"}}
  warmed: {env: {LD_PRELOAD: "{settle}"}, suite_args: -x 100}
matrix:
  suite: [osu, builtin]
  variant: [settled, warmed]
baselines: {suite: osu, variant: settled}
benchmarks: alltoall
sizes: 128KiB..4MiB
interleave: launches  # as OSU is
repeats: "{rounds}"
