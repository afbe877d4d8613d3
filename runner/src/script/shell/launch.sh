# ---- Composing a launch ----

# Reads what `mpimatrix build` learnt about an MPI: mpi_libraries, mpi_mounts and mpiexec_kind.
use_build() {
    local folder=$campaign/bin/$1 has_kernel=""
    [[ ! -e $folder/failed ]] || give_up "$1 is not built; run: mpimatrix build $campaign"
    source "$folder/stack.sh" && [[ -z $has_kernel || -x $folder/kernel ]] || give_up "bin/$1 is missing"
}

# shape_for_mpiexec NODES RANKS_PER_NODE THREADS BINDING HOSTS VARIABLE...: sets `shape`.
shape_for_mpiexec() {
    local per_node=$2 threads=$3 binding=$4 hosts=$5 name
    shape=(-n $(($1 * per_node)))
    # A socket or a whole node has room for the threads as it is.
    [[ $binding == core || $binding == hwthread ]] || threads=1
    case $mpiexec_kind in
        openmpi)
            if ((threads > 1)); then shape+=(--map-by "ppr:$per_node:node:PE=$threads"); else shape+=(--map-by "ppr:$per_node:node:OVERSUBSCRIBE"); fi
            [[ $binding == hwthread ]] && ((threads > 1)) && shape+=(--use-hwthread-cpus)
            [[ $binding == none ]] || binding+=:overload-allowed
            shape+=(--bind-to "$binding")
            [[ -z $hosts ]] || shape+=(--host "${hosts//,/:$per_node,}:$per_node")
            ((EUID != 0)) || shape+=(--allow-run-as-root)
            for name in MPIMATRIX_LAUNCH "${@:6}"; do shape+=(-x "$name"); done
            ;;
        hydra)
            ((threads == 1)) || binding+=:$threads
            shape+=(-ppn "$per_node" -bind-to "$binding" ${hosts:+-hosts "$hosts"})
            ;;
        intel)
            shape+=(-ppn "$per_node" ${hosts:+-hosts "$hosts"})
            ((threads == 1)) || { shape+=(-genv I_MPI_PIN_CELL "${binding/hwthread/unit}") && binding=omp; }
            if [[ $binding == none ]]; then shape+=(-genv I_MPI_PIN off); else shape+=(-genv I_MPI_PIN_DOMAIN "${binding/hwthread/1}"); fi
            ;;
    esac
}

# Mounts that a launch can do without are made only where they exist.
mount_if_present() {
    local folder
    for folder; do
        [[ $folder == /tmp || $folder == *[,:]* || " ${optional_mounts[*]} " == *" $folder "* ]] && continue
        [[ -d $folder ]] && optional_mounts+=("$folder")
    done
}

# Charliecloud can mount only onto what the image has, unless it can fake writing to the image.
fit_mounts_to_image() {
    local folder kept=()
    if [[ $("$1" --help 2>&1) == *--write-fake* ]]; then
        binds+=(--write-fake)
        return
    fi
    for folder in "${optional_mounts[@]}"; do
        [[ -e $2$folder ]] && kept+=("$folder")
    done
    optional_mounts=("${kept[@]}")
}

# Sets `binds` to the given words for each mount, and `mount_list` to all of them on one line.
spell_mounts() {
    local mount word
    mount_list=
    for mount in "${mounts[@]}" "${optional_mounts[@]}"; do
        [[ $mount == *:* ]] || mount=$mount:$mount
        mount_list+=${mount_list:+,}$mount
        for word; do
            word=${word//'{source}'/"${mount%%:*}"}
            # Within double quotes, bash 4.2 would keep the inner ones.
            word=${word//'{destination}'/"${mount#*:}"}
            binds+=("$word")
        done
    done
}

# Runs a cell's command. MPI_Comm_spawn is told how to start one more rank: by the same command
# without the launcher's words.
launch() {
    local command=("$@") quoted status input=/dev/null
    # Once srun has passed on the end of its input, TCP holds back a node's first output for 40 ms,
    # and srun drops what is held when it kills the step. So its input stays open.
    [[ $scheduler == slurm ]] && input=$scratch/silence
    [[ $part == spawn ]] && command+=(--spawn-command "${@:launcher_words+1}")
    [[ -z $is_inside_step ]] || export SLURM_OVERLAP=1
    [[ $scheduler == slurm && -n ${takes_turns:-} ]] && overlap_steps
    printf -v quoted '%q ' "${command[@]}"
    quoted=${quoted//\\,/,}
    emit start "at=$(now)" "command=${quoted% }"
    "${command[@]}" <>"$input" 9>&-
    status=$?
    emit stop "at=$(now)"
    return "$status"
}

# Lets srun, in $command or under an mpiexec, start beside other steps, and keeps a narrower world on the nodes that they all have.
overlap_steps() {
    local index
    # Slurm before 20.11 has no such option, always overlaps, and ignores the variable.
    export SLURM_OVERLAP=1
    ((${cell_layouts[cell]%x*} < job_nodes)) || return 0
    for index in "${!command[@]}"; do
        [[ ${command[index]} == srun ]] || continue
        command=("${command[@]::index+1}" --relative=0 "${command[@]:index+1}")
        return
    done
}
