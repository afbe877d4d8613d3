# ---- Watching launches ----
# Several may be alive at once, so each has a place in the arrays pids, tokens, logs, begans, statuses and endings.

# start_launch PLACE ARGUMENT...: starts $part of $cell in a subshell of its own.
start_launch() {
    local place=$1 folder=$campaign/raw/${cell_ids[cell]} began log
    began=$(now)
    log=$folder/$round-$began
    mkdir -p "$folder" && : >"$log.out" && : >"$log.err" || abandon "cannot write to $folder; is the disk full?"
    begans[place]=$began logs[place]=$log tokens[place]=$allocation-$began endings[place]="exit"
    (
        trap - TERM INT HUP
        trap 'echo "$BASHPID" >&9' EXIT
        export MPIMATRIX_LAUNCH=${tokens[place]}
        "cell_$cell" "${@:2}"
    ) >>"$log.out" 2>>"$log.err" </dev/null &
    pids[place]=$!
}

# Sleeps for so many seconds, or until a launch ends. Clears up after those that have.
await_launches() {
    local ended place
    read -r -t "$1" -u 9 ended
    for place in "${!pids[@]}"; do
        [[ ${pids[place]} != "$ended" ]] && kill -0 "${pids[place]}" 2>/dev/null && continue
        wait "${pids[place]}" 2>/dev/null
        statuses[place]=$?
        unset "pids[place]"
        bash "$campaign/bin/sweep.sh" "${tokens[place]}"
    done
}

# stop_launch PLACE ENDING: ends what this node has of a launch.
stop_launch() {
    [[ -n ${pids[$1]:-} ]] || return 0
    bash "$campaign/bin/sweep.sh" "${tokens[$1]}"
    kill -KILL "${pids[$1]}" 2>/dev/null
    wait "${pids[$1]}" 2>/dev/null
    statuses[$1]=$?
    endings[$1]=$2
    unset "pids[$1]"
}

stop_launches() {
    local place
    for place in "${!pids[@]}"; do stop_launch "$place" called-off; done
}

# Ends each launch that stalls or outlasts so many seconds, and returns when none is left.
# A world that says it is waiting for its turn has not stalled.
watch_launches() {
    local limit=$1 start=$SECONDS moved=() seen=() place lines tick=$(((stall < timeout ? stall : timeout) / 4 + 1))
    local last_stalled="" steps_then=""
    ((tick <= 10)) || tick=10
    while ((${#pids[@]})); do
        await_launches "$tick"
        for place in "${!pids[@]}"; do
            lines=$(grep -acE $'@mpimatrix\t(ready|size|result|waiting)\t|^ *(# |[0-9]+ +[0-9])' "${logs[place]}.out")
            ((lines == ${seen[place]:-0})) || seen[place]=$lines moved[place]=$SECONDS
            if ((lines > 0 && SECONDS - moved[place] >= stall)); then
                note_stall "$place"
                stop_launch "$place" stall
            elif ((SECONDS - start >= limit)); then
                stop_launch "$place" timeout
            else
                continue
            fi
            # Its ranks on other nodes would keep their turn from the worlds that are left.
            ((${#pids[@]} == 0)) || on_every_node bash "$campaign/bin/sweep.sh" "${tokens[place]}"
        done
    done
}

# A rank that hangs just before it passes the turn makes the next world fall silent first.
# So a world is cleared if its end got nothing moving, and another then stalls.
note_stall() {
    local steps
    has_said "$1" end && return
    steps=$(grep -acE $'@mpimatrix\t(size|result|end)\t' "${logs[@]/%/.out}")
    [[ $steps == "$steps_then" ]] && endings[last_stalled]=called-off
    last_stalled=$1 steps_then=$steps
}

# has_said PLACE KIND
has_said() { grep -aq $'@mpimatrix\t'"$2"$'\t' "${logs[$1]}.out"; }

ended_well() { [[ ${endings[$1]} == exit && ${statuses[$1]} == 0 ]]; }

# describe_launch KIND PLACE FIELD...
describe_launch() {
    emit "$1" "part=$part" "log=${logs[$2]##*/}" "began=${begans[$2]}" "ended=$(now)" \
        "status=${statuses[$2]}" "ending=${endings[$2]}" "timeout=$timeout" "${@:3}"
}

# Makes sure that a launch which has ended was its own master. Fails if Slurm was at fault.
rule_out_the_site() {
    local folder=${logs[$1]%/*}
    # A disk that filled up during the launch would make it look like a crash.
    head -c 65536 /dev/zero >"$folder/.$allocation" && rm "$folder/.$allocation" ||
        { rm -f "$folder/.$allocation"; abandon "cannot write to $folder; is the disk full?"; }
    ended_well "$1" && return 0
    wait_for_controller
    on_every_node bash "$campaign/bin/sweep.sh" "${tokens[$1]}" ||
        abandon "Slurm no longer serves this job, so the last launch is not counted"
    ! grep -aqE '^srun: error: .*(Unable to contact slurm controller|Socket timed out on send/recv)' "${logs[$1]}.err"
}
