# ---- Running rounds ----

emit() {
    local IFS=$'\t'
    printf '@mpimatrix\t%s\t;\n' "$*"
}

now() { date +%s%6N; }

# Ends the job without a record of the current launch, so that `resume` runs it again.
abandon() {
    printf 'mpimatrix: %s\n' "$*" >&2
    exit 75
}

run_hook() {
    (eval "$2") </dev/null || abandon "the $1 hook failed: $2"
}

# Runs a command once on every node of the job. This is also the test that Slurm still serves us.
on_every_node() {
    [[ $scheduler == slurm ]] || return 0
    SLURM_OVERLAP=1 timeout -k 5 60 srun --mpi=none --nodes="$job_nodes" --ntasks="$job_nodes" \
        --ntasks-per-node=1 --export=ALL --chdir=/ --quiet "$@" </dev/null
}

# A controller that is restarting is no reason to give up an allocation.
wait_for_controller() {
    local start=$SECONDS
    [[ $scheduler == slurm ]] || return 0
    while [[ $(scontrol ping 2>&1) != *UP* ]] && ((SECONDS - start < 900)); do sleep 3; done
}

begin_job() {
    local name folder
    # A step must not inherit a shape or a mode from whoever submitted the job.
    for name in $(compgen -e); do
        case $scheduler:$name in
            *:SBATCH_* | *:SRUN_* | *:PMI_* | *:PMIX_RANK | *:PMIX_NAMESPACE | *:PMIX_SERVER_* | local:SLURM_[!C]*) unset "$name" ;;
            *:SLURM_CPU_BIND* | *:SLURM_MEM_BIND* | *:SLURM_MEM_PER_* | *:SLURM_CPUS_PER_TASK | *:SLURM_TRES_PER_TASK) unset "$name" ;;
            *:SLURM_NTASKS* | *:SLURM_NPROCS | *:SLURM_DISTRIBUTION | *:SLURM_HINT | *:SLURM_THREADS*) unset "$name" ;;
            *:SLURM_EXPORT_ENV | *:SLURM_MPI_TYPE | *:SLURM_LABELIO | *:SLURM_STD*MODE | *:SLURM_EXACT) unset "$name" ;;
            *:SLURM_HOSTFILE | *:SLURM_OVERCOMMIT | *:SLURM_OVERLAP | *:SLURM_TIMELIMIT | *:SLURM_STEP*) unset "$name" ;;
            *:SLURM_PROCID | *:SLURM_LOCALID | *:SLURM_PMI*_MAPPING*) unset "$name" ;;
        esac
    done
    reset_modules
    read -r HOSTNAME </proc/sys/kernel/hostname
    # Cron and CI may leave this unset, and Charliecloud insists on it.
    export USER=${USER:-$(id -un)}
    cd "$campaign" || abandon "$HOSTNAME cannot see the campaign folder $campaign"
    if [[ $scheduler == slurm ]]; then
        [[ -n ${SLURM_JOB_ID:-} ]] || abandon "this script needs an allocation; give it to sbatch"
        allocation=$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}
        on_every_node test -r "$campaign/bin/rank.sh" || {
            on_every_node true || abandon "srun does not work in this job"
            abandon "some of the nodes $SLURM_JOB_NODELIST cannot see the campaign folder $campaign"
        }
        # PMIx keeps its sockets and data under these. A per-node name is mounted by its parent.
        while read -r _ _ folder; do
            [[ $folder == *%* ]] && folder=${folder%%\%*} && folder=${folder%/*}
            pmix_folders+=("$folder")
        done < <(scontrol show config | grep -E '^(SlurmdSpoolDir|TmpFS) ')
    else
        allocation=local-$(date +%s)-$$
    fi
    scratch=$(mktemp -d) && mkfifo "$scratch"/{ended,silence} || abandon "cannot write to ${TMPDIR:-/tmp} on $HOSTNAME"
    exec 9<>"$scratch/ended"
    trap 'stop_launches; rm -rf "$scratch"' EXIT
    trap 'abandon "the job was stopped"' TERM INT HUP
    about_job=$(
        emit allocation "id=$allocation" "nodes=${SLURM_JOB_NODELIST:-$HOSTNAME}" \
            "booted=$(sed -n 's/^btime //p' /proc/stat)"
        bash "$campaign/bin/rank.sh" --describe
    )
    echo "Job $allocation runs on ${SLURM_JOB_NODELIST:-$HOSTNAME}"
}

# define NUMBER ID LAYOUT [KERNEL,...]: the kernels are those that take turns.
define() {
    cell_ids[$1]=$2
    cell_layouts[$1]=$3
    cell_turns[$1]=${4:-}
}

# run_round ROUND COMPANY...: a company is one cell, or several with commas between them.
# Cells that already have a record of this round are passed over.
run_round() {
    local round=$1 members cell missing has_begun=""
    export MPIMATRIX_ROUND=$round
    for members in "${@:2}"; do
        missing=() turn_records=()
        for cell in ${members//,/ }; do
            [[ -s $campaign/raw/${cell_ids[cell]}/$round.done ]] || missing+=("$cell")
        done
        ((${#missing[@]})) || continue
        [[ -n $has_begun ]] || before_round
        has_begun=yes
        [[ $members != *,* ]] || patiently take_turns "${missing[@]}"
        for cell in "${missing[@]}"; do patiently run_cell; done
    done
    [[ -z $has_begun ]] || after_round
}

patiently() { "$@" || "$@" || "$@" || abandon "Slurm failed to start three launches running"; }

# Launches the parts of $cell that have not had their turn, then records the round. Fails if Slurm was at fault.
run_cell() {
    local folder=$campaign/raw/${cell_ids[cell]} record=$about_job
    mkdir -p "$folder" || abandon "cannot write to $folder; is the disk full?"
    [[ -z ${turn_records[cell]:-} ]] || record+=$'\n'${turn_records[cell]}
    "parts_$cell" || return 1
    # The record appears whole or not at all, and is never replaced.
    printf '%s\n%s\n' "$record" "$(emit "done")" >"$folder/.$round.$allocation" &&
        mv -n "$folder/.$round.$allocation" "$folder/$round.done" ||
        abandon "cannot write to $folder; is the disk full?"
    echo "Round $round: ${cell_ids[cell]}"
}
