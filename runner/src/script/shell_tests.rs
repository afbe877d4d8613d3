//! The rank wrapper and the job script's helpers, run by a real bash on made-up trees and logs.

use super::{FUNCTIONS, HELPERS};
use crate::files;
use crate::ingest::Evidence;
use crate::process::capture;
use crate::protocol::records;
use itertools::Itertools;

/// What a script prints, in a folder with the helpers and these files.
fn bash(files: &[(&str, &str)], script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let functions = FUNCTIONS.join("\n");
    for (name, text) in HELPERS.iter().chain(files).chain(&[("functions.sh", &*functions)]) {
        files::write(&folder.path().join(name), text).unwrap();
    }
    let outcome = capture(std::process::Command::new("bash").args(["-c", script]).current_dir(&folder));
    assert!(outcome.succeeded, "{}", outcome.errors);
    outcome.output
}

fn evidence(output: &str) -> Evidence {
    let mut evidence = Evidence::default();
    records(output).for_each(|record| evidence.absorb(record));
    evidence
}

#[test]
fn each_drivers_counters_are_read_in_its_own_files_and_units() {
    let ports = [
        ("mlx5_0", "4: ACTIVE", "InfiniBand", "counters/port_xmit_data", "100"),
        ("opap1s0", "4: ACTIVE", "InfiniBand", "counters/port_xmit_data", "10"),
        ("mlx5_1", "1: DOWN", "InfiniBand", "counters/port_xmit_data", "7"),
        ("irdma0", "4: ACTIVE", "Ethernet", "hw_counters/ip4OutOctets", "3"),
        ("rxe0", "4: ACTIVE", "Ethernet", "hw_counters/sent_pkts", "10"),
    ];
    let of_ports = ports.iter().flat_map(|(device, state, layer, counter, count)| {
        [("state", state), ("link_layer", layer), (counter, count)]
            .map(|(file, text)| (format!("class/infiniband/{device}/ports/1/{file}"), format!("{text}\n")))
    });
    let of_ports = of_ports.collect_vec();
    let others = [
        ("class/infiniband/opap1s0/device/uevent", "DRIVER=hfi1\nPCI_CLASS=20800\n"),
        ("class/cxi/cxi0/device/telemetry/hni_sts_tx_ok_octets", "50000@1700000000.25\n"),
        ("class/net/ib0/type", "32\n"),
        ("class/net/ib0/mtu", "2044\n"),
        (
            "dev",
            "Inter-| Receive\n lo: 1 0 0 0 0 0 0 0 20 0 0 0 0 0 0 0\n ib0:12345678 0 0 0 0 0 0 0 300 0 0 0 0 0 0 0\n eth0: 1 0 0 0 0 0 0 0 5 0 0 0 0 0 0 0\n",
        ),
        (
            "snmp",
            "Tcp: RtoAlgorithm RtoMin RtoMax MaxConn ActiveOpens PassiveOpens AttemptFails EstabResets CurrEstab InSegs OutSegs\nTcp: 1 200 120000 -1 1 2 3 4 5 6 77\n",
        ),
    ];
    let files = of_ports.iter().map(|(name, text)| (&**name, &**text)).chain(others).collect_vec();
    let output = bash(&files, "MPIMATRIX_SYSFS=. MPIMATRIX_NETDEV=./dev bash ./rank.sh --count-traffic");
    let node = evidence(&output).after.into_values().next().unwrap();
    assert_eq!((node.loopback, node.ip, node.ip_on_fabric), (20, 305, Some(300)));
    assert_eq!((node.tcp_segments, node.largest_mtu), (Some(77), 2044));
    assert_eq!(node.fabric, 4 * 100 + 8 * 10 + 3 + 1024 * 10 + 50000);
    assert_eq!(
        [node.fabrics, node.roce, node.drivers].map(|names| names.join(" ")),
        ["mlx5_0 opap1s0 cxi0", "irdma0 rxe0", "irdma mlx5 hfi1 rxe"]
    );
}

#[test]
fn a_vendors_script_may_do_anything_to_its_shell() {
    let vendor = "shift; set -- a b; set -eu; program=x option=x rank=7 sizes=1 campaign=x; emit() { :; }; export TUNED=$#";
    let files = [("vars.sh", vendor)];
    let in_image = bash(
        &files,
        "bash ./rank.sh --in-container --setup 'source vars.sh' --setup 'export ALSO=$TUNED' --expect ALSO -- printenv ALSO",
    );
    assert!(in_image.lines().any(|line| line == "2") && in_image.contains("\trank\trank=\t"), "{in_image}");
    let on_host = bash(
        &files,
        r#"source functions.sh; campaign=c sizes=8; set -- kept; run_setup 'source vars.sh'; false; echo "$1 $campaign $sizes $TUNED$unset""#,
    );
    assert_eq!(on_host, "kept c 8 2");
}

#[test]
fn mounts_are_spelt_alike_by_bash_4_2() {
    let spelt = |setting: &str, mount: &str| {
        let call = "spell_mounts {source}:{destination}; echo \"${binds[@]}\"";
        bash(&[], &format!("{setting}; source functions.sh; mounts=('{mount}'); {call}"))
    };
    assert_eq!([spelt("BASH_COMPAT=42", "/a"), spelt(":", "/a&b")], ["/a:/a", "/a&b:/a&b"]);
}

#[test]
fn the_bindings_of_100_nodes_of_128_ranks_fold_into_a_line() {
    let line =
        |(rank, node)| format!("@mpimatrix\tbound\thosts=nid{node:06}\tcpus={rank},{}\t;\n", rank + 128);
    let log = (0..128).cartesian_product(0..100).map(line).join("") + "# Size\n8 0.25";
    let folded = bash(&[("log", &log)], "source functions.sh; fold_bindings log; cat log");
    assert!(folded.len() < 2100 && folded.ends_with("\n# Size\n8 0.25"), "{}", folded.len());
    assert_eq!(
        evidence(&folded).cpus().into_iter().sorted().collect_vec(),
        evidence(&log).cpus().into_iter().sorted().collect_vec()
    );
}

#[test]
fn of_a_full_node_only_two_ranks_speak_and_only_the_first_node_lists_its_variables() {
    let said = |rank: u32| {
        let variables = format!("SLURM_PROCID={rank} SLURM_LOCALID={} UCX_TLS=rc", rank % 128);
        bash(&[], &format!("{variables} bash ./rank.sh --expect UCX_TLS -- true"))
    };
    let [first, first_on_node, second, third] = [0, 128, 129, 130].map(said);
    assert!(first.contains("value=rc") && !first_on_node.contains("value=rc") && third.is_empty());
    assert!(first_on_node.len() + second.len() < 1500, "{first_on_node}\n{second}");
    let whole = [first, first_on_node, second].join("\n");
    assert!(!evidence(&whole).has_gaps() && evidence(&whole.replace("\tenv\t", "\t?\t")).has_gaps());
}
