//! Imports count each measurement once, and each failure too.

use crate::support::{Scratch, list};
use itertools::Itertools;

/// `osu LAST_SIZE` prints a table of made-up values, and `against NAME` compares NAME.out with ten whole ones.
const TABLES: &str = r#"
RANDOM=1
osu() {
    printf '# OSU MPI Latency Test v7.5\n# Size Avg Latency(us)\n'
    for ((size = 1; size <= $1; size *= 2)); do echo "$size 10.$((RANDOM % 2))$((RANDOM % 10))"; done
}
ten() { for _ in {1..10}; do osu 65536; done; }
against() { mpimatrix import "$1.out" -o "$1" --set target=host; step "$1" mpimatrix compare old "$1"; }
ten >old.out; mpimatrix import old.out -o old --set target=host
"#;

fn column(scratch: &Scratch, campaign: &str, name: &str) -> String {
    scratch.sh(&format!("mpimatrix collect {campaign}"));
    scratch.rows(&format!("{campaign}/results.csv")).iter().map(|row| &row[name]).join(" ")
}

#[test]
fn launches_that_hang_stop_or_fail_are_not_passed_over() {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        r#"{TABLES}
        ten >whole.out; against whole
        for i in {{1..10}}; do echo '+ srun osu_latency'; osu $((i % 3 == 2 ? 65536 : 0)); done >hung.out; against hung
        for i in {{1..10}}; do osu $((i <= 4 ? 1024 : 65536)); done >cut.out; against cut
        {{ osu 1024; printf '2048 1'; }} >half.out; step half mpimatrix explain half.out
        ten >c.out; mpimatrix import c.out -o old --set target=container; step lacking mpimatrix compare old whole
        rows() {{ echo benchmark,unit,status,value; for i in {{0..9}}; do ((i < $1)) && echo md,s,failed, || echo md,s,ok,100.$i$1; done; }}
        rows 0 >a.csv; rows 6 >b.csv; mpimatrix import a.csv -o a; mpimatrix import b.csv -o b; step failed mpimatrix compare a b"#
    ));
    scratch.assert_step("whole", 0, &["No regression"]);
    for broken in ["hung", "cut", "failed"] {
        scratch.assert_step(broken, 1, &["stopped working"]);
    }
    scratch.assert_step("half", 1, &["partial", "ends within a row"]);
    scratch.assert_step("lacking", 3, &["Not everything was compared"]);
}

#[test]
fn a_failed_reframe_run_is_a_failed_round() {
    let scratch = Scratch::new();
    let header = "job_completion_time|name|system|environ|result|bw_value|bw_unit|bw_ref|bw_lower_thres|bw_upper_thres";
    let row =
        |(result, value)| format!("2026-01-01T00:00:00|stream|site|gnu|{result}|{value}|MB/s|100|-0.05|None");
    let rows = [("pass", "101.5"), ("fail", "None"), ("fail", "80.5"), ("pass", "102.5")].map(row);
    scratch.write("stream.log", &format!("{header}\n{}\n", rows.join("\n")));
    scratch.sh("mpimatrix import stream.log -o c");
    assert_eq!(column(&scratch, "c", "value"), "101.5 80.5 102.5");
    assert_eq!(column(&scratch, "c", "status"), "partial partial partial");
}

#[test]
fn zeros_and_rounding_earn_no_verdict() {
    let scratch = Scratch::new();
    scratch.sh(
        r#"{ echo target,benchmark,unit,value
            for i in {0..9}; do echo "host,bw,MB/s,100$i.0"; echo "container,bw,MB/s,$((i < 6 ? 0 : 1000 + i)).0"; done; } >z.csv
        { echo target,value; for t in host container; do for _ in {1..9}; do echo $t,14.0; done; echo $t,40.0; done; } >r.csv
        mpimatrix import z.csv -o zero; mpimatrix import r.csv -o rounded --set benchmark=app unit=s
        mpimatrix collect zero; mpimatrix collect rounded"#,
    );
    let zero = scratch.summary("zero");
    assert_eq!(
        zero.cells().iter().map(|cell| cell["status"].as_str().unwrap()).sorted().join(" "),
        "ok partial"
    );
    assert!(list(&zero.0["comparisons"]).iter().all(|comparison| comparison["verdict"] != "equivalent"));
    let interval = &scratch.summary("rounded").0["comparisons"][0]["interval"];
    assert!(interval[1].as_f64().unwrap() > 1.03, "half a second in 14: {interval}");
}

#[test]
fn a_measurement_counts_once_however_it_comes_back() {
    let scratch = Scratch::new();
    scratch.write("g.csv", "benchmark,unit,value\nmd,s,10.0\nmd,s,10.3\n");
    scratch.write("j1.csv", "job_id,benchmark,unit,size,value\n4711,latency,us,8,1.01\n");
    scratch.write(
        "j2.csv",
        "job_id,benchmark,unit,size,value\n4711,latency,us,8,9.02\n4711,latency,us,1024,9.52\n",
    );
    scratch.sh(&format!(
        "{TABLES}
        mpimatrix import g.csv -o grown; echo md,s,10.1 >>g.csv; mpimatrix import g.csv -o grown
        mpimatrix collect grown; cp grown/results.csv own.csv; mpimatrix import own.csv -o grown
        osu 65536 >>old.out; mpimatrix import old.out -o old --set target=host
        mpimatrix import j1.csv j2.csv -o job; step itself mpimatrix compare old old"
    ));
    assert_eq!(column(&scratch, "grown", "value"), "10.0 10.3 10.1");
    assert_eq!(column(&scratch, "old", "round").split(' ').unique().count(), 11);
    assert_eq!(column(&scratch, "job", "value"), "1.01 9.02 9.52");
    scratch.assert_step("itself", 2, &["the same measurements"]);
}

#[test]
fn sizes_units_and_summary_rows_give_the_right_value_or_a_refusal() {
    let scratch = Scratch::new();
    scratch.write("s.csv", "benchmark,unit,size（MiB）,value\nbw,MB/s,0.125,900.5\nbw,MB/s,5e-01,950.5\n");
    scratch.write("de.tsv", "benchmark\tunit\tvalue\nbw\tMB/s\t987\nbw\tMB/s\t1.012\nbw\tMB/s\t1.003\n");
    scratch.write("sum.csv", "Run,Time (s)\n1,10.1\n2,10.3\n3,10.2\nMean,10.2\nStdDev,0.1\nTotal,30.6\n");
    scratch.write("k.csv", "size_kib,time_ms\n4,1.5\n");
    scratch.sh(
        "mpimatrix import s.csv -o sizes; step de mpimatrix import de.tsv -o de
        mpimatrix import sum.csv -o sum --column 'value=Time (s)' --set benchmark=md
        named='--column value=time_ms --column size=size_kib --set benchmark=latency'
        step clash mpimatrix import k.csv -o clash $named --set unit=us; mpimatrix import k.csv -o suffix $named",
    );
    assert_eq!(column(&scratch, "sizes", "size_bytes"), "131072 524288");
    scratch.assert_step("de", 2, &["1.012"]);
    assert_eq!(column(&scratch, "sum", "value"), "10.1 10.3 10.2");
    scratch.assert_step("clash", 2, &["the header says `ms`"]);
    assert_eq!(column(&scratch, "suffix", "size_bytes"), "4096");
    assert_eq!(column(&scratch, "suffix", "value").parse::<f32>(), Ok(1500.0));
}

#[test]
fn runs_that_differ_are_kept_apart_or_get_no_verdict() {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        r#"{TABLES}
        for tls in rc rc rc tcp tcp tcp; do echo "+ UCX_TLS=$tls srun osu_latency"; osu 65536; done >mixed.out; against mixed
        nccl() {{
            echo '# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 5 iters: 20 validation: 1'
            echo '# Using devices'
            for rank in 0 1 2 3; do echo '#' " Rank  $rank Group  $((rank % $1)) Pid 1 on n1 device  $rank [0x07] A100"; done
            echo '#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong'
            echo '#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)'
            echo "           8             2     float     sum      -1    $2    0.00    0.00      0    $2    0.00    0.00      0"
            echo '# Avg bus bandwidth    : 0.1'
        }}
        {{ nccl 1 190.5; nccl 2 60.5; }} >nccl.out; mpimatrix import nccl.out -o nccl"#
    ));
    scratch.assert_step("mixed", 3, &["unlike-runs"]);
    assert_eq!(column(&scratch, "nccl", "benchmark"), "collective collective_of_2");
}

#[test]
fn imb_jobs_of_two_sizes_and_equal_job_ids_of_two_campaigns_are_not_pooled() {
    let scratch = Scratch::new();
    let imb = |idle: u32, time: f64| {
        format!(
            "# Benchmarking PingPong\n# #processes = 2\n# ( {idle} additional processes waiting in MPI_Barrier)\n\
             #bytes #repetitions t[usec] Mbytes/sec\n8 1000 {time} 1.5\n\n"
        )
    };
    scratch.write("imb.out", &(imb(2, 1.25) + &imb(126, 2.75)));
    for (name, value) in [("a", 1.5), ("b", 2.5)] {
        scratch
            .write(&format!("{name}.csv"), &format!("job_id,round,benchmark,unit,value\n7,1,md,s,{value}\n"));
    }
    scratch.sh("mpimatrix import imb.out -o imb; mpimatrix import a.csv -o a; mpimatrix import b.csv -o b
        mpimatrix collect a b -o both; mpimatrix import both/results.csv -o again");
    assert_eq!(column(&scratch, "imb", "round"), "1 1");
    assert_eq!(column(&scratch, "again", "job_id"), "a/7 b/7");
}
