//! A client that speaks GDB's protocol byte by byte.

use crate::support::{DEADLINE, Server};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

pub struct Remote {
    stream: BufReader<TcpStream>,
    /// What `O` packets have brought.
    pub console: Vec<u8>,
}

pub fn frame(body: &[u8]) -> Vec<u8> {
    let sum = body.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte));
    [b"$", body, format!("#{sum:02x}").as_bytes()].concat()
}

/// A process that another test is just starting may hold a copy of the socket, which would keep it open.
impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.stream.get_ref().shutdown(std::net::Shutdown::Both);
    }
}

impl Remote {
    pub fn connect(server: &Server) -> Self {
        let stream = TcpStream::connect(&server.address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream: BufReader::new(stream), console: Vec::new() }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.get_mut().write_all(bytes).unwrap();
    }

    /// None once the server has hung up.
    pub fn byte(&mut self) -> Option<u8> {
        let mut byte = [0];
        self.stream.read_exact(&mut byte).ok().map(|()| byte[0])
    }

    pub fn packet(&mut self) -> String {
        let mut body = Vec::new();
        self.stream.skip_until(b'$').unwrap();
        self.stream.read_until(b'#', &mut body).unwrap();
        assert_eq!(body.pop(), Some(b'#'), "the server hung up");
        self.stream.read_exact(&mut [0; 2]).unwrap();
        String::from_utf8_lossy(&body).into()
    }

    /// The next packet that is not console output.
    pub fn reply(&mut self) -> String {
        loop {
            let packet = self.packet();
            match packet.strip_prefix('O').and_then(|text| hex::decode(text).ok()) {
                Some(text) => self.console.extend(text),
                None => return packet,
            }
        }
    }

    pub fn ask(&mut self, packet: &str) -> String {
        self.write(&frame(packet.as_bytes()));
        self.reply()
    }

    pub fn monitor(&mut self, command: &str) -> String {
        self.console.clear();
        assert_eq!(self.ask(&format!("qRcmd,{}", hex::encode(command))), "OK");
        String::from_utf8_lossy(&self.console).into()
    }
}
