#!/bin/bash
# Runs one rank, inside the container if there is one, and records what it found there.
#   rank.sh [--in-container] [--setup CODE] [--prefix DIR] [--libraries PATH] [--ask-mpicc] [--expect NAME]
#           [--unset NAME] [--gpu-kind KIND] [--look-in PATH] [--suite | --application FOLDER] --run PROGRAM ARGUMENT...
# Podman-HPC would take `--` and `--gpu` for its own. Those and --stamp serve the job scripts of older campaigns.
# shellcheck source-path=SCRIPTDIR

emit() {
    local line=@mpimatrix field
    for field; do line+=$'\t'${field//[$'\t\n\r']/ }; done
    printf '%s\t;\n' "$line"
}

# Sets `clock` to microseconds since the epoch, without a fork where bash can.
read_clock() {
    clock=${EPOCHREALTIME//[!0-9]/}
    [[ -n $clock ]] || clock=$(date +%s%6N)
}

# Vendors' scripts shift arguments, set options and use any name, so the wrapper starts afresh after them.
# Only the environment and the limits are left.
set_up_and_restart() {
    local -ra mpimatrix_setup=("${setup[@]}") mpimatrix_restart=("$BASH" "$0" --entered "$entered" "$@")
    local mpimatrix_line
    for mpimatrix_line in "${mpimatrix_setup[@]}"; do
        set --
        eval "$mpimatrix_line" </dev/null || {
            # The rest of the line may hold a secret.
            echo "mpimatrix: a setup line failed with status $?: ${mpimatrix_line%%[^[:alnum:]_./-]*} ..." >&2
            exit 78
        }
    done
    exec "${mpimatrix_restart[@]}"
}

oom_kills() {
    local counters
    counters=$(</proc/vmstat)
    [[ $counters =~ [[:space:]]oom_kill[[:space:]]([0-9]+) ]]
    oom_kills=${BASH_REMATCH[1]:-0}
}

add_libraries() {
    local folder folders
    IFS=: read -ra folders <<<"$1"
    for folder in "${folders[@]}"; do
        [[ -d $folder && ! $folder =~ ^(/usr)?/lib(64)?(/[^/]*-linux-gnu)?/?$ ]] && libraries+=${libraries:+:}$folder
    done
}

ask_mpicc() {
    local word
    for word in $(mpicc -show 2>/dev/null); do
        [[ $word == -L* ]] && add_libraries "${word#-L}"
    done
}

# Sets `program` to one of OSU's or IMB's, from the given folders or beside the MPI.
find_program() {
    local name=$1 folder launcher
    launcher=$(command -v mpiexec)
    ((${#look_in[@]})) || look_in=("$prefix" "${launcher%/bin/*}" /usr/local /usr)
    for folder in "${look_in[@]}"; do
        for program in "$folder" "$folder"/{,bin/,{,libexec/osu-micro-benchmarks/,c/}{,mpi/}{pt2pt{,/standard},collective{,/blocking}}/}"$name"; do
            [[ -f $program && -x $program && ($program == */"$name" || $name == IMB*) ]] && return
        done
    done
    program=$(command -v "$name") && [[ -z $explicit ]] && return
    echo "mpimatrix: cannot find $name under ${look_in[*]}" >&2
    exit 78
}

# Sets `program` to an application's: the given file, one in the given folder, or one on PATH.
find_application() {
    local name=$1 place=${look_in[0]:-}
    if [[ -z $place ]]; then
        program=$(command -v "$name") && return
    else
        for program in "$place" "$place"/{,bin/}"${name##*/}"; do [[ -f $program && -x $program ]] && return; done
    fi
    local where="on PATH"
    [[ $name == */* ]] && where="as a program; a launch's folder holds only its application's files"
    [[ -n $place ]] && where="at $place"
    echo "mpimatrix: cannot find $name $where" >&2
    exit 78
}

read_clock
entered=$clock
# Marks all that this rank starts, for sweep.sh and the kernel. Linux does not enforce this limit.
[[ ! ${MPIMATRIX_LAUNCH:-} =~ -([0-9]{16})$ ]] || ulimit -S -x "${BASH_REMATCH[1]}" 2>/dev/null
# An inherited HOSTNAME would be that of the node where the job started.
read -r HOSTNAME </proc/sys/kernel/hostname
sysfs=${MPIMATRIX_SYSFS:-/sys} netdev=${MPIMATRIX_NETDEV:-/proc/net/dev}
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-$PMIX_RANK}}}
ranks=${OMPI_COMM_WORLD_SIZE:-${PMI_SIZE:-$SLURM_STEP_NUM_TASKS}}
local_rank=${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-$SLURM_LOCALID}}
# shellcheck source=describe.sh
source "${0%/*}/describe.sh"
# shellcheck source=traffic.sh
source "${0%/*}/traffic.sh"
arguments=("$@") setup=() expected=() look_in=() libraries="" prefix="" explicit="" work="" gpu="" threads=1 trace=""
contained=0 is_suite=0 is_set_up=0 lines=0
while (($#)); do
    option=$1 value=$2
    shift
    # The setup lines come before every option that depends on them.
    [[ $option == --setup ]] || ((is_set_up || ${#setup[@]} == 0)) || set_up_and_restart "${arguments[@]}"
    case $option in
        --describe) describe job; exit ;;
        --count-traffic) count_traffic after; exit ;;
        --stamp) emit start "at=$clock" && exec "$@" ;;
        --run | --) break ;;
        --ask-mpicc) ask_mpicc; continue ;;
        --in-container) contained=1; continue ;;
        --suite) is_suite=1; continue ;;
        --entered) entered=$value is_set_up=1 ;;
        --application) work=$value ;;
        --gpu-kind | --gpu) gpu=$value ;;
        --unset) unset "$value"; [[ $value != OMP_NUM_THREADS ]] || threads="" ;;
        --setup) setup+=("$value") ;;
        --prefix) prefix=$value PATH=$value/bin:$PATH; add_libraries "$value/lib:$value/lib64:$value/lib/release" ;;
        --libraries) add_libraries "$value" ;;
        --expect) expected+=("$value") ;;
        --look-in) look_in+=("$value") explicit=yes ;;
    esac
    shift
done
program=$1
shift
# Without a launcher's variables every rank takes itself for the first.
is_first=$((${rank:-0} == 0)) is_first_on_node=$((${local_rank:-0} == 0))
# What a node's ranks share is said once. A second rank shows whether they share a user namespace.
speaks=$((${local_rank:-0} < 2))
is_spawned=0
[[ -z $work && ${!#} == --spawned ]] && is_spawned=1 is_first=0 is_first_on_node=0

((contained)) && export MPIMATRIX_IN_CONTAINER=1
# Left alone, an application would start a thread on every CPU that it can see.
[[ -z $work || -z $threads ]] || export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$threads}

((is_first)) && describe_environment
((is_first_on_node)) && describe_node
if [[ -n $libraries && " ${expected[*]} " == *" LD_LIBRARY_PATH "* ]]; then
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$libraries
elif [[ -n $libraries ]]; then
    export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi
((is_spawned)) && exec "$program" "$@"

((speaks)) && describe rank
((is_first && contained)) && { describe_mounts; describe_installed; }
if ((is_suite)); then
    find_program "$program"
elif [[ -n $work ]]; then
    cd "$work" || { echo "mpimatrix: $HOSTNAME cannot see the launch's folder $work" >&2; exit 78; }
    find_application "$program"
    ((is_first)) && state program "path=$program"
fi
if [[ -n $work ]] || ((is_suite)); then
    # The built-in kernel gathers this from all its ranks.
    read_cpus
    emit bound "hosts=$HOSTNAME" "cpus=$cpus"
    ((is_first)) && describe_program
fi
if [[ -n $gpu ]]; then
    # OSU picks a rank's device by this, and knows no variable of Slurm's.
    export LOCAL_RANK=${local_rank:-0}
    ((is_first_on_node)) && describe_gpu "$gpu"
fi
counts_whole_launch=$is_first_on_node
if ((is_first_on_node)) && [[ -z $work && " $* " == *" --turns "* ]]; then
    # Other worlds send meanwhile, so the kernel says when the node's traffic is its own.
    exec {before}> >(read -r && count_traffic before) {after}> >(read -r && count_traffic after)
    export MPIMATRIX_COUNTERS=$before,$after
    counts_whole_launch=0
fi
((counts_whole_launch)) && count_traffic before
oom_kills
earlier_oom_kills=$oom_kills
read_clock
probing=$((clock - entered))
((speaks)) && emit probed "micros=$probing" "lines=$lines"

[[ -z $trace ]] || export LD_DEBUG=libs LD_DEBUG_OUTPUT=$trace/log
"$program" "$@" </dev/null
status=$?
if [[ -n $trace ]]; then
    unset LD_DEBUG LD_DEBUG_OUTPUT
    read_clock
    entered=$clock
    describe_wrapped_program
    read_clock
    emit probed "micros=$((probing + clock - entered))" lines=0
fi

((counts_whole_launch)) && count_traffic after
if ((status != 0)); then
    oom_kills
    emit exit "rank=$rank" "status=$status" "oom_kills=$((oom_kills - earlier_oom_kills))"
fi
exit "$status"
