# ---- What to try again, and what to give up ----
# These decide between two launches of a running job, where there is no runner to ask. They only read and print.

# given_up RECORDS ROUND PART: prints the failure of a part that the three rounds before all record, or fails.
given_up() {
    local earlier=("$1/$(($2 - 1)).done" "$1/$(($2 - 2)).done" "$1/$(($2 - 3)).done")
    [[ -e ${earlier[0]} && -e ${earlier[1]} && -e ${earlier[2]} ]] || return 1
    grep -hF $'\tfailure\tpart='"$3"$'\t' "${earlier[@]}" | uniq -c | sed -n 's/^ *3 //p' | grep .
}

# reason_to_stay_apart RECORDS ROUND KERNELS: prints why a cell should not try to take turns, or fails.
reason_to_stay_apart() {
    local last=$1/$(($2 - 1)).done before_last=$1/$(($2 - 2)).done misfit=$'\t(attempt|apart\treason=misfit)\t'
    if grep -qsE $'\tfailure\tpart='"(${3//,/|})"$'[,\t]' "$last"; then
        echo failing
    else
        grep -qsE "$misfit" "$last" && grep -qsE "$misfit" "$before_last" && echo misfit
    fi
}

# kernels_after KERNELS DEAD: prints those that get a new launch after one has died.
kernels_after() {
    local all=,$1
    [[ $all != *,"$2",* ]] || echo "${all#*,"$2",}"
}

# has_printed_row OUTPUT SIZE: without a size, a row is a value alone or follows its repetitions.
has_printed_row() { grep -aqE "^( *[0-9]+: )? *${2:-[0-9]+}[ .] *[0-9]" "$1"; }

# has_used_tcp OUTPUT HAS_FABRIC: for a twentieth of a kernel's bytes, within nodes or past a fabric.
has_used_tcp() {
    local line place pattern
    line=$(grep -a $'@mpimatrix\tpath\t' "$1" | tail -n 1)
    for place in within ${2:+between}; do
        pattern="[[:space:]]$place=([0-9]+).*tcp_$place=([0-9]+)"
        [[ $line =~ $pattern ]] &&
            ((BASH_REMATCH[1] >= 1000000 && 20 * BASH_REMATCH[2] >= BASH_REMATCH[1])) && return 0
    done
    return 1
}

# counts_towards_giving_up ALLOWED ENDING STATUS: ALLOWED lists the endings that may be an application's usual ones.
counts_towards_giving_up() { [[ ,$1, != *,"$2",* ]] && [[ $2 != exit || $3 != 0 ]]; }
