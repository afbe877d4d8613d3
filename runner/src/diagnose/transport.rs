//! Which transport carried a launch's bytes, from the nodes' own counters.

use crate::ingest::{Counters, Launch};
use crate::model::Transport;
use itertools::Itertools;
use serde::Serialize;

/// Below this, other traffic could pass for the benchmark's.
const LEAST_BYTES: f64 = 4e6;
/// A counter that moved by this share of the bytes sent carried them.
const CARRIED: f64 = 0.5;
/// One that moved by less than this share did not.
const IDLE: f64 = 0.05;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Transports {
    /// Absent where no node has two ranks.
    pub within_nodes: Option<Transport>,
    /// Absent on one node.
    pub between_nodes: Option<Transport>,
    pub fabric_devices: String,
    pub evidence: String,
}

struct Reading {
    within: Transport,
    between: Transport,
    evidence: String,
}

fn read(launch: &Launch, nodes: u64) -> Option<Reading> {
    let (before, after) = (&launch.evidence.before, &launch.evidence.after);
    // A counter that went backwards was reset, and a node that did not report may have sent anything.
    let moved = |counter: fn(&Counters) -> u64| {
        let each = before.iter().map(|(host, before)| counter(after.get(host)?).checked_sub(counter(before)));
        each.map(|bytes| Some(bytes? as f64)).sum::<Option<f64>>().filter(|_| before.len() as u64 == nodes)
    };
    let (loopback, ip, fabric) = (moved(|c| c.loopback)?, moved(|c| c.ip)?, moved(|c| c.fabric));
    let has_silent_fabric =
        fabric.is_none() || after.values().any(|node| !node.fabrics.is_empty() && node.fabric == 0);
    let (fabric, [sent_within, sent_between]) = (fabric.unwrap_or(0.0), launch.reading.sent);
    // IP comes first, because TCP over InfiniBand moves the port's counters too.
    let between = match sent_between {
        sent if sent < LEAST_BYTES => Transport::Unknown,
        sent if ip >= CARRIED * sent => Transport::Tcp,
        sent if fabric >= CARRIED * sent => Transport::Fabric,
        _ => Transport::Unknown,
    };
    let spare_fabric = fabric - sent_between;
    let within = match sent_within {
        sent if sent < LEAST_BYTES => Transport::Unknown,
        sent if loopback >= CARRIED * sent => Transport::Tcp,
        sent if nodes == 1 && fabric >= CARRIED * sent => Transport::Fabric,
        sent if loopback < IDLE * sent && spare_fabric < CARRIED * sent && !has_silent_fabric => {
            Transport::SharedMemory
        }
        _ => Transport::Unknown,
    };
    let [sent_within, sent_between, loopback, ip, fabric] =
        [sent_within, sent_between, loopback, ip, fabric].map(|bytes| format!("{:.1} MB", bytes / 1e6));
    let evidence = format!(
        "One launch sent at least {sent_within} within nodes and {sent_between} between them. \
         Loopback carried {loopback}, other IP interfaces {ip}, and fabric ports {fabric}."
    );
    Some(Reading { within, between, evidence })
}

pub fn of_cell(launches: &[&Launch], nodes: u64, ranks_per_node: u64) -> Transports {
    // Nothing says how much an application sent.
    let readings = launches
        .iter()
        .filter(|launch| !launch.is_application)
        .filter_map(|launch| read(launch, nodes))
        .collect_vec();
    // A fallback that recurs counts even in a minority; a single one may be somebody else's traffic.
    let consensus = |seen: fn(&Reading) -> Transport| {
        let known = readings.iter().map(seen).filter(|seen| *seen != Transport::Unknown).counts();
        match known.get(&Transport::Tcp) {
            Some(&tcp) if tcp >= 2 || 2 * tcp >= known.values().sum() => Transport::Tcp,
            _ => known
                .into_keys()
                .filter(|seen| *seen != Transport::Tcp)
                .exactly_one()
                .unwrap_or(Transport::Unknown),
        }
    };
    let (within, between) = (consensus(|reading| reading.within), consensus(|reading| reading.between));
    let telling = readings.iter().find(|reading| (reading.within, reading.between) == (within, between));
    let nodes_seen = launches.iter().flat_map(|launch| launch.evidence.before.values());
    Transports {
        within_nodes: (ranks_per_node > 1).then_some(within),
        between_nodes: (nodes > 1).then_some(between),
        fabric_devices: nodes_seen.flat_map(|node| node.fabrics.split_whitespace()).unique().join(", "),
        evidence: telling.or(readings.first()).map(|reading| reading.evidence.clone()).unwrap_or_default(),
    }
}

impl Transports {
    /// The one that an expectation speaks of: between nodes if there are several.
    pub fn main(&self) -> Transport {
        self.between_nodes.or(self.within_nodes).unwrap_or(Transport::Unknown)
    }

    pub fn describe(&self) -> String {
        let places = [(self.within_nodes, "within nodes"), (self.between_nodes, "between nodes")];
        places.iter().filter_map(|(transport, place)| Some(format!("{} {place}", (*transport)?))).join(", ")
    }
}
