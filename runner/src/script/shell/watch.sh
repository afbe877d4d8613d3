# ---- Watching launches ----
# Several may be alive at once, so each has a place in the arrays pids, tokens, logs, begans, statuses and endings,
# and in what `take_news` keeps: has_ended, relays and losses.

# start_launch PLACE ARGUMENT...: starts $part of $cell in a subshell of its own.
start_launch() {
    local place=$1 folder=$campaign/raw/${cell_ids[cell]} began log token
    began=$(now)
    log=$folder/$round-$began
    # Under the local driver, this script has a token of its own, which finds all that it started.
    token=${MPIMATRIX_LAUNCH:+$MPIMATRIX_LAUNCH-}$allocation-$began
    writing mkdir -p "$folder"
    writing touch "$log.out" "$log.err"
    begans[place]=$began logs[place]=$log tokens[place]=$token endings[place]="exit"
    has_ended[place]="" relays[place]=2 losses[place]=""
    (
        trap - TERM INT HUP CONT
        trap 'echo "ended $token" >&9' EXIT
        export MPIMATRIX_LAUNCH=$token
        # Marks what `setup` lines start, for sweep.sh. Linux does not enforce this limit.
        ulimit -S -x "$began" 2>/dev/null
        "cell_$cell" "${@:2}"
    ) > >(relay "$token" "$log.out") 2> >(relay "$token" "$log.err") </dev/null &
    pids[place]=$!
}

# Sleeps for so many seconds, or until a launch or one of its relays has something to say.
take_news() {
    local kind="" token="" outcome place start=$SECONDS
    read -r -t "$1" -u 9 kind token outcome
    # A frozen cgroup gets no signal when it thaws.
    ((SECONDS - start < ${1%.*} + 30)) || was_suspended=yes
    for place in "${!tokens[@]}"; do
        case $kind:${tokens[place]} in
            "ended:$token") has_ended[place]=yes ;;
            "relayed:$token") relays[place]=$((relays[place] - 1)) losses[place]=${outcome:-${losses[place]}} ;;
        esac
    done
}

is_over() { [[ -n ${has_ended[$1]}${losses[$1]} ]] || ! kill -0 "${pids[$1]}" 2>/dev/null; }

# Sleeps for so many seconds, or until a launch ends. Clears up after those that have.
await_launches() {
    local place span=$1
    for place in "${!pids[@]}"; do is_over "$place" && span=""; done
    [[ -z $span ]] || take_news "$span"
    [[ -z $was_suspended ]] || stop_launches
    for place in "${!pids[@]}"; do
        is_over "$place" || continue
        if [[ -n ${losses[place]} ]]; then stop_launch "$place" called-off; else reap_launch "$place"; fi
    done
}

# From a copy, since the campaign may have been moved.
sweep_here() { bash -c "$sweeper" sweep "$1"; }

reap_launch() {
    local start
    wait "${pids[$1]}" 2>/dev/null
    statuses[$1]=$?
    unset "pids[$1]"
    sweep_here "${tokens[$1]}"
    # A daemon that the launch left may hold its output open for ever.
    start=$SECONDS
    while ((relays[$1] > 0 && SECONDS - start < 3)); do take_news 1; done
    [[ ${losses[$1]} != flood ]] || endings[$1]=flood
}

# stop_launch PLACE ENDING: ends what this node has of a launch.
stop_launch() {
    [[ -n ${pids[$1]:-} ]] || return 0
    sweep_here "${tokens[$1]}"
    kill -KILL "${pids[$1]}" 2>/dev/null
    endings[$1]=$2
    reap_launch "$1"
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
        "status=${statuses[$2]}" "ending=${endings[$2]}" "timeout=$timeout" "bytes=$(wc -c <"${logs[$2]}.out")" "${@:3}"
}
