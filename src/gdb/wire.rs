//! Packet framing, checksums and resends. gdbstub takes a mistake in any of them for a fatal error.

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send, sockopt};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

/// The most bytes in a packet's body, as told to GDB.
pub const PACKET_BYTES: usize = 128 << 10;
pub const INTERRUPT: u8 = 3;
pub const ERROR: &[u8] = b"E01";

pub enum Incoming {
    Packet(Vec<u8>),
    Interrupt,
}

pub struct Wire {
    socket: OwnedFd,
    /// The socket's timeout for receiving.
    patience: Duration,
    received: Vec<u8>,
    /// Whether the packet now arriving has outgrown the limit, and is being skipped.
    oversized: bool,
    acknowledges: bool,
    last_sent: Vec<u8>,
}

fn checksum(body: &[u8]) -> u8 {
    body.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

/// Two hex numbers with a comma between, such as an address and a length.
pub fn hex_pair(text: &[u8]) -> Option<(u64, usize)> {
    let (first, second) = str::from_utf8(text).ok()?.split_once(',')?;
    Some((u64::from_str_radix(first, 16).ok()?, usize::from_str_radix(second, 16).ok()?))
}

pub fn frame(body: &[u8]) -> Vec<u8> {
    let mut sum = [0; 2];
    // Two digits always hold one byte.
    let _ = hex::encode_to_slice([checksum(body)], &mut sum);
    [b"$", body, b"#", &sum].concat()
}

pub fn send_all(socket: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| send(socket, bytes, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}

/// The packets that make GDB print `text`.
pub fn console_packets(text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    text.chunks(1024).map(|part| format!("O{}", hex::encode(part)).into_bytes())
}

impl Wire {
    pub fn new(socket: OwnedFd) -> Self {
        Self {
            socket,
            patience: Duration::ZERO,
            received: Vec::new(),
            oversized: false,
            acknowledges: true,
            last_sent: Vec::new(),
        }
    }

    pub fn stop_acknowledging(&mut self) {
        self.acknowledges = false;
    }

    /// Takes in what arrives within `patience`. A signal ends the wait, and the end of the stream is an error.
    pub fn receive(&mut self, patience: Duration) -> io::Result<()> {
        if !patience.is_zero() && std::mem::replace(&mut self.patience, patience) != patience {
            sockopt::set_socket_timeout(&self.socket, sockopt::Timeout::Recv, Some(patience))?;
        }
        self.received.reserve(PACKET_BYTES);
        let flags = if patience.is_zero() { RecvFlags::DONTWAIT } else { RecvFlags::empty() };
        match recv(&self.socket, rustix::buffer::spare_capacity(&mut self.received), flags) {
            Ok((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether a Ctrl-C has been received, and not yet taken.
    pub fn holds_an_interrupt(&self) -> bool {
        self.received.contains(&INTERRUPT)
    }

    /// The next whole, sound thing that has been received.
    pub fn next(&mut self) -> io::Result<Option<Incoming>> {
        loop {
            let start = memchr::memchr3(b'$', b'-', INTERRUPT, &self.received).unwrap_or(self.received.len());
            self.received.drain(..start);
            let used = match self.received.first() {
                None => return Ok(None),
                Some(&INTERRUPT) => {
                    self.received.remove(0);
                    return Ok(Some(Incoming::Interrupt));
                }
                Some(b'-') if self.acknowledges => send_all(self.socket.as_fd(), &self.last_sent).map(|()| 1)?,
                Some(b'-') => 1,
                Some(_) => match memchr::memchr2(b'#', b'$', &self.received[1..]).map(|position| position + 1) {
                    // A new packet has begun, so the last one was cut short.
                    Some(restart) if self.received[restart] == b'$' => {
                        self.oversized = false;
                        restart
                    }
                    Some(end) if self.received.len() >= end + 3 => match self.take_packet(end)? {
                        Some(body) => return Ok(Some(Incoming::Packet(body))),
                        None => 0,
                    },
                    None if self.received.len() > PACKET_BYTES + 1 => {
                        self.oversized = true;
                        self.received.truncate(1);
                        return Ok(None);
                    }
                    _ => return Ok(None),
                },
            };
            self.received.drain(..used);
        }
    }

    fn take_packet(&mut self, end: usize) -> io::Result<Option<Vec<u8>>> {
        let body = self.received[1..end].to_vec();
        let mut sum = [0];
        let sound =
            hex::decode_to_slice(&self.received[end + 1..end + 3], &mut sum).is_ok() && sum == [checksum(&body)];
        self.received.drain(..end + 3);
        let oversized = std::mem::take(&mut self.oversized) || body.len() > PACKET_BYTES;
        if self.acknowledges {
            send_all(self.socket.as_fd(), if sound || oversized { b"+" } else { b"-" })?;
        }
        if oversized || (!sound && !self.acknowledges) {
            self.send(ERROR)?;
        }
        Ok((sound && !oversized).then_some(body))
    }

    pub fn send(&mut self, body: &[u8]) -> io::Result<()> {
        self.last_sent = frame(body);
        send_all(self.socket.as_fd(), &self.last_sent)
    }

    /// Has GDB print `text`. It listens for that only during a resume or a `monitor` command.
    pub fn print(&mut self, text: &[u8]) -> io::Result<()> {
        console_packets(text).try_for_each(|packet| self.send(&packet))
    }
}

impl AsFd for Wire {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
