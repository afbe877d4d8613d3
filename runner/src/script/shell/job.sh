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

# A failure is recorded, since the job may have no launch left to miss. So is the success that mends one.
# Messages leave the lines out, which may hold secrets.
run_hook() {
    local record=$campaign/raw/hooks/$job_name.$1 line number=0 status=0
    for line in "${@:2}"; do
        number=$((number + 1))
        (eval "$line") </dev/null || { status=$?; break; }
    done
    if [[ $1 == after_* ]] && [[ $status != 0 || -e $record ]]; then
        writing mkdir -p "${record%/*}"
        emit hook "name=$1" "line=$number" "status=$status" >>"$record"
    fi
    ((status == 0)) || abandon "the $1 hook failed: its line $number exited with $status"
}

# The folder may have been moved, or deleted and given to another campaign, since this script was written.
require_campaign() {
    local found=""
    [[ -e $campaign/.id ]] && read -r found <"$campaign/.id"
    [[ $found == "$campaign_id" ]] || abandon "$campaign no longer holds the campaign that this job belongs to"
}

# writing COMMAND...: ends the job, in the system's words, if the campaign cannot be written.
writing() {
    local complaint
    require_campaign
    complaint=$("$@" 2>&1) || abandon "cannot write to the campaign's disk: $complaint"
}

begin_job() {
    local name folder
    # A shell from `srun --pty` holds the job's CPUs.
    is_inside_step=${SLURM_STEP_ID:-}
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
    reset_modules "$module_reset"
    read -r HOSTNAME </proc/sys/kernel/hostname
    # Cron and CI may leave this unset, and Charliecloud insists on it.
    export USER=${USER:-$(id -un)}
    cd "$campaign" || abandon "$HOSTNAME cannot see the campaign folder $campaign"
    require_campaign
    if [[ $scheduler == slurm ]]; then
        [[ -n ${SLURM_JOB_ID:-} ]] || abandon "this script needs an allocation; give it to sbatch"
        allocation=$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}
        reach_every_node
        # PMIx keeps its sockets and data under these. A per-node name is mounted by its parent.
        while read -r _ _ folder; do
            [[ $folder == *%* ]] && folder=${folder%%\%*} && folder=${folder%/*}
            pmix_folders+=("$folder")
        done < <(scontrol show config | grep -E '^(SlurmdSpoolDir|TmpFS) ')
    else
        allocation=local-$(date +%s)-$$
    fi
    scratch=$(mktemp -d) && mkfifo "$scratch"/{ended,silence} || abandon "cannot write to ${TMPDIR:-/tmp} on $HOSTNAME"
    [[ -r $campaign/bin/sweep.sh ]] || abandon "the programs in bin/ are missing; \`mpimatrix build\` and \`resume\` make them"
    sweeper=$(<"$campaign/bin/sweep.sh")
    exec 9<>"$scratch/ended"
    trap 'stop_launches; rm -rf "$scratch"' EXIT
    trap 'abandon "the job was stopped"' TERM INT HUP
    trap 'was_suspended=yes' CONT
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

patiently() { "$@" || "$@" || "$@" || abandon "three launches running were not counted: $site_fault"; }

# Launches the parts of $cell that have not had their turn, then records the round. Fails if the site was at fault.
run_cell() {
    local folder=$campaign/raw/${cell_ids[cell]} record=$about_job
    writing mkdir -p "$folder"
    [[ -z ${turn_records[cell]:-} ]] || record+=$'\n'${turn_records[cell]}
    "parts_$cell" || return 1
    writing keep_record
    echo "Round $round: ${cell_ids[cell]}"
}

# The record appears whole or not at all, and is never replaced. An empty one is what a node's crash leaves.
keep_record() {
    [[ -s $folder/$round.done ]] || rm -f "$folder/$round.done"
    printf '%s\n%s\n' "$record" "$(emit "done")" >"$folder/.$round.$allocation" &&
        mv -n "$folder/.$round.$allocation" "$folder/$round.done"
}
