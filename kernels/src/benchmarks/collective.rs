//! Collectives: each call is timed on every rank, with an untimed barrier before the next.

use super::Operation;
use crate::buffer::{fill, holds, Buffer};
use crate::world::{Nodes, World};
use mpi::ffi;
use std::ffi::c_int;

const FLOAT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    AllToAll,
    AllReduce,
    Broadcast,
    AllGather,
    Barrier,
}

pub struct Collective<'a> {
    world: &'a World,
    pattern: Pattern,
    memory_cap: usize,
    size: usize,
    outgoing: Buffer,
    incoming: Buffer,
}

impl<'a> Collective<'a> {
    pub fn new(world: &'a World, pattern: Pattern, memory_cap: usize) -> Self {
        Self { world, pattern, memory_cap, size: 0, outgoing: Buffer::new(0), incoming: Buffer::new(0) }
    }

    /// Bytes in the outgoing and the incoming buffer.
    fn footprint(&self, size: usize) -> (usize, usize) {
        let all = size.saturating_mul(self.world.size);
        match self.pattern {
            Pattern::AllToAll => (all, all),
            Pattern::AllGather => (size, all),
            Pattern::AllReduce => (size, size),
            Pattern::Broadcast => (0, size),
            Pattern::Barrier => (0, 0),
        }
    }
}

/// Small whole numbers, so that their sum is exact in any order.
fn addend(rank: usize, index: usize) -> f32 {
    (rank % 2 + index % 7 + 1) as f32
}

fn seed(from: usize, to: usize) -> usize {
    from + 3 * to
}

impl Operation for Collective<'_> {
    fn refuses(&self, size: usize) -> Option<String> {
        if self.buffer_bytes(size) > self.memory_cap {
            Some(format!("its buffers would exceed {} bytes per rank (memory_per_rank)", self.memory_cap))
        } else if self.pattern == Pattern::AllReduce && size % FLOAT != 0 {
            Some("it sums 4-byte floats".into())
        } else {
            (size == 0).then(|| "an empty collective does nothing".into())
        }
    }

    fn buffer_bytes(&self, size: usize) -> usize {
        let (outgoing, incoming) = self.footprint(size);
        outgoing.saturating_add(incoming)
    }

    fn allocate(&mut self, largest_size: usize) {
        let (outgoing, incoming) = self.footprint(largest_size);
        self.outgoing = Buffer::new(outgoing);
        self.incoming = Buffer::new(incoming);
    }

    fn prepare(&mut self, size: usize) {
        let rank = self.world.rank;
        let (outgoing, incoming) = self.footprint(size);
        self.size = size;
        self.incoming[..incoming].fill(0);
        match self.pattern {
            Pattern::AllToAll | Pattern::AllGather => {
                for (to, block) in self.outgoing[..outgoing].chunks_mut(size).enumerate() {
                    fill(block, seed(rank, to));
                }
            }
            Pattern::AllReduce => {
                for (index, float) in self.outgoing.floats(size / FLOAT).iter_mut().enumerate() {
                    *float = addend(rank, index);
                }
            }
            Pattern::Broadcast if rank == 0 => fill(&mut self.incoming[..size], 0),
            Pattern::Broadcast | Pattern::Barrier => {}
        }
    }

    fn run(&mut self) {
        let (from, to) = (self.outgoing.as_ptr().cast(), self.incoming.as_mut_ptr().cast());
        let count = self.size as c_int;
        // SAFETY: `allocate` made both buffers as large as `footprint` says these calls need.
        unsafe {
            let (byte, all) = (ffi::RSMPI_INT8_T, ffi::RSMPI_COMM_WORLD);
            match self.pattern {
                Pattern::AllToAll => ffi::MPI_Alltoall(from, count, byte, to, count, byte, all),
                Pattern::AllGather => ffi::MPI_Allgather(from, count, byte, to, count, byte, all),
                Pattern::AllReduce => ffi::MPI_Allreduce(
                    from,
                    to,
                    count / FLOAT as c_int,
                    ffi::RSMPI_FLOAT,
                    ffi::RSMPI_SUM,
                    all,
                ),
                Pattern::Broadcast => ffi::MPI_Bcast(to, count, byte, 0, all),
                Pattern::Barrier => ffi::MPI_Barrier(all),
            };
        }
    }

    fn separate(&mut self) {
        if self.pattern != Pattern::Barrier {
            self.world.barrier();
        }
    }

    fn payload_arrived(&mut self) -> bool {
        let (size, ranks) = (self.size, self.world.size);
        let blocks_hold = |to| {
            let mut blocks = self.incoming[..size * ranks].chunks(size).enumerate();
            blocks.all(|(from, block)| holds(block, seed(from, to)))
        };
        match self.pattern {
            Pattern::AllToAll => blocks_hold(self.world.rank),
            Pattern::AllGather => blocks_hold(0),
            Pattern::AllReduce => {
                let total = |index| ranks as f32 * addend(0, index) + (ranks / 2) as f32;
                let sums = self.incoming.floats(size / FLOAT);
                sums.iter().enumerate().all(|(index, &sum)| sum == total(index))
            }
            Pattern::Broadcast => holds(&self.incoming[..size], 0),
            Pattern::Barrier => true,
        }
    }

    fn is_timed(&self) -> bool {
        true
    }

    fn value(&self, seconds: f64) -> f64 {
        seconds * 1e6
    }

    /// Only all-to-all fixes who sends what. The others must at least bring `size` bytes to each
    /// further node, and to each further rank of a node; the receiver counts them.
    fn bytes_sent(&self, nodes: &Nodes) -> [f64; 2] {
        let (rank, size) = (self.world.rank, self.size as f64);
        let neighbours = |ranks: std::ops::Range<usize>| ranks.filter(|&r| nodes.together(rank, r)).count();
        if self.pattern == Pattern::AllToAll {
            let local = neighbours(0..self.world.size);
            [(local - 1) as f64 * size, (self.world.size - local) as f64 * size]
        } else if rank == 0 {
            [0.0; 2]
        } else if neighbours(0..rank) > 0 {
            [size, 0.0]
        } else {
            [0.0, size]
        }
    }
}
