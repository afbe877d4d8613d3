# The host against itself, against a container, and against itself with 10% more time. Two campaigns of this
# run side by side, one for each `interleave`; the hooks make them alternate round by round.
name: precision of {interleave}
mpi:
  mpi: {mpicc: "mpicc.{mpi_name}"}
images:
  debian12: "{image}"
variants:
  twin: {}
  slowed: {env: {LD_PRELOAD: "{slow_clock}"}}
matrix:
  mode: sharens
  variant: [default, twin, slowed]
  exclude: {target: container, variant: [twin, slowed]}
baselines: {target: host, variant: default}
interleave: "{interleave}"
repeats: 10
hooks:
  before_job: '[ {interleave} = turns ] || echo >"$TURNS_MAY_RUN"'
  before_round: 'if [ {interleave} = turns ]; then read <"$TURNS_MAY_RUN"; else read <"$LAUNCHES_MAY_RUN"; fi'
  after_round: 'if [ {interleave} = turns ]; then echo >"$LAUNCHES_MAY_RUN"; else echo >"$TURNS_MAY_RUN"; fi'
  after_job: '[ {interleave} = launches ] || read <"$TURNS_MAY_RUN"'
