# The built-in kernels against OSU on one MVAPICH, with OSU against itself as the control.
name: kernels against OSU
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  control: {}
  resident: {env: {LD_PRELOAD: "{resident}"}}
matrix:
  suite: [osu, builtin]
  variant: [default, control, resident]
  exclude:
    - {suite: builtin, variant: control}
baselines: {suite: osu, variant: default}
benchmarks: [bw, bibw, latency, alltoall]
sizes: "1..{largest}"
repeats: "{rounds}"
