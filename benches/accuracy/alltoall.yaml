# The longer warm-up at large sizes, where bw and bibw would need a minute a round for it.
name: alltoall against OSU
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  warm: {suite_args: -x 1000}
matrix:
  suite: [osu, builtin]
  variant: [default, warm]
baselines: {suite: osu, variant: default}
benchmarks: alltoall
sizes: 1..4MiB
repeats: "{rounds}"
