//! How ranks were bound to CPUs.

use crate::ingest::{Evidence, Launch};
use crate::model::{Code, Finding, Setup};
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};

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

pub fn findings(setup: &Setup, launch: &Launch) -> Vec<Finding> {
    let (binding, threads) = (&setup.matrix.binding, setup.axes.threads() as usize);
    let should_bind = matches!(binding.as_str(), "cores" | "threads");
    // A kernel starts no threads, however many it has room for.
    let busy_threads = if launch.is_application { threads } else { 1 };
    let unbound = unbound(binding, threads, &launch.evidence).filter(|_| should_bind);
    unbound.into_iter().chain(crowded(busy_threads, &launch.evidence)).collect()
}

fn unbound(binding: &str, threads: usize, evidence: &Evidence) -> Option<Finding> {
    let is_everywhere = |(host, cpus): &(&str, &str)| {
        let (online, allowed) =
            (evidence.online_cpus.get(*host).map(|online| cpu_set(online)), cpu_set(cpus));
        // No core has more than eight threads.
        online.is_some_and(|online| online.len() > threads && allowed == online)
            || allowed.len() > 8 * threads
    };
    let (host, cpus) = evidence.cpus().into_iter().find(is_everywhere)?;
    Some(Finding::new(
        Code::Unbound,
        format!("Ranks were not bound to {binding}, so they may have moved while being timed."),
        format!("A rank on {host} could run on CPUs {cpus}."),
        "Slurm binds only with TaskPlugin=task/affinity or task/cgroup. To accept this, set `binding: none`.",
    ))
}

/// Each rank's host and CPUs. Nodes with one boot id are one machine, and share its CPUs.
fn ranks_by_machine(evidence: &Evidence) -> Vec<Vec<(&str, BTreeSet<u16>)>> {
    let boots: HashMap<&str, &str> = evidence.ranks.iter().map(|rank| (&*rank.host, &*rank.boot)).collect();
    let ranks = evidence.cpus().into_iter().map(|(host, cpus)| (host, cpu_set(cpus)));
    ranks.into_group_map_by(|(host, _)| boots.get(host)).into_values().sorted().collect()
}

fn crowded(threads: usize, evidence: &Evidence) -> Option<Finding> {
    for ranks in ranks_by_machine(evidence) {
        let all: BTreeSet<u16> = ranks.iter().flat_map(|rank| rank.1.iter().copied()).collect();
        let confined_to = |cpus: &BTreeSet<u16>| ranks.iter().filter(|rank| rank.1.is_subset(cpus)).count();
        let mut candidates =
            std::iter::once(&all).chain(ranks.iter().map(|rank| &rank.1)).filter(|cpus| !cpus.is_empty());
        let Some(cpus) = candidates.find(|cpus| threads * confined_to(cpus) > cpus.len()) else { continue };
        let of_threads = if threads > 1 { format!(" of {threads} threads") } else { String::new() };
        return Some(Finding::new(
            Code::Oversubscribed,
            "Ranks shared CPUs, so these timings measure the operating system's scheduler more than MPI.",
            format!(
                "{} ranks{of_threads} had {} CPUs between them on {}.",
                confined_to(cpus),
                cpus.len(),
                ranks[0].0
            ),
            "Lower `ranks_per_node` or `threads`, or ask for more CPUs.",
        ));
    }
    None
}
