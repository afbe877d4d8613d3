#!/bin/bash
# Ends this node's processes of one launch, or of all that one local driver started: sweep.sh TOKEN
# Containers and launchers leave process groups, but they keep their environment. A daemon that clears
# that too keeps its limit on file locks, which is set to the launch's start: the last part of its token.

launch_starts() {
    { echo "$1"; grep -hszxE "MPIMATRIX_LAUNCH=$1-.*" /proc/[0-9]*/environ | tr '\0' '\n'; } | grep -oE '[0-9]{16}$' | sort -u
}

survivors() {
    {
        grep -lszxE "MPIMATRIX_LAUNCH=$1(-.*)?" /proc/[0-9]*/environ
        [[ -z $starts ]] || grep -lsE "^Max file locks +($starts) " /proc/[0-9]*/limits
    } | cut -d / -f 3
}

starts=$(launch_starts "$1")
starts=${starts//$'\n'/|}
# A container is given time to unmount its image before it is killed.
for signal in 0 0 0 TERM CONT 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 KILL KILL KILL; do
    processes=()
    # One that has ended keeps its limits until it is reaped.
    for process in $(survivors "$1"); do grep -qsE '^State:\s+[^Z[:space:]]' "/proc/$process/status" && processes+=("$process"); done
    ((${#processes[@]})) || break
    kill -s "$signal" "${processes[@]}" 2>/dev/null
    sleep 0.1
done
exit 0
