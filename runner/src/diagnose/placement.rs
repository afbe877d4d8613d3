//! How ranks were bound to CPUs.

use super::finding::{Code, Finding};
use crate::ingest::Evidence;
use itertools::Itertools;
use std::collections::BTreeSet;

/// The CPUs of a list such as `0-3,8`.
fn cpu_set(list: &str) -> BTreeSet<u16> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u16>().ok()?..=last.parse().ok()?)
    };
    list.split(',').filter_map(range).flatten().collect()
}

/// The allowed CPUs of each rank of a node, without the node's name.
pub fn describe(evidence: &Evidence) -> String {
    let by_host = evidence.cpus().into_iter().into_group_map();
    let node = |ranks: &Vec<&str>| {
        ranks.iter().sorted_by_key(|cpus| cpu_set(cpus)).map(|cpus| format!("[{cpus}]")).join(" ")
    };
    by_host.values().map(node).sorted().dedup().join("; ")
}

pub fn findings(binding: &str, evidence: &Evidence) -> Vec<Finding> {
    let ranks = evidence.cpus();
    let is_everywhere = |(host, cpus): &(&str, &str)| {
        let online = evidence.online_cpus.get(*host).map(|online| cpu_set(online));
        // No core has more than eight threads.
        online.is_some_and(|online| online.len() > 1 && cpu_set(cpus) == online) || cpu_set(cpus).len() > 8
    };
    let unbound = ranks.iter().copied().find(is_everywhere).filter(|_| matches!(binding, "cores" | "threads")).map(|(host, cpus)| {
        Finding::new(
            Code::Unbound,
            format!("Ranks were not bound to {binding}, so they may have moved while being timed."),
            format!("A rank on {host} could run on CPUs {cpus}."),
            "Slurm binds only with TaskPlugin=task/affinity or task/cgroup. To accept this, set `binding: none`.",
        )
    });

    // Nodes with one boot id are one machine, and share its CPUs.
    let machine =
        |host: &str| evidence.ranks.iter().find(|rank| rank.host == host).map(|rank| rank.boot.as_str());
    let machines = ranks.iter().chunk_by(|rank| rank.0);
    let by_machine =
        machines.into_iter().flat_map(|(host, ranks)| ranks.zip(std::iter::repeat(machine(host))));
    let by_machine =
        by_machine.map(|((host, cpus), machine)| (machine, (*host, cpu_set(cpus)))).into_group_map();
    let crowded = by_machine.into_values().sorted().find_map(|ranks| {
        let all: BTreeSet<u16> = ranks.iter().flat_map(|rank| rank.1.iter().copied()).collect();
        let confined_to = |cpus: &BTreeSet<u16>| ranks.iter().filter(|rank| rank.1.is_subset(cpus)).count();
        let mut candidates =
            std::iter::once(&all).chain(ranks.iter().map(|rank| &rank.1)).filter(|cpus| !cpus.is_empty());
        let cpus = candidates.find(|cpus| confined_to(cpus) > cpus.len())?;
        Some(Finding::new(
            Code::Oversubscribed,
            "Ranks shared CPUs, so these timings measure the operating system's scheduler more than MPI.",
            format!("{} ranks had {} CPUs between them on {}.", confined_to(cpus), cpus.len(), ranks[0].0),
            "Lower `ranks_per_node`, or ask for more CPUs.",
        ))
    });
    unbound.into_iter().chain(crowded).collect()
}
