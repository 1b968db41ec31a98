//! The sockets of a collector: that over which a process hands it a segment, and those that take commands.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer};

/// The variable through which programs learn [`Listener::address`].
pub const ADDRESS_VARIABLE: &str = "ROCPROF_RS_COLLECTOR";

/// A collector's address. It is in the abstract namespace, so it leaves no file and other hosts lack it.
pub struct Listener {
    socket: UnixListener,
    address: String,
}

/// A connection between two processes of one user. After a segment has been sent, only its closing carries news.
pub struct Link(UnixStream);

/// What a process called for.
pub enum Offer {
    Greeting,
    Segment(OwnedFd),
    /// It runs untraced, for this reason.
    Excuse(String),
}

impl Listener {
    /// Only the direct children of process `launcher` will [greet](Link::greet) it.
    pub fn bind(launcher: u32) -> io::Result<Self> {
        Self::starting_with(&address_prefix(launcher))
    }

    /// The rest of its address is random, so that nobody can take it first.
    pub fn starting_with(prefix: &str) -> io::Result<Self> {
        let address = format!("{prefix}{:016x}", RandomState::new().hash_one(0));
        Ok(Self { socket: UnixListener::bind_addr(&SocketAddr::from_abstract_name(&address)?)?, address })
    }

    /// The addresses in use that start with `prefix`. It calls none of them.
    pub fn find(prefix: &str) -> io::Result<BTreeSet<String>> {
        let table = std::fs::read("/proc/net/unix")?;
        let table = String::from_utf8_lossy(&table);
        let addresses = table.lines().filter_map(|line| Some(line.split_once(" @")?.1));
        Ok(addresses.filter(|address| address.starts_with(prefix)).map(str::to_owned).collect())
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Waits for the next process of this user; `None` once closed and every earlier caller is answered.
    pub fn accept(&self) -> io::Result<Option<Link>> {
        loop {
            match self.socket.accept() {
                Ok((socket, _)) if is_same_user(&socket) => return Ok(Some(Link(socket))),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }

    /// Refuses later callers, who then start collectors of their own.
    pub fn close(&self) -> io::Result<()> {
        Ok(net::shutdown(&self.socket, net::Shutdown::Read)?)
    }
}

impl Link {
    /// Tells the collector at `address`, if its launcher started this process, that the library was loaded.
    pub fn greet(address: &str) -> io::Result<()> {
        if address.starts_with(&address_prefix(std::os::unix::process::parent_id())) {
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(address)?)?;
        }
        Ok(())
    }

    pub fn connect(address: &str) -> io::Result<Self> {
        let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(address)?)?;
        if is_same_user(&socket) { Ok(Self(socket)) } else { Err(io::ErrorKind::PermissionDenied.into()) }
    }

    /// Sends `segment` to the collector, without waiting for it.
    pub fn offer(self, segment: BorrowedFd<'_>) -> io::Result<Self> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (descriptors, mut control) = ([segment], SendAncillaryBuffer::new(&mut space));
        control.push(net::SendAncillaryMessage::ScmRights(&descriptors));
        net::sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, net::SendFlags::NOSIGNAL)?;
        Ok(self)
    }

    /// Tells the collector why this process has no segment to offer.
    pub fn excuse(self, reason: &str) -> io::Result<()> {
        Ok(net::send(&self.0, reason.as_bytes(), net::SendFlags::NOSIGNAL).map(drop)?)
    }

    pub fn receive(&self) -> io::Result<Offer> {
        self.0.set_read_timeout(Some(Duration::from_secs(10)))?;
        let (mut space, mut text) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [0; 1024]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = rustix::io::retry_on_intr(|| {
            net::recvmsg(&self.0, &mut [IoSliceMut::new(&mut text)], &mut control, RecvFlags::CMSG_CLOEXEC)
        })?;
        match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => {
                descriptors.next().map(Offer::Segment).ok_or(io::ErrorKind::InvalidData.into())
            }
            _ if received.bytes == 0 => Ok(Offer::Greeting),
            _ => Ok(Offer::Excuse(String::from_utf8_lossy(&text[..received.bytes]).into_owned())),
        }
    }

    /// Sends a command or its answer, which is all that this side will say.
    pub fn say(&self, mut message: &[u8]) -> io::Result<()> {
        self.0.set_write_timeout(Some(Duration::from_secs(2)))?;
        while !message.is_empty() {
            message = &message[rustix::io::retry_on_intr(|| net::send(&self.0, message, net::SendFlags::NOSIGNAL))?..];
        }
        Ok(net::shutdown(&self.0, net::Shutdown::Write)?)
    }

    /// What the other side [says](Self::say), up to `most` bytes.
    pub fn hear(&self, most: u64, patience: Duration) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        self.0.set_read_timeout(Some(patience))?;
        (&self.0).take(most).read_to_end(&mut message).map(|_| message)
    }

    /// The process that made the connection, as this one's namespace numbers it.
    pub fn caller(&self) -> u32 {
        net::sockopt::socket_peercred(&self.0).map_or(0, |peer| peer.pid.as_raw_pid() as u32)
    }

    /// Whether the other side is gone, waiting up to `patience` for that.
    pub fn is_closed_within(&self, patience: Duration) -> bool {
        let mut socket = [PollFd::new(&self.0, PollFlags::RDHUP)];
        rustix::event::poll(&mut socket, Timespec::try_from(patience).ok().as_ref()).is_ok_and(|ready| ready > 0)
    }

    /// Sleeps until the other side is gone. The pending call keeps the connection open even if the program
    /// closes every descriptor, and peeking takes nothing from a socket that later has the same number.
    pub fn wait_until_closed(&self) {
        while net::recv(&self.0, &mut [0], RecvFlags::PEEK) == Err(Errno::INTR) {}
    }
}

impl From<OwnedFd> for Link {
    fn from(socket: OwnedFd) -> Self {
        Self(socket.into())
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn address_prefix(launcher: u32) -> String {
    format!("rocprof-rs-{launcher}-")
}

fn is_same_user(socket: &UnixStream) -> bool {
    net::sockopt::socket_peercred(socket).is_ok_and(|peer| peer.uid == rustix::process::geteuid())
}

#[cfg(test)]
mod tests {
    use rocprof_records::CounterValues;

    use super::*;
    use crate::Segment;

    #[test]
    fn a_process_that_came_and_went_before_closing_is_still_collected() {
        let listener = Listener::bind(1).unwrap();
        let (segment, file) = Segment::create().unwrap();
        segment.ring().write(&CounterValues { id: 4 }, &[]);
        drop((Link::connect(listener.address()).unwrap().offer(file.as_fd()).unwrap(), segment));
        listener.close().unwrap();
        assert!(Link::connect(listener.address()).is_err());

        let link = listener.accept().unwrap().unwrap();
        let mut words = Vec::new();
        let Ok(Offer::Segment(file)) = link.receive() else { panic!("no segment came") };
        Segment::open(file).unwrap().ring().peek(&mut words, 9, false).unwrap();
        assert_eq!(words, [0x1_000e, 4]);
        assert!(link.is_closed_within(Duration::ZERO));
        assert!(listener.accept().unwrap().is_none());
    }

    #[test]
    fn memory_is_private_and_memory_that_could_shrink_is_refused() {
        let (_, sealed) = Segment::create().unwrap();
        let stat = rustix::fs::fstat(&sealed).unwrap();
        assert_eq!(stat.st_mode & 0o777, 0o600);
        let unsealed = rustix::fs::memfd_create("test", rustix::fs::MemfdFlags::ALLOW_SEALING).unwrap();
        rustix::fs::ftruncate(&unsealed, stat.st_size as u64).unwrap();
        let mut magic = [0; 8];
        rustix::io::pread(&sealed, &mut magic, 0).unwrap();
        rustix::io::write(&unsealed, &magic).unwrap();
        assert!(Segment::open(&unsealed).is_err());
        rustix::fs::fcntl_add_seals(&unsealed, rustix::fs::SealFlags::SHRINK).unwrap();
        assert!(Segment::open(&unsealed).is_ok());
    }
}
