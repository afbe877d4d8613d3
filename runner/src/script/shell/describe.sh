# shellcheck shell=bash disable=SC2154
# What a rank finds around it. Sourced by rank.sh.

# Emits a line and counts it, so that the reader can tell a lost line from a missing thing.
state() {
    emit "$@"
    lines=$((lines + 1))
}

read_cpus() {
    local key value
    while read -r key value; do [[ $key == Cpus_allowed_list: ]] && cpus=$value; done <<<"$(</proc/self/status)"
}

describe() {
    local boot kernel uid_map cpus os markers marker key value device source point root
    read -r boot </proc/sys/kernel/random/boot_id
    read -r kernel </proc/sys/kernel/osrelease
    read -r -d '' -a uid_map </proc/self/uid_map
    read_cpus
    while read -r _ _ device source point _; do [[ $point == / ]] && root=$device$source; done <<<"$(</proc/self/mountinfo)"
    [[ -r /etc/os-release ]] && while IFS='=' read -r key value; do
        [[ $key == PRETTY_NAME ]] && os=${value//\"/}
    done </etc/os-release
    for marker in /.singularity.d /run/.containerenv /.dockerenv; do [[ -e $marker ]] && markers+="$marker "; done
    state "$1" "rank=$rank" "of=$ranks" "host=$HOSTNAME" "boot=$boot" "kernel=$kernel" "os=$os" "cpus=$cpus" "root=$root" \
        "markers=$markers${CH_RUNNING:+charliecloud}" "uid_map=${uid_map[*]}" \
        "userns=$(readlink /proc/self/ns/user)"
}

# Only the first node lists its cores and variables. The others show by a checksum that they got what was asked for.
describe_node() {
    local online cores="" file siblings
    read -r online <"$sysfs/devices/system/cpu/online"
    ((is_first)) && for file in "$sysfs"/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list; do
        [[ -r $file ]] && read -r siblings <"$file" && [[ " $cores " != *" $siblings "* ]] && cores+=${cores:+ }$siblings
    done
    state node "host=$HOSTNAME" "online=$online" "libc=$(getconf GNU_LIBC_VERSION 2>/dev/null)" "machine=$HOSTTYPE" \
        "cores=$cores" "lists=$is_first" "asked=$(sum_of_expected)"
}

is_secret() { [[ ${1^^} =~ KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH ]]; }

sum_of_expected() {
    local name
    ((${#expected[@]})) || return 0
    for name in "${expected[@]}"; do
        # Launchers add their own folders to search paths.
        if is_secret "$name" || [[ $name == *PATH ]]; then echo "${!name+set}"; else echo "${!name+set}${!name}"; fi
    done | cksum
}

describe_gpu() {
    local module=nvidia version=""
    [[ $1 == rocm ]] && module=amdgpu
    [[ -r $sysfs/module/$module/version ]] && read -r version <"$sysfs/module/$module/version"
    # A driver that came with the Linux kernel has no version of its own.
    [[ -z $version && -d $sysfs/module/$module ]] && version="of the Linux kernel"
    state gpu "host=$HOSTNAME" "driver=${version:+$module $version}"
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
                OMP_NUM_THREADS) [[ -n $work ]] || continue ;;
                *) continue ;;
            esac ;;
        esac
        if is_secret "$name"; then
            state env "host=$HOSTNAME" "name=$name" hidden=yes
        else
            state env "host=$HOSTNAME" "name=$name" "value=${!name}"
        fi
    done
}

describe_mounts() {
    local device source point
    while read -r _ _ device source point _; do
        case $point in
            /proc | /proc/* | /sys | /sys/* | /dev | /dev/*) ;;
            *) state mount "device=$device" "source=$source" "point=$point" ;;
        esac
    done <<<"$(</proc/self/mountinfo)"
}

# The fabric libraries that an image holds, whether or not its MPI loads them.
describe_installed() {
    local folder folders file names=""
    IFS=: read -ra folders <<<"${LD_LIBRARY_PATH:-}"
    for folder in "${folders[@]}" /usr/lib64 /usr/lib /usr/lib/*-linux-gnu /usr/local/lib; do
        for file in "$folder"/lib{ibverbs,rdmacm,fabric,ucp,psm2,cxi}.so{.1,.0,.2} "$folder"/{libibverbs/*-rdmav*.so,ucx/libuct_ib.so.0}; do
            [[ -e $file ]] || continue
            file=${file##*/}
            [[ " $names " == *" ${file%%.so*} "* ]] || names+=${names:+ }${file%%.so*}
        done
    done
    state installed "libraries=$names"
}

# Prints the first of these libraries that is an MPI. Bindings and profilers name MPI_Init too, but have no version text.
first_mpi() {
    local library
    for library; do
        grep -qaF MPI_Init "$library" && LC_ALL=C grep -qaE 'Open MPI v|(MPICH|MVAPICH2?) Version|Intel\(R\) MPI Library %|Spectrum MPI' "$library" &&
            echo "$library" && return
    done
    return 1
}

# Only the built-in kernel can ask its MPI, so for other programs the loader and the file tell.
# Where the program links none, it may be a wrapper: `trace` then names a folder for the loader's log.
describe_program() {
    local linked
    [[ -f $program ]] || return 0
    emit digest of=program "sum=$(cksum <"$program")"
    mapfile -t linked < <(ldd "$program" 2>/dev/null | sed -nE 's/^\s*\S+ => (\/.*) \(0x.*/\1/p')
    describe_library "${linked[@]}" && return
    if grep -qaF PMPI_Init "$program"; then
        emit mpi static=yes
    elif [[ -n $work && -z ${LD_DEBUG:-} ]]; then
        trace=$(mktemp -d 2>/dev/null)
    fi
}

describe_wrapped_program() {
    local log loaded name
    for log in $(cd "$trace" && grep -lsE 'calling init: .*/lib[^/]*mpi[^/]*$' log.*); do
        mapfile -t loaded < <(sed -n 's/.*calling init: //p' "$trace/$log")
        describe_library "${loaded[@]}" || continue
        name=$(command -v "$(sed -n 's/.*initialize program: //p' "$trace/$log" | tail -n 1)")
        # One in the launch's own folder was copied there, or has just been made.
        [[ $name != /* || $name == "$work"/* ]] || emit digest "of=wrapped program" "sum=$(cksum <"$name")"
        break
    done
    rm -rf "$trace"
}

# describe_library LIBRARY...: fails if none is an MPI.
describe_library() {
    local library version linked=("$@") likely=()
    for library in "${linked[@]}"; do [[ ${library##*/} == *mpi* ]] && likely+=("$library"); done
    library=$(first_mpi "${likely[@]}" "${linked[@]}" || printf '%s\n' "${likely[@]}" | grep -m 1 '/libmpi\.so')
    [[ -n $library ]] || return 1
    version=$(LC_ALL=C grep -aoE -m 1 \
        '(Open MPI v|MVAPICH2? Version[[:space:]]*:[[:space:]]*|MPICH Version:[[:space:]]*)[0-9][0-9a-z.]*' "$library")
    # Intel's and Open MPI's libraries put their versions together only when they run, but the programs beside them know.
    [[ -n $version ]] || ! grep -qaF 'Open MPI v%d' "$library" ||
        version=$("${library%/lib*/*}/bin/ompi_info" --version 2>/dev/null || echo "Open MPI")
    [[ -n $version ]] || version=$("${library%/lib/*}/bin/mpiexec" --version 2>/dev/null | grep -oE '^Intel.*Version [0-9.]+')
    emit mpi "library=$(readlink -f "$library")" "version=${version%%$'\n'*}" \
        "fabric_files=$(printf '%s\n' "${linked[@]}" | grep -E '/lib(fabric|ucp|ibverbs|psm2|cxi)\.so' | paste -sd :)"
}
