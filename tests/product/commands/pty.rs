//! A real pseudo-terminal with a program on it.

use crate::support::DEADLINE;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc;
use wait_timeout::ChildExt;

pub struct Pty {
    pub child: Child,
    pub master: File,
    arrivals: mpsc::Receiver<Vec<u8>>,
    /// What has been printed and not yet matched.
    unread: Vec<u8>,
}

impl Pty {
    pub fn start(mut command: Command) -> Self {
        let master = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        tcsetwinsize(&master, Winsize { ws_row: 50, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let slave = rustix::fs::open(ptsname(&master, Vec::new()).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        // SAFETY: the child makes only two system calls, so that Ctrl-C on this terminal signals it.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(std::os::fd::BorrowedFd::borrow_raw(0))?)
            })
        };
        let child = command.spawn().unwrap();
        let (mut reader, (sender, arrivals)) = (master.try_clone().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        });
        Self { child, master, arrivals, unread: Vec::new() }
    }

    pub fn types(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Takes what is printed up to where `end` says, or all of it if the program ends first.
    pub fn until(&mut self, end: impl Fn(&[u8]) -> Option<usize>) -> String {
        let length = loop {
            match end(&self.unread).ok_or(()).map_err(|()| self.arrivals.recv_timeout(DEADLINE)) {
                Ok(length) => break length,
                Err(Ok(bytes)) => self.unread.extend(bytes),
                Err(Err(_)) => break self.unread.len(),
            }
        };
        String::from_utf8_lossy(self.unread.drain(..length).as_slice()).replace("\r\n", "\n")
    }

    /// Waits for `text`, and gives all up to its end.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> String {
        let seen = self.until(|bytes| memchr::memmem::find(bytes, text.as_bytes()).map(|start| start + text.len()));
        assert!(seen.ends_with(text), "no {text:?} in {seen:?}");
        seen
    }

    #[track_caller]
    pub fn ends(&mut self) -> ExitStatus {
        self.child.wait_timeout(DEADLINE).unwrap().expect("it did not end")
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
