//! What a launch's ranks saw.

use crate::protocol::{Kind, Record};
use std::collections::BTreeMap;

/// A rank's surroundings, or the job script's own.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub host: String,
    pub boot: String,
    pub kernel: String,
    pub os: String,
    pub cpus: String,
    /// The device and source of the root file system.
    pub root: String,
    /// Signs of a container runtime.
    pub markers: String,
    pub uid_map: String,
    pub userns: String,
}

impl Place {
    pub fn read(record: Record) -> Self {
        let [host, boot, kernel, os, cpus, root, markers, uid_map, userns] =
            ["host", "boot", "kernel", "os", "cpus", "root", "markers", "uid_map", "userns"]
                .map(|key| record.text(key));
        Self { host, boot, kernel, os, cpus, root, markers, uid_map, userns }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Mount {
    pub device: String,
    pub source: String,
    pub point: String,
}

/// Bytes sent by one node so far.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub loopback: u64,
    pub ip: u64,
    pub fabric: u64,
    /// The node's fast fabric devices.
    pub fabrics: String,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub ranks: Vec<Place>,
    /// The world size that each process was told.
    pub world_sizes: Vec<u64>,
    /// Host and allowed CPUs after MPI_Init, which only the built-in kernel can give.
    pub bindings: Vec<(String, String)>,
    pub online_cpus: BTreeMap<String, String>,
    pub libc: String,
    /// By host, then name. A secret's value is withheld.
    pub environments: BTreeMap<String, BTreeMap<String, Option<String>>>,
    pub mounts: Vec<Mount>,
    pub before: BTreeMap<String, Counters>,
    pub after: BTreeMap<String, Counters>,
    pub mpi_version: String,
    pub mpi_library: String,
    pub libfabric: String,
    pub ucx: String,
    /// One for each node.
    pub gpu_drivers: Vec<String>,
    /// The file that an application's command led to.
    pub program: String,
}

impl Evidence {
    pub fn absorb(&mut self, record: Record) {
        match record.kind {
            Kind::Rank => self.ranks.push(Place::read(record)),
            Kind::World => {
                self.world_sizes.extend(record.number::<u64>("size"));
                self.bindings.push((record.text("host"), record.text("cpus")));
            }
            Kind::Node => {
                self.online_cpus.insert(record.text("host"), record.text("online"));
                self.libc = record.text("libc");
            }
            Kind::Env => {
                let environment = self.environments.entry(record.text("host")).or_default();
                environment.insert(record.text("name"), record.get("value").map(String::from));
            }
            Kind::Mount => {
                let [device, source, point] =
                    ["device", "source", "point"].map(|key| record.text(key).replace("\\040", " "));
                self.mounts.push(Mount { device, source, point });
            }
            Kind::Traffic => {
                let [loopback, ip, fabric] =
                    ["loopback", "ip", "fabric"].map(|key| record.number(key).unwrap_or(0));
                let counters = Counters { loopback, ip, fabric, fabrics: record.text("fabrics") };
                // Where several ranks of a node report, the first and the last reading span the launch.
                if record.get("when") == Some("before") {
                    self.before.entry(record.text("host")).or_insert(counters);
                } else {
                    self.after.insert(record.text("host"), counters);
                }
            }
            Kind::Mpi => {
                let version = record.text("version");
                let version = version.split(", package").next().unwrap_or_default();
                self.mpi_version = version.split_whitespace().collect::<Vec<_>>().join(" ");
                [self.mpi_library, self.libfabric, self.ucx] =
                    ["library", "libfabric", "ucx"].map(|key| record.text(key));
            }
            Kind::Gpu => self.gpu_drivers.push(record.text("driver")),
            Kind::Program => self.program = record.text("path"),
            _ => {}
        }
    }

    /// Each rank's host and allowed CPUs, as late as they were seen.
    pub fn cpus(&self) -> Vec<(&str, &str)> {
        if self.bindings.len() >= self.ranks.len() {
            self.bindings.iter().map(|(host, cpus)| (host.as_str(), cpus.as_str())).collect()
        } else {
            self.ranks.iter().map(|rank| (rank.host.as_str(), rank.cpus.as_str())).collect()
        }
    }
}
