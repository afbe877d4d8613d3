#!/bin/bash
# Ends this node's processes of one launch, or of all that one local driver started: sweep.sh TOKEN
# Containers and launchers leave process groups, but they keep their environment.

survivors() {
    grep -lszxE "MPIMATRIX_LAUNCH=$1(-.*)?" /proc/[0-9]*/environ | cut -d / -f 3
}

# A container is given time to unmount its image before it is killed.
for signal in 0 0 0 TERM CONT 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 KILL KILL KILL; do
    mapfile -t processes < <(survivors "$1")
    ((${#processes[@]})) || break
    kill -s "$signal" "${processes[@]}" 2>/dev/null
    sleep 0.1
done
exit 0
