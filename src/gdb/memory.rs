//! The memory packets. gdbstub takes them a byte at a time, and trusts their lengths.

use super::breakpoints::Kind;
use super::debuggee::Debuggee;
use super::stub::refused;
use super::wire::{PACKET_BYTES, hex_pair};
use crate::arch::{Address, Thread, memory};

const ESCAPE: u8 = b'}';

fn unescape(data: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::with_capacity(data.len()), data);
    while let Some(position) = memchr::memchr(ESCAPE, rest) {
        bytes.extend_from_slice(&rest[..position]);
        bytes.push(rest.get(position + 1)? ^ 0x20);
        rest = &rest[position + 2..];
    }
    bytes.extend_from_slice(rest);
    Some(bytes)
}

impl Debuggee {
    /// The reply to an `m`, `M` or `X` packet; none if it fails.
    pub fn serve_memory(&mut self, thread: Thread, kind: u8, arguments: &[u8]) -> Option<Vec<u8>> {
        let mut parts = arguments.splitn(2, |&byte| byte == b':');
        let (start, length) = hex_pair(parts.next()?)?;
        let start = u32::try_from(start).ok()?;
        let bytes = match (kind, parts.next()) {
            (b'm', None) if length <= PACKET_BYTES / 2 => return self.read_as_hex(thread, start, length),
            (b'M', Some(data)) => hex::decode(data).ok(),
            (b'X', Some(data)) => unescape(data),
            _ => None,
        };
        let bytes = bytes.filter(|bytes| bytes.len() == length)?;
        self.session.write_memory(thread.tile, Address(start), &bytes).map_err(refused).ok()?;
        Some(b"OK".into())
    }

    /// GDB reads ahead, and must get what there is up to memory's end.
    fn read_as_hex(&mut self, thread: Thread, start: u32, length: usize) -> Option<Vec<u8>> {
        let request = (thread.tile, start, length);
        if let Some((_, digits)) = self.watched_value.as_ref().filter(|(known, _)| *known == request) {
            return Some(digits.clone());
        }
        let left = Some(memory::END.saturating_sub(start) as usize).filter(|&left| left > 0);
        let mut bytes = vec![0; left.map_or(length, |left| left.min(length))];
        self.session.read_memory(thread.tile, Address(start), &mut bytes).map_err(refused).ok()?;
        (self.current, self.last_read) = (thread, Some((thread.tile, start..start + bytes.len() as u32)));
        let mut digits = vec![0; 2 * bytes.len()];
        hex::encode_to_slice(bytes, &mut digits).ok()?;
        let is_watched = self.has_just_stopped && self.inserted.has(Kind::Watch(length as u32), start);
        self.watched_value = is_watched.then(|| (request, digits.clone()));
        Some(digits)
    }
}
