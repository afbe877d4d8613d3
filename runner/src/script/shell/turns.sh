# ---- Taking turns ----
# A company is cells whose kernels are alive together. A world that does not get through that is launched
# again alone, and the report judges from both launches whether it is broken or just does not fit. The others
# start over, since they measured beside its death.

# take_turns CELL...: leaves each cell's lines in turn_records. Fails if the site was at fault.
take_turns() {
    local company=() cell reason
    for cell; do
        reason=${company_obstacle:-$(reason_to_stay_apart "$campaign/raw/${cell_ids[cell]}" "$round" "${cell_turns[cell]}")}
        if [[ -n $reason ]]; then
            turn_records[cell]=$(emit apart "reason=$reason")
        else
            company+=("$cell")
        fi
    done
    while ((${#company[@]} > 1)); do
        run_company || return 1
    done
    for cell in "${company[@]}"; do
        turn_records[cell]=$(emit apart "reason=${company_obstacle:-no-partner}")
    done
}

# Launches $company once, and leaves in it the cells that must start over because of another.
run_company() {
    local name place cell part layouts="" members="" unjoined="" spoilt="" rest=() crowded_out=()
    name=$$-$(now)
    logs=() was_suspended=""
    for cell in "${company[@]}"; do layouts+=${layouts:+,}${cell_layouts[cell]}; done
    # One after another, so that a world that cannot start is known, and no two launchers race.
    for place in "${!company[@]}"; do
        cell=${company[place]}
        part=${cell_turns[cell]}
        members+=${members:+,}$cell
        takes_turns=yes start_launch "$place" --turns "$name:$place:$layouts"
        await_joining "$place" || { unjoined=$place spoilt=yes; stop_launches; break; }
    done
    watch_launches $((timeout * ${#company[@]}))
    for place in "${!logs[@]}"; do
        rule_out_the_site "$place" || return 1
        has_said "$place" end || spoilt=yes
    done
    [[ -n $spoilt ]] || find_crowded_out || return 1
    for place in "${!company[@]}"; do
        cell=${company[place]}
        part=${cell_turns[cell]}
        if [[ -n $company_obstacle ]]; then
            turn_records[cell]=$(emit apart "reason=$company_obstacle")
        elif [[ -z $spoilt ]]; then
            turn_records[cell]=$(describe_launch launch "$place" "company=$name" "members=$members")
        elif [[ $place == "$unjoined" || -n ${crowded_out[place]:-} ]] || has_gone_wrong "$place"; then
            turn_records[cell]=$(describe_launch attempt "$place" "company=$name" "members=$members")
        else
            rest+=("$cell")
        fi
    done
    company=("${rest[@]}")
}

# An MPI that finds the adapter's contexts taken falls back to TCP. So a world that used TCP where there was a faster
# way is tried alone, once in a job. Fills crowded_out with those that did better alone. Fails if the site was at fault.
find_crowded_out() {
    local place cell part alone=${#company[@]} has_fabric=""
    grep -aqE $'\t(fabrics=[^\t]|holders=[1-9])' "${logs[@]/%/.out}" && has_fabric=yes
    for place in "${!company[@]}"; do
        cell=${company[place]} part=${cell_turns[cell]}
        [[ -z ${uses_tcp_alone[cell]:-} ]] && has_used_tcp "${logs[place]}.out" "$has_fabric" || continue
        start_launch "$alone"
        watch_launches "$timeout"
        rule_out_the_site "$alone" || return 1
        if has_used_tcp "${logs[alone]}.out" "$has_fabric"; then uses_tcp_alone[cell]=yes; else crowded_out[place]=yes spoilt=yes; fi
    done
}

# Whether a world was started, and did something that a fresh start must not make us forget.
has_gone_wrong() {
    [[ -n ${logs[$1]:-} ]] || return 1
    has_said "$1" corrupt || { [[ ${endings[$1]} != called-off ]] && ! has_said "$1" end; }
}

await_joining() {
    local start=$SECONDS
    until has_said "$1" joined; do
        [[ -n ${pids[$1]:-} ]] || return 1
        if (($1 > 0)) && grep -aqE '^srun: .*step creation (temporarily|still) disabled' "${logs[$1]}.err"; then
            company_obstacle=no-overlap
            return 1
        elif has_said "$1" exit; then
            # A rank has died. Hydra would wait for ever for one that did so before MPI_Init.
            await_launches 3
            stop_launch "$1" exit
            return 1
        elif ((SECONDS - start >= timeout)); then
            stop_launch "$1" timeout
            return 1
        fi
        await_launches 0.04
    done
}
