#!/bin/bash
# The sbatch, squeue and scancel of a site that wants an account and a network, refuses --mem,
# and whose jobs are on the cluster `other`. What it accepts goes to the real Slurm.
program=${0##*/} arguments=() cluster=""
for argument; do
    if [[ $argument == --clusters=* ]]; then cluster=${argument#*=}; else arguments+=("$argument"); fi
done
refuse() { echo "$program: error: $1" >&2; exit 1; }

case $program:$cluster in
    squeue:other) echo "CLUSTER: other"; exec /usr/bin/squeue "${arguments[@]}" ;;
    squeue:) exit 0 ;;
    scancel:other) exec /usr/bin/scancel "${arguments[@]}" ;;
    scancel:) refuse "Invalid job id specified" ;;
esac
[[ " $* " == *" --account=physics "* ]] || refuse AssocMaxSubmitJobLimit
! grep -q -- '^#SBATCH --mem' "${!#}" || refuse "Please do not use --mem"
[[ -n $SLURM_NETWORK && -n $cluster ]] || refuse "Requested network or cluster is not available"
echo "$(/usr/bin/sbatch "${arguments[@]}");$cluster"
