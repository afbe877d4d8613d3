//! The built-in kernels beside OSU, on the MVAPICH that carries it.

use crate::{BANDS, BENCHMARKS, MPIMATRIX, checkout, folder, launch_levels, median, succeed, summary};
use itertools::Itertools;
use rand::{SeedableRng, seq::IndexedRandom};
use serde_json::Value;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

pub fn run() {
    let prefix =
        std::env::var("MVAPICH").expect("set MVAPICH to a prefix that has OSU, as `make bench` does");
    let rounds: u32 = std::env::var("ROUNDS").map_or(100, |text| text.parse().expect("ROUNDS is a number"));
    let settle = folder("settle.so");
    let mut gcc = Command::new("gcc");
    gcc.args(["-shared", "-fPIC", &format!("-I{prefix}/include"), "-o"]).arg(&settle);
    succeed(gcc.arg(checkout().join("benches/accuracy/settle.c")));
    let (mpi, shim) = (format!("prefix={prefix}"), format!("settle={}", settle.display()));
    // The smaller sizes are the noisiest, and cheap enough to repeat more often.
    let campaigns = [
        measure("to-64k", &[&mpi, &shim], 3 * rounds),
        measure("settled", &[&mpi, &shim], rounds),
        measure("alltoall", &[&mpi, &shim], rounds),
        measure("all-sizes", &[&mpi], rounds),
    ];
    println!("Change in time by band, with its 95% interval. Target: within 5% with both settled.");
    for (cell, axis, title) in [
        ("mvapich_host_1x2", "suite", "built-in against OSU"),
        ("mvapich_host_settled_1x2", "suite", "built-in against OSU, both settled"),
        ("mvapich_host_warmed_1x2", "suite", "the same, with a longer warm-up for OSU"),
        ("mvapich_host_warmed_osu_1x2", "variant", "OSU with a longer warm-up against OSU, both settled"),
        ("mvapich_host_settled_osu_1x2", "variant", "OSU settled against OSU"),
        ("mvapich_host_control_osu_1x2", "variant", "OSU against itself"),
        ("mvapich_host_settled_1x2", "variant", "built-in settled against built-in"),
    ] {
        println!("\n{title}");
        campaigns.iter().for_each(|campaign| differences(campaign, cell, axis));
    }
    let [.., campaign] = campaigns;
    println!(
        "\nLaunch-to-launch spread (mean absolute deviation) over OSU's, with a 95% bootstrap interval."
    );
    println!("Target: not detectably above 1.");
    spreads(&campaign, "mvapich_host_1x2", "built-in");
    spreads(&campaign, "mvapich_host_control_osu_1x2", "OSU again");
    wall_times(&campaign, Path::new(&prefix));
}

fn measure(name: &str, defines: &[&str], rounds: u32) -> PathBuf {
    let campaign = folder(name);
    let mut command = Command::new(MPIMATRIX);
    if campaign.exists() {
        println!("Resuming {}; remove it to measure anew.", campaign.display());
        command.arg("resume");
    } else {
        command
            .arg("run")
            .arg(checkout().join(format!("benches/accuracy/{name}.yaml")))
            .args(["--scheduler", "local"]);
        for value in [defines, &[&format!("rounds={rounds}")]].concat() {
            command.args(["--define", value]);
        }
        command.arg("-o");
    }
    succeed(command.arg(&campaign));
    campaign
}

fn differences(campaign: &Path, cell: &str, axis: &str) {
    let summary = summary(campaign);
    let percent = |ratio: &Value| format!("{:+.1}", (ratio.as_f64().unwrap_or(f64::NAN) - 1.0) * 100.0);
    let band = |band: &Value| {
        format!(
            "{}% ({} to {})",
            percent(&band["slowdown"]),
            percent(&band["interval"][0]),
            percent(&band["interval"][1])
        )
    };
    for comparison in
        summary["comparisons"].as_array().unwrap().iter().filter(|c| c["cell"] == cell && c["axis"] == axis)
    {
        println!(
            "| {} | {} | {} |",
            campaign.file_name().unwrap().display(),
            comparison["benchmark"].as_str().unwrap(),
            comparison["bands"].as_array().unwrap().iter().map(band).join(" | ")
        );
    }
}

fn spread(levels: Vec<f64>) -> f64 {
    let centre = median(levels.clone());
    levels.iter().map(|level| (level - centre).abs()).sum::<f64>() / levels.len() as f64
}

fn spreads(campaign: &Path, cell: &str, title: &str) {
    println!("\n{title}");
    let results = read_to_string(campaign.join("results.csv")).unwrap();
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    for benchmark in BENCHMARKS {
        let bands = BANDS.map(|band| {
            let [ours, theirs] =
                [cell, "mvapich_host_osu_1x2"].map(|cell| launch_levels(&results, cell, benchmark, band));
            let mut redraw = |levels: &[f64]| {
                spread(levels.iter().map(|_| *levels.choose(&mut random).unwrap()).collect())
            };
            let ratios =
                (0..2000).map(|_| redraw(&ours) / redraw(&theirs)).sorted_by(f64::total_cmp).collect_vec();
            format!("{:.2} ({:.2} to {:.2})", spread(ours) / spread(theirs), ratios[50], ratios[1949])
        });
        println!("| {benchmark} | {} |", bands.join(" | "));
    }
}

/// OSU runs bare, with its defaults. The kernel runs as a campaign launches it, wrapper and all.
fn wall_times(campaign: &Path, prefix: &Path) {
    let summary = summary(campaign);
    let builtin =
        summary["cells"].as_array().unwrap().iter().find(|cell| cell["axes"]["suite"] == "builtin").unwrap();
    let osu = BENCHMARKS.map(|name| {
        let kind = if name == "alltoall" { "collective" } else { "pt2pt" };
        format!(
            "mpiexec -n 2 -bind-to core {}/libexec/osu-micro-benchmarks/mpi/{kind}/osu_{name}",
            prefix.display()
        )
    });
    let path = format!("{}/bin:{}", prefix.display(), std::env::var("PATH").unwrap());
    let time = |line: &str| {
        let start = Instant::now();
        succeed(Command::new("bash").args(["-c", line]).env("PATH", &path));
        start.elapsed().as_secs_f64()
    };
    let (ours, theirs): (Vec<_>, Vec<_>) =
        (0..15).map(|_| (time(builtin["command"].as_str().unwrap()), time(&osu.join(" && ")))).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!(
        "\nOne round: {ours:.2} s against OSU's {theirs:.2} s, a ratio of {:.2}. Target: at most 0.33.",
        ours / theirs
    );
}
