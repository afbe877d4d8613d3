# The noisiest sizes, also against an OSU that warms up until the MPI has settled.
# The kernels take no `suite_args`, so their `warm` cell is the same as their `default` one.
name: kernels against OSU, up to 64 KiB
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  control: {}
  warm: {suite_args: -x 1000}
matrix:
  suite: [osu, builtin]
  variant: [default, control, warm]
  exclude: [{suite: builtin, variant: control}]
baselines: {suite: osu, variant: default}
benchmarks: [bw, bibw, latency, alltoall]
sizes: 1..64KiB
repeats: "{rounds}"
