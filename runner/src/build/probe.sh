#!/bin/bash
# Learns about the MPI that is in reach, and prints it as KEY<tab>VALUE lines.
#   probe.sh MPICC MPIEXEC SCRATCH_FOLDER
mpicc=$1 mpiexec=$2
cd "$3" || exit 1

tell() { printf '%s\t%s\n' "$1" "$2"; }

case $("$mpiexec" --version 2>&1) in
    *"Open MPI"* | *OpenRTE* | *open-mpi* | *PRRTE* | *"Spectrum MPI"*) tell mpiexec_kind openmpi ;;
    *"Intel(R)"*) tell mpiexec_kind intel ;;
    *HYDRA*) tell mpiexec_kind hydra ;;
    *) command -v "$mpiexec" >/dev/null && tell mpiexec_kind other ;;
esac
tell mpiexec "$(command -v "$mpiexec")"
tell modules "${LOADEDMODULES:-}"
tell library_path "${LD_LIBRARY_PATH:-}"
[[ -z ${CRAY_MPICH_DIR:-} ]] || tell folder "$CRAY_MPICH_DIR/lib"

command -v "$mpicc" >/dev/null || { echo "$mpicc was not found" >&2; exit 0; }
tell mpicc "$(command -v "$mpicc")"
for word in $("$mpicc" -show 2>/dev/null); do
    [[ $word == -L* ]] && tell folder "${word#-L}"
    [[ $word == -l* ]] && tell shown "lib${word#-l}.so"
done

# Not every compiler has -show (Cray's cc does not), but all can say which files they used.
printf '#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }\n' >probe.c
"$mpicc" -H -c probe.c 2>headers || { cat headers >&2; exit 0; }
sed -nE 's/^\.+ (.*\/[^/]*mpi[^/]*\.h)$/header\t\1/p' headers
"$mpicc" probe.o -Wl,--trace -o probe | sed -nE 's/^(-l\S+ \()?(\/.*\.so[.0-9]*)\)?$/linked\t\2/p'
