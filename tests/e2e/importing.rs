//! `import`, on public OSU and IMB output where the checkout has it beside it.

use crate::support::{Scratch, checkout, list};
use itertools::Itertools;
use std::path::PathBuf;

fn public_outputs() -> Option<PathBuf> {
    Some(checkout().join("../shared/outputs")).filter(|folder| folder.is_dir())
}

#[test]
fn public_outputs_give_their_listed_counts_and_values() {
    let Some(folder) = public_outputs() else { return };
    let scratch = Scratch::new();
    for line in std::fs::read_to_string(folder.join("expected.tsv")).unwrap().lines().skip(1) {
        let (file, _, _, _, rows, spot, _) = line.split('\t').collect_tuple().unwrap();
        scratch.sh(&format!(
            "step {file} mpimatrix import '{}/{file}' -o {file}; mpimatrix collect {file} || true",
            folder.display()
        ));
        if rows == "0" {
            scratch.assert_step(file, 2, &["holds no results", "shm-full"]);
            assert!(!scratch.path(file).exists());
            continue;
        }
        let found = scratch.rows(&format!("{file}/results.csv"));
        assert_eq!(found.len().to_string(), rows, "{file}");
        let field = |key: &str| spot.split("; ").find_map(|part| part.strip_prefix(key)).unwrap();
        let name = spot.split(';').next().unwrap().trim_start_matches("osu_").to_lowercase();
        let name = if file.contains("cuda-allreduce") { name + "_cuda" } else { name };
        let at_spot = found.iter().filter(|row| {
            row["benchmark"] == name && row["size_bytes"] == field("size=").replace("none", "")
        });
        let table: usize = field("table=").split(' ').next().unwrap().parse().unwrap();
        let value = at_spot.collect_vec()[table - 1]["value"].parse::<f64>();
        assert_eq!(value, field("value=").parse(), "{file}");
        assert!(found.iter().all(|row| row["mpi"].is_empty() && row["nodes"].is_empty()));
        let has_doubts = scratch.read(&format!("{file}.log")).contains("do not look like repeats");
        assert_eq!(has_doubts, file.contains("node-pairs"), "{file}");
    }
}

#[test]
fn the_public_host_and_container_pair_is_equivalent() {
    let Some(folder) = public_outputs() else { return };
    let scratch = Scratch::new();
    scratch.sh(&format!(
        "cp '{}'/pair-efa-* .; mpimatrix import ./*-host-* -o pair --set target=host
        mpimatrix import ./*-singularity-* -o pair --set target=container --set runtime=singularity; mpimatrix report pair",
        folder.display()
    ));
    let summary = scratch.summary("pair");
    let verdicts = list(&summary.0["comparisons"])
        .iter()
        .map(|c| format!("{} {} {}", c["benchmark"], c["verdict"], c["paired"]).replace('"', ""));
    assert_eq!(
        verdicts.collect_vec(),
        ["barrier equivalent false", "bw equivalent false", "latency equivalent false"]
    );
}

#[test]
fn a_file_is_added_once_and_a_bad_one_stops_the_whole_import() {
    let scratch = Scratch::new();
    scratch.write("dead.txt", "apptainer: error while loading shared libraries: libmpi.so.40\n");
    scratch.sh(r#"cp "$CHECKOUT"/tests/fixtures/outputs/* .; sed 's/$/\r/' osu-7.5.txt >crlf.txt
        step mixed mpimatrix import osu-7.5.txt dead.txt -o c; test ! -e c
        mpimatrix import osu-7.5.txt imb-2021.txt -o c --set mpi=a; mpimatrix collect c; cp c/results.csv first.csv
        step again mpimatrix import osu-7.5.txt crlf.txt -o c --set mpi=a; mpimatrix collect c; cmp c/results.csv first.csv"#);
    scratch.assert_step("mixed", 2, &["dead.txt holds no results", "missing-library"]);
    scratch.assert_step("again", 0, &["already in the campaign"]);
    let rows = scratch.rows("c/results.csv");
    let series = rows
        .iter()
        .map(|row| format!("{} {} {}", row["cell"], row["benchmark"], row["unit"]))
        .dedup_with_count()
        .collect_vec();
    insta::assert_debug_snapshot!(series);
}
