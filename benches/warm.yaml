# The smallest sizes again, with OSU given enough warm-up to touch all of MVAPICH's shared buffers.
name: kernels against warmed-up OSU
mpi:
  mvapich: {prefix: "{prefix}", env: {MPICH_CC: gcc}}
variants:
  default: {suite_args: -x 1000}
matrix:
  suite: [osu, builtin]
baselines: {suite: osu}
benchmarks: [bw, bibw, latency, alltoall]
sizes: "1..{largest}"
repeats: "{rounds}"
