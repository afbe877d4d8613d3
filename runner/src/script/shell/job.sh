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
    scratch=$(mktemp -d) && mkfifo "$scratch"/{running,silence} || abandon "cannot write to ${TMPDIR:-/tmp} on $HOSTNAME"
    trap 'stop_launch; rm -rf "$scratch"' EXIT
    trap 'abandon "the job was stopped"' TERM INT HUP
    about_job=$(
        emit allocation "id=$allocation" "nodes=${SLURM_JOB_NODELIST:-$HOSTNAME}" \
            "booted=$(sed -n 's/^btime //p' /proc/stat)"
        bash "$campaign/bin/rank.sh" --describe
    )
    echo "Job $allocation runs on ${SLURM_JOB_NODELIST:-$HOSTNAME}"
}

# define NUMBER ID PART...: a part is one launch, written BENCHMARKS or BENCHMARK=ARGUMENTS.
define() {
    local IFS=$'\n'
    cell_ids[$1]=$2
    cell_parts[$1]="${*:3}"
}

# run_round ROUND CELL...: cells that already have a record of this round are passed over.
run_round() {
    local round=$1 cell missing=() attempt
    for cell in "${@:2}"; do
        [[ -s $campaign/raw/${cell_ids[cell]}/$round.done ]] || missing+=("$cell")
    done
    ((${#missing[@]})) || return 0
    export MPIMATRIX_ROUND=$round
    before_round
    for cell in "${missing[@]}"; do
        for attempt in 1 2 3; do
            run_cell && break
            ((attempt < 3)) || abandon "Slurm failed to start three launches running"
        done
    done
    after_round
}

# Launches every part of $cell, then records the round. Fails if Slurm was at fault.
run_cell() {
    local folder=$campaign/raw/${cell_ids[cell]} record=$about_job parts entry part arguments
    local failure same_failure finished
    mkdir -p "$folder" || abandon "cannot write to $folder; is the disk full?"
    mapfile -t parts <<<"${cell_parts[cell]}"
    for entry in "${parts[@]}"; do
        part=${entry%%=*}
        read -ra arguments <<<"${entry#*=}"
        if same_failure=$(thrice_failed "$part"); then
            record+=$'\n'$(emit given-up "part=$part")$'\n'$same_failure
            continue
        fi
        failure=
        while :; do
            run_launch || return 1
            record+=$'\n'$(emit launch "part=$part" "log=${log##*/}" "began=$began" "ended=$(now)" \
                "status=$status" "ending=$ending")
            [[ $ending == exit && $status == 0 ]] && break
            # The benchmarks after the one that died still get their turn.
            finished=$(grep -aoE $'@mpimatrix\t(begin|size)\t[^;]*' "$log.out" | tail -n 1 | cut -f 3,4 | tr '\t' ' ')
            grep -aq $'@mpimatrix\tend\t' "$log.out" && break
            [[ $entry == *=* ]] && finished=$(grep -acE '^ *[0-9]+ +[0-9]' "$log.out")
            failure+="$ending $finished,"
            finished=${finished#benchmark=}
            [[ ${arguments[0]} == *,* && ,${arguments[0]} == *,"${finished%% *}",* ]] || break
            arguments=(",${arguments[0]}")
            arguments=("${arguments[0]#*,"${finished%% *}",}")
        done
        [[ -z $failure ]] || record+=$'\n'$(emit failure "part=$part" "how=$failure")
    done
    # The record appears whole or not at all, and is never replaced.
    printf '%s\n%s\n' "$record" "$(emit "done")" >"$folder/.$round.$allocation" &&
        mv -n "$folder/.$round.$allocation" "$folder/$round.done" ||
        abandon "cannot write to $folder; is the disk full?"
    echo "Round $round: ${cell_ids[cell]}"
}

# Prints a part's failure if the three rounds before this one all had it.
thrice_failed() {
    local earlier=("$folder/$((round - 1)).done" "$folder/$((round - 2)).done" "$folder/$((round - 3)).done")
    [[ -e ${earlier[0]} && -e ${earlier[1]} && -e ${earlier[2]} ]] || return 1
    grep -hF $'\tfailure\tpart='"$1"$'\t' "${earlier[@]}" | uniq -c | sed -n 's/^ *3 //p' | grep .
}

# Starts one launch in its own subshell and watches it. Sets log, began, status and ending.
run_launch() {
    began=$(now)
    log=$folder/$round-$began
    token=$allocation-$began
    { : >"$log.out" && : >"$log.err"; } || abandon "cannot write to $folder; is the disk full?"
    (
        trap - EXIT TERM INT HUP
        export MPIMATRIX_LAUNCH=$token
        "cell_$cell" "${arguments[@]}"
    ) 9>"$scratch/running" >>"$log.out" 2>>"$log.err" </dev/null &
    subshell=$!
    watch_launch 8<"$scratch/running"
    stop_launch
    # A disk that filled up during the launch would make it look like a crash.
    head -c 65536 /dev/zero >"$folder/.$allocation" && rm "$folder/.$allocation" ||
        { rm -f "$folder/.$allocation"; abandon "cannot write to $folder; is the disk full?"; }
    [[ $ending == exit && $status == 0 ]] && return 0
    wait_for_controller
    on_every_node bash "$campaign/bin/sweep.sh" "$token" ||
        abandon "Slurm no longer serves this job, so the last launch is not counted"
    ! grep -aqE '^srun: error: .*(Unable to contact slurm controller|Socket timed out on send/recv)' "$log.err"
}

# Sleeps until the subshell closes its end of the pipe, waking now and then to look for progress.
watch_launch() {
    local start=$SECONDS moved=$SECONDS seen=0 lines tick=$(((stall < timeout ? stall : timeout) / 4 + 1))
    ((tick <= 10)) || tick=10
    ending="exit"
    while read -r -t "$tick" -u 8 _; (($? > 128)) && kill -0 "$subshell" 2>/dev/null; do
        lines=$(grep -acE $'@mpimatrix\t(ready|size|result)\t|^ *(# |[0-9]+ +[0-9])' "$log.out")
        ((lines == seen)) || seen=$lines moved=$SECONDS
        if ((seen > 0 && SECONDS - moved >= stall)); then
            ending=stall
            return
        elif ((SECONDS - start >= timeout)); then
            ending=timeout
            return
        fi
    done
}

# Ends whatever is left of the current launch on this node.
stop_launch() {
    [[ -n ${subshell:-} ]] || return 0
    bash "$campaign/bin/sweep.sh" "$token"
    kill -KILL "$subshell" 2>/dev/null
    wait "$subshell" 2>/dev/null
    status=$?
    subshell=
}
