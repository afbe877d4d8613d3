#!/bin/bash
# A busy site's sbatch. It refuses the first call, loses its answer to the second, and drops the third.
echo >>"$FAULTS/calls"
case $(wc -l <"$FAULTS/calls") in
    1) printf 'sbatch: error: %s\n' QOSMaxSubmitJobPerUserLimit "Job violates accounting/QOS policy" >&2 ;;
    2) /usr/bin/sbatch "$@" >/dev/null; echo "sbatch: error: Socket timed out on send/recv operation" >&2 ;;
    3) echo "sbatch: error: Socket timed out on send/recv operation" >&2 ;;
    *) exec /usr/bin/sbatch "$@" ;;
esac
exit 1
