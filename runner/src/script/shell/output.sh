# ---- Keeping a launch's output ----

# relay TOKEN FILE: keeps what a launch prints, up to the limit, and then tells the watchdog how that went.
relay() {
    local outcome
    exec >/dev/null 2>&1
    if ! outcome=$(ulimit -c 0 -f $((output_limit / 1024)) 2>/dev/null; exec cat 2>&1 >>"$2"); then
        (($(wc -c <"$2") < output_limit)) && outcome=${outcome:-cat was killed} || outcome=flood
    fi
    echo "relayed $1 $outcome" >&9
    exec cat
}

# Ranks of other programs than our kernel each write a line. Of many, it keeps one for all nodes that are bound alike.
fold_bindings() {
    local line=$'^@mpimatrix\tbound\thosts=[^\t]*\tcpus=[^\t]*\t;$'
    (($(grep -ac "$line" "$1") > 64)) && command -v awk >/dev/null || return 0
    {
        grep -a "$line" "$1" | sort -V | awk -F '\t' '
            { host = substr($3, 7); cpus[host] = cpus[host] " " substr($4, 6) }
            END {
                for (host in cpus) hosts[cpus[host]] = hosts[cpus[host]] "," host
                for (list in hosts) printf "@mpimatrix\tbound\thosts=%s\tcpus=%s\t;\n", substr(hosts[list], 2), substr(list, 2)
            }' && LC_ALL=C sed "/$line/d" "$1"
    } >"$1.part" && mv "$1.part" "$1"
}
