//! Rank i exchanges messages with rank i + n/2; an odd rank idles.

use super::Operation;
use crate::buffer::{fill, holds, Buffer};
use crate::world::{Nodes, World};
use mpi::ffi;
use std::ffi::c_int;
use std::mem::MaybeUninit;

const WINDOW: usize = 64;
const DATA: c_int = 100;
const ACKNOWLEDGEMENT: c_int = 101;

#[derive(Clone, Copy, PartialEq)]
pub enum Exchange {
    Stream,
    Messages,
    BothWays,
    PingPong,
}

pub struct Pairs {
    exchange: Exchange,
    rank: usize,
    pairs: usize,
    peer: Option<usize>,
    size: usize,
    outgoing: Buffer,
    incoming: Buffer,
    sends: [ffi::MPI_Request; WINDOW],
    receives: [ffi::MPI_Request; WINDOW],
}

// SAFETY, for the MPI calls below: both buffers hold `size` bytes, and `run` waits for every
// request that it starts. As in OSU, a whole window uses one buffer.
impl Pairs {
    pub fn new(world: &World, exchange: Exchange) -> Self {
        let pairs = world.size / 2;
        let idle = [unsafe { ffi::RSMPI_REQUEST_NULL }; WINDOW];
        Self {
            exchange,
            rank: world.rank,
            pairs,
            peer: (world.rank < 2 * pairs).then_some((world.rank + pairs) % (2 * pairs)),
            size: 0,
            outgoing: Buffer::new(0),
            incoming: Buffer::new(0),
            sends: idle,
            receives: idle,
        }
    }

    fn leads(&self) -> bool {
        self.rank < self.pairs
    }

    fn is_one_way(&self) -> bool {
        matches!(self.exchange, Exchange::Stream | Exchange::Messages)
    }

    fn send(&self, count: usize, peer: c_int, tag: c_int) {
        let data = self.outgoing.as_ptr().cast();
        unsafe { ffi::MPI_Send(data, count as c_int, ffi::RSMPI_INT8_T, peer, tag, ffi::RSMPI_COMM_WORLD) };
    }

    fn receive(&mut self, count: usize, peer: c_int, tag: c_int) {
        let (data, count) = (self.incoming.as_mut_ptr().cast(), count as c_int);
        let mut status = MaybeUninit::uninit();
        unsafe {
            ffi::MPI_Recv(
                data,
                count,
                ffi::RSMPI_INT8_T,
                peer,
                tag,
                ffi::RSMPI_COMM_WORLD,
                status.as_mut_ptr(),
            )
        };
    }

    fn start_sends(&mut self, peer: c_int) {
        let (data, count) = (self.outgoing.as_ptr().cast(), self.size as c_int);
        for request in &mut self.sends {
            unsafe {
                ffi::MPI_Isend(data, count, ffi::RSMPI_INT8_T, peer, DATA, ffi::RSMPI_COMM_WORLD, request)
            };
        }
    }

    fn start_receives(&mut self, peer: c_int) {
        let (data, count) = (self.incoming.as_mut_ptr().cast(), self.size as c_int);
        for request in &mut self.receives {
            unsafe {
                ffi::MPI_Irecv(data, count, ffi::RSMPI_INT8_T, peer, DATA, ffi::RSMPI_COMM_WORLD, request)
            };
        }
    }
}

fn wait(requests: &mut [ffi::MPI_Request; WINDOW]) {
    // Statuses are asked for and dropped, as in OSU: MPIs have a faster path for ignoring them.
    let mut statuses = MaybeUninit::<[ffi::MPI_Status; WINDOW]>::uninit();
    // SAFETY: one array holds WINDOW started requests, and the other has room for their statuses.
    unsafe { ffi::MPI_Waitall(WINDOW as c_int, requests.as_mut_ptr(), statuses.as_mut_ptr().cast()) };
}

impl Operation for Pairs {
    fn refuses(&self, size: usize) -> Option<String> {
        let is_bandwidth = matches!(self.exchange, Exchange::Stream | Exchange::BothWays);
        (size == 0 && is_bandwidth).then(|| "an empty message has no bandwidth".into())
    }

    fn buffer_bytes(&self, size: usize) -> usize {
        2 * size
    }

    fn allocate(&mut self, largest_size: usize) {
        self.outgoing = Buffer::new(largest_size.max(1));
        self.incoming = Buffer::new(largest_size.max(1));
    }

    fn prepare(&mut self, size: usize) {
        self.size = size;
        fill(&mut self.outgoing[..size], self.rank);
        self.incoming[..size].fill(0);
    }

    fn run(&mut self) {
        let Some(peer) = self.peer.map(|peer| peer as c_int) else { return };
        match (self.exchange, self.leads()) {
            (Exchange::Stream | Exchange::Messages, true) => {
                self.start_sends(peer);
                wait(&mut self.sends);
                self.receive(1, peer, ACKNOWLEDGEMENT);
            }
            (Exchange::Stream | Exchange::Messages, false) => {
                self.start_receives(peer);
                wait(&mut self.receives);
                self.send(1, peer, ACKNOWLEDGEMENT);
            }
            (Exchange::BothWays, leads) => {
                self.start_receives(peer);
                self.start_sends(peer);
                wait(if leads { &mut self.sends } else { &mut self.receives });
                wait(if leads { &mut self.receives } else { &mut self.sends });
            }
            (Exchange::PingPong, true) => {
                self.send(self.size, peer, DATA);
                self.receive(self.size, peer, DATA);
            }
            (Exchange::PingPong, false) => {
                self.receive(self.size, peer, DATA);
                self.send(self.size, peer, DATA);
            }
        }
    }

    fn messages(&self) -> u64 {
        if self.exchange == Exchange::PingPong {
            1
        } else {
            WINDOW as u64
        }
    }

    fn payload_arrived(&mut self) -> bool {
        match self.peer {
            Some(peer) if !(self.is_one_way() && self.leads()) => holds(&self.incoming[..self.size], peer),
            _ => true,
        }
    }

    fn is_timed(&self) -> bool {
        self.leads()
    }

    fn value(&self, seconds: f64) -> f64 {
        let messages_per_second = (self.pairs * WINDOW) as f64 / seconds;
        let megabytes = self.size as f64 / 1e6;
        match self.exchange {
            Exchange::Stream => messages_per_second * megabytes,
            Exchange::Messages => messages_per_second,
            Exchange::BothWays => 2.0 * messages_per_second * megabytes,
            Exchange::PingPong => seconds * 1e6 / 2.0,
        }
    }

    fn bytes_sent(&self, nodes: &Nodes) -> [f64; 2] {
        let Some(peer) = self.peer else { return [0.0; 2] };
        let messages = if self.is_one_way() && !self.leads() { 0 } else { self.messages() };
        let bytes = messages as f64 * self.size as f64;
        if nodes.together(self.rank, peer) {
            [bytes, 0.0]
        } else {
            [0.0, bytes]
        }
    }
}
