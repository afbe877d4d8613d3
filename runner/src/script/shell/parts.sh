# ---- The parts of a cell's round ----
# Each adds its launches to $record, and fails if the site was at fault.

# run_kernel KERNEL,...: a death is held against one benchmark, and those after it get a new launch.
run_kernel() {
    local part="" benchmark reached
    [[ $1 == "${cell_turns[cell]}" && ${turn_records[cell]:-} == $'@mpimatrix\tlaunch\t'* ]] && return 0
    for benchmark in ${1//,/ }; do
        is_given_up "$benchmark" || part+=${part:+,}$benchmark
    done
    while [[ -n $part ]] && ! is_given_up "$part"; do
        run_alone || return 1
        ended_well 0 || has_said 0 end && break
        reached=$(grep -aoE $'@mpimatrix\t(begin|size)\t[^;]*' "${logs[0]}.out" | tail -n 1 | cut -f 3,4 | tr '\t' ' ')
        benchmark=${reached#benchmark=}
        benchmark=${benchmark%% *}
        record_failure "${benchmark:-$part}" "$reached"
        part=$(kernels_after "$part" "$benchmark")
    done
    return 0
}

# run_program NAME LAST_SIZE SECONDS_FOR_A_ROW: one that has printed its last row has not failed, however it then ends.
run_program() {
    local part=$1 stall=$((stall + $3)) timeout=$((timeout + 2 * $3))
    is_given_up "$part" && return 0
    run_alone count_traffic_if_stopped || return 1
    ended_well 0 || has_printed_row "${logs[0]}.out" "$2" ||
        record_failure "$part" "$(grep -acE '^ *[0-9]+ +[0-9]' "${logs[0]}.out")"
}

# The wrappers that would have read the counters were ended with their ranks.
count_traffic_if_stopped() {
    [[ ${endings[0]} == exit ]] || on_every_node bash "$campaign/bin/rank.sh" --count-traffic >>"${logs[0]}.out"
}

# run_application NAME TIMEOUT ALLOWED_ENDINGS [--copy INPUT]... [--keep OUTPUT]...
run_application() {
    # Nothing is known of what it prints when, so only its timeout ends it.
    local part=$1 timeout=$2 stall=$(($2 + 60)) allowed_endings=$3 launch_folder work kept=() index
    is_given_up "$part" && return 0
    launch_folder=${cell_ids[cell]}/$round-$(now)
    work=$campaign/work/$launch_folder
    writing mkdir -p "$work"
    shift 3
    while (($#)); do
        case $1 in
            --copy) cp -Rp "$campaign/inputs/$2" "$work" && chmod -R u+w "$work" || abandon "cannot copy inputs/$2 to $work" ;;
            --keep) kept+=("$work/$2") ;;
        esac
        shift 2
    done
    # An input may bring an earlier run's output along.
    ((${#kept[@]} == 0)) || rm -f -- "${kept[@]}"
    run_alone || return 1
    for index in "${!kept[@]}"; do
        [[ ! -f ${kept[index]} ]] || cp "${kept[index]}" "${logs[0]}.file$index" || abandon "cannot keep ${kept[index]}"
    done
    ended_well 0 && rm -rf "$work"
    ! counts_towards_giving_up "$allowed_endings" "${endings[0]}" "${statuses[0]}" || record_failure "$part" ""
}

# run_alone [LAST_STEP]
run_alone() {
    was_suspended=""
    start_launch 0
    watch_launches "$timeout"
    rule_out_the_site 0 || return 1
    "$@"
    writing fold_bindings "${logs[0]}.out"
    record+=$'\n'$(describe_launch launch 0)
}

record_failure() { record+=$'\n'$(emit failure "part=$1" "how=${endings[0]} $2,"); }

is_given_up() {
    local failure
    failure=$(given_up "$folder" "$round" "$1") && record+=$'\n'$(emit given-up "part=$1")$'\n'$failure
}
