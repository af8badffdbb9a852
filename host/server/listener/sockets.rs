//! The listening sockets of one address.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};

use tokio::net::{TcpListener, TcpSocket, TcpStream};

const BACKLOG: u32 = 4096;

#[derive(Clone, Copy)]
pub enum Address {
    One(SocketAddr),
    /// This port on both loopback addresses. A browser may try either for the name, so no other program may have one.
    Localhost(u16),
}

pub struct Sockets {
    first: TcpListener,
    /// The IPv6 socket of `localhost`, where the machine has IPv6.
    second: Option<TcpListener>,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_once(':') {
            Some(("localhost", port)) => port.parse().ok().map(Self::Localhost),
            _ => text.to_socket_addrs().ok()?.next().map(Self::One),
        }
    }

    pub fn first(self) -> SocketAddr {
        match self {
            Self::One(address) => address,
            Self::Localhost(port) => (Ipv4Addr::LOCALHOST, port).into(),
        }
    }

    pub fn listen(self) -> io::Result<Sockets> {
        let first = listen(self.first())?;
        let Self::Localhost(_) = self else { return Ok(Sockets { first, second: None }) };
        match listen((Ipv6Addr::LOCALHOST, first.local_addr()?.port()).into()) {
            Err(error) if lacks_ipv6(&error) => Ok(Sockets { first, second: None }),
            second => Ok(Sockets { first, second: Some(second?) }),
        }
    }
}

impl Sockets {
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.first.local_addr()
    }

    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let Some(second) = &self.second else { return self.first.accept().await };
        tokio::select! {
            accepted = self.first.accept() => accepted,
            accepted = second.accept() => accepted,
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

fn lacks_ipv6(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::ADDRNOTAVAIL | Errno::AFNOSUPPORT | Errno::PROTONOSUPPORT))
}
