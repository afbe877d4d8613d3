//! Runs a benchmark over its sizes. A benchmark is only the operation that it repeats.

mod collective;
mod point_to_point;
pub mod spawn;

use crate::options::Options;
use crate::record::record;
use crate::timing::measure;
use crate::world::World;
use collective::{Collective, Pattern};
use point_to_point::{Exchange, Pairs};
use std::hash::{DefaultHasher, Hash, Hasher};

pub const NAMES: [&str; 11] = [
    "bw",
    "bibw",
    "latency",
    "msgrate",
    "alltoall",
    "allreduce",
    "bcast",
    "allgather",
    "barrier",
    "startup",
    "spawn",
];

pub trait Operation {
    /// Why a size cannot be run, if it cannot.
    fn refuses(&self, _size: usize) -> Option<String> {
        None
    }
    fn allocate(&mut self, largest_size: usize);
    /// Writes the payload and clears the place where it will arrive.
    fn prepare(&mut self, size: usize);
    fn run(&mut self);
    /// How often one iteration sends the same buffer.
    fn messages(&self) -> u64 {
        1
    }
    /// What happens between iterations, outside the clock.
    fn separate(&mut self) {}
    fn payload_arrived(&mut self) -> bool;
    /// Whether this rank's clock counts towards the result.
    fn is_timed(&self) -> bool;
    /// The figure to report, from the mean time of one iteration.
    fn value(&self, seconds: f64) -> f64;
    /// The fewest bytes that one iteration moves from this rank within its node and off it.
    fn bytes_sent(&self, nodes: &Nodes) -> [f64; 2];
}

/// Which ranks share a node.
pub struct Nodes(Vec<u64>);

impl Nodes {
    fn discover(world: &World) -> Self {
        let mut hasher = DefaultHasher::new();
        crate::evidence::host_name().hash(&mut hasher);
        Self(world.gather(hasher.finish()))
    }

    fn together(&self, rank: usize, other: usize) -> bool {
        self.0[rank] == self.0[other]
    }
}

pub fn run(name: &str, world: &World, options: &Options) {
    let sweep = Sweep { name, world, options };
    let pairs = |exchange| sweep.over_sizes(Pairs::new(world, exchange));
    let collective = |pattern| Collective::new(world, pattern, options.memory_per_rank);
    sweep.announce("begin", None, &[]);
    match name {
        "bw" => pairs(Exchange::Stream),
        "msgrate" => pairs(Exchange::Messages),
        "bibw" => pairs(Exchange::BothWays),
        "latency" => pairs(Exchange::PingPong),
        "alltoall" => sweep.over_sizes(collective(Pattern::AllToAll)),
        "allreduce" => sweep.over_sizes(collective(Pattern::AllReduce)),
        "bcast" => sweep.over_sizes(collective(Pattern::Broadcast)),
        "allgather" => sweep.over_sizes(collective(Pattern::AllGather)),
        "barrier" => sweep.one_size(&mut collective(Pattern::Barrier), None, &Nodes::discover(world)),
        "spawn" => match spawn::microseconds(world, &options.spawn_command) {
            Ok(value) => sweep.announce("result", None, &[("value", &value)]),
            Err(reason) => sweep.announce("refused", None, &[("reason", &reason)]),
        },
        // Start-up is over by now: the runner takes it from the `ready` line.
        _ => {}
    }
    sweep.announce("finished", None, &[]);
}

struct Sweep<'a> {
    name: &'a str,
    world: &'a World,
    options: &'a Options,
}

impl Sweep<'_> {
    fn over_sizes(&self, mut operation: impl Operation) {
        let nodes = Nodes::discover(self.world);
        let sizes = self.options.sizes.iter().copied();
        let largest = sizes.clone().filter(|&size| operation.refuses(size).is_none()).max();
        operation.allocate(largest.unwrap_or(0));
        for size in sizes {
            match operation.refuses(size) {
                Some(reason) => self.announce("skipped", Some(size), &[("reason", &reason)]),
                None => self.one_size(&mut operation, Some(size), &nodes),
            }
        }
    }

    fn one_size(&self, operation: &mut impl Operation, size: Option<usize>, nodes: &Nodes) {
        self.announce("size", size, &[]);
        operation.prepare(size.unwrap_or(0));
        let timing = measure(self.world, operation, size.unwrap_or(0), self.options.seconds_per_size);
        let timed = f64::from(u8::from(operation.is_timed()));
        let corrupt = f64::from(u8::from(!operation.payload_arrived()));
        let [within, between] = operation.bytes_sent(nodes);
        let [seconds, timed, corrupt, within, between] =
            self.world.sum([timing.seconds * timed, timed, corrupt, within, between]);
        if corrupt > 0.0 {
            return self.announce("corrupt", size, &[("ranks", &corrupt)]);
        }
        let repeats = (timing.iterations + timing.warm_up_iterations) as f64;
        self.announce(
            "result",
            size,
            &[
                ("value", &(operation.value(seconds / timed / timing.iterations as f64) as f32)),
                ("iterations", &timing.iterations),
                ("within", &(within * repeats).floor()),
                ("between", &(between * repeats).floor()),
            ],
        );
    }

    fn announce(&self, kind: &str, size: Option<usize>, more: &[(&str, &dyn std::fmt::Display)]) {
        if self.world.rank == 0 {
            let size = size.map(|size| size.to_string()).unwrap_or_default();
            let place: [(&str, &dyn std::fmt::Display); 2] = [("benchmark", &self.name), ("size", &size)];
            record(kind, &[&place[..], more].concat());
        }
    }
}
