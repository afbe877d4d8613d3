# shellcheck shell=bash disable=SC2154
# A node's counters of bytes sent. Sourced by rank.sh.

# read_counter FILE: sets `count`.
read_counter() { [[ -r $1 ]] && IFS=@ read -r count _ <"$1" 2>/dev/null && [[ -n $count && $count != *[!0-9]* ]]; }

count_interfaces() {
    local name fields
    while IFS=: read -r name fields; do
        read -ra fields <<<"$fields"
        ((${#fields[@]} >= 16)) || continue
        name=${name// /}
        [[ $name == lo ]] && loopback=${fields[8]} && continue
        ip=$((ip + fields[8]))
        read_counter "$sysfs/class/net/$name/mtu" && ((count > mtu)) && mtu=$count
        # IP over InfiniBand or Slingshot moves the port's own counters too.
        if [[ $name == hsn* ]] || { read_counter "$sysfs/class/net/$name/type" && ((count == 32)); }; then
            ip_on_fabric=$((ip_on_fabric + fields[8]))
        fi
    done <<<"$(<"$netdev")"
}

count_segments() {
    local fields
    [[ -r ${netdev%/*}/snmp ]] || return 0
    while read -ra fields; do
        [[ ${fields[0]} == Tcp: ]] && segments=${fields[11]}
    done <<<"$(<"${netdev%/*}/snmp")"
}

# count_port PORT DRIVER: each driver counts in its own files and units.
count_port() {
    local file bytes_per_word=4
    [[ $2 == hfi1 ]] && bytes_per_word=8
    if [[ -e $1/hw_counters/ip4OutOctets ]]; then
        for file in "$1"/hw_counters/ip[46]OutOctets; do read_counter "$file" && fabric=$((fabric + count)); done
    elif [[ $2 == rxe ]] && read_counter "$1/hw_counters/sent_pkts"; then
        # A full packet on ordinary Ethernet.
        fabric=$((fabric + 1024 * count))
    elif read_counter "$1/counters/port_xmit_data"; then
        fabric=$((fabric + bytes_per_word * count))
    elif read_counter "$1/hw_counters/tx_bytes"; then
        fabric=$((fabric + count))
    fi
}

count_fabrics() {
    local port device name driver key value
    for port in "$sysfs"/class/infiniband/*/ports/*; do
        [[ -r $port/state && $(<"$port/state") == *ACTIVE ]] || continue
        device=${port%/ports/*}
        name=${device##*/}
        if [[ $name == *_* ]]; then driver=${name%_*}; else driver=${name%%[0-9]*}; fi
        [[ -r $device/device/uevent && $driver != rxe && $driver != siw ]] && while IFS='=' read -r key value; do
            [[ $key == DRIVER ]] && driver=$value
        done <"$device/device/uevent"
        [[ " $drivers " == *" $driver "* ]] || drivers+=${drivers:+ }$driver
        # Many plain Ethernet cards offer RoCE, which says little of how a site means to use them.
        if [[ -r $port/link_layer && $(<"$port/link_layer") == Ethernet ]]; then
            roce+=${roce:+ }$name
        else
            fabrics+=${fabrics:+ }$name
        fi
        count_port "$port" "$driver"
    done
    for device in "$sysfs"/class/cxi/cxi*; do
        [[ -d $device ]] || continue
        fabrics+=${fabrics:+ }${device##*/}
        read_counter "$device/device/telemetry/hni_sts_tx_ok_octets" && fabric=$((fabric + count))
    done
}

# count_traffic before|after
count_traffic() {
    local loopback=0 ip=0 ip_on_fabric=0 mtu=0 segments="" fabric=0 fabrics="" roce="" drivers="" count
    count_interfaces
    count_segments
    count_fabrics
    emit traffic "when=$1" "host=$HOSTNAME" "net=$(readlink /proc/self/ns/net)" "loopback=$loopback" "ip=$ip" \
        "ip_on_fabric=$ip_on_fabric" "segments=$segments" "mtu=$mtu" "fabric=$fabric" "fabrics=$fabrics" \
        "roce=$roce" "drivers=$drivers"
}
