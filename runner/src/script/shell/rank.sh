#!/bin/bash
# Runs one rank, inside the container if there is one, and records what it found there.
#   rank.sh [--setup CODE] [--prefix DIR] [--libraries PATH] [--ask-mpicc] [--expect NAME]
#           [--in-container] [--gpu KIND] [--look-in PATH] [--suite | --application FOLDER] -- PROGRAM ARGUMENT...
# shellcheck disable=SC1091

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

describe() {
    local boot kernel uid_map cpus os markers marker key value device source point root
    read -r boot </proc/sys/kernel/random/boot_id
    read -r kernel </proc/sys/kernel/osrelease
    read -r -d '' -a uid_map </proc/self/uid_map
    while read -r key value; do [[ $key == Cpus_allowed_list: ]] && cpus=$value; done <<<"$(</proc/self/status)"
    while read -r _ _ device source point _; do [[ $point == / ]] && root=$device$source; done <<<"$(</proc/self/mountinfo)"
    [[ -r /etc/os-release ]] && while IFS='=' read -r key value; do
        [[ $key == PRETTY_NAME ]] && os=${value//\"/}
    done </etc/os-release
    for marker in /.singularity.d /run/.containerenv /.dockerenv; do [[ -e $marker ]] && markers+="$marker "; done
    emit "$1" "rank=$rank" "host=$HOSTNAME" "boot=$boot" "kernel=$kernel" "os=$os" "cpus=$cpus" "root=$root" \
        "markers=$markers${CH_RUNNING:+charliecloud}" "uid_map=${uid_map[*]}" \
        "userns=$(readlink /proc/self/ns/user)"
}

describe_node() {
    local online
    read -r online <"$sysfs/devices/system/cpu/online"
    emit node "host=$HOSTNAME" "online=$online" "libc=$(getconf GNU_LIBC_VERSION 2>/dev/null)" "machine=$HOSTTYPE"
}

describe_gpu() {
    local module=nvidia version=""
    [[ $1 == rocm ]] && module=amdgpu
    [[ -r $sysfs/module/$module/version ]] && read -r version <"$sysfs/module/$module/version"
    # A driver that came with the Linux kernel has no version of its own.
    [[ -z $version && -d $sysfs/module/$module ]] && version="of the Linux kernel"
    emit gpu "host=$HOSTNAME" "driver=${version:+$module $version}"
}

describe_environment() {
    local name
    for name in $(compgen -e); do
        case " ${expected[*]} " in
            *" $name "*) ;;
            *) case $name in
                # The launcher's own bookkeeping, which changes with every launch.
                OMPI_MCA_orte_* | OMPI_MCA_ess* | OMPI_MCA_pmix | OMPI_MCA_initial_wdir | OMPI_MCA_num_*) continue ;;
                OMPI_MCA_shmem_RUNTIME* | OMPI_MCA_mpi_oversubscribe | OMPI_MCA_cpu_type | OMPI_MCA_plm*) continue ;;
                I_MPI_HYDRA_* | I_MPI_INFO_* | I_MPI_PIN_INFO | I_MPI_PIN_MAPPING | I_MPI_MPIRUN) continue ;;
                MPIR_CVAR_CH3_INTERFACE_HOSTNAME | MPICH_INTERFACE_HOSTNAME) continue ;;
                OMPI_MCA_* | PMIX_MCA_* | UCX_* | FI_* | I_MPI_* | MPICH_* | MPIR_CVAR_* | MV2_* | MVP_*) ;;
                PSM2_* | PSM3_* | HCOLL_* | UCC_* | LD_PRELOAD | SLURM_MPI_TYPE | SLURM_CPU_BIND_TYPE) ;;
                *) continue ;;
            esac ;;
        esac
        case ${name^^} in
            *KEY* | *TOKEN* | *SECRET* | *PASSW* | *PASSPHRASE* | *CREDENTIAL* | *AUTH*)
                emit env "host=$HOSTNAME" "name=$name" hidden=yes ;;
            *) emit env "host=$HOSTNAME" "name=$name" "value=${!name}" ;;
        esac
    done
}

describe_mounts() {
    local device source point
    while read -r _ _ device source point _; do
        case $point in
            /proc | /proc/* | /sys | /sys/* | /dev | /dev/*) ;;
            *) emit mount "device=$device" "source=$source" "point=$point" ;;
        esac
    done <<<"$(</proc/self/mountinfo)"
}

# Bytes sent so far, by kind of interface.
count_traffic() {
    local loopback=0 ip=0 fabric=0 fabrics="" name fields port count
    while IFS=: read -r name fields; do
        read -ra fields <<<"$fields"
        ((${#fields[@]} >= 16)) || continue
        if [[ ${name// /} == lo ]]; then loopback=${fields[8]}; else ip=$((ip + fields[8])); fi
    done <<<"$(<"$netdev")"
    for port in "$sysfs"/class/infiniband/*/ports/*; do
        [[ -r $port/state && $(<"$port/state") == *ACTIVE ]] || continue
        name=${port%/ports/*}
        # Many plain Ethernet cards offer RoCE, which says nothing of how a site means to use them.
        [[ -r $port/link_layer && $(<"$port/link_layer") == Ethernet ]] || fabrics+="${name##*/} "
        if [[ -r $port/counters/port_xmit_data ]] && read -r count <"$port/counters/port_xmit_data"; then
            [[ $count == *[!0-9]* ]] || fabric=$((fabric + 4 * count))
        elif [[ -r $port/hw_counters/tx_bytes ]] && read -r count <"$port/hw_counters/tx_bytes"; then
            fabric=$((fabric + count))
        fi
    done
    for port in "$sysfs"/class/cxi/cxi*; do
        [[ -d $port ]] || continue
        fabrics+="${port##*/} "
        port=$port/device/telemetry/hni_sts_tx_ok_octets
        [[ -r $port ]] && IFS=@ read -r count _ <"$port" && fabric=$((fabric + count))
    done
    emit traffic "when=$1" "host=$HOSTNAME" "loopback=$loopback" "ip=$ip" "fabric=$fabric" "fabrics=${fabrics% }"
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
        for program in "$folder" "$folder"/{,bin/,{,libexec/osu-micro-benchmarks/,c/}{,mpi/}{pt2pt,collective}/}"$name"; do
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

# Only the built-in kernel can ask its MPI, so for other programs the loader and the file tell.
describe_library() {
    local library version
    library=$(ldd "$program" 2>/dev/null | sed -nE 's/^\s*(@MPI_LIBRARY@)\.so\S* => (\/.*) \(0x.*/\2/p' | head -n 1)
    [[ -n $library ]] || return
    version=$(LC_ALL=C grep -aoE -m 1 \
        '(Open MPI v|MVAPICH2? Version[[:space:]]*:[[:space:]]*|MPICH Version:[[:space:]]*)[0-9][0-9a-z.]*' "$library")
    # Intel's and Open MPI's libraries put their versions together only when they run, but the programs beside them know.
    [[ -n $version ]] || ! grep -qaF 'Open MPI v%d' "$library" ||
        version=$("${library%/lib*/*}/bin/ompi_info" --version 2>/dev/null || echo "Open MPI")
    [[ -n $version ]] || version=$("${library%/lib/*}/bin/mpiexec" --version 2>/dev/null | grep -oE '^Intel.*Version [0-9.]+')
    emit mpi "library=$(readlink -f "$library")" "version=${version%%$'\n'*}"
}

read_clock
entered=$clock
# An inherited HOSTNAME would be that of the node where the job started.
read -r HOSTNAME </proc/sys/kernel/hostname
sysfs=${MPIMATRIX_SYSFS:-/sys} netdev=${MPIMATRIX_NETDEV:-/proc/net/dev}
rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-$PMIX_RANK}}}
local_rank=${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-$SLURM_LOCALID}}
expected=() look_in=() libraries="" prefix="" explicit="" contained=0 is_suite=0 work="" gpu=""
while (($#)); do
    option=$1 value=$2
    shift
    case $option in
        --describe) describe job && exit ;;
        --stamp) emit start "at=$clock" && exec "$@" ;;
        --) break ;;
        --ask-mpicc) ask_mpicc; continue ;;
        --in-container) contained=1; continue ;;
        --suite) is_suite=1; continue ;;
        --application) work=$value ;;
        --gpu) gpu=$value ;;
        --setup) eval "$value" </dev/null || { echo "mpimatrix: a setup line failed: $value" >&2; exit 78; } ;;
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
is_spawned=0
[[ -z $work && ${!#} == --spawned ]] && is_spawned=1 is_first=0 is_first_on_node=0

((is_first_on_node)) && describe_environment
if [[ -n $libraries && " ${expected[*]} " == *" LD_LIBRARY_PATH "* ]]; then
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$libraries
elif [[ -n $libraries ]]; then
    export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi
((is_spawned)) && exec "$program" "$@"

describe rank
((is_first && contained)) && describe_mounts
if ((is_suite)); then
    find_program "$program"
elif [[ -n $work ]]; then
    cd "$work" || { echo "mpimatrix: $HOSTNAME cannot see the launch's folder $work" >&2; exit 78; }
    find_application "$program"
    ((is_first)) && emit program "path=$program"
fi
((is_first)) && [[ -n $work || $is_suite == 1 ]] && describe_library
if [[ -n $gpu ]]; then
    # OSU picks a rank's device by this, and knows no variable of Slurm's.
    export LOCAL_RANK=${local_rank:-0}
    ((is_first_on_node)) && describe_gpu "$gpu"
fi
((is_first_on_node)) && describe_node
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
emit probed "micros=$((clock - entered))"

"$program" "$@" </dev/null
status=$?

((counts_whole_launch)) && count_traffic after
if ((status != 0)); then
    oom_kills
    emit exit "rank=$rank" "status=$status" "oom_kills=$((oom_kills - earlier_oom_kills))"
fi
exit "$status"
