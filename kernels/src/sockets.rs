//! What this process has sent through its own sockets, which no other process's traffic can blur.

use std::fs;
use std::mem::ManuallyDrop;
use std::net::{IpAddr, TcpStream};
use std::os::fd::{FromRawFd, RawFd};

/// Where `struct tcp_info` has had `tcpi_bytes_acked` since Linux 4.1.
const BYTES_ACKED: std::ops::Range<usize> = 120..128;

/// Each open descriptor, and what it leads to.
pub fn descriptors() -> Vec<(RawFd, String)> {
    let entry = |entry: fs::DirEntry| {
        let target = fs::read_link(entry.path()).ok()?;
        Some((entry.file_name().to_str()?.parse().ok()?, target.to_str()?.to_string()))
    };
    fs::read_dir("/proc/self/fd").into_iter().flatten().flatten().filter_map(entry).collect()
}

#[derive(Default)]
pub struct Sockets {
    /// Bytes sent by TCP to this node, and to others.
    pub tcp: [f64; 2],
    /// Whether Linux would not say for some socket.
    pub is_blind: bool,
    /// UDP keeps no count.
    pub has_udp: bool,
}

impl Sockets {
    pub fn now() -> Self {
        let descriptors = descriptors();
        let mut sockets = Self { is_blind: descriptors.is_empty(), ..Self::default() };
        let own_addresses = own_addresses();
        for (socket, _) in descriptors.into_iter().filter(|(_, target)| target.starts_with("socket:")) {
            // SAFETY: the stream is never dropped, and is only asked for its addresses.
            let stream = ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(socket) });
            let protocol = option(socket, libc::SOL_SOCKET, libc::SO_PROTOCOL);
            if protocol == libc::IPPROTO_UDP.to_ne_bytes() {
                sockets.has_udp |= stream.local_addr().is_ok_and(|address| address.port() != 0);
            } else if let (true, Ok(peer)) = (protocol == libc::IPPROTO_TCP.to_ne_bytes(), stream.peer_addr())
            {
                let peer = peer.ip().to_canonical();
                let is_remote = !peer.is_loopback() && !own_addresses.contains(&peer);
                match bytes_acknowledged(socket) {
                    Some(bytes) => sockets.tcp[usize::from(is_remote)] += bytes as f64,
                    None => sockets.is_blind = true,
                }
            }
        }
        sockets
    }
}

fn bytes_acknowledged(socket: RawFd) -> Option<u64> {
    let info = option(socket, libc::IPPROTO_TCP, libc::TCP_INFO);
    Some(u64::from_ne_bytes(info.get(BYTES_ACKED)?.try_into().ok()?))
}

/// Empty where the socket has no such option.
fn option(socket: RawFd, level: libc::c_int, name: libc::c_int) -> Vec<u8> {
    let mut value = vec![0u8; 256];
    let mut length = value.len() as libc::socklen_t;
    // SAFETY: Linux writes at most `length` bytes.
    let status = unsafe { libc::getsockopt(socket, level, name, value.as_mut_ptr().cast(), &mut length) };
    value.truncate(if status == 0 { length as usize } else { 0 });
    value
}

fn own_addresses() -> Vec<IpAddr> {
    let (mut list, mut addresses) = (std::ptr::null_mut(), Vec::new());
    // SAFETY: the list is walked as getifaddrs(3) describes it, and freed once.
    unsafe {
        if libc::getifaddrs(&mut list) != 0 {
            return addresses;
        }
        for interface in std::iter::successors(list.as_ref(), |interface| interface.ifa_next.as_ref()) {
            let address = interface.ifa_addr;
            match address.as_ref().map(|address| libc::c_int::from(address.sa_family)) {
                Some(libc::AF_INET) => addresses
                    .push((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into()),
                Some(libc::AF_INET6) => {
                    addresses.push((*address.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into())
                }
                _ => {}
            }
        }
        libc::freeifaddrs(list);
    }
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Read, Write};
    use std::net::TcpListener;

    #[test]
    fn bytes_sent_to_this_node_are_counted_as_such() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let mut receiver = listener.accept().unwrap().0;
        let before = Sockets::now();
        sender.write_all(&[7; 5000]).unwrap();
        receiver.read_exact(&mut [0; 5000]).unwrap();
        // The answer carries the acknowledgement.
        receiver.write_all(&[1]).unwrap();
        sender.read_exact(&mut [0]).unwrap();
        let after = Sockets::now();
        assert!((5000.0..=5001.0).contains(&(after.tcp[0] - before.tcp[0])));
        assert_eq!((after.tcp[1], after.is_blind), (before.tcp[1], false));
    }
}
