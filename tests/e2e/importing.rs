//! `import`, on public OSU and IMB output where the checkout has it beside it.

use crate::support::{Scratch, checkout, list};
use itertools::Itertools;
use std::path::PathBuf;

fn public_outputs() -> Option<PathBuf> {
    let folder = Some(checkout().join("../shared/outputs")).filter(|folder| folder.is_dir());
    if folder.is_none() {
        crate::support::say_skipped("../shared/outputs is absent");
    }
    folder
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

#[test]
fn a_campaigns_own_tables_give_the_same_rows_and_verdicts() {
    let scratch = Scratch::new();
    for format in ["format-1", "format-2"] {
        scratch.sh(&format!(r#"rm -rf c csv parquet; cp -r "$CHECKOUT/tests/fixtures/{format}" c; mpimatrix collect c
            for kind in csv parquet; do
                mpimatrix import c/results.$kind -o $kind; mpimatrix report $kind; diff c/results.csv $kind/results.csv
            done"#));
        let ratios = |campaign: &str| {
            let summary = scratch.summary(campaign);
            let facets = ["cell", "baseline", "benchmark", "slowdown", "paired", "interleave"];
            list(&summary.0["comparisons"]).iter().map(|c| facets.map(|key| c[key].to_string())).collect_vec()
        };
        assert!(!ratios("c").is_empty());
        assert_eq!([ratios("csv"), ratios("parquet")], [ratios("c"), ratios("c")]);
    }
}

#[test]
fn a_spreadsheet_with_its_own_headers_and_axes_is_compared() {
    let scratch = Scratch::new();
    let runs = [
        ("gcc", "100,1"),
        ("gcc", "99,8"),
        ("gcc", "100,3"),
        ("icx", "80,2"),
        ("icx", "79,9"),
        ("icx", "80,0"),
    ];
    let rows = runs.map(|(compiler, speed)| format!("{compiler};{speed}\r\n")).concat();
    scratch.write("runs.csv", &format!("GROMACS in May\r\n\r\nCompiler;Speed (ns/day)\r\n{rows}"));
    scratch.write("hours.csv", "benchmark,value,unit\nmd,2,h\n");
    scratch.sh("import() { mpimatrix import runs.csv -o c --column cc=Compiler --column value=Speed --set benchmark=md \"$@\"; }
        step undirected import; step slip import --set better=higher taget=host; step baseline import --set better=higher --baseline c=gcc; test ! -e c
        import --set better=higher site=here --baseline cc=gcc; step report mpimatrix report c
        step units mpimatrix import hours.csv -o c; step figure mpimatrix figure c --series cc --where site=here
        step absent mpimatrix figure c --series compiler; step ignored mpimatrix compare c c --ignore sight");
    scratch.assert_step("undirected", 2, &["whether more ns/day is better"]);
    scratch.assert_step("slip", 2, &["did you mean `target`"]);
    scratch.assert_step("report", 0, &["Does cc=icx cost anything against cc=gcc? Yes", "+25.0% slower"]);
    scratch.assert_step("units", 2, &["has md in h", "in ns/day"]);
    scratch.assert_step("figure", 0, &["md-blog.svg"]);
    for step in ["baseline", "absent", "ignored"] {
        scratch.assert_step(step, 2, &["unknown axis"]);
    }
}

#[test]
fn gpu_output_takes_the_name_of_a_run_only_under_the_right_label() {
    let scratch = Scratch::new();
    let header =
        "# OSU MPI-CUDA Bandwidth Test v7.5\n# Send Buffer on DEVICE (D) and Receive Buffer on DEVICE (D)";
    scratch.write("gpu.txt", &format!("{header}\n# Size      Bandwidth (MB/s)\n1024   300.50\n"));
    scratch.sh(r#"mpimatrix import gpu.txt -o c --set buffers=cuda; mpimatrix collect c
        step rocm mpimatrix import gpu.txt -o c --set buffers=rocm; step host mpimatrix import gpu.txt -o c --set buffers=host
        step plain mpimatrix import "$CHECKOUT/tests/fixtures/outputs/osu-7.5.txt" -o c --set buffers=cuda"#);
    let row = &scratch.rows("c/results.csv")[0];
    assert_eq!(
        ["cell", "benchmark", "buffers", "value"].map(|key| &row[key]),
        ["osu_cuda", "bw", "cuda", "300.5"]
    );
    for step in ["rocm", "host", "plain"] {
        scratch.assert_step(step, 2, &["against --set buffers"]);
    }
}

const TABLE: &str = "# OSU MPI Latency Test v7.5\n# Size Avg Latency(us)\n1 0.21\n2 0.22\n4 0.23\n8 0.24\n";

#[test]
fn a_damaged_copy_is_named_and_restored_and_other_imports_do_not_read_it() {
    let scratch = Scratch::new();
    scratch.write("a.log", TABLE);
    scratch.write("b.csv", "benchmark,value,unit\nsolve,3,s\n");
    scratch.sh(
        "mpimatrix import a.log -o c --set mpi=a; truncate -s -7 c/raw/imports/*.txt; step damaged mpimatrix collect c
        mpimatrix import b.csv -o c --set mpi=b; step again mpimatrix import a.log -o c --set mpi=a; mpimatrix collect c",
    );
    scratch.assert_step("damaged", 2, &["copy of a.log, is missing or damaged", "import that file again"]);
    scratch.assert_step("again", 0, &["Restored"]);
    assert_eq!(scratch.rows("c/results.csv").len(), 5);
}

#[test]
fn impossible_rows_are_counted_pasted_spaces_are_read_and_large_files_without_results_are_refused() {
    let scratch = Scratch::new();
    scratch.write("odd.log", &format!("{TABLE}16 nan\n32 -0.50\n64 inf\n128 0.30\n"));
    scratch.write("pasted.log", &TABLE.replace(' ', "\u{a0}"));
    scratch.sh(
        "for name in odd pasted; do step $name-step mpimatrix import $name.log -o $name; done
        yes 'no table here' | head -c 20M >noise.log; yes 1.5 | tr '\\n' ' ' | head -c 20M >line.log; truncate -s 2G huge.log
        { echo value; tr ' ' , <line.log; } >line.csv; cat noise.log <(echo) odd.log >late.log
        for name in noise.log line.log line.csv huge.log late.log; do step $name mpimatrix import $name -o large; done",
    );
    scratch.assert_step("odd-step", 0, &["left out 3 rows of latency with nan", "5 rows"]);
    scratch.assert_step("pasted-step", 0, &["4 rows"]);
    scratch.assert_step("late.log", 0, &["5 rows"]);
    for (name, cause) in [
        ("noise.log", "no results"),
        ("line.log", "no results"),
        ("line.csv", "limit is 16384"),
        ("huge.log", "1 GiB"),
    ] {
        scratch.assert_step(name, 2, &[cause]);
    }
}
