//! Host lists, as Slurm writes them.

use itertools::Itertools;

/// The nodes of `slurm.nodelist` or `local.hosts`, one by one.
pub fn expand_hosts(lists: &[String]) -> Result<Vec<String>, String> {
    let expand =
        |list: &String| hostlist_parser::parse(list).map_err(|_| format!("`{list}` is not a host list"));
    // The parser would try to list a range of any length.
    let too_long = |list: &&String| {
        let ranges = list.split(['[', ']', ',']).filter_map(|range| range.split_once('-'));
        let length =
            |(first, last): (&str, &str)| Some(last.parse::<f64>().ok()? - first.parse::<f64>().ok()?);
        let lengths: Vec<f64> = ranges.filter_map(length).collect();
        let dimensions = list.split("],").map(|name| name.matches('[').count()).max().unwrap_or(0);
        lengths.iter().sorted_by(|a, b| b.total_cmp(a)).take(dimensions).product::<f64>() > 1e6
    };
    match lists.iter().find(too_long) {
        Some(list) => Err(format!("`{list}` names more than a million hosts")),
        None => lists.iter().map(expand).flatten_ok().collect(),
    }
}
