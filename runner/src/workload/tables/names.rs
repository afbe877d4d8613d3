//! Benchmark names from OSU's titles.

use itertools::Itertools;

const PROGRAMS: [(&str, &str); 6] = [
    ("bandwidth", "bw"),
    ("bi_directional_bandwidth", "bibw"),
    ("multiple_bandwidth_message_rate", "mbw_mr"),
    ("multi_latency", "multi_lat"),
    ("broadcast_latency", "bcast"),
    ("hello_world", "hello"),
];
const COLLECTIVES: [&str; 6] = ["alltoall", "gather", "reduce", "scatter", "barrier", "broadcast"];

/// `title` is what stands between "OSU" and "Test".
pub fn from_osu_title(title: &str) -> String {
    let mut title =
        title.to_lowercase().replace("all-to-all", "alltoall").replace(" personalized exchange", "");
    let device = ["cuda", "rocm", "openacc", "sycl", "managed"]
        .into_iter()
        .find(|device| title.contains(&format!("-{device}")));
    if let Some(device) = device {
        title = title.replace(&format!("-{device}"), "");
    }
    let name = title
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !matches!(*word, "" | "mpi"))
        .join("_");
    let name = match PROGRAMS.iter().find(|(titled, _)| *titled == name) {
        Some((_, program)) => program,
        None if COLLECTIVES.iter().any(|word| name.contains(word)) => name.trim_end_matches("_latency"),
        None => &name,
    };
    [name].into_iter().chain(device).join("_")
}
