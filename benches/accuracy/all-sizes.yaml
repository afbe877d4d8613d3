# The built-in kernels against OSU's defaults on one MVAPICH, with OSU against itself as the control.
name: kernels against OSU
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  control: {}
matrix:
  suite: [osu, builtin]
  variant: [default, control]
  exclude: [{suite: builtin, variant: control}]
baselines: {suite: osu, variant: default}
benchmarks: [bw, bibw, latency, alltoall]
sizes: 1..4MiB
interleave: launches  # as OSU is
repeats: "{rounds}"
