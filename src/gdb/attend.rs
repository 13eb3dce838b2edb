//! Minds the connection while a long job has the server's thread.

use super::wire::{INTERRUPT, Wire, frame, send_all};
use rustix::net::{RecvFlags, recv};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

/// GDB gives up on a server that is silent for two seconds.
const KEEP_ALIVE: Duration = Duration::from_millis(250);

/// The way to GDB, shared by the job and the thread that keeps the connection alive.
pub struct Remote<'a>(Mutex<BorrowedFd<'a>>);

impl Remote<'_> {
    pub fn send(&self, packet: &[u8]) {
        // A client that has gone is noticed when the job is over.
        let _ = send_all(*self.0.lock().unwrap_or_else(PoisonError::into_inner), &frame(packet));
    }
}

/// Whether a Ctrl-C waits on the socket, or the client has gone. Nothing is taken from it.
fn wants_an_end(socket: BorrowedFd<'_>) -> bool {
    let mut waiting = [0; 4096];
    match recv(socket, &mut waiting, RecvFlags::PEEK | RecvFlags::DONTWAIT) {
        Ok((count, _)) => count == 0 || waiting[..count].contains(&INTERRUPT),
        Err(error) => error != rustix::io::Errno::AGAIN,
    }
}

/// Runs `job`. Meanwhile it shows GDB that we are alive, and sets `interrupt` for a Ctrl-C or a lost client.
pub fn attend<T>(wire: &Wire, interrupt: &AtomicBool, job: impl FnOnce(&Remote<'_>) -> T) -> T {
    let (remote, (finished, done)) = (Remote(Mutex::new(wire.as_fd())), mpsc::channel::<()>());
    interrupt.store(false, Ordering::Relaxed);
    std::thread::scope(|scope| {
        let remote = &remote;
        scope.spawn(move || {
            while done.recv_timeout(KEEP_ALIVE) == Err(mpsc::RecvTimeoutError::Timeout) {
                remote.send(b"O");
                if wire.holds_an_interrupt() || wants_an_end(wire.as_fd()) {
                    interrupt.store(true, Ordering::Relaxed);
                }
            }
        });
        let _finished = finished;
        job(remote)
    })
}
